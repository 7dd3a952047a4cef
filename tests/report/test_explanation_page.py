import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from disen_dgl import explanation_page, factors, fit, load
from disen_dgl.factors.descriptions import describe_factors
from disen_dgl.report.grades import graded

SAMPLES = Path(__file__).parents[2] / "data"
NEIGHBOURS = """[...document.querySelectorAll("#panel section li")].map((row) => [
    row.querySelector("button").textContent,
    row.closest("section").querySelector("bdi").textContent,
    row.querySelector("b")?.textContent, Boolean(row.querySelector(".mark"))])"""


@pytest.fixture(scope="module")
def found(explained, town):
    return explained(town)


@pytest.fixture(scope="module")
def students():
    """Reasons named after columns, of which one is noise, beside a column that is ignored."""
    nodes, random = pd.read_csv(SAMPLES / "students.csv"), np.random.default_rng(0)
    nodes = nodes.assign(
        sign=random.choice([*"abc"], 480), illness=random.choice(["gout", "flu"], 480)
    )
    data = load(
        SAMPLES / "friends.csv", nodes=nodes, factors=["dorm", "club", "sign"], ignore="illness"
    )
    return factors.explain(fit(data, epochs=20).model, data)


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


def test_cards_give_one_share_and_a_grade(visit, students):
    page, shares = (
        visit(explanation_page(students)),
        students.table().reason.value_counts(normalize=True),
    )
    grades = {}
    for card in page.locator(".card").all():
        name = card.locator("h3 bdi").inner_text()
        assert re.findall(r"\S+ of (?:the )?links", card.inner_text()) == [
            f"{shares.get(name, 0):.0%} of links"
        ]
        assert f"with the same {name}" not in card.text_content()  # true by construction
        assert card.bounding_box()["y"] < 400
        grades[name] = card.locator(".grade").all_inner_texts()
    assert grades == {
        "dorm": ["strong"],
        "club": ["strong"],
        "sign": ["unproven"],
        "none of these": [],
    }
    assert page.locator("#contents .column").all_inner_texts() == [
        "name",
        "dorm",
        "club",
        "sign",
        "year",
    ]
    assert not re.search(r"\b(illness|gout)\b", page.content())


@pytest.mark.parametrize(("accuracy", "grade"), [(0.9, "strong"), (0.6, "fair"), (0.4, "weak")])
def test_grade_follows_the_held_out_accuracy(found, accuracy, grade):
    own = {"accuracy": accuracy, "held_out": 900, "independent": 900}
    found = replace(found, findings=dict.fromkeys(found.names, own))
    verdict = graded(found, next(describe_factors(found)))
    assert verdict.grade == grade
    assert verdict.grounds.startswith(f"{accuracy:.0%} of its 900 held-out")


def test_groups_are_those_that_predict_gives(visit, students):
    page = visit(explanation_page(students), "#by=dorm")
    dorms, table = students.model.predict(students.data).dorm, students.table()
    titles = page.locator("#picture title").all_text_contents()
    assert {f"{dorm}: {size} nodes" for dorm, size in dorms.value_counts().items()} <= {*titles}
    between = sum(
        {dorms[a], dorms[b]} == {"Ash", "Pine"}
        for a, b in zip(table.source, table.target, strict=True)
    )
    assert {f"Ash and Pine: {between} links", f"Pine and Ash: {between} links"} & {*titles}
    page.click("#picture .node:has-text('Pine')")
    page.click("#panel .more:visible")
    assert f"{sum(dorms == 'Pine')} nodes" in page.inner_text("#panel p")


def test_link_has_the_evidence_of_why(visit, students):
    page, kinds = visit(explanation_page(students)), set()
    for link in factors.why(students.model, students.data, "Mei Oriel").links.itertuples():
        choose(page, f"Mei Oriel, {link.id}")
        shown, evidence = page.inner_text("#panel"), "; ".join(link.evidence)
        assert f"Mei Oriel and {link.name} linked?" in shown
        assert page.inner_text(".answer bdi") == link.reason
        assert page.inner_text(".answer b") == f"{link.probability:.0%}"
        for counts in re.findall(r"(\d+) neighbours? in common(?:, (\d+))?( through)?", evidence):
            every, some, through = counts
            part = f", {some or every} through {link.reason}" if through else ""
            assert re.search(rf"\b{every} neighbours? in common{part}\.", shown)
        for some, every in re.findall(r"(\d+) of the neighbour's (\d+)", evidence):
            assert f"{some} of the {every} links" in shown
        for probably, value in re.findall(rf"(probably )?same {link.reason} \((\w+)", evidence):
            kinds.add(words := "Probably the" if probably else "The")
            assert f"{words} same {link.reason} ({value})" in shown
    assert len(kinds) == 2


def test_neighbours_follow_the_switches_and_are_saved(visit, found, reasons_html, odd_names):
    page = visit(reasons_html)
    for name in [*odd_names[1:4], "=1+1"]:
        choose(page, name)
        assert page.text_content("#panel h3") == name
        assert neighbours_in(page) == neighbours_of(found, name)
    page.get_by_label("dorm", exact=True).uncheck()
    expected = neighbours_of(found, "=1+1")
    kept = [row for row in expected if row[1] != "dorm"]
    assert neighbours_in(page) == kept != expected
    assert f"The switches hide {len(expected) - len(kept)}." in page.inner_text("#panel")
    with page.expect_download() as saved:
        page.click("#save-table")
    table = pd.read_csv(saved.value.path())
    others = table.target.where(table.source == "'=1+1", table.source)
    rows = zip(others, table.reason, table.probability.map("{:.0%}".format), strict=True)
    assert sorted(rows) == [row[:3] for row in kept]
    page.click("#reset")
    assert page.get_by_label("dorm", exact=True).is_checked()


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
    remarks = page.locator("#panel small").all_inner_texts()
    assert [remark.split(";")[0] for remark in remarks] == ["appears_in"] * 20


@pytest.mark.parametrize("prefix", ["", "<" * 40, "🙂" * 500])
def test_any_graph_stays_under_10_mb(explained, prefix):
    ends = np.random.default_rng(0).integers(32_000, size=(220_000, 2))
    data = load(pd.DataFrame(ends, columns=["source", "target"]))
    found = explained(replace(data, ids=prefix + data.ids), [f"r{each}" for each in range(12)])
    page = explanation_page(found)
    assert len(page.encode()) < 7e6  # the columns and their groups take up to 2.5 MB more
    assert "the table that <code>-o</code> writes has all" in page


def test_channels_are_plotted_last_with_a_legend(visit, town):
    found = factors.explain(fit(town, channels=2, epochs=2, restarts=2, guide=0).model, town)
    page = visit(explanation_page(found), phone=True)
    legend = page.locator("figure .legend li").all_inner_texts()
    assert legend == [*found.names, "all links alike (dashed)"]
    assert "communities" in page.inner_text(".lead")
    assert "Permission is hereby granted" in page.text_content("footer")
