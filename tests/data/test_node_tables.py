import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from graphs import features, labels, notes
from scipy import sparse

from disen_dgl import InputError, fit, load, load_model, summarize
from disen_dgl.data import limits
from disen_dgl.data.choices import Choices
from disen_dgl.models.reading import read_with_labels


@pytest.fixture
def chain(write):
    return write("edges.csv", "source,target\na,b\nb,c\nc,d\n")


def with_columns(**columns):
    count = len(next(iter(columns.values())))
    edges = pd.DataFrame({"source": range(count - 1), "target": range(1, count)})
    return edges, pd.DataFrame({"id": range(count), **columns})


def loaded(options=None, **columns):
    edges, nodes = with_columns(**columns)
    return load(edges, nodes=nodes, **(options or {}))


def test_rows_are_joined_by_id(write):
    edges = write("e.csv", "source,target\n007,7\nNA,1000000000000\n")
    data = load(edges, nodes=write("n.csv", "size,id\n3,NA\n2,7\n4,1000000000000\n1,007\n"))
    assert sorted(data.ids, key=features(data).get) == ["007", "7", "NA", "1000000000000"]


def test_order_of_rows_and_columns_changes_nothing(sample, tmp_path):
    for path in sample:
        frame = pd.read_csv(path, dtype=str).sample(frac=1, random_state=0).iloc[:, ::-1]
        frame.to_csv(tmp_path / path.name, index=False, sep=";")
    first = load(sample[0], nodes=sample[1], label="team")
    second = load(tmp_path / "edges.csv", nodes=tmp_path / "people.csv", label="TEAM")
    for name in ("features", "labels", "train_nodes", "test_nodes"):
        assert torch.equal(getattr(first, name), getattr(second, name))


def test_blank_label_is_in_no_split(chain, write):
    data = load(chain, nodes=write("n.csv", "id,team\na,x\nb,\nc,y\nlone,y\n"), label="team")
    assert labels(data) == {"a": "x", "b": None, "c": "y", "d": None, "lone": "y"}
    assert sorted(torch.cat([data.train_nodes, data.valid_nodes, data.test_nodes])) == [0, 2, 4]
    assert "1 node(s) have no row" in notes(data)
    counts = summarize(data)
    assert (counts["class_sizes"], counts["isolated"], counts["homophily"]) == (
        {"x": 1, "y": 2},
        1,
        None,
    )


def test_share_of_edges_within_a_class():
    assert summarize(loaded(label=["x", "x", "x", "y", ""]))["homophily"] == 2 / 3


@pytest.mark.parametrize(
    "cells",
    [
        ["x;y", "y", "", "z; x"],
        ["x|y", "y", "", "x|z"],
        [["x", "y"], ["y"], [], ["z", "x"]],
        ["['x', 'y']", "['y']", "[]", "['z', 'x']"],
    ],
)
def test_several_labels(cells):
    assert list(labels(loaded(label=cells)).values()) == [{"x", "y"}, {"y"}, set(), {"x", "z"}]


def test_label_columns_and_commas_in_class_names():
    data = loaded({"label": ["x", "y"]}, x=[1, 0, 1], y=["yes", "TRUE", "no"])
    assert list(labels(data).values()) == [{"x", "y"}, {"y"}, {"x"}]
    assert loaded(label=["Waco, TX", "Tyler, TX", "Waco, TX"]).class_names == (
        "Tyler, TX",
        "Waco, TX",
    )


def test_numbered_classes_with_gaps():
    data = loaded({"label": "y"}, y=["10.0", "NA", "2", "2.0"])
    assert list(labels(data).values()) == ["10", None, "2", "2"]
    assert "'NA' counts as a class" in notes(loaded(label=["EU", "NA", "EU"]))
    assert "look alike" in notes(loaded(label=["Aa", "aa", "aa"]))


