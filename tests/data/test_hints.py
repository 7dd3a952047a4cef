"""The options that say what a graph's links are about: factors, example edges and times."""

import graphs
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io

from disen_dgl import InputError, load, partition
from disen_dgl.data import cache, loading
from disen_dgl.data.adjacency import adjacency_from_ends
from disen_dgl.data.node_columns import display_names, node_categories
from disen_dgl.data.prepare.building import with_adjacency
from disen_dgl.models.reading import load_like_training, read_for_model, read_with_labels

EDGES = """source,target,kind,when
bo,ann,work,2020-01-03
ann,bo,work,2020-01-02
ann,bo,club,
bo,cy,,2020-01-05
cy,cy,club,2020-01-01
di,cy,club,
"""
PEOPLE = """id,name,dorm,year,label,age,split
di,,north,2009.0,x,20,train
ann,Ann Lee,north,2009,y,21,test
bo,Bo Wu,,998,x,22,train
cy,Cy Fox,south,NA,y,25,valid
"""
EXAMPLES = [("ann", "bo", "club"), ("ann", "bo", "work"), ("cy", "di", "club")]
DAY = 86_400


@pytest.fixture
def edges(write):
    return write("edges.csv", EDGES)


@pytest.fixture
def nodes(write):
    return write("people.csv", PEOPLE)


def examples(data):
    ends, codes, names = data.hints.examples
    return [(*data.ids[pair], names[code]) for pair, code in zip(ends.T, codes, strict=True)]


def cells(frame):
    return frame.astype(object).where(frame.notna(), "").to_dict("list")


def times(data):
    ends, found = data.adjacency.ends(), data.link_times()
    timed = zip(ends.T, found, strict=True)
    return {"-".join(data.ids[pair]): time for pair, time in timed if not np.isnan(time)}


def schema_of(data):
    return data.schema


def test_factors_are_categories_in_node_order_and_no_features(edges, nodes):
    data = load(edges, nodes=nodes, factors="Year, dorm")
    found = data.hints.factors
    assert cells(found) == {
        "year": ["2009", "998", "", "2009"],
        "dorm": ["north", "", "south", "north"],
    }
    assert list(found.year.cat.categories) == ["998", "2009"]
    assert schema_of(data).feature_names() == ["age", "label = x", "label = y"]
    assert (data.class_names, len(data.train_nodes)) == ((), 0)


def test_missing_applies_to_factors_and_to_edge_labels(edges, nodes):
    data = load(edges, nodes=nodes, factors="dorm", missing="dorm=south")
    assert cells(data.hints.factors) == {"dorm": ["north", "", "", "north"]}
    for marker in ("kind=club", "club"):
        assert examples(load(edges, edge_label="kind", missing=marker)) == [("ann", "bo", "work")]


def test_factors_of_graph_files_objects_and_colleges(tmp_path):
    graph = nx.path_graph("abc")
    nx.set_node_attributes(graph, {"a": 7, "c": 9}, "dorm")
    nx.write_graphml(graph, tmp_path / "g.graphml")
    info = np.zeros((3, 7), int)
    info[:, 4] = 7, 0, 9
    scipy.io.savemat(tmp_path / "g.mat", {"A": nx.to_scipy_sparse_array(graph), "local_info": info})
    table = pd.DataFrame({"id": list("abc"), "dorm": [7, None, 9]})
    loaded = [load(each, factors="dorm") for each in (graph, *tmp_path.glob("g.*"))]
    for data in (*loaded, load(nx.to_pandas_edgelist(graph), nodes=table, factors=["dorm"])):
        assert cells(data.hints.factors) == {"dorm": ["7", "", "9"]}


def test_a_benchmarks_own_label_is_no_feature_but_can_be_a_factor():
    plain, data = load("karate"), load("karate", task="links")
    assert (data.predicts_links, plain.predicts_links) == (True, False)
    assert (data.class_names, data.num_features) == ((), plain.num_features)
    clubs = [plain.class_names[each] for each in plain.labels]
    assert list(cells(node_categories(data)).values()) == [clubs]
    assert list(cells(load("karate", factors="label").hints.factors).values()) == [clubs]


