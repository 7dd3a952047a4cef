"""The tutorial's commands run as they are printed, and the manual's links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    tutorial = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    return "".join(re.findall(rf"```{language}\n(.*?)```", tutorial, re.DOTALL))


def test_the_tutorial_runs(disen, monkeypatch, tmp_path, two_epochs):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    printed = {}
    for line in blocks("sh").splitlines():
        _, command, *arguments = shlex.split(line)
        printed[command] = disen(command, *arguments)
        assert printed[command].returncode == 0, printed[command].stderr
    assert len(pd.read_csv("predictions.csv")) == 300
    assert {"dorm", "year", "club"} <= set(pd.read_csv("reasons.csv").reason)
    assert "Warning" not in printed["explain"].stderr
    assert "same dorm (Pine)" in printed["why"].stdout
    assert printed["links"].stdout.count("\ns002,") == 3
    variables = {}
    exec(blocks("python"), variables)
    assert (len(variables["predictions"]), len(variables["reasons"])) == (300, 5994)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles)}


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for file, anchor in re.findall(
            r"]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")
        ):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {file}#{anchor}"
