import shutil
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from disen_dgl import explanation_page, factors, fit, load

ODD = [
    "</script><script>window.ran = 1</script>",
    '<img src=x onerror="window.ran = 1">',
    "{{ 7*7 }} é",
]


@pytest.fixture
def browser(request):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        stop = pytest.fail if request.config.getoption("--require-data") else pytest.skip
        stop("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-quic"])


def test_search_and_switches_in_a_browser(browser, tmp_path):
    graph = factors.planted(2, nodes=120, communities=6, degree=16)
    names = np.array([*ODD, *(f"n{node}" for node in range(3, 120))])
    data = load(pd.DataFrame(names[graph.edges.T], columns=["source", "target"]))
    found = factors.explain(fit(data, channels=2, epochs=20, restarts=2).model, data)
    (tmp_path / "page.html").write_text(explanation_page(found), encoding="utf-8")
    page, complaints, requests = browser.new_page(), [], []
    page.on("console", complaints.append)
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: requests.append(request.url[:5]))
    page.goto((tmp_path / "page.html").as_uri())

    table = found.table()
    for name in ODD:
        page.fill("#search", name)
        own = table[(table.source == name) | (table.target == name)]
        expected = {
            f"Factor {factor}": {*rows.source, *rows.target} - {name}
            for factor, rows in own.groupby("factor")
        }
        assert expected == {
            group.locator("h3").inner_text(): set(group.locator("button").all_text_contents())
            for group in page.locator("#neighbours section").all()
        }
    picture = "document.getElementById('graph').toDataURL()"
    before = page.evaluate(picture)
    page.get_by_label("Factor 0", exact=True).uncheck()
    assert page.inner_text("#shown").startswith(f"{(table.factor == 1).sum()} edges")
    assert page.evaluate(picture) != before
    assert page.evaluate("window.ran") is None
    assert not complaints
    assert set(requests) <= {"file:", "data:"}


def test_large_graph_with_long_names_stays_small():
    pairs = np.array(nx.fast_gnp_random_graph(4000, 0.02, seed=0).edges)
    edges = pd.DataFrame(pairs, columns=["source", "target"])
    data = load(edges, features=np.random.default_rng(0).normal(size=(4000, 2)))
    found = factors.explain(fit(data, epochs=1, restarts=1, channel_width=8).model, data)
    named = replace(data, ids="🙂" * 500 + data.ids)
    page = explanation_page(replace(found, data=named))
    assert len(page.encode()) < 7e6
    assert "show a sample:</strong> 3,000 nodes" in page
