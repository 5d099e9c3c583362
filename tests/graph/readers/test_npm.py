import pytest

from tests.graph.trees import consumed, faults, graph_of, ties

APP = {"name": "app", "dependencies": {"@acme/ui": "^1.0.0", "old": "npm:pad@^1.1.0"}}
LOCKS = {
    "npm-1": (
        "package-lock.json",
        {
            "lockfileVersion": 1,
            "dependencies": {
                "@acme/ui": {"version": "1.4.0", "dependencies": {"pad": {"version": "2.0.0"}}},
                "old": {"version": "npm:pad@1.3.0"},
            },
        },
    ),
    "npm-3": (
        "package-lock.json",
        {
            "packages": {
                "": APP,
                "node_modules/@acme/ui": {"version": "1.4.0"},
                "node_modules/@acme/ui/node_modules/pad": {"version": "2.0.0"},
                "node_modules/old": {"name": "pad", "version": "1.3.0"},
            }
        },
    ),
    "pnpm-5": (
        "pnpm-lock.yaml",
        """
        lockfileVersion: 5.4
        dependencies:
          '@acme/ui': 1.4.0_react@18.0.0
          old: /pad/1.3.0
        packages:
          /@acme/ui/1.4.0_react@18.0.0:
            dev: false
          /pad/1.3.0:
            dev: false
          /pad/2.0.0:
            dev: false
        """,
    ),
    "pnpm-9": (
        "pnpm-lock.yaml",
        """
        lockfileVersion: '9.0'
        importers:
          .:
            dependencies:
              '@acme/ui':
                specifier: ^1.0.0
                version: 1.4.0(react@18.0.0)
              old:
                specifier: npm:pad@^1.1.0
                version: pad@1.3.0
        packages:
          '@acme/ui@1.4.0':
            resolution: {integrity: x}
          pad@1.3.0: {}
          pad@2.0.0: {}
        snapshots:
          '@acme/ui@1.4.0(react@18.0.0)': {}
        """,
    ),
    "yarn-classic": (
        "yarn.lock",
        """
        # yarn lockfile v1

        "@acme/ui@^1.0.0", "@acme/ui@^1.2.0":
          version "1.4.0"
          dependencies:
            version "^9.0.0"

        "old@npm:pad@^1.1.0":
          version "1.3.0"

        pad@^2.0.0:
          version "2.0.0"
        """,
    ),
    "yarn-berry": (
        "yarn.lock",
        """
        __metadata:
          version: 8

        "@acme/ui@npm:^1.0.0, @acme/ui@npm:^1.2.0":
          version: 1.4.0

        "app@workspace:.":
          version: 0.0.0-use.local

        "old@npm:pad@^1.1.0":
          version: 1.3.0

        "pad@npm:^2.0.0":
          version: 2.0.0
        """,
    ),
    "bun": (
        "bun.lock",
        """
        {"workspaces": {"": {"name": "app", "dependencies": {"@acme/ui": "^1.0.0", "old": "npm:pad@^1.1.0",},},},
         "packages": {"@acme/ui": ["@acme/ui@1.4.0"], "old": ["pad@1.3.0"], "pad": ["pad@2.0.0"],},}
        """,
    ),
}


@pytest.mark.parametrize(("name", "lock"), LOCKS.values(), ids=LOCKS)
def test_every_lockfile_tells_the_same_story(name, lock):
    graph = graph_of(app={"package.json": APP, name: lock})
    assert consumed(graph, "range", "locked") == {"@acme/ui": ("^1.0.0", ("1.4.0",)), "pad": ("^1.1.0", ("1.3.0",))}
    [lockfile] = graph.lockfiles
    assert {name: sorted(found) for name, found in lockfile.versions.items()} == {
        "@acme/ui": ["1.4.0"],
        "pad": ["1.3.0", "2.0.0"],
    }
    assert faults(graph) == []


def test_each_section_has_its_scope_and_each_name_its_line():
    sections = {"peerDependencies": {"a": "1"}, "devDependencies": {"b": "1"}, "optionalDependencies": {"c": "1"}}
    graph = graph_of(app={"package.json": {"overrides": {"dependencies": {"b": "2"}}, **sections}})
    assert consumed(graph, "scope", "line") == {"a": ("peer", 8), "b": ("dev", 11), "c": ("optional", 14)}