@pytest.mark.parametrize(
    ("reading", "message"),
    [
        ({"factors": "drom"}, "no column 'drom' for --factors. Its columns are 'name', 'dorm'"),
        ({"factors": "dorm,Dorm"}, "names the column 'dorm' twice"),
        ({"factors": "dorm,"}, "has a blank name"),
        ({"factors": "label", "missing": ["x", "y"]}, "'label' is blank for every node"),
        ({"factors": "dorm", "nodes": None}, "pass --nodes too"),
        ({"factors": "dorm", "label": "label"}, "With --factors no label .* leave out --label"),
        ({"factors": "dorm", "edge_label": "kind"}, "--factors or --edge-label, not both"),
        ({"factors": "dorm", "split_by": "when"}, "leave out --split-by, or add --task links"),
        ({"task": "links", "shares": "80,20,0"}, "the last share cannot be 0"),
        ({"task": "links", "label": "label"}, "With --task links no label"),
        ({"task": "links", "split_by": "age"}, "edges.csv has no column 'age' for --split-by"),
        ({"task": "links", "split_by": "kind"}, "line 2: 'work' in column 'kind' is not a number"),
        ({"edge_label": "knd"}, "no column 'knd' for --edge-label"),
        ({"edge_label": "kind", "relation": "kind"}, "and --relation both name column 'kind'"),
        ({"edge_label": "kind", "missing": ["work", "club"]}, "blank for every edge"),
    ],
)
def test_mistakes_are_named(edges, nodes, reading, message):
    with pytest.raises(InputError, match=message):
        load(edges, **{"nodes": nodes} | reading)


def test_what_cannot_take_hints_says_so(edges, tmp_path):
    with pytest.raises(InputError, match="has no edge columns, and so none called 'kind'"):
        load(nx.to_scipy_sparse_array(nx.path_graph(3)), edge_label="kind")
    with pytest.raises(InputError, match="A partition serves to predict labels"):
        partition(load(edges, edge_label="kind"), 2, tmp_path / "parts")
    names = pd.DataFrame({"id": range(60), "name": [f"n{each}" for each in range(60)]})
    with pytest.raises(InputError, match="No two nodes share a value of column 'name'"):
        load(nx.path_graph(60), nodes=names, factors="name")


@pytest.mark.parametrize("name", ["kind", "relation", "type", "layer", "weight"])
def test_edge_label_gives_examples_and_leaves_the_graph_alone(write, name):
    typed = pd.DataFrame({"id": ["ann", "bo", "cy", "di"], "type": list("aabb")})
    data = load(write("e.csv", EDGES.replace("kind", name)), nodes=typed, edge_label=name)
    assert examples(data) == EXAMPLES
    assert (data.types, data.edge_weight) == (None, None)
    assert graphs.pairs(data) == graphs.pairs(load(write("plain.csv", EDGES)))
    assert "1 row(s) with a name are self-loops, and so are no examples." in data.notes


def test_doubtful_ends_beside_an_edge_label_are_asked_for(write):
    routes = write("routes.dat", "X,1,AER,2\nX,2,AER,3\nY,3,KZN,1\n")
    with pytest.raises(InputError, match="Say --source 2 --target 4"):
        load(routes, edge_label=1)
    assert len(examples(load(routes, edge_label=1, source=2, target=4))) == 3


def test_directed_examples_keep_their_direction(edges):
    assert examples(load(edges, edge_label="kind", directed=True)) == [
        *EXAMPLES[:2],
        ("bo", "ann", "work"),
        ("di", "cy", "club"),
    ]


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("1 2\n2 3 7\n3 4\n4 1\n", "3"),
        ("1 2 \n2 3 7\n3 4\n4 1\n", "3"),
        ("a b kind\n1 2\n2 3 7\n3 4\n4 1\n", "kind"),
        ("source,target,kind\n1,2\n2,3,7\n3,4\n4,1\n", "kind"),
        (",1,2\n7,2,3\n,3,4\n,4,1\n", "1"),
        ("1,,2\n2,7,3\n3,,4\n4,,1\n", "2"),
        ("subject,predicate,object\n1,,2\n2,7,3\n3,,4\n4,,1\n", "predicate"),
        ("1 2 {}\n2 3 {'kind': 7}\n3 4 {}\n4 1 {}\n", "kind"),
    ],
)
def test_edge_label_in_any_place_and_with_short_rows(write, text, column):
    data = load(write("edges.txt", text), edge_label=column)
    assert examples(data) == [("2", "3", "7")]
    assert graphs.pairs(data) == graphs.pairs(load(nx.cycle_graph("1234")))
    assert (data.types, data.edge_weight) == (None, None)


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml"])
def test_edge_attributes_give_examples_and_times(tmp_path, suffix):
    graph = nx.Graph([("a", "b", {"kind": "work", "year": 1999}), ("b", "c", {"year": 2001})])
    getattr(nx, f"write_{suffix}")(graph, tmp_path / f"g.{suffix}")
    for each in (graph, tmp_path / f"g.{suffix}"):
        data = load(each, edge_label="kind", task="links", split_by="year")
        assert examples(data) == [("a", "b", "work")]
        assert times(data) == {"a-b": 1999, "b-a": 1999, "b-c": 2001, "c-b": 2001}


def test_link_times_are_the_earliest_and_follow_the_edges(edges):
    start = pd.Timestamp("2020-01-01").timestamp()
    data = load(edges, task="links", split_by="when")
    first, second = start + DAY, start + 4 * DAY
    assert times(data) == {"ann-bo": first, "bo-ann": first, "bo-cy": second, "cy-bo": second}
    assert "1 link(s) have no time in column 'when'." in data.notes
    fewer = adjacency_from_ends(np.array([2, 0]), np.array([1, 3]), 4)
    assert times(with_adjacency(data, fewer)) == {"cy-bo": second}
    one_way = load(edges, task="links", split_by="when", directed=True)
    assert times(one_way) == {"ann-bo": first, "bo-ann": first + DAY, "bo-cy": second}


