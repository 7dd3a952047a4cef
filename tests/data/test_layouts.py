"""What a table holds is decided from its cells: read rightly, or asked. " / " ends a line."""

from decimal import Decimal

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
from graphs import labels, links, notes, opendocument, workbook
from scipy import sparse

from disen_dgl import InputError, fit, load, summarize


@pytest.fixture
def text(write):
    return lambda content, name="g.txt": write(name, content.replace(" / ", "\n") + "\n")


@pytest.mark.parametrize(
    ("content", "expected", "note"),
    [
        (",a,b,c / a,0,1,1 / b,1,0,0 / c,1,0,0", "a-b a-c", "a matrix"),
        ("name;c;a;b / a;1;;2,5 / b;;2,5; / c;;1;", "a-b:2.5 a-c:1", "a matrix"),
        ("a,b,c / 0,1,1 / 1,0,0 / 1,0,0", "a-b a-c", "a matrix"),
        ("a,0,1,1 / b,1,0,0 / c,1,0,0", "a-b a-c", "a matrix"),
        ("0,1,1 / 1,0,0 / 1,0,0", "0-1 0-2", "a matrix"),
        ("0.0e+00 5.0e-01 0 / .5 0 2 / 0 2 0", "0-1:0.5 1-2:2", "a matrix"),
        ("0,1,2 / 0,1,1 / 1,0,0 / 1,0,0", "0-1 0-2", "a matrix"),
        (",0,1,2 / 0,0,1,1 / 1,1,0,0 / 2,1,0,0", "0-1 0-2", "a matrix"),
        ('"V1" "V2" "V3" / "1" 0 1 1 / "2" 1 0 0 / "3" 1 0 0', "1-2 1-3", "a matrix"),
        (",a,b / a,0,3 / b,3,0", "a-b:3", "a matrix"),
        (",a,b,c / a,,x,TRUE / b,x,, / c,TRUE,FALSE,", "a-b a-c", "a matrix"),
        (",to,from / to,0,1 / from,1,0", "from-to", "a matrix"),
        (",a,b,Total, / a,0,2,2, / b,2,0,2, / Total,2,2,4,", "a-b:2", "skipped the column 'Total'"),
        (",x,y / a,1,0 / b,1,1", "a-x b-x b-y", "two sides"),
        ("who,x,y,z / a,1,0,0 / b,0,1,1", "a-x b-y b-z", "two sides"),
        ("ann likes bo / bo knows cy / cy likes ann", "ann-bo ann-cy bo-cy", "triples"),
        ("ann likes bo / cy likes ann", "ann-bo ann-cy", "triples"),
        ("head,relation,tail / 1,7,2 / 2,8,3", "1-2 2-3", "triples"),
        ("~id,~from,~to,weight:Double / e1,a,b,2 / e2,b,c,3", "a-b:2 b-c:3", "source '~from'"),
        ("role,:START_ID,:END_ID / x,a,b / y,b,c", "a-b b-c", "source ':START_ID'"),
        ("# Columns: time src dst / # from a log / 9 1 2 / 8 2 3", "1-2 2-3", "source 'src'"),
        ("#layer node1 node2 / 1 1 2 / 1 2 3", "1-2 2-3", "source 'node1'"),
        ("a b {'weight': 2} / b c {} / c d {'on': 'x y'}", "a-b:2 b-c:1 c-d:1", ""),
        ("a b {'weight': 2} \rb c {'weight': 3}", "a-b:2 b-c:3", ""),
        ("1,2,{'weight': np.float64(0.5), 'k': 1}", "1-2:0.5", "weight 'weight'"),
        ("(0, 0) (0, 1) {} / (0, 1) (1, 1) {}", "(0, 0)-(0, 1) (0, 1)-(1, 1)", ""),
        ("(0, 0),(0, 1) / (0, 1),(1, 1)", "(0, 0)-(0, 1) (0, 1)-(1, 1)", ""),
        ("name,name,weight / a,b,2 / b,c,3", "a-b:2 b-c:3", "called 'name 2'"),
        ("gene,gene / a,b / c,d", "a-b c-d", "called 'gene 2'"),
        ("a b c / b c / c", "a-b a-c b-c", "adjacency list"),
        ("a,b,c / b,a, / c,a,", "a-b a-c", "adjacency list"),
        ("0: 1, 2 / 1: 2", "0-1 0-2 1-2", "adjacency list"),
        ('node,friends / a,"b,c" / b,c / c,', "a-b a-c b-c", "line 1 is the header"),
        ("0\t[1, 2] / 1\t[0] / 2\t[0]", "0-1 0-2", "adjacency list"),
        ('"from" "to" / "1" "a" "b" / "2" "b" "c"', "a-b b-c", ""),
        ("from\tto\tweight / 1\t1\t2\t.5 / 2\t2\t3\t4", "1-2:0.5 2-3:4", ""),
        ("a,b / b,c / c,d / d,start / start,end", "a-b b-c c-d d-start end-start", ""),
        ("a,b,1 / start,end,3 / c,d,1", "a-b:1 c-d:1 end-start:3", ""),
        ("a,b / b,c / from,to / x,y", "a-b b-c from-to x-y", ""),
        ("source,target / a,b / # 1,b / b,c", "a-b b-c", "line 3: '# 1,b'"),
        ("source,target / 1,2 / #later / 2,3", "1-2 2-3", "1 comment(s), as on line 3"),
        ("source,target / 1,2 / 2,3 / Total,1309", "1-2 2-3", "skipped line 4, 'Total'"),
        ("source,target,weight / a,b,2 / b,c,3 / Sum:,,5", "a-b:2 b-c:3", "skipped line 4"),
        ("1,2 / 2,3 / Razem,2", "1-2 2-3 2-Razem", "line 3, 'Razem', was read as an edge"),
        # These only resemble the layouts above.
        ("0 1 / 1 2", "0-1 1-2", ""),
        ("a,b,Re: lunch / b,c,Re: rent", "a-b b-c", ""),
        ("0 1 1 / 1 2 1 / 2 0 1", "0-1:1 0-2:1 1-2:1", ""),
        ("1 2 5 / 2 3 7 / 3 1 2", "1-2:5 1-3:2 2-3:7", ""),
        ("layer,a,b / 1,5,70 / 2,6,80", "5-70 6-80", ""),
        ("a_id,a_name,b_id,b_name / 1,ann,2,bo / 2,bo,3,cy", "1-2 2-3", "target 'b_id'"),
        ("1\t2\trt\t#x / 2\t3\trt\t#x\t#y", "1-2 2-3", "after column 4"),
        ("1\t2\trt #x / 2\t3\trt #x #y", "1-2 2-3", ""),
        ("1 2 rt / 2 3 rt #x / 3 4 rt #y", "1-2 2-3 3-4", "after column 3"),
        ("payer,payee,amount / a,b,10 / b,c,20", "a-b b-c", ""),
        ("home,away,home_goals,away_goals / a,b,1,2 / b,c,2,0", "a-b b-c", ""),
        ("payer_id,payee_id / 1,2 / 2,1 / 2,3", "1-2 2-3", ""),
        ("from,to,start,end / 1,2,5,5 / 2,3,5,9", "1-2 2-3", ""),
        ("source,target / NA,ZA / ZA,NA / BW,NA", "BW-NA NA-ZA", ""),
        ("source,target / Shell,Total / Total,7", "7-Total Shell-Total", ""),
        ("Author,me / Date,May / source,target / 1,2", "1-2", "2 line(s) above the header"),
        ("user_id,friend_id / 1,2 / 2,3", "1-2 2-3", ""),
        ("user_id,item_id / u1,i1 / u2,i1", "i1-u1 i1-u2", ""),
        (
            "source,target / New York,Los Angeles / Waco,New York",
            "Los Angeles-New York New York-Waco",
            "",
        ),
        ("a,b,hi / a,b,so / a,b,ok / b,c,no / b,c,eh / a,c,yo", "a-b a-c b-c", "Merged 3"),
        ("a b friend / b c enemy / c a friend", "a-b a-c b-c", ""),
    ],
)
def test_layout_is_found(text, content, expected, note):
    data = load(text(content))
    assert links(data) == expected
    assert note in notes(data)