def test_workspace_and_catalog_ranges_are_those_that_would_be_published():
    needs = {"a": "workspace:*", "b": "workspace:^", "react": "catalog:", "vue": "catalog:old", "gone": "catalog:"}
    graph = graph_of(
        mono={
            "pnpm-workspace.yaml": "catalog:\n  react: 18.10\ncatalogs:\n  old:\n    vue: ^2.7.0\n",
            "packages/a/package.json": {"name": "a", "version": "1.0.0"},
            "packages/b/package.json": {"name": "b", "version": "2.0.0"},
            "packages/c/package.json": {"dependencies": needs},
        },
        namesake={"package.json": {"name": "a"}},
    )
    assert consumed(graph, "range") == {"a": "1.0.0", "b": "^2.0.0", "react": "18.10", "vue": "^2.7.0", "gone": None}
    assert faults(graph) == [("packages/c/package.json", 7, "the default catalog has no gone")]
    assert ties(graph) == set()


def test_a_workspace_gets_the_copy_that_is_nearest_to_it():
    places = {
        "apps/new": {"dependencies": {"pad": "^2"}},
        "apps/old": {"dependencies": {"pad": "^1"}},
        "apps/old/node_modules/pad": {"version": "1.3.0"},
        "node_modules/pad": {"version": "2.0.0"},
    }
    manifests = {
        f"{folder}/package.json": {"dependencies": {"pad": "*"}} for folder in ("apps/new", "apps/old", "loose")
    }
    graph = graph_of(mono={"package-lock.json": {"packages": places}, **manifests})
    assert [row.locked for row in graph.consumes] == [("2.0.0",), ("1.3.0",), ()]


@pytest.mark.parametrize(
    ("spec", "origin", "location"),
    [
        ("acme/ui#v1", "git", "https://github.com/acme/ui"),
        ("gitlab:acme/web/ui", "git", "https://gitlab.com/acme/web/ui"),
        ("git+ssh://git@git.example/acme/ui.git#semver:^1", "git", "ssh://git@git.example/acme/ui.git"),
        ("https://files.example/ui.tgz", "url", "https://files.example/ui.tgz"),
        ("file:../ui", "path", "../ui"),
        ("latest", "registry", None),
    ],
)
def test_a_dependency_that_is_no_range_has_an_unknown_verdict(spec, origin, location):
    graph = graph_of(app={"package.json": {"dependencies": {"ui": spec}}})
    assert consumed(graph, "origin", "location") == {"ui": (origin, location)}
    assert [user.verdict for user in graph.affected("ui@1.0.0").direct] == ["unknown"]


def test_the_lockfile_of_another_tool_than_the_one_named_is_a_leftover():
    stale = {"": {"dependencies": {"ui": "^1.0.0"}}, "node_modules/ui": {"version": "1.0.0"}}
    files = {"package-lock.json": {"packages": stale}, "yarn.lock": 'ui@^1.0.0:\n  version "1.5.0"\n'}
    for client, lockfile, version in (("yarn@1.22.22", "yarn.lock", "1.5.0"), ("npm@11", "package-lock.json", "1.0.0")):
        graph = graph_of(app=files | {"package.json": {"packageManager": client, "dependencies": {"ui": "^1.0.0"}}})
        assert consumed(graph, "locked") == {"ui": (version,)}
        assert [lock.path for lock in graph.lockfiles] == [lockfile]


def test_yarn_spells_a_very_long_key_in_another_way():
    key = ", ".join(f"types@npm:^7.{minor}.0" for minor in range(60))
    lock = f'__metadata:\n  version: 8\n\n? "{key}"\n:\n  version: 7.60.0\n\n? "ui@npm:^1.0.0"\n: version: 1.2.0\n'
    graph = graph_of(app={"package.json": {"dependencies": {"ui": "^1.0.0", "types": "^7.3.0"}}, "yarn.lock": lock})
    assert (consumed(graph, "locked"), faults(graph)) == ({"ui": ("1.2.0",), "types": ("7.60.0",)}, [])
