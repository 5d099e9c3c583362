"""A version that the manifest leaves to the sources, to tags or to a tool. Nothing here runs any of them."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import tomli

from polyharness.ecosystems.manifests import read_text, read_toml, strings, table
from polyharness.ecosystems.release_tools import Level, ReleaseRule, ReleaseTool

_ASSIGNED = re.compile(r"""^(?:__version__|VERSION|version)\b[^\n"']*=\s*["']v?(\d[^"'\s]*)["']""", re.MULTILINE)
_ALONE = re.compile(r"\s*v?(\d\S*)\s*")
_SETUP_CFG = re.compile(r"^version\s*=\s*(attr|file):\s*(\S+)", re.MULTILINE)
_BY_TAG = re.compile(r"(setuptools|flit)[-_](scm|git[-_]versioning)|use_scm_version|versioningit|versioneer|\bpbr\b")
_USUAL_TAGS = {
    "patch_tags": "fix perf",
    "minor_tags": "feat",
    "allowed_tags": "feat fix perf build chore ci docs style refactor test",
}
_USUAL_MODULES = ("__init__", "__about__", "__version__", "_version", "version")


def release_tool(folder: Path) -> ReleaseTool | None:
    if "semantic_release" not in read_text(folder / "pyproject.toml"):
        return None
    tool = table(read_toml(folder / "pyproject.toml"), "tool")
    parser = table(tool, "semantic_release").get("commit_parser", "conventional")
    if "semantic_release" not in tool or parser not in ("angular", "conventional", "conventional-monorepo"):
        return None
    options = table(tool, "semantic_release", "commit_parser_options")
    patch, minor, allowed = (strings(options.get(key, usual.split())) for key, usual in _USUAL_TAGS.items())
    # It does not parse a commit of a type that is not allowed, whatever the other lists say.
    rules = [
        ReleaseRule(Level.NONE),
        *(ReleaseRule(Level.PATCH, tag) for tag in patch if tag in allowed),
        *(ReleaseRule(Level.MINOR, tag) for tag in minor if tag in allowed),
        *(ReleaseRule(Level.MAJOR, tag, needs_breaking=True) for tag in allowed),
    ]
    return ReleaseTool(
        "python-semantic-release",
        rules=tuple(rules) if _USUAL_TAGS.keys() & options.keys() else (),
        has_unread_rules=bool(options.get("default_bump_level")),
        goes_by_path=parser == "conventional-monorepo",
    )


def versions_by_tag(read: Callable[[str], str]) -> bool:
    project = {}
    with suppress(tomli.TOMLDecodeError):
        project = tomli.loads(read("pyproject.toml"))
    tool = table(project, "tool")
    if "version" in table(project, "project") or table(tool, "setuptools", "dynamic", "version"):
        return False
    if source := table(tool, "hatch", "version") or table(tool, "pdm", "version"):
        return source.get("source") in ("vcs", "scm", "versioningit", "uv-dynamic-versioning")
    if "poetry" in tool:
        return table(tool, "poetry-dynamic-versioning").get("enable") is True
    builders = " ".join([*strings(table(project, "build-system").get("requires")), *tool, read("setup.py")])
    return bool(_BY_TAG.search(builders))


def version_in_sources(package: str, read: Callable[[str], str]) -> str | None:
    """`read` gives the text of a file by its path in the project, or nothing if there is none."""
    texts = map(read, dict.fromkeys(_places(package, read)))
    return next((found[1] for text in texts if (found := _ASSIGNED.search(text) or _ALONE.fullmatch(text))), None)


def _places(package: str, read: Callable[[str], str]) -> Iterator[str]:
    """Those that the build's settings name, and then those where flit or a setup.py would look."""
    tool = {}
    with suppress(tomli.TOMLDecodeError):
        tool = table(tomli.loads(read("pyproject.toml")), "tool")
    named = [table(tool, "hatch", "version"), table(tool, "pdm", "version")]
    named += [table(tool, "setuptools", "dynamic", "version"), dict(_SETUP_CFG.findall(read("setup.cfg")))]
    for setting in named:
        files = setting.get("path") or setting.get("file") or []
        yield from map(str, files if isinstance(files, list) else [files])
        if attribute := setting.get("attr"):
            yield from _files_of(str(attribute).rpartition(".")[0])
    yield from _files_of(str(table(tool, "flit", "module").get("name") or package.replace("-", "_")))
    yield "VERSION"


def _files_of(module: str) -> Iterator[str]:
    for stem in (root + module.replace(".", "/") for root in ("src/", "")):
        yield f"{stem}.py"
        yield from (f"{stem}/{name}.py" for name in _USUAL_MODULES)