@pytest.mark.parametrize(
    ("content", "flags", "options", "expected"),
    [
        ("0 1 2 / 1 0 3 / 2 3 0", "--layout matrix", {"layout": "matrix"}, "0-1:1 0-2:2 1-2:3"),
        ("0 1 2 / 1 0 3 / 2 3 0", "--layout edges", {"layout": "edges"}, "0-1:3 2-3:0"),
        (
            ",x,y / a,1,2 / b,3,4",
            "--layout matrix",
            {"layout": "matrix"},
            "a-x:1 a-y:2 b-x:3 b-y:4",
        ),
        (
            "a eats x / b eats y / c eats z",
            "--layout triples",
            {"layout": "triples"},
            "a-x b-y c-z",
        ),
        ("a b c / b a c / c a b", "adjacency-list", {"layout": "adjacency-list"}, "a-b a-c b-c"),
        ("1 2 / 2 3 / 3 4 5", "adjacency-list", {"layout": "adjacency-list"}, "1-2 2-3 3-4 3-5"),
        (
            "1 1 2 1 / 1 2 3 1 / 2 1 3 1",
            "--source 2 --target 3",
            {"source": 2, "target": 3},
            "1-2 1-3 2-3",
        ),
        (
            "n,a,b / 0,x,y / 1,y,z",
            "--source a --target b",
            {"source": "a", "target": "b"},
            "x-y y-z",
        ),
        ("1 2 3 1 / 1 3 4 1 / 2 4 2 1", "--source 2", {"source": 2, "target": 3}, "2-3 2-4 3-4"),
        (
            "1 2 1 / 2 3 2 / 3 4 3",
            "--source 2 --target 3",
            {"source": 2, "target": 3},
            "1-2 2-3 3-4",
        ),
        (
            "1,0,1 / 1,0,2 / 1,0,3 / 2,3,4",
            "'1,0,1 / 1,0,2",
            {"source": 2, "target": 3},
            "0-1 0-2 0-3 3-4",
        ),
        (
            "payer,payee,amount,start,end / a,b,10,1,1 / b,c,20,2,2",
            "Say --source payer --target payee",
            {"source": "payer", "target": "payee"},
            "a-b b-c",
        ),
        (
            "caller,callee,from,to / 1,2,2020-01-01,2020-01-02 / 2,3,2020-01-02,2020-01-05",
            "Say --source caller --target callee",
            {"source": "caller", "target": "callee"},
            "1-2 2-3",
        ),
        (
            "drug,effect,disease / " + "d1,cures,flu / d2,eases,gout / " * 30,
            "--source drug --target disease",
            {"source": "drug", "target": "disease"},
            "d1-flu d2-gout",
        ),
        (
            "InvoiceId,CustomerId / 1,2 / 2,3 / 3,1 / 4,1",
            "--bipartite",
            {"bipartite": False},
            "1-2 1-3 1-4 2-3",
        ),
        ("source,target / b,NULL / c,NULL / b,c", "--missing NULL", {"missing": "NULL"}, "b-c"),
        ("source,target / b,NULL / c,NULL", "--missing ''", {"missing": ""}, "NULL-b NULL-c"),
        (
            "source,target / a,b / ,c / b,c",
            "1 in all.* --skip-blank-ends",
            {"skip_blank_ends": True},
            "a-b b-c",
        ),
        ('source,target,weight / a,b,"1,500"', "--decimal ,", {"decimal": ","}, "a-b:1.5"),
        ('source,target,weight / a,b,"1,500"', "--decimal .", {"decimal": "."}, "a-b:1500"),
        (
            "V1,V2,V3 / 1,0,1 / 1,0,2 / 1,0,3 / 2,3,4",
            "--source V2 --target V3",
            {"source": "V2", "target": "V3"},
            "0-1 0-2 0-3 3-4",
        ),
        ("0,x,y / 1,z,w", "--source 2 --target 3", {"source": 2, "target": 3}, "w-z x-y"),
        ("a,b / start,end / c,d", "--no-header", {"header": False}, "a-b c-d end-start"),
        ("a,b / start,end / c,d", "--header", {"header": True}, "c-d"),
        (
            "start,end / start,a / a,end",
            "--no-header",
            {"header": False},
            "a-end a-start end-start",
        ),
        ("depot_id,van_id / 1,1 / 1,2", "--no-bipartite", {"bipartite": False}, "1-2"),
    ],
)
def test_doubt_is_a_question_whose_answer_works(text, content, flags, options, expected):
    with pytest.raises(InputError, match=flags):
        load(text(content))
    assert links(load(text(content), **options)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (",a,b,c / a,0,1,1 / b,1,0,oops / c,1,0,0", "line 3: 'oops' .* is not a number"),
        (",A,B,C / a,0,1,1 / b,1,0,0 / c,1,0,0", "'a' in the rows is 'A' in the columns"),
        ("0,0,0,1,a / 0,0,1,0,b / 0,1,0,0,c / 1,0,0,0,d", "could be a matrix"),
    ],
)
def test_damaged_matrix_is_no_edge_list(text, content, message):
    with pytest.raises(InputError, match=message):
        load(text(content))


