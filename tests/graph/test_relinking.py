"""After a change the index links again only what the change can reach."""

import json
import random
from functools import cache
from unittest import mock

import pytest

from benchmarks.organisation import files_of
from polyharness_graph import MemoryTree
from polyharness_graph.apis import linker as apis
from polyharness_graph.edges import Producers
from polyharness_graph.index import Index
from polyharness_graph.model import Consumes, DoubtfulEdge, Edge, Problem, Produces, Repo
from polyharness_graph.reading import read_repo


def package(name, needs=(), **more):
    return {"package.json": json.dumps({"name": name, "version": "1.0.0", "dependencies": dict(needs), **more})}


def pom(artifact, more=""):
    return {"pom.xml": f"<project><groupId>g</groupId><artifactId>{artifact}</artifactId>{more}</project>"}


def managing(version):
    entry = f"<dependency><groupId>g</groupId><artifactId>lib</artifactId><version>{version}</version></dependency>"
    return pom("parent", f"<dependencyManagement><dependencies>{entry}</dependencies></dependencyManagement>")


CHILD = """<parent><groupId>g</groupId><artifactId>parent</artifactId><version>1</version></parent>
<dependencies><dependency><groupId>g</groupId><artifactId>lib</artifactId></dependency></dependencies>"""
SERVER = 'const app = require("express")();\napp.get("/invoices/overdue", list);'
CONTENTS = [
    package("ui"),
    package("UI"),
    package("ui", private=True),
    package("shop", {"ui": "^1"}),
    package("blog", {"ui": "git+https://git.example/acme/a.git"}),
    managing(1),
    managing(2),
    pom("lib"),
    pom("child", CHILD),
    {"server.js": SERVER},
    {"client.js": 'fetch("/invoices/overdue")'},
    {"Dockerfile": "FROM debian:12"},
    {"Dockerfile": "FROM acme/a:1"},
    {"Podfile": "pod 'Charts'"},
]


@cache
def reading(name, at, content):
    return read_repo(Repo(name, f"https://git.example/acme/{at}.git"), MemoryTree(CONTENTS[content]))


def everything(index):
    index.link()
    return [list(index.rows(kind)) for kind in (Produces, Consumes, Edge, DoubtfulEdge, Problem)]


@pytest.mark.parametrize("seed", range(3))
def test_any_changes_leave_the_rows_that_linking_from_nothing_gives(seed):
    chance, index, held, kinds = random.Random(seed), Index(), {}, set()
    for _ in range(100):
        for name in chance.sample(["a", "b", "c", "d", "e", "f", "ui"], chance.randint(1, 2)):
            if chance.random() < 0.15:
                held.pop(name, None)
                index.remove(name)
            else:
                held[name] = reading(name, chance.choice([name, name, "a"]), chance.randrange(len(CONTENTS)))
                index.put(held[name])
        fresh = Index()
        for one in held.values():
            fresh.put(one)
        assert everything(index) == everything(fresh)
        kinds |= {edge.ecosystem for edge in index.rows(Edge)}
    assert kinds >= {"npm", "http"}


def test_a_change_redraws_only_the_edges_that_it_can_alter():
    index = Index()
    for name, files in {"web": files_of(0), "shop": package("shop", {"ui": "^1"}), "blog": package("blog")}.items():
        index.put(read_repo(Repo(name), MemoryTree(files)))
    index.link()

    def redrawn(name, files):
        index.put(read_repo(Repo(name), MemoryTree(files)))
        with (
            mock.patch.object(Producers, "edges", autospec=True, side_effect=Producers.edges) as edges,
            mock.patch.object(apis, "link", side_effect=AssertionError),
        ):
            index.link()
        return edges.call_count

    assert redrawn("web", files_of(0) | package("web")) == 1
    assert redrawn("ui", package("ui")) == 2
    assert redrawn("ui", package("ui", version="2.0.0")) == 1
    assert [edge.consumer for edge in index.edges_to("ui")] == ["shop"]
