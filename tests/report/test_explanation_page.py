from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from disen_dgl import explanation_page, factors, fit, load
from disen_dgl.factors.descriptions import describe_factors
from disen_dgl.report import excerpt

PLACES = "explorer.drawing.graph.mapNodes((_, { x, y }) => [x, y])"
CAMERA = "explorer.drawing.camera.getState()"
DRAWN = """explorer.drawing.graph.filterEdges(
    (link) => !explorer.drawing.renderer.getEdgeDisplayData(link).hidden).length"""
NEIGHBOURS = """[...document.querySelectorAll("#node section li")].map((row) => [
    row.querySelector("button").textContent,
    row.closest("section").querySelector("bdi").textContent,
    row.querySelector("b")?.textContent, Boolean(row.querySelector(".mark"))])"""


@pytest.fixture(scope="module")
def found(explained, town):
    return explained(town)


@pytest.fixture(scope="module")
def html(found):
    return explanation_page(found)


def choose(page, name):
    page.fill("#search", name)
    page.press("#search", "Enter")


def neighbours_in(page):
    return sorted(map(tuple, page.evaluate(NEIGHBOURS)))


def neighbours_of(found, name):
    """Each neighbour's name, reason and probability, and whether that is a guess."""
    rows = []
    for ends, p in zip(found.edges.T, found.probabilities, strict=True):
        names, percent = set(found.data.ids[ends]), round(100 * float(p.max()))
        if name in names:
            rows.append((*names - {name}, found.names[p.argmax()], f"{percent}%", percent < 60))
    return sorted(rows)


@pytest.mark.parametrize("phone", [False, True])
def test_first_screen_says_what_each_reason_is(visit, found, html, phone):
    page = visit(html, phone)
    assert page.inner_text(".lead").startswith("A reason, or factor, is one kind of tie")
    for each in describe_factors(found):
        card = page.locator(".card").filter(has=page.locator("h3", has_text=each.name))
        assert card.locator(".verdict").text_content() == each.verdict
        assert f"{each.share:.0%} of links" in card.inner_text()
        box = card.bounding_box()
        assert box["y"] + box["height"] < page.viewport_size["height"]
    assert not page.locator("figure").count()  # the plots of channels


def test_neighbours_show_probabilities_and_follow_the_switches(visit, found, html, odd_names):
    page = visit(html)
    for name in [*odd_names[1:4], "Jon"]:
        choose(page, name)
        assert page.text_content("#node h3") == name
        assert neighbours_in(page) == neighbours_of(found, name)

    choose(page, odd_names[0])
    places, expected = page.evaluate(PLACES), neighbours_of(found, odd_names[0])
    page.get_by_label("dorm", exact=True).uncheck()
    page.get_by_label("Show guesses").uncheck()
    kept = [row for row in expected if row[1] != "dorm" and not row[3]]
    assert neighbours_in(page) == kept
    assert f"The switches hide {len(expected) - len(kept)} links" in page.inner_text("#node")
    drawn = np.sum((found.factors > 0) & (found.probabilities.max(axis=1) >= 0.595))
    assert page.evaluate(DRAWN) == drawn
    assert page.inner_text("#shown") == f"{drawn} links are drawn."
    assert page.evaluate(PLACES) == places

    for label, same in (("year", False), ("all links", True)):
        page.select_option("#arrangement", label=label)
        page.wait_for_selector("#drawing[aria-busy=false]")
        assert (page.evaluate(PLACES) == places) == same


def test_every_match_is_reached_by_keyboard(visit, found, html):
    page = visit(html)
    expected = {name for name in found.data.ids if "a" in name.lower()}
    page.fill("#search", "A")
    assert page.inner_text("#status") == f"{len(expected)} nodes match."
    for _ in range(2):
        page.press("#matches .more", "Enter")
    assert set(page.locator("#matches li button").all_text_contents()) == expected
    assert page.locator("#matches .more").is_hidden()

    page.fill("#search", "jon")
    assert page.locator("#matches li button").all_text_contents() == ["Jon", "Jon Arryn"]
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text(":focus") == page.inner_text("#node h3") == "Jon Arryn"
    page.keyboard.press("Escape")
    assert page.is_visible("#matches")
    page.fill("#search", "kapitan")  # without its accent
    assert page.inner_text("#node h3").startswith("Donau")


def test_zoom_pan_reset_and_click(visit, found, html):
    page = visit(html)
    page.locator("#drawing").scroll_into_view_if_needed()
    box, start = page.locator("#drawing").bounding_box(), page.evaluate(CAMERA)
    page.mouse.move(box["x"] + 300, box["y"] + 300)
    page.mouse.wheel(0, -200)
    page.wait_for_function("() => explorer.drawing.camera.ratio < 0.6")
    page.wait_for_function("() => !explorer.drawing.camera.isAnimated()")
    page.click("#reset")
    assert page.evaluate(CAMERA) == start

    for key in ("+", "ArrowUp"):
        page.press("#drawing", key)
    assert page.evaluate(CAMERA) == pytest.approx({**start, "ratio": 2 / 3, "y": 0.58})
    page.press("#drawing", "0")

    node = page.evaluate("data.names.indexOf('Jon')")
    place = page.evaluate(
        """(node) => { const { renderer, graph } = explorer.drawing; renderer.refresh();
        return renderer.graphToViewport(graph.getNodeAttributes(node)); }""",
        node,
    )
    page.click("#drawing", position=place)
    assert page.inner_text("#node h3") == "Jon"
    assert page.evaluate(f"explorer.drawing.renderer.getNodeDisplayData({node}).highlighted")

    page.hover("#drawing", position={"x": 300, "y": 300})
    page.mouse.down()
    page.mouse.move(box["x"] + 400, box["y"] + 300, steps=4)
    page.mouse.up()
    assert page.evaluate(CAMERA)["x"] < 0.45
    assert page.inner_text("#node h3") == "Jon"  # a drag chooses nothing


