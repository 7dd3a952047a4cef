import networkx as nx
import numpy as np
import pandas as pd

from disen_dgl import fit, load, model_spectrum, spectral, spectrum_page
from disen_dgl.report import excerpt
from disen_dgl.report.spectrum_findings import findings

# The words in tables and legends that take up more than one line.
BROKEN_WORDS = """[...document.querySelectorAll("td, th, .legend bdi, h3")].flatMap((cell) => {
    const text = [...cell.childNodes].find((each) => each.nodeType === Node.TEXT_NODE);
    return [...(text?.data.matchAll(/[a-z]+/gi) ?? [])].filter((word) => {
        const range = new Range();
        range.setStart(text, word.index);
        range.setEnd(text, word.index + word[0].length);
        return range.getClientRects().length > 1;
    }).map(String);
})"""


def cells(page):
    rows = page.locator("[data-partition]:visible tr").all()
    return [row.locator("td").all_inner_texts() for row in rows[1:]]


def groups(page):
    return page.locator("#picture .node title").all_text_contents()


def listed(page, where="#panel"):
    return set(page.locator(f"{where} li button").all_text_contents())


def test_political_books(visit, data_dir):
    edges, nodes = (
        data_dir / f"user_files/political-books-{part}.csv" for part in ("edges", "nodes")
    )
    data, books = (
        load(edges, nodes=nodes, label="political_ideology"),
        pd.read_csv(nodes, dtype=str),
    )
    spectrum = spectral.analyze(data, clusters=3)
    page = visit(spectrum_page(data, spectrum))
    assert "smoothing along links should help" in page.locator(".card").last.inner_text()
    assert "13 are of a class that fits no side: 'neutral'" in page.inner_text(".cards")

    books = books.set_index("Id").loc[data.ids]
    for key, sides in (("clusters", spectrum.clusters), ("sign", spectrum.cuts["sign"].side)):
        page.select_option("#by", key)
        table = pd.crosstab(books.political_ideology, sides)
        assert cells(page) == [[name, *map(str, row)] for name, row in table.iterrows()]
    misplaced = set(books.Label[(books.political_ideology == "conservative") & (sides == 1)])
    assert len(misplaced) == 2
    assert listed(page, "[data-partition=sign]") == misplaced
    page.click("#picture .node:has-text('mostly liberal')")
    with page.expect_download() as saved:
        page.click("#save-table")
    assert set(pd.read_csv(saved.value.path()).name) == set(books.Label[sides == 1])
    assert page.locator("#contents .column").all_inner_texts() == ["Label", "political_ideology"]

    page.locator("[data-partition=sign] li button").first.click()
    assert "side 1, class conservative disagrees" in page.inner_text("#panel")
    page.select_option("#colour", "class")
    assert page.locator("#legend li").all_inner_texts() == ["conservative", "liberal", "neutral"]


def test_model_and_odd_names_on_a_phone(visit, odd_names):
    graph, classes = nx.barbell_graph(12, 0), [odd_names[0], "山田"]
    names = np.array([*odd_names, *(f"n{node}" for node in range(6, 24))])
    edges = pd.DataFrame(names[np.array(graph.edges)], columns=["source", "target"])
    data = load(edges, nodes=pd.DataFrame({"id": names, "label": np.repeat(classes, 12)}))
    spectrum, model = (
        spectral.analyze(data),
        fit(data, recipe="paper", channels=2, epochs=2).model,
    )
    page = visit(spectrum_page(data, spectrum, model_spectrum(model, data, spectrum)), phone=True)

    def legend(title):
        return page.locator("figure", has_text=title).locator("li").all_inner_texts()

    assert legend("Each channel's own") == ["the graph", "channel 0", "channel 1"]
    assert legend("Energy by frequency") == ["labels", "hidden layer", "logits", "random values"]
    assert legend("The Fiedler vector, sorted") == classes
    assert page.evaluate(BROKEN_WORDS) == []
    page.fill("#search", odd_names[1])
    page.press("#search", "Enter")
    assert listed(page) == set(names[:12]) - {odd_names[1]}


def test_sample_of_a_large_graph_has_both_sides(visit, monkeypatch):
    monkeypatch.setattr(excerpt, "DRAWN_NODES", 200)
    monkeypatch.setattr(excerpt, "LISTED_NODES", 1500)
    graph = nx.disjoint_union_all([nx.random_regular_graph(4, 1000, seed=0)] * 2)
    data = load(pd.DataFrame([*graph.edges, (0, 1000)], columns=["source", "target"]))
    page = visit(spectrum_page(data, spectral.analyze(data, k=3)))
    assert "1,500 of the 2,000 nodes" in page.inner_text("#sample")
    assert groups(page) == [f"side {side}: 1,000 nodes" for side in range(2)]
    assert 50 < page.evaluate("grouping.of.slice(0, data.drawn).filter(Boolean).length") < 150
    assert page.is_hidden("#colour")


def test_separate_parts_are_shown_first(visit):
    graph = nx.disjoint_union_all(map(nx.complete_graph, (12, 8, 2)))
    nodes = pd.DataFrame({"id": range(22), "label": np.repeat(["a", "b"], (12, 10))})
    data = load(nx.to_pandas_edgelist(graph), nodes=nodes)
    page = visit(spectrum_page(data, spectral.analyze(data)))
    assert "2 separate parts" in page.inner_text(".cards")
    assert groups(page) == ["mostly a: 12 nodes", "mostly b: 8 nodes"]
    assert cells(page) == [["a", "12", "0"], ["b", "0", "8"]]


def test_football_leads_with_its_groups_in_the_words_of_the_command(visit, data_dir):
    data = load(data_dir / "user_files/football.gml", label="value")
    spectrum = spectral.analyze(data)
    page, found = visit(spectrum_page(data, spectrum)), findings(data, spectrum, None)
    assert page.inner_text(".card h3") == "The graph has about 12 groups."
    assert "in two" not in page.inner_text(".cards")
    assert {*page.locator(".card p").all_inner_texts()} == {
        each["evidence"] for each in found["answers"]
    }
    assert [int(title.split()[-2]) for title in groups(page)] == found["groups"]["sizes"]

    colours = []
    for cut in spectrum.cuts:
        page.select_option("#by", cut)
        colours.append(np.array(page.evaluate("byDegree.map((node) => groupOf(node).colour)")))
    assert all(np.mean(each == colours[0]) >= 0.5 for each in colours)


def test_page_has_no_folder_and_no_ignored_column(tmp_path):
    folder = tmp_path / "secret project"
    folder.mkdir()
    (folder / "edges.csv").write_text("source,target\na,b\nb,c\n")
    (folder / "nodes.csv").write_text("id,age,illness\na,1,gout\nb,2,gout\nc,4,flu\n")
    data = load(folder / "edges.csv", nodes=folder / "nodes.csv", ignore="illness")
    page = spectrum_page(data, spectral.analyze(data))
    assert "Spectrum of edges.csv" in page
    assert not any(text in page for text in (tmp_path.name, "secret", "illness", "gout"))