def test_spellings_of_a_class_and_marks_of_none():
    cells = ["sales", "Sales", "sales.", "sales", "n/a", "?", "legal", "legal"]
    expected = [*["sales"] * 4, None, None, "legal", "legal"]
    edges, nodes = with_columns(team=cells)
    data = load(edges, nodes=nodes, label="team")
    assert list(labels(data).values()) == expected
    schema = data.schema
    assert labels(read_with_labels(schema, edges, nodes=nodes[1:]))["1"] == "sales"
    earlier = replace(schema, choices=Choices(label="team"))
    assert labels(read_with_labels(earlier, edges, nodes=nodes))["1"] == "Sales"
    known = load(edges, nodes=nodes, factors="team").hints.factors.team
    assert (list(known.cat.categories), known.isna().sum()) == (["legal", "sales"], 2)


def test_last_row_of_totals_is_no_node_unless_it_is_linked(chain, write):
    nodes = write("n.csv", "id,x\na,1\nb,2\nc,3\nd,4\nTotal,10\n")
    data = load(chain, nodes=nodes)
    assert (list(data.ids), "skipped line 6" in notes(data)) == (list("abcd"), True)
    assert "Total" in load(write("e.csv", "source,target\nTotal,a\na,b\n"), nodes=nodes).ids


@pytest.mark.parametrize(
    "content", ["id\nx|1\ny|2\nz|3\n", "name\nx|1\ny\nz\n", "id\nx|1\na b\nc d\n"]
)
def test_list_of_ids_alone(write, content):
    listed = content.splitlines()[1:]
    edges = pd.DataFrame([listed[:2]], columns=["source", "target"])
    assert set(load(edges, nodes=write("n.csv", content)).ids) == set(listed)


@pytest.mark.parametrize(
    "header",
    [
        "id:ID,:IGNORE,old:IGNORE,team",
        "~id,:IGNORE,:IGNORE,team:String(single)",
        "name,SUID,selected,team",
    ],
)
def test_what_other_programs_keep_for_themselves_is_no_feature(chain, write, header):
    rows = "a,1,true,x\nb,5,false,y\nc,7,false,x\n"
    data = load(chain, nodes=write("n.csv", f"{header}\n{rows}"), label="team")
    assert (data.adjacency_features, labels(data)["b"]) == (True, "y")


def test_features_as_a_dict(chain):
    data = load(chain, features={"a": [3, 7], "b": {7}, "c": np.array([3]), "d": ()})
    assert features(data) == {"a": [1, 1], "b": [0, 1], "c": [1, 0], "d": [0, 0]}


def test_what_each_column_is_used_as():
    rng, count = np.random.default_rng(0), 60
    data = loaded(
        {"ignore": "skip", "categorical": "floor"},
        label=rng.choice(["x", "y"], count),
        age=rng.integers(18, 70, count),
        born=pd.date_range("2001-01-01", periods=count).strftime("%Y-%m-%d"),
        seen=pd.date_range("2001-01-01", periods=count).strftime("%d/%m/%Y"),
        colour=rng.choice(["red", "RED", "blue", ""], count),
        floor=rng.integers(3, size=count),
        team_id=rng.integers(4, size=count),
        row=rng.permutation(count),
        customerId=rng.permutation(9999)[:count],
        bio=[f"text {number}" for number in range(count)],
        skip=rng.random(count),
    )
    columns = {each.name: (each.kind, each.width) for each in data.schema.encoding.columns}
    assert columns == {
        "age": ("number", 1),
        "born": ("date", 1),
        "seen": ("date", 1),
        "colour": ("category", 2),
        "floor": ("category", 3),
        "team_id": ("category", 4),
        "bio": ("words", 1),
    }
    for part in (
        "(identifiers): 'customerId', 'row'",
        "text, as TF-IDF: 'bio'",
    ):
        assert part in notes(data)
    assert "gives the label away" not in notes(data)


def test_numbers_are_scaled_whatever_their_unit_and_gaps_are_marked():
    values = np.append(np.random.default_rng(0).normal(size=500), np.nan)
    small, large = (loaded(x=each).features.to_dense() for each in (values, 5 + values * 1e9))
    torch.testing.assert_close(small, large)
    assert small[-1].tolist() == [0, 1]
    assert 0.7 < small[:, 0].std() < 0.9


