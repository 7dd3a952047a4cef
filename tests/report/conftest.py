import json
import shutil
import socket
import subprocess
import time

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from disen_dgl import explanation_page, factors, fit, load, model_page, spectral, spectrum_page


def installed(request, *names):
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        stop = pytest.fail if request.config.getoption("--require-data") else pytest.skip
        stop(f"needs {names[0]} on the PATH")
    return found


@pytest.fixture(scope="module")
def browser(request):
    chromium = installed(request, "chromium", "google-chrome")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture(scope="module")
def firefox(request, tmp_path_factory):
    """Sends a WebDriver command by Marionette, since Playwright cannot drive Debian's Firefox."""
    profile = tmp_path_factory.mktemp("firefox")
    (profile / "user.js").write_text('user_pref("marionette.port", 0);')
    command = [installed(request, "firefox-esr", "firefox"), "--headless", "--marionette"]
    process = subprocess.Popen([*command, "--profile", profile], stderr=subprocess.DEVNULL)
    with process:
        try:
            yield from marionette(profile)
        finally:
            process.terminate()


def marionette(profile):
    port, deadline = profile / "MarionetteActivePort", time.monotonic() + 120
    while not (port.exists() and port.read_text()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    connection = socket.create_connection(("127.0.0.1", int(port.read_text())), timeout=120)
    with connection, connection.makefile("rb") as replies:

        def reply():
            length = b"".join(iter(lambda: replies.read(1) or b":", b":"))
            return json.loads(replies.read(int(length)))

        def send(name, **arguments):
            message = json.dumps([0, 0, f"WebDriver:{name}", arguments]).encode()
            connection.sendall(b"%d:%s" % (len(message), message))
            _, _, error, result = reply()
            assert error is None
            return result.get("value")

        reply()  # its greeting
        send("NewSession")
        yield send


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page. It must raise no error, run no user's text, and ask for nothing but itself."""
    pages, errors, requests = [], [], []

    def open_page(html, view="", phone=False, before=""):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        size = {"width": 390, "height": 844} if phone else {"width": 1280, "height": 800}
        page = browser.new_page(viewport=size, has_touch=phone)
        pages.append(page)
        page.on("console", lambda message: message.type == "error" and errors.append(message))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url[:5]))
        page.add_init_script(before)
        page.goto((tmp_path / "page.html").as_uri() + view)
        page.wait_for_selector("#stage:not(:has([aria-busy=true]))")
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        return page

    yield open_page
    for page in pages:
        assert page.evaluate("window.ran") is None
        page.close()
    assert not errors
    assert set(requests) <= {"file:", "data:"}


@pytest.fixture(scope="session")
def odd_names():
    return [
        "</script><script>window.ran = 1</script>",
        '<img src=x onerror="window.ran = 1">',
        "{{ 7*7 }} <!-- é",
        "山田 太郎",
        "محمد بن سلمان",
        "Donaudampfschifffahrtsgesellschaftskapitän" * 2,
    ]


@pytest.fixture(scope="session")
def town(odd_names):
    """A graph of 130 nodes with names, in which the first is linked to 70 of the others."""
    named = ["Jon", "Jon Arryn", "Łukasz", "Tyrion", "=1+1"]
    names = np.array([*odd_names, *named, *(f"a{node}" for node in range(11, 130))])
    graph = nx.compose(nx.watts_strogatz_graph(130, 4, 0.1, seed=0), nx.star_graph(70))
    return load(pd.DataFrame(names[np.array(graph.edges)], columns=["source", "target"]))


@pytest.fixture(scope="session")
def explained():
    """Gives a graph's links random probabilities of some named reasons, without training on it."""
    links = nx.to_pandas_edgelist(nx.karate_club_graph())
    model = fit(load(links.assign(why=links.source % 2), edge_label="why"), epochs=1).model

    def explanation(data, names=("dorm", "year", "club")):
        ends = data.adjacency.ends()
        edges = ends[:, : ends.shape[1] // 2] if data.types else ends[:, ends[0] < ends[1]]
        edges = ends if data.directed else edges
        p = np.random.default_rng(0).dirichlet([0.6] * len(names), edges.shape[1])
        return factors.Explanation(
            model=model,
            data=data,
            edges=edges,
            probabilities=p.astype(np.float32),
            agreement=None,
            layer=1,
            hint="examples",
            names=tuple(names),
        )

    return explanation


@pytest.fixture(scope="session")
def reasons_html(explained, town):
    return explanation_page(explained(town))


@pytest.fixture(scope="session")
def spectrum_html(town):
    return spectrum_page(town, spectral.analyze(town, clusters=5))


@pytest.fixture(scope="session")
def town_files(town, odd_names, tmp_path_factory):
    """The town with a class and a number that follow its column `age`, and one to ignore."""
    folder, random = tmp_path_factory.mktemp("town"), np.random.default_rng(0)
    ends = town.adjacency.ends()
    edges = pd.DataFrame({"source": town.ids[ends[0]], "target": town.ids[ends[1]]})
    age = random.uniform(20, 60, len(town.ids)).round()
    nodes = pd.DataFrame(
        {"id": town.ids, "age": age, "illness": random.choice(["gout", "flu"], 130)}
    )
    nodes["kind"] = np.where(age + random.normal(0, 4, 130) > 42, odd_names[1], "young")
    nodes["pay"] = (100 * age + random.normal(0, 300, 130)).round()
    nodes.loc[120:, ["kind", "pay"]] = None
    edges.to_csv(folder / "edges.csv", index=False)
    nodes.to_csv(folder / "nodes.csv", index=False)
    return folder / "edges.csv", folder / "nodes.csv"


@pytest.fixture(scope="session")
def classifier(town_files):
    data = load(town_files[0], nodes=town_files[1], label="kind", ignore=["illness", "pay"])
    return fit(data, model="residual", epochs=30).model, data


@pytest.fixture(scope="session")
def model_html(classifier):
    return model_page(*classifier, explained=4)
