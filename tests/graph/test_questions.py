import pytest

from polyharness_graph import Graph, MemoryTree
from polyharness_graph.index import Index
from polyharness_graph.model import Lockfile, Repo
from polyharness_graph.owners import owners_of, parse_owners
from polyharness_graph.reading import Reading
from tests.graph.trees import graph_of, ties
from tests.support.org import pyproject


def python(name, *needs):
    return {"pyproject.toml": pyproject(name, needs=needs)}


def npm(name, lock=None, **sections):
    places = {f"node_modules/{place}": {"version": version} for place, version in (lock or {}).items()}
    return {"package.json": {"name": name, **sections}, "package-lock.json": {"packages": {"": sections, **places}}}


@pytest.fixture
def shop():
    return graph_of(
        ui=python("Acme.UI"),
        one=python("one", "acme-ui>=1,<2") | {"CODEOWNERS": "* @all\n*.toml @build"},
        two=python("two", "acme_ui>=1"),
        platform=python("platform", "one", "two"),
        bystander=python("bystander"),
    )


def test_a_release_reaches_direct_and_indirect_users_in_waves(shop):
    answer = shop.affected("acme-ui@2.0.0")
    assert [(user.repo, user.verdict, user.line, user.owners) for user in answer.direct] == [
        ("one", "excludes", 4, ["@build"]),
        ("two", "admits", 4, []),
    ]
    assert [(user.repo, user.via) for user in answer.transitive] == [("platform", ["ui", "one"])]
    assert answer.waves == [["one", "two"], ["platform"]]
    assert shop.affected("acme-ui", direct=True).waves == [["one", "two"]]


@pytest.mark.parametrize(
    "query",
    ["Acme_UI==2.0", "acme-ui == 2", "acme-ui[all]@v2.0", "acme.ui 2.0", "acme-ui=2", "pkg:pypi/acme-ui@2.0", "ui@2.0"],
)
def test_a_version_is_understood_as_people_type_it(shop, query):
    assert [user.verdict for user in shop.affected(query).direct] == ["excludes", "admits"]


@pytest.mark.parametrize(
    ("range", "verdicts"),
    [
        (">=2,<3", ["excludes", "admits"]),
        ("<1", ["excludes", "excludes"]),
        ("^1.9", ["admits", "admits"]),
        ("2.*", ["excludes", "admits"]),
    ],
)
def test_a_range_is_admitted_if_any_of_it_is(shop, range, verdicts):
    assert [user.verdict for user in shop.affected(f"acme-ui@{range}").direct] == verdicts


def test_an_unknown_name_gets_a_suggestion_and_nonsense_an_error(shop):
    answer = shop.affected("acme-iu@2")
    assert (answer.kind, answer.direct, answer.suggestions[0]) == (None, [], "acme-ui")
    with pytest.raises(ValueError, match="banana is not a version"):
        shop.affected("acme-ui@banana")
    with pytest.raises(ValueError, match="no ecosystem gems"):
        shop.affected("acme-ui", ecosystem="gems")


def test_who_runs_a_vulnerable_version_today():
    needs = {"@acme/log": "^1.0.0"}
    graph = graph_of(
        exposed=npm("exposed", {"@acme/log": "1.0.3"}, dependencies=needs),
        patched=npm("patched", {"@acme/log": "1.0.4"}, dependencies=needs),
        twice=npm("twice", {"@acme/log": "1.0.4", "a/node_modules/@acme/log": "1.0.3"}, dependencies=needs),
        unaware=npm("unaware", {"@acme/log": "1.0.3", "@acme/logger": "1.0.3"}),
        unlocked=npm("unlocked", dependencies={"@acme/log": "1.0.3"}),
        safe=npm("safe", {"@acme/log": "2.0.0"}),
    )
    for query in ("@acme/log@1.0.3", "@ACME/log@<1.0.4", "pkg:npm/%40acme/log@1.0.3", "pkg:npm/@acme/log@1.0.3"):
        answer = graph.affected(query)
        assert [user.repo for user in answer.direct if user.in_use] == ["exposed", "unlocked"]
        assert [(user.repo, user.locked) for user in answer.indirect] == [
            ("twice", ("1.0.3",)),
            ("unaware", ("1.0.3",)),
        ]


def test_a_repo_whose_lockfile_holds_it_is_also_told_through_whom():
    graph = graph_of(
        forms=npm("forms", dependencies={"log": "1"}),
        site=npm("site", {"forms": "1.0.0", "log": "1.0.0"}, dependencies={"forms": "1"}),
    )
    answer = graph.affected("log")
    assert [user.repo for user in answer.indirect] == ["site"]
    assert [(user.repo, user.via) for user in answer.transitive] == [("site", ["log", "forms"])]


def test_a_name_in_two_ecosystems_shows_both():
    graph = graph_of(web=npm("web", dependencies={"yaml": "^2"}), api=python("api", "yaml<2"))
    assert [(user.ecosystem, user.verdict) for user in graph.affected("yaml@2.0.0").direct] == [
        ("pypi", "excludes"),
        ("npm", "admits"),
    ]
    assert [user.repo for user in graph.affected("yaml", ecosystem="npm").direct] == ["web"]


def test_only_the_packages_of_a_monorepo_that_carry_the_change_pass_it_on():
    packages = {"core": {}, "forms": {"core": "workspace:*"}, "icons": {}}
    graph = graph_of(
        mono={
            f"packages/{name}/package.json": {"name": name, "dependencies": needs} for name, needs in packages.items()
        },
        shop=npm("shop", dependencies={"forms": "1"}),
        blog=npm("blog", dependencies={"icons": "1"}),
    )
    assert [(user.repo, user.via) for user in graph.affected("core").transitive] == [("shop", ["mono", "forms"])]
    assert graph.affected("mono").waves == [["blog", "shop"]]


