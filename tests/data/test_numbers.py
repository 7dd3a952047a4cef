"""Numbers and dates, as people and spreadsheets write them."""

import numpy as np
import pandas as pd
import pytest
from graphs import features, notes
from hypothesis import given
from hypothesis import strategies as st

from disen_dgl import InputError, load
from disen_dgl.data.options import Options
from disen_dgl.data.tables.numbers import read_numbers, read_times
from disen_dgl.data.tables.table import TEXT, Table
from disen_dgl.models.reading import read_for_model

PAIR = pd.DataFrame({"source": [0], "target": [1]})


def table(cells, other="x", **options):
    frame = pd.DataFrame({"x": cells, "other": other}, dtype=TEXT)
    return Table(frame, "t").with_notation(Options(**options))


@pytest.mark.parametrize(
    ("cells", "context", "expected"),
    [
        (["14,227"], {"other": "1,204,000"}, [14227]),
        (["14,227"], {"other": "0,5"}, [14.227]),
        (["14,227"], {"decimal": "."}, [14227]),
        (["14.227"], {}, [14.227]),
        (["14.227"], {"decimal": ","}, [14227]),
        (["0.5", "14.227"], {"decimal": ","}, [0.5, 14.227]),
        (["$7,598.48", "-$5", "$-2", "3"], {}, [7598.48, -5, -2, 3]),
        (["$1,200"], {}, [1200]),
        (["12,50 €", "1.200,00 €"], {}, [12.5, 1200]),
        (["7.6%", "0", "n/a"], {}, [7.6, 0, np.nan]),
        (["1'200.5", "1 300"], {}, [1200.5, 1300]),
    ],
)
def test_numbers(cells, context, expected):
    np.testing.assert_array_equal(read_numbers(table(cells, **context), "x", ""), expected)


@pytest.mark.parametrize(
    ("cells", "other", "message"),
    [
        (["14,227"], "x", "--decimal . or --decimal ,"),
        (["14.227"], "0,5", "--decimal . or --decimal ,"),
        (["1.5", "2,5"], "x", "another decimal mark"),
        (["7.6%", "0.076"], "x", "'0.076' .* lacks the %"),
        (["$5", "€5"], "x", "'€5' .* lacks the"),
    ],
)
def test_unclear_numbers(cells, other, message):
    with pytest.raises(InputError, match=message):
        read_numbers(table(cells, other), "x", "")


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_any_amount_in_any_notation(cents, marks):
    cells = [f"{each / 100:,.2f}".translate(str.maketrans(",.", marks)) for each in cents]
    assert read_numbers(table(cells), "x", "").tolist() == [each / 100 for each in cents]


@pytest.mark.parametrize(
    ("cell", "options", "expected"),
    [
        ("2023-01", {}, "2023-01-01"),
        ("2023/1/31", {"day_first": True}, "2023-01-31"),
        ("2023-01-01 00:00:00 UTC", {}, "2023-01-01"),
        ("2023-01-01T01:00:00+01:00", {}, "2023-01-01"),
        ("31.01.2023", {}, "2023-01-31"),
        ("01/31/2023 3:45 PM", {}, "2023-01-31T15:45"),
        ("31 Jan 2023", {}, "2023-01-31"),
        ("01/02/2023", {"day_first": True}, "2023-02-01"),
        ("01/02/2023", {"day_first": False}, "2023-01-02"),
        *([(far, {}, far) for far in ("9999-12-31", "1585-03-01")] if pd.__version__ > "3" else []),
    ],
)
def test_dates(cell, options, expected):
    found = read_times(table([cell, ""], **options), "x")
    np.testing.assert_array_equal(found, [np.datetime64(expected, "s").astype(int), np.nan])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2023"], "--day-first or --no-day-first"),
        (["13/01/2023", "01/13/2023"], "both orders"),
        (["2023-02-30"], "is no date"),
    ],
)
def test_unclear_dates(cells, message):
    with pytest.raises(InputError, match=message):
        read_times(table(cells), "x")


def test_a_model_keeps_the_order_of_day_and_month():
    nodes = pd.DataFrame({"id": range(3), "born": ["01/02/2000", "03/02/2000", "25/02/2000"]})
    data = load(PAIR, nodes=nodes)
    later = read_for_model(data.schema, PAIR, nodes=nodes[:2])
    assert features(later).items() < features(data).items()
    assert "--day-first" in notes(load(PAIR, nodes=nodes[:2]))


def test_amounts_are_features_and_targets():
    nodes = pd.DataFrame(
        {"id": range(3), "pay": ["$7,598.48", "$20", "$3"], "rate": ["7.6%", "2%", "1%"]}
    )
    data = load(PAIR, nodes=nodes, label="pay", task="regress")
    assert (data.labels.tolist(), data.num_features) == ([7598.48, 20, 3], 1)
