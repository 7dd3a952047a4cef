import json
import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from disen_dgl import InputError, fit, load, model_page


def cells(page, table):
    """A table's cells, by the first of each row."""
    rows = (row.locator("td").all_text_contents() for row in page.locator(f"{table} tr").all()[1:])
    return {name: [cell.strip() for cell in rest] for name, *rest in rows}


def check_scores(page, printed):
    names = [*next(iter(printed["scores"].values()))]
    shown = np.array([*cells(page, "#scores").values()])
    expected = [[own[name] for own in printed["scores"].values()] for name in names]
    np.testing.assert_allclose(np.char.replace(shown, ",", "").astype(float), expected, 1e-3, 1e-4)


def test_numbers_are_those_of_the_command(visit, disen, classifier, town_files, tmp_path):
    classifier[0].save(tmp_path / "model")
    arguments = (town_files[0], "--nodes", town_files[1], "--report", tmp_path / "report.html")
    printed = json.loads(
        disen("evaluate", tmp_path / "model", *arguments, "--json", "--explained", 1).stdout
    )
    html = (tmp_path / "report.html").read_text()
    page = visit(html)
    assert page.inner_text(".figure") == f"{printed['test']:.1%}"
    assert f"on {printed['nodes']['test']} nodes that were held out" in page.inner_text(".first")
    check_scores(page, printed)
    assert cells(page, "#classes") == {
        name: [str(own["nodes"]), f"{own['precision']:.4f}", f"{own['recall']:.4f}"]
        for name, own in printed["classes"].items()
    }
    right = {name[:9]: own[name] for name, own in printed["confusion"].items()}
    diagonal = [
        (name[:9], int(own[at])) for at, (name, own) in enumerate(cells(page, "#confusion").items())
    ]
    assert dict(diagonal) == right
    best = printed["thresholds"]["best F1"]
    assert cells(page, "#thresholds")["best F1"][:2] == [
        f"{best[key]:.4f}" for key in ("threshold", "precision")
    ]
    assert page.inner_text("#importance").split()[:2] == [
        "age",
        f"{printed['importance']['age']['importance']:.4f}",
    ]
    assert page.locator("#contents .column").all_inner_texts() == ["kind", "age"]
    assert not re.search(r"\b(illness|gout)\b", html)
    assert "exists" in disen("evaluate", tmp_path / "model", *arguments).stderr


def test_baseline_and_reasons(visit, classifier, model_html):
    (model, data), page = classifier, visit(model_html)
    nodes = model.evaluate(data, importance=False).nodes
    commonest = nodes["true"][nodes.split == "train"].mode()[0]
    constant = np.mean(nodes["true"][nodes.split == "test"] == commonest)
    assert page.locator("#baselines b").last.inner_text() == f"{constant:.1%}"
    assert "holds the reasons for 4 predictions" in page.inner_text("main")

    page.locator("#panel li button").first.click()
    why = model.why(data, page.inner_text("#panel h3"))
    assert page.inner_text(".answer bdi") == why.class_
    assert f"is {why.value:.0%}, where {why.usual:.0%} is usual" in page.inner_text("#panel")
    name, effect = page.locator("#panel li").first.inner_text().split("\n")
    assert name == f"age: {why.columns.value[0]}"
    assert float(effect) == pytest.approx(why.columns.effect[0], abs=0.03)

    page.click(".back")
    page.select_option("#list", "unlabelled")
    with page.expect_download() as saved:
        page.click("#save-table")
    table, predicted = pd.read_csv(saved.value.path(), index_col="id"), model.predict(data)
    new = predicted.drop(nodes.index)
    assert table.predicted.to_dict() == new.label.to_dict()
    page.select_option("#list", label="unlabelled, and predicted young")
    listed = new.loc[page.locator("#panel li button").all_text_contents()]
    assert {*listed.index} == {*new.index[new.label == "young"]}
    assert listed.confidence.round(2).is_monotonic_decreasing


def test_numbers_on_a_phone(visit, town_files):
    data = load(town_files[0], nodes=town_files[1], label="pay", task="regress", ignore="kind")
    model = fit(data, model="residual", epochs=30).model
    found = model.evaluate(data)
    page = visit(model_page(model, data, found, explained=2), "#node=Jon", phone=True)
    assert page.inner_text(".first h3") == "It is clearly better than the best simple rule."
    assert page.inner_text(".figure") == f"{found.test:.3f}"
    check_scores(page, {"scores": found.scores})
    assert page.inner_text(".answer bdi") == f"{model.predict(data).value['Jon']:,.0f}"


def test_links(visit, town, odd_names):
    ends = town.ids.to_numpy()[town.adjacency.ends()].T
    data = load(pd.DataFrame(ends, columns=["source", "target"]), task="links")
    model = fit(data, epochs=2).model
    found, proposed = model.evaluate(data), model.links(data, top=500)
    page = visit(model_page(model, data), phone=True)
    rule = found.details["resource_allocation"].loc["test", found.metric]
    assert page.locator("#baselines b").all_inner_texts() == [f"{found.test:.3f}", f"{rule:.3f}"]
    best, graph = proposed.iloc[0], nx.Graph(ends.tolist())
    page.fill("#search", f"{best.source} and {best.target}")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    page = visit(page.content(), "#" + page.url.split("#")[1])
    assert page.text_content(".evidence") == best.evidence
    assert float(page.inner_text(".answer b")) == pytest.approx(best.score, abs=1e-3)
    drawn = page.locator("#picture .node title").all_text_contents()
    common = [*nx.common_neighbors(graph, best.source, best.target), best.source, best.target]
    assert sorted(name[:39] for name in drawn) == sorted(name[:39] for name in common)


@pytest.mark.parametrize("task", ["classify", "regress", "links"])
def test_no_signal_is_called_guessing(task):
    random = np.random.default_rng(0)
    nodes = pd.DataFrame(
        {"id": range(300), "x": random.normal(size=300), "y": random.integers(3, size=300)}
    )
    edges = nx.to_pandas_edgelist(nx.gnm_random_graph(300, 1200, seed=0))
    data = load(edges, nodes=nodes, task=task, label=None if task == "links" else "y")
    page = model_page(fit(data, epochs=3).model, data, explained=0)
    assert "It is not clearly better than guessing." in page


def test_other_models_are_refused(explained, town):
    with pytest.raises(InputError, match="classes, numbers or links"):
        model_page(explained(town), town)


@pytest.mark.parametrize("kind", ["typed", "typed links", "several labels"])
def test_other_kinds_of_graph(visit, library, kind):
    if kind == "several labels":
        graph = nx.planted_partition_graph(3, 20, 0.4, 0.02, seed=0)
        labels = [f"c{node // 20}" + ";odd" * (node % 2) for node in graph]
        data = load(
            nx.to_pandas_edgelist(graph), nodes=pd.DataFrame({"id": graph, "label": labels})
        )
        assert data.multilabel
    else:
        data = load(library[0], nodes=library[1], task="links" if "links" in kind else None)
    model = fit(data, epochs=2).model
    found = model.evaluate(data)
    page = visit(model_page(model, data, found, explained=2), phone=True)
    assert float(page.inner_text(".figure").rstrip("%")) in (
        round(found.test, 3),
        round(100 * found.test, 1),
    )
    page.locator("#panel li button").first.click()
    assert page.inner_text("#panel h3").split()[0] in page.text_content("#picture")
