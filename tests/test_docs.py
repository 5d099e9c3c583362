import re
import runpy
import subprocess
import textwrap
from pathlib import Path
from types import ModuleType

import pytest

from polyharness_graph import registry
from tests.cli.test_help import parse, poly_commands_in
from tests.graph.trees import graph_of
from tests.support.real_agents import CATALOGUE

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
AT_THE_TOP = [ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", ["commands.md", "config.md", "json.md", "events.md"])
def test_a_generated_page_is_current(name):
    generate = runpy.run_path(str(ROOT / "docs/generate.py"))["PAGES"][name]
    assert (ROOT / "docs/reference" / name).read_text() == generate(), "run `make docs`"


def test_every_link_leads_somewhere():
    broken = []
    for page in (*PAGES, *AT_THE_TOP):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("guide", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda guide: guide.stem)
def test_a_guides_commands_parse(guide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = re.findall(r"^(?:\$ )?(poly .*)", "".join(guide.read_text().split("```")[1::2]), re.MULTILINE)
    assert len([parse(words) for line in lines for words in poly_commands_in(line)]) > 3


def test_the_recipes_reader_links_two_repos(monkeypatch):
    code = re.search(r"```python\n(.*?) *```", (ROOT / "CONTRIBUTING.md").read_text(), re.DOTALL)[1]
    exec(textwrap.dedent(code), vars(bower := ModuleType("bower")))
    monkeypatch.setattr(registry, "READERS", (bower,))
    graph = graph_of(ui={"bower.json": {"name": "acme/ui"}}, app={"bower.json": {"dependencies": {"acme/ui": "^1"}}})
    assert [(edge.consumer, edge.producer, edge.name) for edge in graph.edges] == [("app", "ui", "acme/ui")]


def test_the_manual_names_each_agents_tested_version():
    rows = (ROOT / "docs/reference/agents.md").read_text().splitlines()
    for name, agent in CATALOGUE.items():
        row = next(row for row in rows if row.startswith(f"| `{name}` |"))
        assert [cell.strip() for cell in row.split("|")[4:6]] == [agent.tested or "Never run", agent.node or ""]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_every_source_file_that_the_docs_name_is_there():
    files = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).split()
    text = "".join((ROOT / name).read_text() for name in ("CONTRIBUTING.md", "docs/architecture.md"))
    named = set(re.findall(r"`([a-z_/]+\.(?:py|toml))`", text))
    assert len(named) > 20
    assert [name for name in named if not any(f"/{file}".endswith(f"/{name}") for file in files)] == []
