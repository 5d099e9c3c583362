"""A version that the manifest leaves to the sources, as with `dynamic = ["version"]`. Nothing here runs them."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

import tomli

from polyharness.ecosystems.manifests import table

_ASSIGNED = re.compile(r"""^(?:__version__|VERSION|version)\b[^\n"']*=\s*["']v?(\d[^"'\s]*)["']""", re.MULTILINE)
_ALONE = re.compile(r"\s*v?(\d\S*)\s*")
_SETUP_CFG = re.compile(r"^version\s*=\s*(attr|file):\s*(\S+)", re.MULTILINE)
_USUAL_MODULES = ("__init__", "__about__", "__version__", "_version", "version")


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
