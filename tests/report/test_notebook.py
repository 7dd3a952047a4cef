"""A notebook calls ``_repr_html_``."""

from xml.etree import ElementTree

import pytest

from disen_dgl import compare, factors, fit, load


def rows(thing):
    """The cells of all its tables. Markup from a user's text would be an element, or an error."""
    root = ElementTree.fromstring(thing._repr_html_())
    assert {each.tag for each in root.iter()} <= {"div", "p", "strong", "table", "tr", "th", "td"}
    assert len(thing._repr_html_()) < 30_000
    return [[cell.text for cell in row.iter("td") if cell.text] for row in root.iter("tr")]


def test_graph(classifier, odd_names):
    _, data = classifier
    assert "130 nodes" in data._repr_html_()
    assert ["unlabelled", "10"] in rows(data)
    assert [
        odd_names[1],
        str(int((data.labels == data.class_names.index(odd_names[1])).sum())),
    ] in rows(data)


def test_result_and_comparison():
    data = load("karate")
    result = fit(data, model="residual", epochs=2)
    assert ["test", f"{result.test:.4f}"] in rows(result)
    found = compare(data, runs=1, models="label-propagation,residual-mlp", epochs=1)
    for model, valid, test, *_ in found.models:
        assert [model, f"{valid:.4f}", f"{test:.4f}"] in [row[:3] for row in rows(found)]


def test_evaluation_and_why(classifier):
    model, data = classifier
    found, why = model.evaluate(data), model.why(data, "Jon")
    assert ["test", str(len(data.test_nodes)), f"{found.test:.4f}"] in [
        row[:3] for row in rows(found)
    ]
    assert [f"age: {why.columns.value[0]}", f"{why.columns.effect[0]:.4f}"] in rows(why)


def test_reasons_for_links(town, odd_names):
    found = factors.why(fit(town, channels=2, epochs=2, restarts=1, guide=0).model, town, "Jon")
    shown = {row[0]: row[1] for row in rows(found) if row}
    assert len(shown) == len(found.links)
    assert float(shown[odd_names[0]]) == pytest.approx(
        found.links.set_index("name").probability[odd_names[0]], abs=1e-4
    )