@pytest.mark.parametrize(
    "cells",
    [
        ["1,234.5", "\u22122", "n/a"],
        ["1.234,5", "-2", ""],
        ["1 234,5", "-2", "NaN"],
        ["1.2345e3", "-2.0", "?"],
    ],
)
def test_ways_to_write_numbers(cells):
    assert features(loaded(x=cells)) == features(loaded(x=[1234.5, -2, None]))


def test_column_that_gives_the_label_away():
    classes = np.random.default_rng(0).integers(3, size=200)
    noise = np.random.default_rng(1).random(200)
    data = loaded(
        label=classes, score=classes + noise, code=np.array(list("pqr"))[classes], noise=noise
    )
    assert [note.split("'")[1] for note in data.notes if "away" in note] == ["code", "score"]


def test_split_column():
    data = loaded(label=list("xyxyxz"), split=["Train", "train", "val", "", "test", "test"])
    split = (data.train_nodes, data.valid_nodes, data.test_nodes)
    assert [part.tolist() for part in split] == [[0, 1], [2], [4, 5]]
    assert data.adjacency_features
    carved = loaded(label=["x", "y"] * 10, split=["train"] * 16 + ["test"] * 4)
    assert (len(carved.train_nodes), len(carved.valid_nodes)) == (12, 4)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("id,x\na,1\n,2\n", {}, "line 3: the id in column 'id' is blank"),
        ("id,x\na,1\nb,2\na,3\n", {}, "line 4: the id 'a' is also on line 2"),
        ("id,name\n1,a\n2,b\n3,c\n", {}, "Try --id name"),
        ("id,x\na,1\n", {}, "confirm with --id id"),
        ("id,x\na,1\nb,inf\nc,3\n", {}, "line 3: column 'x' has an infinite value"),
        ("id,x\na,1\nb,2\nc,3\nd,4\ne,about 5\n", {}, "line 6: 'about 5' .* --categorical x"),
        ("id,x\na,1\nb,2\nc,3\n", {"label": "team"}, "no column 'team' for --label.* 'x'"),
        ("id,split\na,train\nb,tset\nc,\n", {}, "line 3: 'tset'"),
    ],
)
def test_bad_table(chain, write, content, options, message):
    with pytest.raises(InputError, match=message) as error:
        load(chain, nodes=write("nodes.csv", content), **options)
    assert "nodes.csv" in str(error.value)


def test_limits_on_classes_and_categories(monkeypatch):
    monkeypatch.setattr(limits, "CLASSES", 10)
    monkeypatch.setattr(limits, "CATEGORIES", 10)
    names = np.arange(22) // 2
    with pytest.raises(InputError, match="Too many classes"):
        loaded({"label": "x"}, x=names)
    with pytest.raises(InputError, match="Too many categories"):
        loaded({"categorical": "x"}, x=names)


def test_feature_ids_in_json(chain, write):
    data = load(
        chain, features=write("f.json", json.dumps({"c": [10], "a": [2, 10], "b": [], "z": [2]}))
    )
    assert features(data) == {"a": [1, 1], "b": [0, 0], "c": [0, 1], "d": [0, 0]}
    assert "1 node(s) have none; 1 row(s) are of no node" in notes(data)


def test_arrays_are_joined_by_id(chain, write, tmp_path):
    values = np.array([[4.0], [3], [2], [1]])
    np.savez(tmp_path / "ids.npz", x=values, ids=list("dcba"))
    np.save(tmp_path / "rows.npy", values)
    table = write("n.csv", "id,label\nd,x\nc,x\nb,y\na,y\n")
    expected = ((np.arange(4) - 1.5) / np.arange(4).std()).tolist()
    for data in (
        load(chain, features=tmp_path / "ids.npz"),
        load(chain, nodes=table, features=tmp_path / "rows.npy"),
    ):
        assert data.features[:, 0].tolist() == pytest.approx(expected)
    sparse.save_npz(tmp_path / "eye.npz", sparse.identity(11, format="csr"))
    data = load(write("e", "10 2\n2 0\n"), features=tmp_path / "eye.npz")
    assert {node: row.index(1) for node, row in features(data).items()} == {
        "0": 0,
        "2": 2,
        "10": 10,
    }
    with pytest.raises(InputError, match="4 rows without ids"):
        load(chain, features=tmp_path / "rows.npy")


