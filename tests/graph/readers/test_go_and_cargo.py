from tests.graph.trees import consumed, faults, graph_of, ties


def test_go_requirements_and_their_replacements():
    module = """
        module "git.example/app" // the app
        require (
            git.example/ui v1.2.0
            git.example/held v1.0.0
            git.example/forked v1.0.0
            git.example/near v0.0.0
            git.example/deep v0.3.0 // indirect
        )
        replace git.example/held => git.example/held v1.0.5
        replace (
            git.example/forked v1.0.0 => git.example/fork v1.1.0
            git.example/near => ./near
            git.example/ui v0.9.0 => ./never
        )
    """
    graph = graph_of(app={"go.mod": module})
    assert consumed(graph, "line", "origin", "locked") == {
        "git.example/ui": (3, "registry", ("v1.2.0",)),
        "git.example/held": (4, "registry", ("v1.0.5",)),
        "git.example/forked": (5, "git", ()),
        "git.example/near": (6, "path", ()),
    }
    assert [user.locked for user in graph.affected("git.example/deep@0.3.0").indirect] == [("v0.3.0",)]
    assert [user.locked for user in graph.affected("git.example/fork").indirect] == [("v1.1.0",)]


def test_a_go_workspace_uses_its_own_modules():
    needs = "require git.example/b v1.0.0"
    graph = graph_of(
        mono={
            "go.work": "use (\n ./a\n ./b\n)",
            "a/go.mod": f"module git.example/a\n{needs}",
            "b/go.mod": "module git.example/b",
            "c/go.mod": f"module git.example/c\n{needs}",
        }
    )
    assert [(row.manifest, row.location) for row in graph.consumes] == [("a/go.mod", "b"), ("c/go.mod", None)]


def test_users_of_an_earlier_go_major_must_move():
    graph = graph_of(
        ui={"go.mod": "module git.example/ui/v2"},
        old={"go.mod": "module old\nrequire git.example/ui v1.9.0"},
        new={"go.mod": "module new\nrequire git.example/ui/v2 v2.0.0"},
    )
    assert ties(graph) == {("old", "ui"), ("new", "ui")}
    for query in ("git.example/ui@v2.1.0", "git.example/ui/v2@v2.1.0"):
        assert {user.repo: user.verdict for user in graph.affected(query).direct} == {
            "old": "excludes",
            "new": "admits",
        }


def test_cargo_inherits_renames_and_locks_each_use():
    root = """
        [workspace]
        package.version = "0.3.0"
        [workspace.dependencies]
        serde = "1.0"
        core = { path = "crates/core", version = "0.3" }
    """
    crate = """
        [package]
        name = "app"
        version.workspace = true
        publish = false
        [dependencies]
        serde = { workspace = true, optional = true }
        core.workspace = true
        old = { package = "term", version = "0.1" }
        [target.'cfg(unix)'.dev-dependencies.term]
        version = "0.2"
        [build-dependencies]
        missing.workspace = true
    """
    lock = '[[package]]\nname = "app"\nversion = "0.3.0"\ndependencies = ["serde", "term 0.1.5", "term 0.2.1"]\n'
    for name, version in (("serde", "1.0.9"), ("term", "0.1.5"), ("term", "0.2.1")):
        lock += f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = "registry+https://registry.example"\n'
    graph = graph_of(mono={"Cargo.toml": root, "crates/app/Cargo.toml": crate, "Cargo.lock": lock})
    assert [(row.package, row.version, row.private) for row in graph.produces] == [("app", "0.3.0", True)]
    assert [(row.package, row.range, row.scope, row.locked, row.line, row.location) for row in graph.consumes] == [
        ("serde", "1.0", "optional", ("1.0.9",), 6, None),
        ("core", "0.3", "runtime", (), 7, "crates/core"),
        ("term", "0.1", "runtime", ("0.1.5",), 8, None),
        ("missing", None, "build", (), 12, None),
        ("term", "0.2", "dev", ("0.2.1",), 9, None),
    ]
    assert faults(graph) == [("crates/app/Cargo.toml", 12, "its workspace has no dependency missing")]
