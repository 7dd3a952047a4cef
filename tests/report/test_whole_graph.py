"""The view of the whole graph, which the pages of reasons and of the spectrum share."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from disen_dgl import explanation_page, load
from disen_dgl.report import excerpt

CAMERA = "drawing.camera.getState()"
PLACE = """(name) => { drawing.renderer.refresh();
    const node = drawing.graph.getNodeAttributes(data.names.indexOf(name));
    return drawing.renderer.graphToViewport(node); }"""
# Keeps what each canvas shows: the texts that were written since it was last cleared.
SPY = """const pens = CanvasRenderingContext2D.prototype, { fillText, clearRect } = pens;
pens.clearRect = function (...box) { this.canvas.texts = []; clearRect.apply(this, box); };
pens.fillText = function (...text) {
    this.canvas.texts?.push(text); fillText.apply(this, text); };"""
TEXTS = "[...document.querySelectorAll('canvas')].flatMap((each) => each.texts ?? [])"
DRAWN = "drawing.graph.filterEdges((link) => !drawing.renderer.getEdgeDisplayData(link).hidden)"


def test_first_frame_has_each_name_once_and_at_its_node(visit, reasons_html):
    page = visit(reasons_html, "#whole=1&node=Jon", before=SPY)
    texts = page.evaluate(TEXTS)
    assert len({name for name, _, _ in texts}) == len(texts) > 1
    for name, x, y in (each for each in texts if not each[0].endswith("…")):
        place = page.evaluate(PLACE, name)
        assert (place["x"], place["y"]) == (pytest.approx(x, abs=130), pytest.approx(y, abs=5))
    names = [name for name, _, _ in visit(reasons_html, "#whole=1", before=SPY).evaluate(TEXTS)]
    assert sorted(names) == sorted({*names} & {"dorm", "year", "club"}) != []


def test_zoom_keeps_the_chosen_node_and_the_address_keeps_the_zoom(visit, reasons_html):
    page = visit(reasons_html, "#whole=1")
    page.click("#drawing", position=page.evaluate(PLACE, "a100"))
    assert page.inner_text("#panel h3") == "a100"
    page.wait_for_timeout(50)
    for _ in range(5):
        page.press("#drawing", "+")
    box, place = page.locator("#drawing").bounding_box(), page.evaluate(PLACE, "a100")
    assert place == pytest.approx({"x": box["width"] / 2, "y": box["height"] / 2}, abs=2)
    page.wait_for_url("**at=*")
    again = visit(reasons_html, "#" + page.url.split("#")[1])
    assert again.evaluate(CAMERA) == pytest.approx(page.evaluate(CAMERA), abs=1e-3)
    assert b"/Subtype /Image" in again.pdf()
    with page.expect_download() as saved:
        page.click("#save-picture")
    assert np.mean(np.ptp(imread(saved.value.path(), "png")[:, :, :3], axis=2) > 0.3) > 0.001


def test_wheel_scrolls_the_page_unless_ctrl_is_held(visit, spectrum_html):
    page = visit(spectrum_html, "#whole=1")
    page.hover("#drawing")
    start = page.evaluate("scrollY")
    page.mouse.wheel(0, 100)
    page.wait_for_function("(start) => scrollY > start", arg=start)
    assert page.evaluate(CAMERA)["ratio"] == 1
    page.keyboard.down("Control")
    page.mouse.wheel(0, -200)
    page.wait_for_function("() => drawing.camera.ratio < 0.7")


def test_one_finger_scrolls_and_two_zoom(visit, spectrum_html):
    page = visit(spectrum_html, "#whole=1", phone=True)
    touches, start = page.context.new_cdp_session(page), page.evaluate("scrollY")

    def swipe(*steps):
        for kind, points in zip(
            ["Start", *["Move"] * len(steps[1:]), "End"], [*steps, []], strict=True
        ):
            points = [{"x": x, "y": y} for x, y in points]
            touches.send(
                "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points}
            )

    swipe(*([(195 - apart, 400), (195 + apart, 400)] for apart in (30, 60, 90)))
    page.wait_for_function("() => drawing.camera.ratio < 0.5")
    swipe(*([(195, y)] for y in (450, 400, 350, 300)))
    page.wait_for_function("(start) => scrollY > start + 50", arg=start)


def test_other_views_work_without_webgl(visit, reasons_html):
    without = """const { getContext } = HTMLCanvasElement.prototype;
    HTMLCanvasElement.prototype.getContext = function (kind) {
        return kind === "2d" ? getContext.call(this, kind) : null; };"""
    page = visit(reasons_html, "#whole=1&node=Jon", before=without)
    assert "needs WebGL" in page.inner_text("#caption")
    page.click("[value=node]")
    assert "Jon Arryn" in page.text_content("#picture")


def test_sample_of_a_large_graph(visit, explained, monkeypatch):
    monkeypatch.setattr(excerpt, "DRAWN_NODES", 150)
    graph = nx.watts_strogatz_graph(2000, 4, 0, seed=0)
    found = explained(load(pd.DataFrame(graph.edges, columns=["source", "target"])))
    page = visit(explanation_page(found), "#whole=1&node=1000")
    assert "150 of the 2,000 nodes" in page.inner_text("#caption")
    drawn = graph.subgraph(map(int, page.evaluate("data.names.slice(0, data.drawn)")))
    assert nx.is_connected(drawn)
    assert len(page.evaluate(DRAWN)) == len(drawn.edges)
    assert "4 links. It is not in the drawn sample" in page.inner_text("#panel")