def test_nan_in_an_array(chain, tmp_path):
    np.save(tmp_path / "f.npy", [[1.0], [2], [np.nan], [4]])
    with pytest.raises(InputError, match=r"f.npy, row 2 .* NaN"):
        load(chain, features=tmp_path / "f.npy")


def test_id_column_without_a_usual_name(chain, write):
    data = load(chain, nodes=write("n.csv", "team,user\nx,a\ny,b\nx,c\n"), label="team")
    assert labels(data) == {"a": "x", "b": "y", "c": "x", "d": None}


@pytest.mark.parametrize(
    "option", ["id", "source", "weight", "label", "split", "ignore", "categorical", "node_columns"]
)
def test_option_that_cannot_apply_is_refused(option):
    with pytest.raises(InputError, match=f"--{option.replace('_', '-')}"):
        load(sparse.identity(3), **{option: "x"})


@pytest.mark.parametrize(
    "split",
    [
        {"train_mask": [1, 1, 0, 0], "val_mask": [0, 0, 1, 0], "test_mask": [0, 0, 0, 1]},
        {"isTrain": ["True"] * 2 + [""] * 2, "is_valid": list("FFTF"), "test": list("FFFT")},
        {"subset": ["train", "train", "dev", "test"]},
    ],
)
def test_masks_and_columns_of_any_name_are_the_split(split):
    data = loaded(label=list("xyxy"), **split)
    parts = (data.train_nodes, data.valid_nodes, data.test_nodes)
    assert ([part.tolist() for part in parts], data.adjacency_features) == (
        [[0, 1], [2], [3]],
        True,
    )


def test_masks_that_overlap():
    with pytest.raises(InputError, match=r"row 2: the masks .* overlap"):
        loaded(label=list("xy"), train_mask=[1, 1], test_mask=[0, 1])


@pytest.mark.parametrize(
    "cells",
    [
        [[0, 1, 0], [1, 1, 0], None],
        [np.array([0.0, 1, 0]), np.array([1.0, 1, 0]), None],
        ["0,1,0", "1,1,0", ""],
        ["0,\u00a01, 0", "1\t1\u20030", ""],
        ["[0. 1. 0.]", "[1. 1. 0.]", "NA"],
    ],
)
def test_vector_in_a_cell(cells):
    assert list(features(loaded(x=cells)).values()) == [[0, 1, 0, 0], [1, 1, 0, 0], [0, 0, 0, 1]]


def test_telephone_numbers_and_a_mistyped_number_are_no_vectors():
    assert loaded(phone=["555 123 4567", "555 321 7654"]).adjacency_features
    with pytest.raises(InputError, match=r"'5 6' .* is not a number"):
        loaded(x=["1", "2", "3", "4", "5 6"])


def test_vectors_are_scaled_and_kept_by_a_model(tmp_path):
    edges, nodes = with_columns(x=[[1.0, 10], [3.0, 30]], words=["3,7,9", "7"], label=["a", "b"])
    nodes.to_parquet(path := tmp_path / "n.parquet")
    data = load(edges, nodes=path)
    assert list(features(data).values()) == [[1, 1, -1, -1], [1, 0, 1, 1]]
    fit(data, model="mlp", epochs=1).model.save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert model.predict(edges, nodes=nodes).equals(model.predict(data))
    with pytest.raises(InputError, match="row 2: the model needs 2 numbers in column 'x'"):
        model.predict(edges, nodes=nodes.assign(x=["1 2", "1 2 3"]))
    assert list(labels(loaded({"label": "y"}, y=["0,1,0", "1,0,0"])).values()) == ["1", "0"]


def test_marker_for_missing_values():
    columns = {"label": [-1, 0, 1, 1], "x": [-1.0, 2, 3, 4]}
    everywhere, in_one = (loaded({"missing": each}, **columns) for each in (-1, {"label": -1}))
    assert (
        list(labels(everywhere).values()) == list(labels(in_one).values()) == [None, "0", "1", "1"]
    )
    assert (features(everywhere)["0"], in_one.num_features) == ([0, 1], 1)