def test_a_cycle_is_named_and_shares_a_wave_unless_development_alone_closes_it():
    graph = graph_of(
        base=python("base"),
        a=python("a", "base", "b"),
        b=python("b", "a"),
        lib=python("lib", "base") | {"requirements-dev.txt": "plugin"},
        plugin=python("plugin", "lib"),
    )
    answer = graph.affected("base")
    assert answer.cycles == [["a", "b"], ["lib", "plugin"]]
    assert answer.waves == [["a", "b", "lib"], ["plugin"]]


def test_only_problems_that_could_hide_an_answer_are_mentioned():
    graph = graph_of(ui=python("ui"), api={"pyproject.toml": "["}, web={"package.json": "{"})
    assert [problem.repo for problem in graph.affected("ui").problems] == ["api"]
    assert [problem.repo for problem in graph.affected("unheard-of").problems] == ["api", "web"]


def test_why_gives_the_evidence_for_each_step_in_either_order(shop):
    [chain] = shop.why("ui", "platform")
    assert (chain.repos[0], chain.repos[-1]) == ("platform", "ui")
    assert [(edge.name, edge.file, edge.line) for edge in chain.edges][1] == ("acme-ui", "pyproject.toml", 4)
    assert shop.why("ui", "bystander") == []


def test_a_private_package_is_nobodys_producer_and_namesakes_share_the_doubt():
    graph = graph_of(
        site=npm("docs", private=True),
        a=npm("kit"),
        b=npm("kit"),
        app=npm("app", dependencies={"docs": "1", "kit": "1"}),
    )
    assert [(edge.producer, edge.confidence) for edge in graph.edges] == [("a", 0.5), ("b", 0.5)]


def test_a_git_dependency_finds_its_repo_by_address_whatever_it_is_called():
    graph = Graph.of(
        {
            Repo("acme/ui", "https://git.example/Acme/ui"): MemoryTree(python("acme-ui")),
            Repo("app"): MemoryTree({"requirements.txt": "git+ssh://git@git.example:2222/acme/ui.git@v1"}),
        }
    )
    assert ties(graph) == {("app", "acme/ui")}
    assert [(user.repo, user.verdict) for user in graph.affected("acme-ui@2").direct] == [("app", "unknown")]


def test_an_api_is_asked_about_like_a_package():
    server = 'from flask import Flask\napp = Flask("users")\n@app.get("/users/<id>")\ndef user(id): ...\n'
    client = 'import requests\nrequests.get(f"http://users/users/{id}")\n'
    graph = graph_of(users={"app.py": server}, web={"app.py": client} | python("web"), site=python("site", "web"))
    answer = graph.affected("GET /users/{id}")
    assert (answer.kind, answer.producers, answer.waves) == ("api", ["users"], [["web"], ["site"]])
    assert [(user.manifest, user.line) for user in answer.direct] == [("app.py", 2)]


@pytest.mark.parametrize(
    ("path", "owners"),
    [
        ("go.mod", ["@all"]),
        ("docs/package.json", ["@writers"]),
        ("docs/site/package.json", ["@all"]),
        ("a/b/web/x/package.json", ["@web"]),
        ("apps/free/go.mod", []),
        ("lib/deep/pom.xml", ["@all", "@java"]),
    ],
)
def test_the_last_matching_rule_of_each_section_names_the_owners(path, owners):
    rules = parse_owners("* @all # everyone\ndocs/* @writers\nweb/ @web\n/apps/free\n[Java][2] @java\n/lib/**/pom.xml")
    assert owners_of(rules, path) == owners


def test_a_maven_artifact_needs_its_group_only_if_two_groups_have_it():
    def pom(group, name, inside=""):
        return {"pom.xml": f"<project>{coordinates(group, name)}{inside}</project>"}

    def coordinates(group, name):
        return f"<groupId>{group}</groupId><artifactId>{name}</artifactId><version>1.0</version>"

    needs = f"<dependencies><dependency>{coordinates('com.acme', 'lang3')}</dependency></dependencies>"
    repos = {"lang": pom("com.acme", "lang3"), "text": pom("com.acme", "text", needs)}
    answer = graph_of(**repos).affected("lang3@2.0")
    assert (answer.package, [(one.repo, one.verdict) for one in answer.direct]) == (
        "com.acme:lang3",
        [("text", "excludes")],
    )
    answer = graph_of(**repos, fork=pom("org.other", "lang3")).affected("lang3@2.0")
    assert (answer.kind, answer.suggestions[:2]) == (None, ["com.acme:lang3", "org.other:lang3"])


@pytest.mark.parametrize("name", ["@Acme/ui.js", "and", "a_b", "ü-kit", "-"])
def test_a_lockfile_is_found_by_any_name_in_it_until_it_is_replaced(name):
    index, repo = Index(), Repo("app")
    for lock, versions in (
        ({name: "1.0.0"}, [["1.0.0"]]),
        ({f"{name}-more": "2.0.0"}, []),
        ({name: "3.0.0"}, [["3.0.0"]]),
    ):
        index.put(Reading(repo, [], {}, [Lockfile("app", "lock", "npm", {key: [one] for key, one in lock.items()})]))
        assert [found.versions[name] for found in index.lockfiles(name.upper())] == versions


def test_a_monorepos_private_root_does_not_hide_the_repo_of_the_same_name():
    tools = {"package.json": {"name": "tools", "private": True}, "packages/codec/package.json": {"name": "codec"}}
    answer = graph_of(tools=tools, app=npm("app", dependencies={"codec": "1"})).affected("tools")
    assert (answer.kind, answer.waves) == ("repo", [["app"]])