def test_row_numbers_and_times_are_no_ends_but_a_trees_children_are(text):
    edges = np.array(nx.karate_club_graph().edges)
    for first in (np.arange(78), 10**6 + np.arange(78) // 3 * 20):
        rows = " / ".join(f"{n} {u} {v}" for n, (u, v) in zip(first, edges, strict=True))
        with pytest.raises(InputError, match="--source 2 --target 3"):
            load(text(rows))
    tree = " / ".join(f"{n} {n // 2} {n % 5 + 1}" for n in range(1, 80))
    assert summarize(load(text(tree)))["edges"] == 79


def test_model_reads_a_file_without_a_header_by_the_columns_of_training(text):
    path = text("9 1 2 / 9 2 3 / 8 1 3")
    model = fit(
        load(path, nodes=text("1 x / 2 y / 3 x", "n"), source=2, target=3), model="mlp", epochs=1
    ).model
    assert list(model.predict(path).index) == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("content", "options", "kinds"),
    [
        ("user_id,item_id / 1,1 / 1,2 / 2,1", {}, ["item", "user"]),
        ("userId,movieId,rating / 1,1,5 / 1,2,4 / 2,1,3", {}, ["movie", "user"]),
        (":START_ID(Person),role,:END_ID(Film) / 1,x,1 / 1,y,2 / 2,x,1", {}, ["Film", "Person"]),
        ("1 1 / 1 2 / 2 1", {"bipartite": True}, ["left", "right"]),
    ],
)
def test_two_kinds_of_node_keep_their_own_numbers(text, content, options, kinds):
    counts = summarize(load(text(content), **options))
    assert (counts["node_types"], counts["edges"]) == (dict.fromkeys(kinds, 2), 3)


