"""What holds for every page: its first frame, its keys, its address, and what it saves."""

import itertools

import numpy as np
import pytest
from matplotlib.image import imread

PAGES = ["reasons_html", "spectrum_html", "model_html"]
# Each named thing in the picture: its whole name, its text, and the boxes of that and of its mark.
NAMED = """[...document.querySelectorAll("#picture .node")].map((node) => {
    const box = (each) => { const { left, top, right, bottom } = each.getBoundingClientRect();
        return [left, top, right, bottom]; };
    const text = node.querySelector("text");
    return [node.querySelector("title").textContent, text.textContent, box(text),
        box(node.querySelector("circle, rect")), box(node.ownerSVGElement)];
})"""
VIEW = """["panel", "picture", "caption"].map((id) => document.getElementById(id).innerHTML)"""


@pytest.fixture(params=PAGES)
def html(request):
    return request.getfixturevalue(request.param)


def apart(first, second):
    """The gap between two boxes, which is negative if they overlap."""
    return max(*np.subtract(first[:2], second[2:]), *np.subtract(second[:2], first[2:]))


def check_names(named):
    assert len({name for name, *_ in named}) == len(named) > 1
    for name, text, box, mark, whole in named:
        assert name.startswith(text.removesuffix("…"))
        assert apart(box, mark) < 24
        assert min(*np.subtract(box[:2], whole[:2]), *np.subtract(whole[2:], box[2:])) >= 0
    for first, second in itertools.combinations(named, 2):
        assert apart(first[2], second[2]) > -3  # a text's box is higher than its letters


def choose(page, text):
    page.fill("#search", text)
    page.press("#search", "Enter")


@pytest.mark.parametrize("phone", [False, True])
def test_first_frame_has_each_name_once_and_at_its_node(visit, html, odd_names, phone):
    page = visit(html, phone=phone)
    check_names(page.evaluate(NAMED))
    choose(page, odd_names[0])
    check_names(page.evaluate(NAMED))


def test_keys_walk_through_the_panel(visit, html):
    page = visit(html)
    for key in ("Tab", "Enter", *"jon", "Enter"):  # by the skip link
        page.keyboard.press(key)
    assert page.inner_text(":focus") == page.inner_text("#panel h3") == "Jon"
    buttons = page.locator("#panel li button").all_text_contents()
    assert len(buttons) > 1
    for name in buttons:
        page.keyboard.press("Tab")
        assert page.text_content(":focus") == name
    page.evaluate("addEventListener('keydown', (event) => (window.kept = !event.defaultPrevented))")
    for key in ("ArrowDown", "Control+c"):
        page.keyboard.press(key)
        assert page.evaluate("kept")
    page.keyboard.press("Escape")
    assert "node=" not in page.url


def test_address_holds_the_view(visit, html, odd_names):
    page = visit(html)
    opening = page.evaluate(VIEW)
    choose(page, odd_names[2])
    chosen = page.evaluate(VIEW)
    assert chosen != opening
    assert visit(html, "#" + page.url.split("#")[1]).evaluate(VIEW) == chosen
    page.click("#reset")
    assert page.evaluate(VIEW) == opening
    page.go_back()
    assert page.evaluate(VIEW) == chosen
    assert visit(html, "#node=nobody&group=999&by=x&other=Jon&at=x").evaluate(VIEW) == opening


def test_search_forgives(visit, html):
    page = visit(html)
    for typed, name in {"Arryn jon": "Jon Arryn", "lukasz": "Łukasz", "Tirion": "Tyrion"}.items():
        page.fill("#search", typed)
        assert page.locator("#panel li button").first.text_content() == name
    assert page.inner_text("[role=status]") == "No match. Did you mean:"


def test_picture_is_saved_and_printed_whole(visit, html):
    page = visit(html)
    with page.expect_download() as saved:
        page.click("#save-picture")
    pixels = imread(saved.value.path(), "png")
    assert pixels.shape[1] == 2 * page.evaluate("byId('stage').clientWidth")
    assert np.mean(np.ptp(pixels[80:, :, :3], axis=2) > 0.3) > 0.001  # there is colour
    page.emulate_media(media="print")
    assert page.evaluate("byId('panel').scrollHeight <= byId('panel').clientHeight")


def test_in_firefox(firefox, html, tmp_path):
    def value(expression):
        return firefox("ExecuteScript", script=f"return {expression}", args=[])

    def press(keys):
        steps = [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
        firefox("PerformActions", actions=[{"type": "key", "id": "keys", "actions": steps}])

    tab, enter = "\ue004", "\ue006"
    (tmp_path / "page.html").write_text(html, encoding="utf-8")
    firefox("Navigate", url=(tmp_path / "page.html").as_uri())
    check_names(value(NAMED))
    press(f"{tab}{enter}lukasz{enter}")
    assert value("document.activeElement.textContent") == "Łukasz"
    press(tab)
    assert value("document.activeElement.matches('#panel li button')")
    check_names(value(NAMED))
    chosen = value(VIEW)
    firefox("Refresh")
    assert value(VIEW) == chosen
