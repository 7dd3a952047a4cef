"""Effects are compared with what ``predict`` says of tables from which the thing is removed."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from disen_dgl import InputError, audit, fit, load
from disen_dgl.nodes.why import explainer, importance, inputs

QUICK = {"model": "residual", "layers": 2, "epochs": 25, "channel_width": 4}
LABELS = {"known_labels": True, "edge_columns": True}


def tables(count=90, seed=0):
    """Three teams that show in the links, the links' kinds, a word and a number."""
    random = np.random.default_rng(seed)
    teams = np.arange(count) * 3 // count
    graph = nx.planted_partition_graph(3, count // 3, 10 / count, 2 / count, seed=seed)
    edges = nx.to_pandas_edgelist(graph)[["source", "target"]]
    inside = teams[edges.source] == teams[edges.target]
    edges["kind"] = np.where(inside, "Desk", "Lunch")
    words = random.choice([f"w{each}" for each in range(12)], (count, 3))
    nodes = {
        "id": range(count),
        "team": np.array(["ant", "bee", "cat"])[teams],
        "bio": [" ".join([*own, f"team{team}"]) for own, team in zip(words, teams, strict=True)],
        "pay": (1000 * (teams + random.normal(3, 0.5, count))).round(2),
        "town": random.choice(["Ayr", "Ely"], count),
        "secret": random.choice(["gout", "flu"], count),
    }
    return edges, pd.DataFrame(nodes)


def case(name):
    edges, nodes = tables()
    reading, settings = {"label": "team", "ignore": ["secret"]}, LABELS
    if name == "bare":
        edges, nodes, reading = edges.drop(columns="kind"), nodes[["id", "team"]], {"label": "team"}
    elif name == "directed and weighted":
        edges["weight"], reading["directed"] = np.arange(len(edges)) % 5 + 1, True
    elif name == "typed":
        edges = edges.rename(columns={"kind": "relation"}).assign(weight=edges.index % 3 + 1)
        edges, nodes = edges.assign(source_type="p", target_type="p"), nodes.assign(type="p")
        clubs = {"source": nodes.id, "target": nodes.id % 7 + 100, "relation": "in", "weight": 1}
        edges = pd.concat([edges, pd.DataFrame(clubs).assign(source_type="p", target_type="club")])
        nodes = pd.concat([nodes, pd.DataFrame({"id": range(100, 107), "type": "club"})])
    elif name == "numbers":
        reading |= {"label": "pay", "task": "regress"}
    elif name == "several labels":
        nodes["team"] += np.where(nodes.town == "Ayr", ";north", "")
    return edges, nodes, reading, settings


@pytest.fixture(scope="module")
def trained():
    found = {}

    def of(name="plain"):
        if name not in found:
            edges, nodes, reading, settings = case(name)
            data = load(edges, nodes=nodes, **reading)
            found[name] = (fit(data, **QUICK, **settings).model, data, edges, nodes)
        return found[name]

    return of


@pytest.fixture
def whole_copies(monkeypatch):
    for name in ("_CALL_ROWS", "_BRIEF_CALL_ROWS"):
        monkeypatch.setattr(explainer, name, 10_000)


def value_of(model, edges, nodes, found):
    asked = {"only": found.id, "probabilities": bool(found.class_), "as_is": True}
    row = model.predict(edges, nodes=nodes, **asked).iloc[0]
    return row[f"p_{found.class_}" if found.class_ else "value"]


def without(edges, node, others):
    ends = edges[["source", "target"]].astype(str)
    return edges[~((ends == node).any(axis=1) & ends.isin(others).any(axis=1))]


@pytest.mark.parametrize(
    "name", ["plain", "bare", "directed and weighted", "typed", "numbers", "several labels"]
)
def test_effects_of_links_are_those_of_removing_them(trained, whole_copies, name):
    model, data, edges, nodes = trained(name)
    found = model.why(data, 40, class_=None if name == "numbers" else "ant")
    predicted = model.predict(data).drop(columns="type", errors="ignore").loc["40"].to_dict()
    assert found.prediction == pytest.approx(predicted)
    close = {"abs": 1e-4 * found.value}
    for row in found.neighbours.itertuples():
        left = value_of(model, without(edges, "40", [row.id]), nodes, found)
        assert row.alone == pytest.approx(found.value - left, **close)
    left = value_of(model, without(edges, "40", [*found.neighbours.id]), nodes, found)
    assert found.together["links"] == pytest.approx(found.value - left, **close)
    assert found.neighbours.alone.abs().max() > 50 * close["abs"]
    assert not {"secret", "gout", "flu"} & {*json.dumps(found.to_dict()).split('"')}
    details = model.evaluate(data).details["importance"]
    assert details.importance.abs().max() > 0
    assert "secret" not in " ".join(details.index)


def test_values_are_the_users_and_parts_have_their_effects(trained, whole_copies, monkeypatch):
    model, data, edges, nodes = trained()
    found, own = model.why(data, 40), nodes.loc[40]
    columns = found.columns.set_index("name")
    assert (columns.value["pay"], columns.value["town"]) == (str(own.pay), own.town)
    assert {*columns.value["bio"]} == {*own.bio.split()}
    shorter = nodes.assign(bio=nodes.bio.mask(nodes.id == 40, own.bio.removesuffix(" team1")))
    left = value_of(model, edges, shorter, found)
    assert columns.effect[columns.value == "team1"].item() == pytest.approx(
        found.value - left, abs=1e-5
    )
    assert {*found.neighbours.link} <= {"kind = Desk", "kind = Lunch"}
    label = found.through[found.through.part == "label"].iloc[0]
    assert label.value == nodes.team[int(label.id)]
    blank = nodes.assign(team=nodes.team.mask(nodes.id == int(label.id)))
    assert label.effect == pytest.approx(
        found.value - value_of(model, edges, blank, found), abs=1e-5
    )
    assert found.usual == pytest.approx(1 / 3)
    monkeypatch.setattr(inputs, "_MOST_READ", 0)  # as in a large graph, whose table is not read
    again = model.why(data, 40)
    assert again.columns.value[again.columns.name == "pay"].item() == str(own.pay)
    assert [*again.neighbours.link] == [each.lower() for each in found.neighbours.link]


def test_a_nodes_own_label_changes_nothing(trained):
    model, data, edges, nodes = trained()
    changed = nodes.assign(team=nodes.team.mask(nodes.id == 40, "cat"))
    first, second = model.why(data, 40), model.why(edges, 40, nodes=changed)
    assert first.value == second.value
    assert first.neighbours.equals(second.neighbours)


def test_a_label_that_the_model_does_not_read_is_no_evidence(trained):
    data = trained()[1]
    found = fit(data, **QUICK, known_labels=False, edge_columns=False).model.why(data, 40)
    assert {*found.through.part} == {"column"}
    assert (found.together["labels"], {*found.neighbours.label}) == (0, {""})


def test_links_that_flip_the_answer_do(trained):
    model, data, edges, nodes = trained("bare")
    flips = [each for node in range(0, 90, 10) if (each := model.why(data, node)).flip]
    assert flips
    for found in flips:
        left = model.predict(without(edges, found.id, found.flip.ids), nodes=nodes, as_is=True)
        assert left.label[found.id] == found.flip.label != found.prediction["label"]


def test_a_hubs_redundant_neighbours_share_their_effect(trained):
    model, _, edges, nodes = trained()
    hub = pd.DataFrame({"source": 90, "target": [*range(30), 89], "kind": "Desk"})
    new = pd.DataFrame({"id": [90], "bio": "", "pay": 4000.0, "town": "Ayr"})
    found = model.why(pd.concat([edges, hub]), 90, nodes=pd.concat([nodes, new]), class_="ant")
    assert found.neighbours.alone.max() < 0.1 * found.together["links"]
    assert found.neighbours.effect.sum() == pytest.approx(found.together["links"])
    assert (len(found.neighbours), found.neighbours.id.iloc[-1]) == (31, "89")


def test_a_large_graph_is_cut_but_gives_predicts_answer(trained, monkeypatch):
    model, data, *_ = trained()
    hub = data.ids[data.adjacency.degrees.argmax()]  # so not in a component that is taken whole
    whole = model.why(data, hub)
    monkeypatch.setattr(explainer, "_WHOLE_ROWS", 0)
    monkeypatch.setattr(explainer, "_NEAR_ROWS", 70)
    found = model.why(data, hub)
    assert (found.prediction, found.value) == (whole.prediction, whole.value)
    assert found.together["links"] == pytest.approx(whole.together["links"], abs=0.05)


def planted(rule):
    random = np.random.default_rng(0)
    edges = nx.to_pandas_edgelist(nx.gnm_random_graph(400, 800, 0))
    nodes = pd.DataFrame(random.normal(size=(400, 3)).round(3), columns=["x", "y", "z"])
    return edges, nodes.assign(id=range(400), label=rule(nodes, random))


def test_the_deciding_column_comes_first_and_thresholds_come_from_validation(monkeypatch):
    edges, nodes = planted(lambda nodes, _: np.where(nodes.y > 0.6, "bad", "fine"))
    data = load(edges, nodes=nodes)
    model = fit(data, **QUICK | {"epochs": 60}).model
    found = [*explainer.Explainer(model, data).explain(range(10), brief=True)]
    assert sum(each.columns.name[0] == "y" for each in found) >= 9
    assert not found[0].warnings
    evaluation = model.evaluate(data)
    assert [*evaluation.details["importance"].query("clear").index] == ["y"]
    results = evaluation.nodes.assign(bad=evaluation.nodes.true == "bad")
    results["p"] = results.confidence.where(results.label == "bad", 1 - results.confidence)
    row = evaluation.details["thresholds"].loc["recall 80%"]
    valid, test = (results[results.split == each] for each in ("valid", "test"))
    assert row.threshold == pytest.approx(
        np.quantile(valid.p[valid.bad], 0.2, method="lower"), abs=0.1
    )
    recall = (valid.p[valid.bad] >= row.threshold - 1e-6).mean()
    assert row.valid_recall == pytest.approx(recall)
    assert recall >= 0.8
    flagged = test.bad[test.p >= row.threshold - 1e-6]
    assert (row["class"], row.flagged, row.precision) == (
        "bad",
        len(flagged),
        pytest.approx(flagged.mean()),
    )
    monkeypatch.setattr(importance, "_MOST_ROWS", 300)  # as in a large graph
    monkeypatch.setattr(importance, "_ROWS_A_NODE", 5)
    assert model.evaluate(data).details["importance"].index[0] == "y"


def test_with_no_signal_each_says_so():
    edges, nodes = planted(lambda _, random: random.choice(["a", "b"], 400))
    data = load(edges, nodes=nodes)
    model = fit(data, **QUICK).model
    assert "not clearly better than guessing" in model.why(data, 0).warnings[0]
    assert not model.evaluate(data).details["importance"]["clear"].any()
    assert "order means little" in audit(data, folds=2, **QUICK).attrs["notes"][0]


def test_a_ranked_list_has_the_unlabelled_nodes_with_reasons(trained):
    model, _, edges, nodes = trained()
    nodes = nodes.assign(team=nodes.team.mask(nodes.id % 4 == 0))
    everyone = model.predict(edges, nodes=nodes, probabilities=True)
    expected = everyone.p_bee[everyone.index.astype(int) % 4 == 0].nlargest(3)
    found = model.predict(edges, nodes=nodes, rank="bee", top=3)
    assert found.p_bee.to_dict() == pytest.approx(expected.to_dict())
    assert [*found.index] == [*expected.index]
    assert found.reasons.str.contains(r"bio: team1 \(\+|link to \d+ \[.*Desk\] \(\+").all()
    with pytest.raises(InputError, match="It has 'ant', 'bee', 'cat'"):
        model.predict(edges, nodes=nodes, rank="dog")
    model, data, edges, nodes = trained("numbers")
    assert "there are none" in model.predict(data, rank="high").attrs["notes"][-1]
    low = model.predict(
        edges, nodes=nodes.assign(pay=nodes.pay.mask(nodes.id % 9 == 0)), rank="low"
    )
    assert (len(low), low.value.is_monotonic_increasing) == (10, True)
    assert "(-" in low.reasons.iloc[0]


@pytest.mark.parametrize("name", ["plain", "numbers", "several labels"])
def test_audit_finds_a_changed_label(name):
    edges, nodes, reading, settings = case(name)
    nodes.loc[5, reading["label"]] = 7000 if name == "numbers" else "cat"
    found = audit(load(edges, nodes=nodes, **reading), folds=3, **QUICK, **settings)
    assert (len(found), found.index[0], found.attrs["notes"]) == (90, "5", ())
    first = found.iloc[0]
    if name == "numbers":
        assert first.residual == pytest.approx(7000 - first.suggested)
    else:
        assert (first.label, first.suggested[:3]) == ("cat", "ant")
        assert found.p_label.is_monotonic_increasing


def test_commands(trained, disen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, data, edges, nodes = trained()
    model.save("model")
    edges.to_csv("edges.csv", index=False)
    nodes.to_csv("nodes.csv", index=False)
    graph, found = ("edges.csv", "--nodes", "nodes.csv"), model.why(data, 40, class_="cat")
    printed = json.loads(disen("why", "model", *graph, 40, "--class", "cat", "--json").stdout)
    assert (printed["id"], printed["class"], printed["value"]) == ("40", "cat", found.value)
    assert [each["id"] for each in printed["neighbours"]] == [*found.neighbours.id]
    text = disen("why", "model", *graph, 40).stdout
    assert "Prediction: label bee" in text
    assert "bio: team1" in text
    link = disen("why", "model", *graph, 40, found.neighbours.id[0]).stdout
    assert "not what the prediction used" in link
    assert "known labels" in disen("evaluate", "model", *graph).stdout
    assert "--rank" in disen("predict", "model", *graph, "--top", 3).stderr
    quick = ("--folds", 2, "--epochs", 2, "--model", "disengcn", "--top", 4)
    rows = disen("audit", *graph, "--label", "team", *quick).stdout.splitlines()
    assert (rows[0], len(rows)) == ("id,label,p_label,suggested,confidence", 5)