def test_two_kinds_with_a_node_table_and_a_model(text):
    edges, users = text("user_id,item_id / 1,1 / 1,2 / 2,1"), text("user_id,label / 1,a / 2,b", "n")
    data = load(edges, nodes=users)
    assert data.labels.tolist() == [-1, -1, 0, 1]
    found = fit(data, epochs=1).model.predict(text("user_id,item_id / 1,2", "later"))
    assert (list(found.index), list(found.type)) == (["1"], ["user"])
    two_counts = " / ".join(f"{n % 30} {n}" for n in range(50))
    assert "for two, pass --bipartite" in notes(load(text(two_counts), source=1, target=2))


@pytest.mark.parametrize("seed", range(3))
def test_ends_that_count_apart_are_asked_about(text, seed):
    rows = np.random.default_rng(seed).integers([59, 199], size=(600, 2))
    edges = text(" / ".join(f"{user} {item}" for user, item in rows))
    with pytest.raises(InputError, match=r"two kinds .* --bipartite or --no-bipartite"):
        load(edges)
    some = text("id,label / 1,a / 2,b", "n")
    with pytest.raises(InputError, match="--node-type left or --node-type right"):
        load(edges, nodes=some, bipartite=True)
    data = load(edges, nodes=some, id="id", node_type="left")
    assert summarize(data)["node_types"]["left"] == 59
    assert list(data.types.names_of(np.flatnonzero(data.labels >= 0))) == ["left"] * 2


