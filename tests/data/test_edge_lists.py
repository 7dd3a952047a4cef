import bz2
import csv
import gzip
import io
import lzma
import tarfile
import zipfile
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from graphs import notes, pairs
from hypothesis import given
from hypothesis import strategies as st

from disen_dgl import InputError, load, summarize
from disen_dgl.data.options import Options
from disen_dgl.data.prepare import blocks, ids
from disen_dgl.data.readers.formats import parse
from disen_dgl.data.tables.delimited import open_text, read_delimited
from disen_dgl.data.tables.table import as_text
from disen_dgl.io import limits
from disen_dgl.io.files import Source

CLEAN = "source,target,weight\n1,2,0.5\n2,3,2\n3,10,1\n"
EXPECTED = {("1", "2"): 0.5, ("2", "3"): 2, ("10", "3"): 1}
BODY = CLEAN.partition("\n")[2]
SAME = {
    "clean": CLEAN,
    **{
        f"separator {mark!r}": CLEAN.replace(",", mark)
        for mark in ("\t", ";", "|", " ", "  ", ", ")
    },
    **{f"no header {mark!r}": BODY.replace(",", mark) for mark in ("\t", ",", " ", " \t")},
    "upper case": CLEAN.upper(),
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark, no header": "\ufeff" + BODY,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n") + ",,\n  \n",
    "title": "Links, as of May\n\n" + CLEAN,
    "padded title": "Links,,\n,,\n" + CLEAN,
    "title of the same width": "made,by,us\n" + CLEAN,
    "two files joined": CLEAN.replace("\n2", "\n\ufeffsource,target,weight\n2"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "decimal comma between spaces": BODY.replace(",", " ").replace(".", ","),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "quoted": '"' + CLEAN.strip().replace(",", '", "').replace("\n", '"\n"') + '"',
    "comments": "# it's \"open\n% sym\n" + BODY.replace("\n2", "\n# more, later\n#4,5,6\n2"),
    "commented header": "# weight, target, source\n0.5,2,1\n2,3,2\n1,10,3\n",
    "other names": "left,right,weight\n" + BODY,
    "row numbers": ",a,b,weight\n0,1,2,0.5\n1,2,3,2\n2,3,10,1\n",
    "Gephi": "Id,Type,Source,Target,Weight\n0,Undirected,1,2,0.5\n1,x,2,3,2\n2,x,3,10,1\n",
    "KONECT": "% sym posweighted\n% 3 4 4\n1 2\t0.5\t99\n2 3\t2\t99\n3 10\t1\t99\n",
}


@pytest.mark.parametrize("name", SAME)
def test_same_graph_however_it_was_saved(write, name):
    assert pairs(load(write("edges.txt", SAME[name]))) == EXPECTED


def test_compressed_and_parquet(write, tmp_path):
    data = CLEAN.encode()
    paths = [
        write(f"e.csv.{end}", way.compress(data))
        for end, way in (("gz", gzip), ("bz2", bz2), ("xz", lzma))
    ]
    with zipfile.ZipFile(tmp_path / "e.zip", "w") as archive:
        archive.writestr("__MACOSX/._e.csv", "junk")
        archive.writestr("e.csv", data)
    with tarfile.open(tmp_path / "e.tar.bz2", "w:bz2") as archive:
        archive.add(write("out.links", data), "links/out.links")
        archive.add(write("meta.links", "name: x"), "links/meta.links")
    frame = pd.read_csv(io.BytesIO(data))
    frame.to_parquet(tmp_path / "e.parquet")
    for source in (
        *paths,
        frame,
        *(tmp_path / name for name in ("e.zip", "e.tar.bz2", "e.parquet")),
    ):
        assert pairs(load(source)) == EXPECTED


def test_repeats_and_loops_are_counted_and_reported(write):
    data = load(write("e", "0 1\n1 0\n0 1\n1 1\n"))
    assert pairs(data) == {("0", "1"): 1}
    assert (data.duplicates, data.self_loops, summarize(data)["edges"]) == (1, 1, 1)
    assert "Merged 1 repeated" in notes(data)
    assert "self-loops of 1 node" in notes(data)