def test_pinch_on_a_phone(visit, html):
    page = visit(html, phone=True)
    page.locator("#drawing").scroll_into_view_if_needed()
    y, touches = (
        page.locator("#drawing").bounding_box()["y"] + 200,
        page.context.new_cdp_session(page),
    )
    for kind, apart in (("touchStart", 30), ("touchMove", 60), ("touchMove", 90)):
        points = [{"x": 195 + side * apart, "y": y} for side in (-1, 1)]
        touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    page.wait_for_function("() => explorer.drawing.camera.ratio < 0.5")


def test_lists_work_without_webgl(visit, found, html):
    page = visit(html, before="HTMLCanvasElement.prototype.getContext = () => null")
    assert "needs WebGL" in page.inner_text("#drawing")
    choose(page, "Jon")
    assert neighbours_in(page) == neighbours_of(found, "Jon")


def test_many_reasons_with_odd_names(visit, explained, town, odd_names):
    found = explained(town, [*odd_names, *(f"reason {number}" for number in range(34))])
    page = visit(explanation_page(found), phone=True)
    assert (page.locator(".card:visible").count(), page.locator(".card").count()) == (8, 32)
    assert page.locator("#switches label").all_text_contents() == [
        name for name in found.names if name in set(found.reasons)
    ]
    page.click("#more-reasons > summary")
    choose(page, odd_names[-1])
    assert neighbours_in(page) == neighbours_of(found, odd_names[-1])
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_unexplained_links_get_no_probability(visit, found):
    kept = found.factors > 0
    page = visit(explanation_page(replace(found, explained=kept)))
    assert f"{np.mean(~kept):.0%} of links" in page.locator(".card").last.inner_text()
    choose(page, "Jon")
    assert neighbours_in(page) == [
        (row[0], "unexplained", None, False) if row[1] == "dorm" else row
        for row in neighbours_of(found, "Jon")
    ]


def test_typed_relations(visit, explained, library):
    found = explained(load(library[0], nodes=library[1]))
    page, table = visit(explanation_page(found), phone=True), found.table()
    own = table[table.relation == "writes"]
    cells = page.locator("#relations tr", has_text="author writes paper").locator("td")
    names = page.locator("#relations th").all_inner_texts()[2:]
    shares = [f"{np.mean(own.factor == found.names.index(name)):.0%}" for name in names]
    assert cells.all_inner_texts()[1:] == [str(len(own)), *shares]
    choose(page, "0 (venue)")
    remarks = page.locator("#node small").all_inner_texts()
    assert [remark.split(";")[0] for remark in remarks] == ["appears_in"] * 20


def test_sample_of_a_large_graph(visit, explained, monkeypatch):
    monkeypatch.setattr(excerpt, "DRAWN_NODES", 600)
    graph = nx.watts_strogatz_graph(5000, 4, 0, seed=0)
    found = explained(load(pd.DataFrame(graph.edges, columns=["source", "target"])))
    page = visit(explanation_page(found))
    assert "600 of the 5,000 nodes" in page.inner_text("#sample")
    drawn = graph.subgraph(map(int, page.evaluate("data.names.slice(0, data.drawn)")))
    assert nx.is_connected(drawn)
    assert page.evaluate(DRAWN) == len(drawn.edges)
    choose(page, "2500")
    assert "not in the drawn sample" in page.inner_text("#node")
    assert neighbours_in(page) == neighbours_of(found, "2500")


@pytest.mark.parametrize("prefix", ["", "<" * 40, "🙂" * 500])
def test_any_graph_stays_under_10_mb(explained, prefix):
    ends = np.random.default_rng(0).integers(32_000, size=(220_000, 2))
    data = load(pd.DataFrame(ends, columns=["source", "target"]))
    found = explained(replace(data, ids=prefix + data.ids), [f"r{each}" for each in range(12)])
    page = explanation_page(found)
    assert len(page.encode()) < 8e6
    assert "the table that <code>-o</code> writes has all" in page


def test_channels_are_plotted_last_with_a_legend(visit, town):
    found = factors.explain(
        fit(town, channels=2, epochs=2, restarts=2, guide=0, backend="dgl").model, town
    )
    page = visit(explanation_page(found), phone=True)
    legend = page.locator("figure .legend li").all_inner_texts()
    assert legend == [*found.names, "all links alike (dashed)"]
    assert "Permission is hereby granted" in page.text_content("footer")