def test_node_table_of_one_side_whose_ids_differ(text):
    edges = text("user,film / u1,f1 / u1,f2 / u2,f3 / u2,f4")
    data = load(edges, nodes=text("user,label / u1,a / u2,b", "n"))
    assert (len(data.ids), labels(data)["u2"]) == (6, "b")


def test_root_without_a_parent(text):
    path = text("id,boss,label / 1,NA,x / 2,1,y / 3,1,y")
    reading = {"nodes": path, "source": "id", "target": "boss"}
    with pytest.raises(InputError, match="line 2: 'NA' may stand for no node"):
        load(path, **reading)
    data = load(path, missing="NA", **reading)
    assert (list(data.ids), links(data)) == (["1", "2", "3"], "1-2 1-3")
    assert list(fit(data, model="mlp", epochs=1).model.predict(path, nodes=path).index) == [*"123"]
    zero = load(text("0 1 / 1 2"), nodes=text("id,x / 1,0 / 2,5", "n"), missing=0)
    assert links(zero) == "0-1 1-2"


@pytest.mark.parametrize("headers", [True, False])
def test_node_table_of_one_kind(text, headers):
    rows = "1,1 / 1,2 / 2,3 / 2,4 / 1,5"
    edges = text("user_id,film_id / " * headers + rows)
    users = text("user_id,label / " * headers + "1,a / 2,b", "n")
    data = load(edges, nodes=users, bipartite=None if headers else True)
    assert sorted(summarize(data)["node_types"].values()) == [2, 5]
    assert sorted(data.labels.tolist()) == [-1] * 5 + [0, 1]
    assert "\\t" not in notes(data)


def test_arrays_and_frames():
    matrix = np.array([[0, 1, 1], [1, 0, 0], [1, 0, 0]])
    named = pd.DataFrame(matrix, list("abc"), list("abc"))
    pairs = np.array([[0, 1], [0, 2], [2, 0], [1, 0]])
    for graph in (matrix, pd.DataFrame(matrix), pairs, pairs.T):
        assert links(load(graph)) == "0-1 0-2"
    frame = pd.DataFrame(pairs, columns=["source", "target"])
    assert links(load(frame.set_index(["source", "target"]))) == "0-1 0-2"
    assert links(load(named)) == links(load(named.rename_axis("who"))) == "a-b a-c"
    assert links(load(pd.DataFrame(matrix, [7, 8, 9], [7, 8, 9]))) == "7-8 7-9"
    wide = sparse.csr_array(np.eye(3, 4))
    with pytest.raises(InputError, match="--bipartite"):
        load(wide)
    assert summarize(load(wide, bipartite=True))["node_types"] == {"left": 3, "right": 4}


@pytest.mark.parametrize(
    "content",
    [
        "id,team,source,target / a,x,, / b,y,, / c,x,, / ,,a,b",
        "_id,team,_start,_end,_type / a,x,,, / b,y,,, / c,x,,, / ,,a,b,KNOWS",
        "kind,source,target,team / node,a,,x / node,b,,y / node,c,,x / edge,a,b,",
        "id,team / a,x / b,y / c,x / source,target / a,b",
        "Edges / source,target / a,b /  / Nodes / id,team / a,x / b,y / c,x",
    ],
)
def test_nodes_and_edges_in_one_file(text, content):
    data = load(text(content), label="team")
    assert (links(data), labels(data)) == ("a-b", {"a": "x", "b": "y", "c": "x"})


