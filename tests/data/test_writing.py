import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from disen_dgl import InputError
from disen_dgl.data.tables.table import as_text
from disen_dgl.data.tables.writing import guarded, unguarded, write_csv, write_table
from disen_dgl.io.writing import replacing


def test_formulas_are_guarded_and_numbers_are_not():
    safe, unsafe = (
        ["-5", "+1.5e3", "a=b", "'tis"],
        ["=1+1", "@x", "-2+3", "+a", "\tx", " =1", "'=1"],
    )
    assert guarded(as_text(safe + unsafe)).tolist() == safe + [f"'{cell}" for cell in unsafe]


@given(st.lists(st.text("'=-+@ 1a.", max_size=5), min_size=20))
def test_guard_is_reversible(cells):
    assert unguarded(guarded(as_text(cells))).tolist() == cells


def written(**columns):
    file = io.StringIO()
    write_csv(pd.DataFrame(columns).rename_axis("id"), file, raw=False)
    return file.getvalue()


def test_floats_have_their_shortest_digits_and_keep_their_point():
    text = written(p=np.float32([0.1, 1, -3, np.nan]), count=[1, 2, 3, 4])
    assert text == "id,p,count\n0,0.1,1\n1,1.0,2\n2,-3.0,3\n3,,4\n"


@given(st.lists(st.floats(width=32)), st.sampled_from([np.float32, np.float64]))
def test_floats_read_back_exactly(values, dtype):
    cells = [line.partition(",")[2] for line in written(x=np.array(values, dtype)).splitlines()]
    found = np.array([cell or "nan" for cell in cells[1:]], dtype)
    np.testing.assert_array_equal(found, np.array(values, dtype))


def test_failed_write_leaves_the_old_file_and_nothing_else(write, tmp_path):
    path = write("out.csv", "old")

    def fill_the_disk():
        with replacing(path) as file:
            file.write(b"half")
            raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match="No space"):
        fill_the_disk()
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_overwrites_only_when_asked(write):
    path, frame = write("out.csv", "old"), pd.DataFrame({"x": [1]}).rename_axis("id")
    with pytest.raises(InputError, match="--overwrite"):
        write_table(frame, path)
    write_table(frame, path, overwrite=True)
    assert path.read_text() == "id,x\n0,1\n"


def test_a_header_is_guarded_like_any_cell(tmp_path):
    frame = pd.DataFrame({"=1+1": ["x"]}, pd.Index(["a"], name="id"))
    assert write_table(frame, tmp_path / "p.csv").guarded == 1
    assert (tmp_path / "p.csv").read_text() == "id,'=1+1\na,x\n"
