"""The manual's commands run as they are printed, and its links lead somewhere."""

import contextlib
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import namespaces
import numpy as np
import pandas as pd
import pytest
import torch

import disen_dgl
from disen_dgl._dgl import dgl
from disen_dgl.distributed import launcher

ROOT = Path(__file__).parent.parent
TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BRIEFLY = {"tune": ["--epochs", 2, "--trials", 1, "--reruns", 1]}


def blocks(language, page=TUTORIAL):
    found = re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return "".join(found)


def commands(page):
    """All but ``make``, which runs these tests. ``disen`` itself is left off."""
    lines = (shlex.split(line, comments=True) for line in blocks("sh", page).splitlines())
    return [words[words[0] == "disen" :] for words in lines if words and words[0] != "make"]


def on_two_hosts(arguments):
    if obstacle := launcher.distdgl_obstacle():
        pytest.skip(obstacle)
    arguments[arguments.index("--hosts") + 1] = ",".join(namespaces.ADDRESSES)
    with contextlib.ExitStack() as stack:
        try:
            starts = stack.enter_context(namespaces.two_hosts())
        except (OSError, subprocess.CalledProcessError) as error:
            pytest.skip(f"cannot make network namespaces: {error}")
        hosts = [
            subprocess.Popen([*each, sys.executable, "-m", "disen_dgl", *arguments])
            for each in starts
        ]
        for host in hosts:
            stack.callback(host.kill)
        assert [host.wait(300) for host in hosts] == [0, 0]


def under_torchrun(arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        where = ["--master-addr", "127.0.0.1", "--master-port", str(free.getsockname()[1])]
    command = [sys.executable, "-m", "torch.distributed.run", *where, *arguments]
    subprocess.run(command, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, check=True, timeout=300)


@contextlib.contextmanager
def pretended_gpu():
    pytest.importorskip("triton")
    from pretend_gpu import pretending

    with pytest.MonkeyPatch.context() as patch, pretending(patch):
        yield


@pytest.fixture
def readers_folder(monkeypatch, tmp_path, data_dir, library, stand_in):
    """A working folder with the files that the manual's examples assume."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "data", "data")
    Path("public").mkdir()
    Path("public/planetoid").symlink_to(data_dir / "planetoid")
    Path("public/ogbn_products").symlink_to(stand_in)
    monkeypatch.setenv("DISEN_DATA", str(tmp_path / "public"))
    Path("ACM.zip").symlink_to(data_dir / "hgb/ACM.zip")
    Path("own.toml").write_text("format = 1\nlayers = 1\n")
    random, ids = np.random.default_rng(0), np.array(["ann", "bo", *map("n{}".format, range(118))])
    people = pd.DataFrame({"id": ids, "income": random.lognormal(size=len(ids))})
    for column in ("team", "dorm", "year", "major"):
        people[column] = random.choice([f"{column} {letter}" for letter in "abc"], len(ids))
    people.to_csv("people.csv", index=False)
    edges = pd.DataFrame(ids[np.argwhere(np.triu(random.random((120, 120)) < 0.1, 1))])
    edges.columns = ["source", "target"]
    edges.to_csv("edges.csv", index=False)
    edges.head().to_csv("pairs.csv", index=False)
    edges.assign(kind=random.choice(["work", "sport", ""], len(edges))).to_csv(
        "ties.csv", index=False
    )
    library[0].to_csv("links.csv", index=False)
    library[1].rename(columns={"label": "field"}).to_csv("things.csv", index=False)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page) and page != TUTORIAL], ids=lambda p: p.name
)
def test_a_pages_commands_run_in_order(page, disen, readers_folder, two_epochs):
    for arguments in commands(page):
        in_other_processes = [*arguments, *["--epochs", "1"] * ("train" in arguments)]
        if arguments[0] == "torchrun":
            under_torchrun(in_other_processes[1:])
        elif "--hosts" in arguments:
            on_two_hosts(in_other_processes)
        else:
            lacks_gpu = "cuda" in arguments and not torch.cuda.is_available()
            with pretended_gpu() if lacks_gpu else contextlib.nullcontext():
                done = disen(*arguments, *BRIEFLY.get(arguments[0], []))
            assert done.returncode == 0, (arguments, done.stderr)


def readers_variables(page):
    """What a page's Python examples take as given."""
    names = {name: getattr(disen_dgl, name) for name in disen_dgl.__all__}
    data, z = disen_dgl.load("edges.csv", nodes="people.csv", label="team"), torch.rand(120, 4, 2)
    model, edge_index = disen_dgl.fit(data).model, torch.stack(data.graph.edges())
    if 'save("model")' not in blocks("python", page):
        model.save("model")
    names |= {"data": data, "model": model, "graph": data.graph, "z": z, "V": z}
    names |= {"x": z.flatten(1), "in_channels": 8, "edge_index": edge_index}
    if page.name == "typed.md":
        edges = {("author", "writes", "paper"): data.graph.edges()}
        names["graph"] = dgl.heterograph(edges, {"author": 120, "paper": 120})
        names |= {"z_paper": z, "z_author": z, "w": torch.ones(data.num_edges)}
    return names


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks("python", p) and p != TUTORIAL], ids=lambda p: p.name
)
def test_a_pages_python_runs(page, readers_folder, two_epochs):
    code = blocks("python", page).replace("trials=50", "trials=1, reruns=1, epochs=2")
    exec(code, readers_variables(page))


def test_the_tutorial_runs(disen, monkeypatch, tmp_path, two_epochs):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    printed = {}
    for command, *arguments in commands(TUTORIAL):
        printed[command] = disen(command, *arguments)
        assert printed[command].returncode == 0, printed[command].stderr
    assert len(pd.read_csv("predictions.csv")) == 1200
    assert "fraud" in Path("model.html").read_text(encoding="utf-8")
    assert {"dorm", "year", "club"} <= set(pd.read_csv("reasons.csv").reason)
    assert "Warning" not in printed["explain"].stderr
    assert "same dorm (Pine)" in printed["why"].stdout
    assert printed["links"].stdout.count("\ns002,") == 3
    variables = {}
    exec(blocks("python"), variables)
    assert (len(variables["predictions"]), len(variables["reasons"])) == (1200, 5994)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles)}


def test_links_lead_to_files_and_headings():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for file, anchor in re.findall(
            r"]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")
        ):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {file}#{anchor}"