def test_node_table_that_names_parents(text):
    path = text("id,boss,label / a,,x / b,a,y / c,a,y")
    assert links(load(path, nodes=path, source="id", target="boss")) == "a-b a-c"


def test_sif_has_relations_and_lone_nodes(text):
    data = load(text("a pp b c / b pd c / lone", "g.sif"))
    assert (links(data), len(data.ids)) == ("a-b a-c b-c", 4)
    assert summarize(data)["relations"]["node pp node"] == 2


def test_workbooks(write):
    edges, nodes = (
        [["", "source", "target"], ["", 1, 2.0], ["", 2, "007"]],
        [["id", "label"], [1, "x"], [2, "x"]],
    )
    data = load(write("g.xlsx", workbook(Nodes=nodes, Links=edges, Remarks=[["none"]])))
    assert (links(data), labels(data)) == ("007-2 1-2", {"1": "x", "2": "x", "007": None})
    assert "not used: the sheets 'Remarks'" in notes(data)
    unclear = write("h.xlsx", workbook(First=edges, Second=nodes))
    with pytest.raises(InputError, match="--key edges=First"):
        load(unclear)
    assert labels(load(unclear, key={"edges": "First", "nodes": "Second"})) == labels(data)
    far = '<row r="1"><c r="A1"><v>1</v></c></row><row><c r="XFD1000000"><v>1</v></c></row>'
    with pytest.raises(InputError, match="unpacks to over"):
        load(write("far.xlsx", workbook(Sheet=far)))


def test_a_cell_that_is_merged_down_counts_in_each_row(write):
    edges = [[], ["source", "target"], [], ["a", "b"], ["", "c"], ["c", "d"]]
    nodes = [[], ["label", "id"], [], ["x", "a"], ["", "b"], ["y", "c"], ["", "d"]]
    merged = ["A2:A3", "B2:B3", "A4:A5", "F9:F12"]
    data = load(write("g.xlsx", workbook(merged, Edges=edges, Nodes=nodes)))
    assert (links(data), labels(data)) == ("a-b a-c c-d", {"a": "x", "b": "x", "c": "y", "d": None})
    tall = [["x" * 30_000, 0], *(["", n] for n in range(20_000))]
    with pytest.raises(InputError, match="unpacks to over"):
        load(write("h.xlsx", workbook(["A1:A20001"], Sheet=tall)))


def test_nodexl_and_a_carriage_return(write):
    own = ["Color", "Opacity", "Visibility", "ID"]
    edges = [["", "", "Visual Properties"], ["Vertex 1", "Vertex 2", *own]]
    edges += [["a", "b", "", "", "", 3], ["b", "c\r", "red", "", "", 4], ["", "", "", "", "", 5]]
    nodes = [["", "Visual Properties"], ["Vertex", *own, "team"], ["a", "red", 1, "", 3, "x"]]
    nodes += [["b", "red", 1, "", 4, "y"], ["", "", "", "", 5]]
    data = load(write("g.xlsx", workbook(Edges=edges, Vertices=nodes)), label="team")
    assert (links(data), labels(data)) == ("a-b b-c", {"a": "x", "b": "y", "c": None})
    assert data.adjacency_features
    assert links(load(write("h.xlsx", workbook(Edges=edges, Vertices=nodes[:2])))) == "a-b b-c"


def test_opendocument(write):
    assert links(load(write("g.ods", opendocument([["source", "target"], ["a", "b"]])))) == "a-b"
    with pytest.raises(InputError, match="unpacks to over"):
        load(write("far.ods", opendocument([["a", "b"]], repeats=10**9)))


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ([b"p0", b"p1"], "p0-p1"),
        ([b"\0\xff", b"\x01"], "00ff-01"),
        (map(Decimal, ["1.00", "20.00"]), "1-20"),
    ],
)
def test_parquet_in_parts_with_binary_or_decimal_ids(tmp_path, ids, expected):
    source, target = ids
    frame = pd.DataFrame({"source": source, "target": target, "year": [1999, 2000]})
    frame.to_parquet(tmp_path / "edges", partition_cols=["year"])
    (tmp_path / "edges" / "_SUCCESS").touch()
    data = load(tmp_path / "edges", task="links", split_by="year")
    assert (links(data), data.duplicates) == (expected, 1)
    pd.DataFrame({"id": ["a"]}).to_parquet(tmp_path / "edges" / "nodes.parquet")
    with pytest.raises(InputError, match="several tables"):
        load(tmp_path / "edges")


