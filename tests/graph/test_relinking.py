"""After a change the index links again only what the change can reach."""

import json
import random
from functools import cache
from unittest import mock

import pytest

from benchmarks.organisation import files_of
from polyharness_graph import MemoryTree
from polyharness_graph.apis import linker as apis
from polyharness_graph.ecosystems.jvm import maven
from polyharness_graph.edges import Producers
from polyharness_graph.index import Index
from polyharness_graph.model import Consumes, DoubtfulEdge, Edge, Problem, Produces, Repo
from polyharness_graph.ordering import arrows
from polyharness_graph.reading import Reading, read_repo
from tests.graph.apis.services import calling, serving
from tests.graph.tangles import REPOS, changed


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
NAMES = ["a", "b", "c", "d", "e", "f", "ui"]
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
    assert sorted(index.arrows_to(sorted({*REPOS, *NAMES}))) == sorted(arrows(index.rows(Edge)))
    return [list(index.rows(kind)) for kind in (Produces, Consumes, Edge, DoubtfulEdge, Problem)]


@pytest.mark.parametrize("seed", range(3))
def test_any_changes_leave_the_rows_that_linking_from_nothing_gives(seed):
    chance, index, held, kinds = random.Random(seed), Index(), {}, set()
    for _ in range(100):
        for name in chance.sample(NAMES, chance.randint(1, 2)):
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


@pytest.mark.parametrize("seed", range(2))
def test_any_changes_to_services_and_poms_leave_the_rows_that_linking_from_nothing_gives(seed):
    chance, index, held, kinds = random.Random(seed), Index(), {}, set()
    for name in [*REPOS, *chance.choices(REPOS, k=30)]:
        if name in held and chance.random() < 0.15:
            del held[name]
            index.remove(name)
        else:
            held[name] = changed(chance, held.get(name))
            index.put(Reading(Repo(name), [], {}, [], held[name]))
        fresh = Index()
        for other, collected in held.items():
            fresh.put(Reading(Repo(other), [], {}, [], collected))
        assert everything(index) == everything(fresh)
        kinds |= {edge.ecosystem for edge in index.rows(Edge)}
    assert kinds >= {"http", "address", "grpc", "queue", "maven"}


def test_a_linker_runs_only_for_the_repos_that_a_change_can_reach():
    index = Index()

    def relinked(linker, **repos):
        for name, files in repos.items():
            index.put(read_repo(Repo(name), MemoryTree(files)))
        with mock.patch.object(linker, "link", side_effect=linker.link) as link:
            index.link()
        return sorted(call.args[0] for call in link.call_args_list)

    shop, blog = calling("http://billing/invoices"), calling("http://users/people") | serving("/posts", "/health")
    first = {"billing": serving("/invoices", "/health"), "users": serving("/people"), "shop": shop, "blog": blog}
    assert relinked(apis, **first) == sorted(first)
    assert relinked(apis, billing=serving("/bills", "/health")) == ["billing", "shop"]
    assert relinked(apis, billing={"app.py": "\n" + serving("/bills", "/health")["app.py"]}) == ["billing"]
    assert relinked(apis, shop=calling("http://billing/bills")) == ["shop"]
    assert relinked(apis, search=serving("/health")) == ["search"]

    assert len(relinked(maven, parent=managing(1), child=pom("child", CHILD), lib=pom("lib"))) == 3
    assert relinked(maven, parent=managing(2)) == ["child", "parent"]
    assert relinked(maven, lib=pom("lib", "<version>2</version>")) == ["lib"]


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