def test_weights_of_repeats_add_up_and_are_scaled(write):
    data = load(write("e", "0 1 2\n0 1 4\n1 2 2\n2 1 2\n2 3 0\n3 4 2\n"))
    assert pairs(data) == {("0", "1"): 6, ("1", "2"): 2, ("2", "3"): 0, ("3", "4"): 2}
    assert data.edge_weight.tolist() == [2, 2, 1, 1, 0, 0, 1, 1]


def test_undirected_unless_asked(write):
    path = write("e", "0 1\n1 2\n")
    assert load(path).graph.num_edges() == 4
    assert [ends.tolist() for ends in load(path, directed=True).graph.edges()] == [[0, 1], [1, 2]]
    assert summarize(load(write("f", "0 1\n1 0\n1 2\n"), directed=True))["edges"] == 2


def test_ids_are_text(write):
    data = load(write("e", "NA,7\n007,1000000000000\n7.0,#tag\n"))
    assert set(data.ids) == {"NA", "7", "007", "1000000000000", "7.0", "#tag"}
    assert "look alike, but are different nodes: '7', '7.0'" in notes(data)
    assert pairs(load(write("f", "source,target\n#a,#b\n#b,c\n"))).keys() == {
        ("#a", "#b"),
        ("#b", "c"),
    }


def test_times_are_no_weights_and_bipartite_sides_stay_apart(write):
    assert load(write("e", "1 2 1082040961\n2 3 1082155839\n")).edge_weight is None
    data = load(write("out.x", "% bip unweighted\n1 1\n2 1\n"))
    assert pairs(data).keys() == {("left 1", "right 1"), ("left 2", "right 1")}


def test_first_row_of_names(write):
    assert len(pairs(load(write("a", "ant,bee\nbee,cat\n")))) == 2
    assert len(pairs(load(write("b", "pet1,pet2\nant,bee\nbee,cat\n")))) == 2
    chain = "".join(f"n{number},n{number + 1}\n" for number in range(60))
    assert len(pairs(load(write("c", "eats,eaten\n" + chain)))) == 60
    unclear = write("d", "ant,bee\ncat,dog\n")
    with pytest.raises(InputError, match=r"line 1: .* --header or --no-header"):
        load(unclear)
    assert [len(pairs(load(unclear, header=header))) for header in (True, False)] == [1, 2]


def test_columns_can_be_named(write):
    path = write("e", "when,Who,whom,count\n1,a,b,5\n2,b,c,-7\n")
    data = load(path, source="who", target="whom", weight="when", directed=True)
    assert pairs(data) == {("a", "b"): 1, ("b", "c"): 2}
    assert parse(path, Options(source="who", target="whom")).edge_table.names == ["when", "count"]
    with pytest.raises(InputError, match=r"no column 'from' .* 'when', 'Who', 'whom', 'count'"):
        load(path, source="from")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("source,target\n1,2\n\n3,\n", "line 4: the id in column 'target' is blank"),
        ("source,target\n1,2\n3,\n", "line 3: the id in column 'target' is blank"),
        ('source,target\n"a\nb",c\n3\n', "line 4: 1 cell"),
        ("1 2\n2 3\n3 4 5\n", "line 3: 3 cell"),
        ("1\n2 3\n3 4\n", "line 1: '1' does not match"),
        ('source,target\n1,"2\n3,4\n', "line 2: .* quotation mark"),
        (CLEAN + "4,5,heavy\n", "line 5: 'heavy' .* not a number"),
        (CLEAN + "4,5,\n", "line 5: .* missing"),
        (CLEAN + "4,5,inf\n", "line 5: .* infinite"),
        ("source;target;weight\n1;2;1,500\n", "line 2: .* thousands or decimals"),
        ("", "empty"),
        ("1\n2\n", "one column"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("source,target\nä,b\n".encode("latin-1"), "not UTF-8"),
    ],
)
def test_bad_file_is_named_with_its_line(write, content, message):
    with pytest.raises(InputError, match=f"edges.csv.*{message}"):
        load(write("edges.csv", content))


