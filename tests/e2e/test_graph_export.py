import json

import pytest

from tests.support.org import pyproject

pytestmark = pytest.mark.slow

SERVER = '@app.get("/users/{id}")\ndef user(): ...\n'
CLIENT = 'import requests\nrequests.get(f"{USERS_URL}/users/{n}")\n'


@pytest.fixture
def indexed(machine, org):
    org.add("ui")
    org.add("users", {"app.py": SERVER})
    org.add("lint")
    org.add("web", {"pyproject.toml": pyproject("web", needs=["ui"]), "requirements-dev.txt": "lint", "web.py": CLIENT})
    org.add("notes", {"README.md": ""})
    machine.poly("index", org.remotes)
    return machine


def test_the_graph_is_shown_as_a_tree_and_as_json(indexed):
    assert indexed.poly("graph").stdout.splitlines()[:5] == [
        "web",
        "├─ lint  dev",
        "├─ ui",
        "└─ users  GET /users/{id}, confidence 95%",
        "Unconnected: notes",
    ]
    whole = indexed.json("graph")
    assert list(whole) == ["repos", "produces", "consumes", "edges", "problems"]
    assert {"consumer", "producer", "kind", "name", "file", "line", "confidence"} <= set(whole["edges"][0])
    assert [repo["name"] for repo in indexed.json("graph", "ui")["repos"]] == ["ui", "web"]
    assert [edge["producer"] for edge in indexed.json("graph", "--kind", "api")["edges"]] == ["users"]
    [call] = indexed.json("affected", "GET /users/{id}")["direct"]
    assert (call["repo"], call["manifest"], call["line"]) == ("web", "web.py", 2)


def test_a_files_name_chooses_its_format(indexed):
    assert indexed.json("graph", "--output", "g.dot") == {"path": str(indexed.root / "g.dot"), "format": "dot"}
    assert (indexed.root / "g.dot").read_text().startswith("digraph")
    assert "--format" in indexed.poly("graph", "--output", "g.png", code=2).stderr
    assert "--output" in json.loads(indexed.poly("graph", "--json", "--format", "dot", code=2).stdout)["error"]["hint"]
