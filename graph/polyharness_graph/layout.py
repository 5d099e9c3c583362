"""What a file's place in its repo says about it."""

import re
from enum import Enum
from functools import lru_cache
from itertools import pairwise

_NOT_OURS = re.compile(
    r"node_modules|bower_components|vendor|vendored|_vendor|third[-_]?party|site-packages|\.?venv|\.yarn|\.tox"
    r"|\.terraform|(.*[-_.])?fixtures?(__)?|fixtures?[-_].*|test[-_]?(data|files|cases|projects|resources)"
    r"|__(mocks|snapshots|testfixtures)__|archetype-resources|.*\{\{.*"
)
_FOR_SHOW = re.compile(r"_?examples?|samples?|demos?|templates?|playgrounds?")
_FOR_TESTS = re.compile(r"tests?|__tests__|e2e|(e2e|integration|smoke|functional|acceptance)[-_]tests?|test[-_]?suite")
_SCAFFOLDING = re.compile(r"(?<![a-z])(tests?|e2e|integration|playground|sandbox)(?![a-z])")
# These serve the project around them. What they need counts as a use, but they are not built or tested by themselves.
_IN_SUPPORT = re.compile(r"tests?|__tests__|e2e|docs?|benchmarks?|requirements")
# Right below these, `test` or `template` is the name of a package like any other.
_PACKAGE_FOLDERS = frozenset({"packages", "crates", "libs", "modules", "apps", "services", "charts", "com", "org"})
# Below these, every folder is a part of a namespace, as in `org/acme/samples/shop`.
_NAMESPACES = re.compile(r"(?:^|/)src/main/(?:java|kotlin|scala)(?:/|$)")
_FOR_DEVELOPMENT = re.compile(
    r"(?<![a-z])(?:dev|develop|development|devcontainer|local|debug|tests?|testing|e2e|it|ci|integration|override|mocks?"
    r"|example|sample)(?![a-z])"
)


class Role(Enum):
    PROJECT = "project"
    TESTS = "tests"
    """The top of a test folder. A manifest there has development dependencies and publishes nothing."""
    IGNORED = "ignored"
    """Fixtures, examples and other people's code."""


def is_scaffolding(path: str) -> bool:
    """A weaker sign than a role, such as `tests-build/`. It counts only for a project that is also marked private."""
    return _SCAFFOLDING.search(path.rpartition("/")[0].lower()) is not None


def is_development(path: str) -> bool:
    """Whether a file of settings is for a developer's machine or for tests, as `compose.dev.yaml` is."""
    path = _NAMESPACES.split(path.lower())[0]
    return role_of(path) is Role.TESTS or _FOR_DEVELOPMENT.search(path) is not None


def is_project(folder: str) -> bool:
    """Whether a manifest in this folder, given from the repo's root, is one to install and test."""
    parts = [] if folder == "." else folder.lower().split("/")
    return _role_of_folder("/".join(parts)) is not Role.IGNORED and not any(
        name.startswith(".") or (_IN_SUPPORT.fullmatch(name) and parent not in _PACKAGE_FOLDERS)
        for parent, name in pairwise(["", *parts])
    )


def is_vendored(path: str) -> bool:
    """Other people's code, or a fixture. Tests and examples are the repo's own."""
    return any(map(_NOT_OURS.fullmatch, path.lower().split("/")[:-1]))


def role_of(path: str) -> Role:
    return _role_of_folder(path.rpartition("/")[0].lower())


@lru_cache(maxsize=4096)
def _role_of_folder(folder: str) -> Role:
    if not folder:
        return Role.PROJECT
    above, _, name = folder.rpartition("/")
    parent = above.rpartition("/")[2]
    inherited = _role_of_folder(above)
    if inherited is Role.TESTS and name == "requirements":
        return Role.TESTS
    if inherited is not Role.PROJECT or _NOT_OURS.fullmatch(name) or (parent, name) == ("src", "it"):
        return Role.IGNORED
    if parent in _PACKAGE_FOLDERS or _NAMESPACES.search(above):
        return Role.PROJECT
    if above.split("/")[-2:-1] in (["packages"], ["crates"]) and (
        _FOR_SHOW.fullmatch(parent) or _FOR_TESTS.fullmatch(parent)
    ):
        return Role.IGNORED
    if _FOR_SHOW.fullmatch(name):
        return Role.IGNORED
    return Role.TESTS if _FOR_TESTS.fullmatch(name) else Role.PROJECT
