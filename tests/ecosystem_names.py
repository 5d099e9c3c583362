"""Fails if source outside an ecosystem's own two folders names it, its tools, its files or its variables.

`make lint` runs this. The names come from the registries, so a new ecosystem is covered as soon as it is in them.
Comments, docstrings and `help=` texts may name what they like.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness_graph.ecosystems.registry import DEFINITIONS

ROOT = Path(__file__).parents[1]
SOURCES = ("polyharness", "graph/polyharness_graph", "tui/polyharness_tui")
HOMES = ("polyharness/ecosystems/", "graph/polyharness_graph/ecosystems/")

# A file, a folder, or one top-level name in a file.
ALLOWED = {
    "The demo's repos, the agents' own packages, and an example in a message": (
        "polyharness/demo/",
        "polyharness/agents/",
        "polyharness/native/lead.py",
        "polyharness/config/repos.py:RepoSettings",
    ),
    "Who gets which secret is one policy, to be read in one place. It covers tools that have no ecosystem too": (
        "polyharness/variables/access.py",
    ),
    "Config's commands and CI jobs can start any tool, so these hold for every command and every log": (
        "polyharness/runner/running.py:_NOT_INHERITED",
        "polyharness/runner/running.py:_UNATTENDED",
        "polyharness/runner/excerpts.py",
    ),
    "Folders of other people's code and of build output, which are not searched and which no commit should hold": (
        "graph/polyharness_graph/layout.py:_NOT_OURS",
        "polyharness/workspace/keeping/made.py",
        "polyharness/workspace/strays.py",
        "polyharness/repos/sources.py:_NEVER_ENTERED",
        "polyharness/redaction/known_values.py:_env_files",
        "polyharness/memory/imports/markdown.py",
    ),
    "APIs are found by programming language": (
        "graph/polyharness_graph/apis/",
        "graph/polyharness_graph/contracts/outline.py",
    ),
    "A secret is known by the text around it, whichever tool wrote that": (
        "polyharness/redaction/rules.py",
        "polyharness/redaction/values.py",
    ),
    "What weakens a repo's tests is one policy, which also covers languages that have no ecosystem": (
        "polyharness/delivery/holds/signs.py",
    ),
    "The published graph's stored format has a key for POMs": ("polyharness/repos/published/facts.py",),
}

# What the registries do not hold: other tools, and how their variables start.
_TOOLS = ("pnpm", "yarn", "bun", "uv", "pipenv", "pdm", "pytest", "jest", "vitest", "mocha", "mvn", "golang")
_VARIABLES = (
    r"(?i:npm_config_)\w*|(?:NPM|PNPM|YARN|BUN|NODE|PIP|UV|POETRY|PDM|CARGO|MAVEN|GRADLE)_[A-Z_*]+"
    r"|VIRTUAL_ENV|PYTHONPATH|GO(?:WORK|PROXY|PATH|FLAGS|PRIVATE|AUTH|MODCACHE)"
)
# Ordinary words too. One counts only as a whole string that is the name of an ecosystem or of its program.
_AMBIGUOUS = {"go", "node", "python", "java", "target", "vendor", "requirements", "crates", "hex", "pub", "gem"}


def names_in_registries() -> set[str]:
    names = set(_TOOLS)
    for one in ECOSYSTEMS.values():
        names |= {one.name, one.version_command[0], *one.manifests, *one.inputs, *one.lockfiles, *one.scripts}
        names |= {*one.environment, *one.programs, *one.releases.added_by_locking}
    for one in DEFINITIONS:
        names |= {one.name, *one.aliases, *one.dialects, *one.project_files}
    return {name.strip("*/").lower() for name in names}


def mentions(root: Path) -> Iterator[tuple[str, str, int, str]]:
    """Each with its file, the top-level name that it is in, its line, and the word."""
    names = names_in_registries()
    words = "|".join(map(re.escape, sorted(names - _AMBIGUOUS, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w-])(?:(?i:{words})|{_VARIABLES})(?![\w-])")
    folders = {path.parent.name for home in HOMES for path in ROOT.glob(f"{home}*/__init__.py")}
    own = tuple(
        f"{home}{name}" for home in HOMES for name in ("registry.py", "unread.py", *(f"{one}/" for one in folders))
    )
    for path in sorted(path for source in SOURCES for path in (root / source).rglob("*.py")):
        if (file := path.relative_to(root).as_posix()).startswith(own):
            continue
        for statement in ast.parse(path.read_bytes()).body:
            for node in _code(statement):
                if word := _named(node, pattern, folders):
                    yield file, _name_of(statement), node.lineno, word


def faults(root: Path = ROOT) -> list[str]:
    """An allowance that nothing needs is a fault too, so that the list stays short."""
    allowed, used, found = {place for places in ALLOWED.values() for place in places}, set(), []
    for file, name, line, word in mentions(root):
        covering = {place for place in allowed if place == f"{file}:{name}" or file.startswith(place)}
        used |= covering
        found += [] if covering else [f"{file}:{line}: {word} belongs in its ecosystem's folder"]
    return found + [f"{place} is allowed to name an ecosystem, and names none" for place in sorted(allowed - used)]


def _code(node: ast.AST) -> Iterator[ast.AST]:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if not (is_docstring or (isinstance(node, ast.keyword) and node.arg == "help")):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _code(child)


def _named(node: ast.AST, pattern: re.Pattern[str], folders: set[str]) -> str | None:
    if isinstance(node, ast.Import | ast.ImportFrom):
        modules = (f"{getattr(node, 'module', '')}.{alias.name}" for alias in node.names)
        return next((one for one in modules if one.partition(".ecosystems.")[2].split(".")[0] in folders), None)
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        return None
    if node.value in ECOSYSTEMS or node.value in {one.version_command[0] for one in ECOSYSTEMS.values()}:
        return node.value
    found = pattern.search(node.value.replace("\\.", "."))
    return found[0] if found else None


def _name_of(statement: ast.stmt) -> str:
    targets = getattr(statement, "targets", [getattr(statement, "target", None)])
    return getattr(statement, "name", None) or getattr(targets[0], "id", "")


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
