"""Known graphs among other columns are read rightly, or asked about. None is misread."""

import random
import re
import shlex

import networkx as nx
import pandas as pd
import pytest

from disen_dgl import InputError
from disen_dgl.data.options import Options
from disen_dgl.data.readers.formats import parse
from disen_dgl.data.types import TYPE_MARK

USUAL = [("source", "target"), ("from", "to"), ("src", "dst"), ("node1", "node2"), ("u", "v")]
USUAL += [("Source", "Target"), ("start", "end"), ("from_id", "to_id"), ("sender", "receiver")]
UNUSUAL = [("who", "whom"), ("payer", "payee"), ("a", "b"), ("eats", "eaten")]
PEOPLE = ["Ada", "Bo Wu", "Cy", "Di", "Ed", "Flo", "Gus"]
# Each kind of extra column: its names, and how to make n cells.
EXTRAS = [
    (["layer", "level"], lambda r, n: sorted(r.choices(range(1, 4), k=n))),
    (["layer", "channel"], lambda r, n: r.choices(["work", "club", "home"], k=n)),
    (["", "row", "no"], lambda r, n: range(first := r.randrange(2), first + n)),
    (["time", "step"], lambda r, n: sorted(r.choices(range(5 * n), k=n))),
    (["timestamp", "sent"], lambda r, n: r.choices(range(10**9, 11 * 10**8), k=n)),
    (["date", "on"], lambda r, n: [f"2021-03-{r.randint(10, 28)}" for _ in range(n)]),
    (["name", "clerk"], lambda r, n: r.choices(PEOPLE, k=n)),
    (["amount", "calls"], lambda r, n: r.choices(range(1, r.choice([6, 100, 5000])), k=n)),
    (["amount", "paid"], lambda r, n: [f"{r.uniform(0, 90):.2f}" for _ in range(n)]),
]
GRAPHS = [
    lambda n, seed: nx.gnm_random_graph(n, 2 * n, seed),
    lambda n, seed: nx.gnm_random_graph(n, 2 * n, seed, directed=True),
    lambda n, seed: nx.barabasi_albert_graph(n, 2, seed),
    lambda n, seed: nx.barabasi_albert_graph(n, 1, seed),
    lambda n, seed: nx.bipartite.gnmk_random_graph(n // 2, n - n // 2, n + 1, seed),
    lambda n, seed: nx.watts_strogatz_graph(n, 4, 0.3, seed),
]


def drawn_table(seed, headers):
    """Return a table, the names of its ends, and its edges."""
    r = random.Random(seed)
    edges = list(r.choice(GRAPHS)(round(5 * 1000 ** (r.random() ** 2)), seed).edges)
    if r.random() < 0.5:
        r.shuffle(edges)
    if r.random() < 0.2:
        edges += r.choices(edges, k=len(edges) // 3)
    if r.random() < 0.2:
        edges.append((edges[0][0],) * 2)
    name = r.choice([str, lambda n: str(n + 1), lambda n: str(7 * n + 1000), "n{}".format])
    edges = [(name(u), name(v)) for u, v in edges]
    ends = r.choice(headers or USUAL)
    columns = list(zip(ends, zip(*edges, strict=True), strict=True))
    for names, cells in r.sample(EXTRAS, r.randint(1, 3)):
        if (label := r.choice(names)) not in dict(columns):
            place = 0 if label == "" else r.randint(columns[0][0] == "", len(columns))
            columns.insert(place, (label, list(cells(r, len(edges)))))
    frame = pd.DataFrame(dict(columns))
    return frame, ends if headers else [str(list(frame).index(end) + 1) for end in ends], edges


def edges_of(path, **options):
    parsed = parse(path, Options(**options))
    ids = parsed.ids.str.split(TYPE_MARK).str[-1]
    return list(zip(ids[parsed.sources], ids[parsed.targets], strict=True))


def answers(question):
    """Return each answer that a question offers, as keywords."""
    found = []
    for answer in re.split(", or else | or ", question.rpartition("Say ")[2].rstrip(".")):
        flags = " ".join(["", *shlex.split(answer)]).split(" --")[1:]
        given = {name: value or True for name, _, value in (each.partition(" ") for each in flags)}
        found.append(
            {n.removeprefix("no-"): v if "no-" not in n else False for n, v in given.items()}
        )
    return found


def outcome(path, seed, headers):
    frame, ends, edges = drawn_table(seed, headers)
    frame.to_csv(path, index=False, header=bool(headers), sep=",\t;"[seed % 3])
    try:
        return "right" if edges_of(path) == edges else "misread"
    except InputError as question:
        offered = answers(str(question))
    right = {"source": ends[0], "target": ends[1], "header": bool(headers), "bipartite": False}
    assert edges_of(path, **right) == edges
    if seed % 4 == 0 and "header" not in offered[0]:  # which the question of the ends may follow
        assert all(edges_of(path, **each) for each in offered), seed
    return "asked"


@pytest.mark.parametrize(("headers", "most_asked"), [(USUAL, 0.05), (UNUSUAL, 1), (None, 1)])
def test_no_table_is_misread(tmp_path, headers, most_asked):
    found = pd.Series([outcome(tmp_path / "edges.txt", seed, headers) for seed in range(50)])
    assert list(found.index[found == "misread"]) == []
    assert (found == "asked").mean() < most_asked