@pytest.mark.parametrize(("ours", "theirs"), [("100000", "1e+05"), ("1", "0001"), ("7", "7.0")])
def test_id_that_is_spelled_in_two_ways(write, ours, theirs):
    edges, nodes = write("e", f"2 3\n3 {ours}\n"), write("n", f"id,x\n2,1\n3,2\n{theirs},3\n")
    with pytest.raises(InputError, match=re.escape(f"{ours!r} in {edges} is {theirs!r} in")):
        load(edges, nodes=nodes)


@pytest.mark.parametrize(
    "content",
    [
        '"team" "age"\n"a" "x" 31\n"b" "y" 45\n"c" "x" 20\n',
        "team\tage\na\tx\t31\nb\ty\t45\nc\tx\t20\n",
        "name:ID(Person),team,age:int\na,x,31\nb,y,45\nc,x,20\n",
        "id,team,team\na,x,31\nb,y,45\nc,x,20\n",
    ],
)
def test_headers_of_r_and_neo4j_and_repeated_names(chain, write, content):
    data = load(chain, nodes=write("n.txt", content), label="team")
    assert labels(data) == {"a": "x", "b": "y", "c": "x", "d": None}
    assert features(data)["b"][0] > 0 > features(data)["c"][0]


def test_encoding_serves_edges_nodes_and_features(write):
    texts = {"e": "source,target\nä,€\n", "n": "id,label\nä,x\n€,x\n", "f.json": '{"ä": [1]}'}
    for encoding in ("cp1252", "utf-16"):
        edges, nodes, words = (write(name, text.encode(encoding)) for name, text in texts.items())
        data = load(edges, nodes=nodes, features=words, encoding=encoding)
        assert features(data) == {"ä": [1], "€": [0]}
    with pytest.raises(InputError, match="--encoding klingon"):
        load(edges, encoding="klingon")


def test_new_nodes_without_any_edges(people, sample, write):
    model, new = fit(people, epochs=2).model, pd.read_csv(sample[1], dtype=str).iloc[:3]
    loops = model.predict(pd.DataFrame({"source": new.id, "target": new.id}), nodes=new)
    for nothing in (None, write("a", ""), write("b", "source,target\n"), pd.DataFrame()):
        assert model.predict(nothing, nodes=new).equals(loops)


def test_model_keeps_the_number_format_of_columns_and_weights(tmp_path):
    edges, nodes = with_columns(pay=["30.000", "1.200.000", "45.000"], label=list("xyx"))
    edges = edges.assign(weight=["2.000", "1.000.000"])
    fit(load(edges, nodes=nodes), model="gcn", epochs=1).model.save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    written = model.embed(edges.assign(weight="2.000"), nodes=nodes.assign(pay="30.000"))
    assert written.equals(model.embed(edges.assign(weight=2000), nodes=nodes.assign(pay=30000)))
    plain = fit(loaded(pay=["1.5", "30.000", "2"], label=list("xyx")), model="mlp", epochs=1).model
    with pytest.raises(InputError, match=r"'30\.000' .* thousands or decimals"):
        plain.predict(edges, nodes=nodes)


def test_extreme_weights_and_features(write):
    assert load(write("e", "0 1 1e308\n1 2 1e308\n")).edge_weight.tolist() == [1] * 4
    assert load(write("e", "0 1 1e308\n1 2 1e-9\n2 3 1e-9\n")).edge_weight.max() < 1100
    for size in (1e30, 1e-30):
        data = load(write("e", "0 1\n1 2\n3 4\n"), features=sparse.identity(5) * size)
        torch.testing.assert_close(data.features.to_dense(), torch.eye(5))


def test_a_column_may_be_called_self():
    data = loaded(
        {"label": "self", "missing": "x"}, self=["red", "Red", "red", "x", "blue", "blue"]
    )
    assert list(labels(data).values()) == ["red", "red", "red", None, "blue", "blue"]