def test_truncated_archive_and_unpacked_size(write, monkeypatch):
    packed = gzip.compress(b"1 2\n" * 1_000_000)
    with pytest.raises(InputError, match="cut short"):
        load(write("e.gz", packed[:-50]))
    monkeypatch.setattr(limits, "_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to over"):
        load(write("e.gz", packed))


@given(
    st.lists(st.tuples(*[st.text('ab é,;#"\n', min_size=1).filter(str.strip)] * 2), min_size=1),
    st.sampled_from(",;\t| "),
)
def test_quoted_cells_and_their_lines(rows, separator):
    file, lines = io.StringIO(), []
    writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(["source", "target"])
    for row in rows:
        file.write("# a remark\n")
        lines.append(file.getvalue().count("\n") + 1)
        writer.writerow(["x" + cell for cell in row])
    table = read_delimited(Source("e", "", file.getvalue().encode()), lambda row: "source" in row)
    assert table.frame.to_numpy().tolist() == [[f"x{c}".strip() for c in row] for row in rows]
    assert list(table.frame.index) == lines


@given(st.lists(st.text("a\0é", max_size=5), min_size=30), st.sampled_from([0, 3, 7, 14, 40]))
def test_factorize(endings, shared):
    cells = as_text(["first", *("x" * shared + ending for ending in endings)]).iloc[1:]
    codes, distinct = ids.factorize(cells)
    assert list(distinct[codes]) == list(cells)
    assert sorted(distinct) == sorted(set(cells))


_NEARLY_NUMBERS = st.sampled_from(["007", "00", "-1", "+1", "1.0", "0x1", "", "9" * 9, "9" * 10])


@given(st.lists(st.integers(0, 99).map(str), min_size=30), st.lists(_NEARLY_NUMBERS, max_size=1))
def test_ids_that_are_numbers_stay_text(numbers, others):
    cells = pd.concat([as_text(["first", *numbers]).iloc[1:], as_text(others)], ignore_index=True)
    with mock.patch.object(blocks, "_BLOCK", 16):
        codes, distinct = ids.factorize(cells)
    assert list(distinct[codes]) == list(cells)
    by_value = all(map(str.isdigit, cells))
    expected = sorted(set(cells), key=lambda cell: (len(cell) * by_value, cell))
    assert list(distinct[ids.id_order(distinct)]) == expected


@pytest.mark.parametrize("prefix", ["", "a longer name "])
def test_a_graph_of_several_blocks(prefix):
    ends = np.random.default_rng(0).integers(50, size=(300, 2))
    frame = pd.DataFrame(ends, columns=["source", "target"]).astype(str).radd(prefix)
    with mock.patch.object(blocks, "_BLOCK", 7):
        data = load(frame)
    found = {tuple(data.ids[pair]) for pair in np.stack(data.graph.edges(), axis=1)}
    listed = {(u, v) for u, v in frame.itertuples(index=False) if u != v}
    assert found == listed | {(v, u) for u, v in listed}


@pytest.mark.parametrize("space", [*" \t\v\f\x1c\x1f\xa0\u2003"])
def test_any_space_around_a_cell_is_dropped(space):
    text = f"source,target\na{space},b\nb,{space}c\n"
    table = read_delimited(Source("e", "", text.encode()), lambda cells: "source" in cells)
    assert table.frame.to_numpy().tolist() == [["a", "b"], ["b", "c"]]


def test_rows_of_any_length_keep_their_quoted_cells_whole():
    long = "x" * 200_000
    text = open_text(Source("e", "", f'a,"b, ""c""",d\n,"{long}"\n\ne , f\n'.encode()), ",")
    assert text.rows == [(1, ["a", 'b, "c"', "d"]), (2, ["", long]), (4, ["e", "f"])]