def test_shares_and_fold_are_kept_for_links_and_split_no_nodes():
    data = load("karate", task="links", shares="80,5,15", folds=5, fold=0)
    kept = {"task": "links", "link_shares": [0.8, 0.05, 0.15], "link_fold": 0, "link_folds": 5}
    assert (schema_of(data).choices.to_json(), len(data.test_nodes)) == (kept, 0)
    assert schema_of(load_like_training(schema_of(data), "karate")).choices.to_json() == kept


def test_an_unused_time_is_pointed_out_and_konects_has_a_name(write, edges):
    assert any("pass --split-by when" in note for note in load(edges, task="links").notes)
    konect = write("out.x", "% sym positive\n1 2 1 1300000009\n2 1 1 1300000005\n")
    assert any("pass --split-by 4" in note for note in load(konect, task="links").notes)
    for name in ("4", "time"):
        assert set(load(konect, task="links", split_by=name).link_times()) == {1300000005}


@pytest.mark.parametrize("read", [read_for_model, read_with_labels, load_like_training])
def test_a_model_reads_hints_again_as_far_as_the_graph_has_them(edges, nodes, write, read):
    trained = load(edges, nodes=nodes, factors="dorm,year")
    again = read(schema_of(trained), edges, nodes=nodes)
    assert cells(again.hints.factors) == cells(trained.hints.factors)
    assert (again.class_names, graphs.features(again)) == ((), graphs.features(trained))
    fewer = pd.read_csv(nodes).drop(columns="dorm")
    assert list(read(schema_of(trained), edges, nodes=fewer).hints.factors) == ["year"]

    trained = load(edges, edge_label="kind", task="links", split_by="when")
    again = read(schema_of(trained), edges)
    assert (examples(again), times(again)) == (EXAMPLES, times(trained))
    bare = read(schema_of(trained), write("bare.csv", "source,target\nann,bo\n"))
    assert (bare.hints.examples, bare.link_times(), bare.predicts_links) == (None, None, True)


def test_a_loaded_graph_keeps_its_hints_for_a_model(edges, nodes):
    trained = load(edges, nodes=nodes, factors="dorm")
    schema = schema_of(trained)
    for data in (trained, load(edges, nodes=nodes)):
        assert cells(read_for_model(schema, data).hints.factors) == cells(trained.hints.factors)
    assert read_for_model(schema, trained.with_hints(factors=None)).hints.factors is None


def test_a_typed_graph_keeps_its_hints_for_a_model(library):
    edges, nodes = library
    edges["kind"] = np.where(edges.index < 2, "early", None)
    data = load(edges, nodes=nodes, edge_label="kind")
    other = load(edges, nodes=nodes, edge_label="kind", ignore="pages")
    assert examples(read_for_model(schema_of(other), data)) == [
        ("0", "0", "early"),
        ("1", "1", "early"),
    ]


def test_the_cache_keeps_hints(edges, nodes, monkeypatch):
    def everything():
        first = load(edges, nodes=nodes, factors="year,dorm")
        second = load(edges, edge_label="kind", task="links", split_by="when")
        for_model = read_for_model(schema_of(first), edges, nodes=nodes)
        factors = [each.hints.factors.to_dict() for each in (first, for_model)]
        return str(factors), examples(second), times(second), second.predicts_links

    plain = everything()
    monkeypatch.setattr(cache, "LARGE_BYTES", 0)
    assert everything() == plain
    monkeypatch.delattr(loading.formats, "parse")
    assert everything() == plain


def test_names_and_categories_also_of_a_graph_read_for_a_model(edges, nodes):
    trained = load(edges, nodes=nodes, label="label")
    for data in (trained, read_for_model(schema_of(trained), edges, nodes=nodes)):
        assert list(display_names(data)) == ["Ann Lee", "Bo Wu", "Cy Fox", "di"]
        assert cells(node_categories(data)) == {
            "dorm": ["north", "", "south", "north"],
            "label": ["y", "x", "y", "x"],
        }
    hinted = load(edges, nodes=nodes, factors="year")
    assert list(node_categories(hinted)) == ["year", "dorm", "label"]
    assert display_names(load(edges)) is None
    assert node_categories(load(edges)).shape == (4, 0)


@pytest.mark.parametrize("column", ["Label", "page_name", "title"])
def test_titles_under_other_names(column):
    table = pd.DataFrame({"id": range(3), "first name": "Al", column: ["A", "B", "C"]})
    assert list(display_names(load(nx.path_graph(3), nodes=table))) == ["A", "B", "C"]
