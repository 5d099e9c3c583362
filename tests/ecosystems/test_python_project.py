"""What poly reads in a Python project's own files."""

import pytest

from polyharness.ecosystems.python.project import PythonProject
from tests.support.org import write

GROUPS = '[dependency-groups]\nlint = ["pytest-ruff"]\nci = ["pytest>=8"]\ndocs = ["mkdocs"]\n'


@pytest.mark.parametrize(
    ("text", "groups"),
    [
        (GROUPS, ["ci"]),
        (f'{GROUPS}dev = [{{include-group = "ci"}}]\n', ["dev"]),
        (f'{GROUPS}[tool.uv]\ndefault-groups = ["ci", "docs", "gone"]\n', ["ci", "docs"]),
        (f'{GROUPS}[tool.uv]\ndefault-groups = "all"\n', ["lint", "ci", "docs"]),
        ('[dependency-groups]\ndev = ["six"]\n[tool.uv]\ndefault-groups = []\n', ["dev"]),
        ('[dependency-groups]\ndocs = ["mkdocs"]\n', []),
    ],
)
def test_the_groups_that_serve_when_none_is_named_for_tests(tmp_path, text, groups):
    write(tmp_path, {"pyproject.toml": text})
    assert PythonProject(tmp_path).everyday_groups() == groups


@pytest.mark.parametrize(
    ("name", "text", "modules"),
    [
        ("pyproject.toml", "[tool.hatch.build.targets.wheel]\nbypass-selection = true\n", []),
        ("pyproject.toml", "[tool.setuptools]\npackages = []\n", []),
        ("pyproject.toml", '[tool.setuptools]\npackages = []\npy-modules = ["chores"]\n', ["chores"]),
        ("setup.py", "setup(packages=[])", []),
        ("setup.py", "setup(packages=[], py_modules=['chores'])", ["chores"]),
        ("setup.py", "setup()", ["chores"]),
    ],
)
def test_only_a_package_that_says_so_ships_no_modules(tmp_path, name, text, modules):
    write(tmp_path, {name: text, "chores.py": ""})
    assert PythonProject(tmp_path).modules() == modules


def test_a_workspace_has_only_the_members_that_it_lists_below_itself(tmp_path):
    workspace = '[tool.uv]\nworkspace = {members = ["libs/*", "../out", "/", "."], exclude = ["libs/old"]}\n'
    members = {f"{folder}/pyproject.toml": "" for folder in ("root/libs/a", "root/libs/old", "out")}
    write(tmp_path, members | {"root/pyproject.toml": workspace, "root/libs/notes/README": ""})
    assert [member.folder.name for member in PythonProject(tmp_path / "root").members()] == ["a"]
