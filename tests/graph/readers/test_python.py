from tests.graph.trees import consumed, faults, graph_of


def test_pyproject_gives_every_scope_with_its_line_and_locked_version():
    pyproject = """
        [build-system]
        requires = ["hatchling"]
        [project]
        name = "My_App"
        version = "1.0"
        dependencies = [  # "decoy",
            "Flask[async] >= 3.0, <4 ; python_version >= '3.9'",
            "ui @ git+ssh://git@git.example/acme/ui.git@v1#egg=ui",
        ]
        optional-dependencies.yaml = ["PyYAML (~=6.0)", "my-app[all]"]
        [dependency-groups]
        test = ["pytest", {include-group = "lint"}]
    """
    lock = "".join(f'[[package]]\nname = "{name}"\nversion = "3.1.0"\n' for name in ("flask", "hatchling"))
    graph = graph_of(app={"pyproject.toml": pyproject, "uv.lock": lock})
    assert [(row.package, row.version, row.line) for row in graph.produces] == [("my-app", "1.0", 4)]
    assert consumed(graph, "range", "scope", "line", "locked") == {
        "hatchling": ("", "build", 2, ()),
        "flask": (">=3.0,<4", "runtime", 7, ("3.1.0",)),
        "ui": ("git+ssh://git@git.example/acme/ui.git@v1#egg=ui", "runtime", 8, ()),
        "pyyaml": ("~=6.0", "optional", 10, ()),
        "pytest": ("", "dev", 12, ()),
    }
    assert consumed(graph, "location")["ui"] == "ssh://git@git.example/acme/ui.git"


def test_poetry_ranges_follow_poetrys_rules():
    pyproject = """
        [tool.poetry]
        name = "app"
        [tool.poetry.dependencies]
        python = "^3.9"
        ui = "^0.2"
        rich = { version = "13.0", optional = true }
        core = { path = "../core" }
        [tool.poetry.group.test.dependencies]
        pytest = "*"
    """
    graph = graph_of(app={"pyproject.toml": pyproject})
    assert consumed(graph, "scope") == {"ui": "runtime", "rich": "optional", "core": "runtime", "pytest": "dev"}
    verdicts = {query: graph.affected(query).direct[0].verdict for query in ("ui@0.2.9", "ui@0.3", "core@1")}
    assert verdicts == {"ui@0.2.9": "admits", "ui@0.3": "excludes", "core@1": "unknown"}
    assert graph.affected("rich==13").direct[0].in_use


def test_setup_cfg():
    setup = """
        [metadata]
        name = app
        version = attr: app.VERSION
        [options]
        install_requires =
            # ui-kit is gone
            ui-kit>=1  # for now
            ui;python_version<"3.12"
        [options.extras_require]
        fast = orjson; ujson>=5
    """
    graph = graph_of(app={"setup.cfg": setup, "setup.py": "from setuptools import setup\nsetup()\n"})
    assert [(row.manifest, row.version) for row in graph.produces] == [("setup.cfg", None)]
    assert consumed(graph, "scope", "line") == {
        "ui-kit": ("runtime", 7),
        "ui": ("runtime", 8),
        "orjson": ("optional", 10),
        "ujson": ("optional", 10),
    }


def test_setup_py_is_understood_without_being_run(tmp_path):
    setup = f"""
        import setuptools
        open({str(tmp_path / "ran")!r}, "w")
        NAME = "app"
        base = ["ui>=1"]
        if old:
            base.append("backport")
        options = dict(extras_require={{"fast": ["orjson"]}})
        setuptools.setup(name=NAME, install_requires=base + ["core"], **options)
    """
    graph = graph_of(app={"setup.py": setup})
    assert [row.package for row in graph.produces] == ["app"]
    assert consumed(graph, "line") == {"ui": 4, "backport": 6, "orjson": 7, "core": 8}
    assert not (tmp_path / "ran").exists()


def test_computed_dependencies_are_followed_to_their_file_or_else_reported():
    reads_a_file = 'setup(name="a", install_requires=open("requirements.txt").readlines())'
    graph = graph_of(a={"setup.py": reads_a_file, "requirements.txt": "ui"})
    assert (consumed(graph, "scope"), faults(graph)) == ({"ui": "runtime"}, [])

    graph = graph_of(
        a={"setup.py": "setup(\n  install_requires=compute())"},
        b={"pyproject.toml": '[project]\nname = "b"\ndynamic = ["dependencies"]'},
    )
    assert [fault[:2] for fault in faults(graph)] == [("setup.py", 2), ("pyproject.toml", 3)]


def test_requirements_files_follow_includes_and_take_pins_from_constraints():
    graph = graph_of(
        app={
            "requirements.txt": """
                --index-url https://registry.example/simple
                -r deps/base.pip
                -c pins.txt
                ui>=1 \\
                    --hash=sha256:00
                -e git+https://git.example/acme/core.git@main#egg=acme_core
                -e .
                -r missing.txt
                not a requirement
            """,
            "deps/base.pip": "-r ../requirements.txt\nflask",
            "pins.txt": "ui==1.2\nunused==1.0",
            "requirements-dev.txt": "-r requirements.txt\npytest",
        }
    )
    assert consumed(graph, "manifest", "scope", "locked") == {
        "ui": ("requirements.txt", "runtime", ("1.2",)),
        "acme-core": ("requirements.txt", "runtime", ()),
        "flask": ("deps/base.pip", "runtime", ()),
        "pytest": ("requirements-dev.txt", "dev", ()),
    }
    assert sorted(fault[1] for fault in faults(graph)) == [8, 9]


def test_a_compiled_file_tells_direct_pins_from_the_rest():
    compiled = """
        flask==3.0.0
            # via
            #   -r requirements.in
            #   other
        jinja2==3.1.2
            # via flask
    """
    graph = graph_of(app={"requirements.txt": compiled})
    assert consumed(graph, "locked") == {"flask": ("3.0.0",)}
    assert [(user.lockfile, user.locked) for user in graph.affected("jinja2").indirect] == [
        ("requirements.txt", ("3.1.2",))
    ]


def test_pipfile():
    pipfile = '[packages]\nFlask = "*"\n[dev-packages]\npytest = {version = ">=8"}'
    graph = graph_of(
        app={"Pipfile": pipfile, "Pipfile.lock": {"_meta": {}, "default": {"flask": {"version": "==3.0"}}}}
    )
    assert consumed(graph, "range", "scope", "locked") == {
        "flask": ("", "runtime", ("3.0",)),
        "pytest": (">=8", "dev", ()),
    }


def test_an_export_of_a_lockfile_asks_for_nothing():
    header = "# This file was autogenerated by uv via the following command:\n#    uv export -o requirements.txt\n"
    answer = graph_of(app={"requirements.txt": f"{header}core==1.2.0\n    # via kit\n"}).affected("core")
    assert (answer.direct, [user.locked for user in answer.indirect]) == ([], [("1.2.0",)])