def writers(graph, folder):
    """Yield the graph in each layout, and whether that layout keeps the weights."""
    edges, matrix = nx.to_pandas_edgelist(graph), nx.to_pandas_adjacency(graph)
    rows = edges.to_numpy().tolist()

    def lines(path, texts):
        path.write_text("".join(f"{line}\n" for line in texts))

    numbers = nx.convert_node_labels_to_integers(graph)
    ids, pairs = list(graph), np.array(list(numbers.edges(data="weight")))
    weighted = {
        "edges.csv": lambda path: edges.to_csv(path),
        "edges.tsv": lambda path: edges.to_csv(path, sep="\t", index=False, header=False),
        "r.txt": lambda path: edges.to_csv(path, sep=" ", index_label=False, quoting=2),
        "edges.parquet": edges.to_parquet,
        "edges.xlsx": lambda path: path.write_bytes(workbook(Sheet=[list(edges), *rows])),
        "networkx.txt": lambda path: nx.write_edgelist(graph, path),
        "neptune.csv": lambda path: edges.to_csv(
            path, header=["~from", "~to", "weight:Int"], index_label="~id"
        ),
        "matrix.csv": matrix.to_csv,
        "both.csv": lambda path: pd.concat([pd.DataFrame({"id": ids}), edges]).to_csv(
            path, index=False
        ),
        **{
            f"g.{end}": lambda path, end=end: getattr(nx, f"write_{end}")(graph, path)
            for end in ("graphml", "gml", "gexf", "pajek")
        },
        "pairs.npz": lambda path: np.savez(path, edges=pairs, ids=ids),
        "matrix.mat": lambda path: scipy.io.savemat(path, {"A": matrix.to_numpy(), "ids": ids}),
    }
    unweighted = {
        "lists.txt": lambda path: nx.write_adjlist(graph, path),
        "triples.txt": lambda path: lines(path, (f"{u} r{w % 2} {v}" for u, v, w in rows)),
        "g.sif": lambda path: lines(path, (f"{u}\tpp\t{v}" for u, v, _ in rows)),
    }
    for name, write in {**weighted, **unweighted}.items():
        write(folder / name)
        yield folder / name, name in weighted
    yield from ((each, True) for each in (graph, edges, matrix))


@pytest.mark.parametrize("seed", range(3))
def test_one_graph_in_every_layout(tmp_path, seed):
    random = np.random.RandomState(seed)
    graph = nx.connected_watts_strogatz_graph(random.randint(7, 14), 4, 0.5, seed=seed)
    graph = nx.relabel_nodes(graph, {n: f"{random.choice(list('abé'))}{n}" for n in graph})
    nx.set_edge_attributes(graph, {edge: random.randint(1, 9) for edge in graph.edges}, "weight")
    ends = [("-".join(sorted(edge)), weight) for *edge, weight in graph.edges(data="weight")]
    for source, weighted in writers(graph, tmp_path):
        expected = " ".join(sorted(edge + f":{weight}" * weighted for edge, weight in ends))
        data = load(source)
        assert (links(data), set(data.ids)) == (expected, set(graph)), source


@pytest.mark.parametrize("command", ["-c", "make.py --seed 1", "/usr/bin/run a,b"])
def test_heading_that_networkx_writes_is_no_node(write, command):
    path = write("g.txt", f"#{command}\n# GMT Sat Jan  3 10:00:00 2026\n# \na b c\nb c\nc\n")
    assert list(load(path).ids) == ["a", "b", "c"]
