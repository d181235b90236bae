"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import matplotlib
import pytest

import biofs as bf
from biofs.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            for command in re.findall(r"^\$ biofs (.*)", code, re.MULTILINE):
                main(shlex.split(command, comments=True))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        file = page.parent / target if target else page
        assert file.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_api_page_names_every_tool():
    listed = set(re.findall(r"`((?:tl|pp|get|datasets)\.\w+)`", (ROOT / "docs" / "api.md").read_text()))
    public = {f"{space}.{name}" for space in ("tl", "pp", "get", "datasets") for name in getattr(bf, space).__all__}
    assert listed <= public
    assert {name for name in public - listed if not name.startswith("get.")} == set()
