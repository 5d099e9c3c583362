"""Python projects: their manifests, the requirements files around them, and what locks them."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from polyharness_graph.claims import Claim, Place, as_facts
from polyharness_graph.ecosystems.python import locks
from polyharness_graph.ecosystems.python.declared import Declared, Need
from polyharness_graph.ecosystems.python.pyproject import parse_pipfile, parse_pyproject
from polyharness_graph.ecosystems.python.requirements import parse_requirements
from polyharness_graph.ecosystems.python.rules import normalise
from polyharness_graph.ecosystems.python.setuptools import parse_setup_cfg, parse_setup_py
from polyharness_graph.files import LOCKFILE_BYTES, Files, folder_from_root
from polyharness_graph.formats.text import line_of
from polyharness_graph.model import Consumes, Fact, Lockfile, Produces, Scope

ECOSYSTEM = "pypi"

# Of several in one folder, the first that gives a name is the project's manifest.
_MANIFESTS: dict[str, Callable[[str], Declared]] = {
    "pyproject.toml": parse_pyproject,
    "setup.cfg": parse_setup_cfg,
    "setup.py": parse_setup_py,
    "pipfile": parse_pipfile,
}
_REQUIREMENTS = re.compile(
    r"(^|/)(([^/]*[-_.])?requirements([-_.][^/]*)?|requirements/[^/]+)\.(txt|in)$", re.IGNORECASE
)
_FOR_DEVELOPMENT = re.compile(r"(?<![a-z])(dev(el(op(ment)?)?)?|test(s|ing)?|docs?|lint(ing)?|ci|typing|mypy)(?![a-z])")

Versions = dict[str, list[str]]


def read(files: Files) -> Iterator[Fact]:
    return as_facts(_projects(files))


def claims(files: Files) -> Iterator[Claim | Fact]:
    limits = cache(lambda manifest: list(_limits_for(files, manifest)))
    for found in _projects(files):
        yield found
        if isinstance(found, Claim) and found.kind == "asks" and found.row.scope != "build":
            for path, declared in limits(found.row.manifest):
                for need in (need for need in declared.limits if need.name == found.row.package):
                    limit = next(_claims(files, path, need, found.row.locked, declared))
                    if limit.kind == "generated":
                        yield limit
                    elif limit.place:
                        yield replace(limit, row=replace(limit.row, manifest=found.row.manifest), kind="limits")
    # Some people give a compiler's output this name. The graph has no use for it, but it must not go stale.
    for path in files.named("*requirements*.lock"):
        if (compiled := files.parse(path, parse_requirements, quiet=True)) and compiled.is_compiled:
            yield from _rows(files, path, replace(compiled, faults=[]), _pins_for(files, path, compiled))


def _limits_for(files: Files, manifest: str) -> Iterator[tuple[str, Declared]]:
    """A project's own and its workspace's, or the constraints that a requirements file names, at any depth."""
    if posixpath.basename(manifest).lower() in _MANIFESTS:
        for path in files.above(manifest, "pyproject.toml"):
            if declared := files.parse(path, parse_pyproject):
                yield path, declared
            if any(files.beside(path, name) for name in locks.PARSERS):
                break
        return
    queue = [(path, False) for path in (manifest, *_including(files, manifest))]
    for path, is_constraint in queue:
        if declared := files.parse(path, parse_requirements):
            if is_constraint:
                yield path, replace(declared, limits=declared.needs)
            named = [(relative, True) for relative in declared.constraints]
            named += [(relative, is_constraint) for relative, _ in declared.includes]
            found = ((_find(files, path, relative), constrains) for relative, constrains in named)
            queue += [(other, constrains) for other, constrains in found if other and (other, constrains) not in queue]


def _including(files: Files, manifest: str) -> Iterator[str]:
    """The requirements files that take this one in, and so put it under their own constraints."""
    for path in filter(_is_requirements_file, files.named("*.txt", "*.in")):
        declared = files.parse(path, parse_requirements)
        if declared and any(found == manifest for found, _ in _included(files, path, declared)):
            yield path


def _projects(files: Files) -> Iterator[Claim | Fact]:
    for path in files.named(*locks.PARSERS):
        if lock := _lock(files, path):
            yield Lockfile(files.repo, path, ECOSYSTEM, lock.versions)
    manifests = {
        path: declared
        for name, parser in _MANIFESTS.items()
        for path in files.named(name)
        if (declared := files.parse(path, parser))
    }
    names: dict[str, str] = {}
    for path, declared in manifests.items():
        folder = posixpath.dirname(path)
        if declared.name and folder not in names:
            names[folder] = normalise(declared.name)
            yield Produces(files.repo, path, line_of(declared.name), ECOSYSTEM, names[folder], declared.version)
    for path, declared in manifests.items():
        name = names.get(posixpath.dirname(path))
        if declared.dynamic_line and not any(files.beside(path, other) for other in ("setup.py", "setup.cfg")):
            files.report(
                path, declared.dynamic_line, "its dependencies are worked out by the build, which is never run"
            )
        needs = [need for need in declared.needs if need.name != name]
        yield from _rows(files, path, replace(declared, needs=needs), _locked_versions(files, path, name))
    yield from _requirements_files(files, manifests)


def _lock(files: Files, path: str) -> locks.PythonLock | None:
    return files.parse(path, locks.PARSERS[posixpath.basename(path).lower()], limit=LOCKFILE_BYTES)


def _locked_versions(files: Files, manifest: str, project: str | None) -> Versions:
    names = ["pipfile.lock"] if manifest.lower().endswith("pipfile") else locks.PARSERS
    for path in files.above(manifest, *names):
        lock = _lock(files, path)
        if lock and (posixpath.dirname(path) == posixpath.dirname(manifest) or project in lock.members):
            return lock.versions
    return {}


def _requirements_files(files: Files, manifests: dict[str, Declared]) -> Iterator[Claim]:
    # Where a manifest lists the project's dependencies itself, requirements files are for working on it.
    self_sufficient = {
        posixpath.dirname(path)
        for path, declared in manifests.items()
        if any(need.scope == "runtime" for need in declared.needs) or (declared.name and path.lower().endswith(".toml"))
    }
    queue: list[tuple[str, Scope | None]] = [
        included for path, declared in manifests.items() for included in _included(files, path, declared)
    ]
    queue += [(path, None) for path in files.named("*.txt", "*.in") if _is_requirements_file(path)]
    seen = set()
    for path, given_scope in queue:
        if path in seen or not (declared := files.parse(path, parse_requirements)):
            continue
        seen.add(path)
        is_for_development = _FOR_DEVELOPMENT.search(path.lower()) or posixpath.dirname(path) in self_sufficient
        scope = given_scope or ("dev" if is_for_development else "runtime")
        queue += [(included, scope) for included, _ in _included(files, path, declared)]
        needs = [replace(need, scope=scope) for need in declared.needs]
        yield from _rows(files, path, replace(declared, needs=needs), _pins_for(files, path, declared))


def _is_requirements_file(path: str) -> bool:
    return bool(_REQUIREMENTS.search(path)) and "constraint" not in posixpath.basename(path).lower()


def _included(files: Files, path: str, declared: Declared) -> Iterator[tuple[str, Scope | None]]:
    for relative, scope in declared.includes:
        if found := _find(files, path, relative):
            yield found, scope


def _find(files: Files, path: str, relative: str) -> str | None:
    found = files.find(folder_from_root(path, str(relative)))
    if not found and line_of(relative):
        files.report(path, line_of(relative), f"refers to {relative}, which is not in the repo")
    return found


def _pins_for(files: Files, path: str, declared: Declared) -> Versions:
    """The pins of its constraints, of what it was compiled into, or of itself if it was compiled."""
    sources = [_find(files, path, relative) for relative in declared.constraints]
    if path.endswith(".in"):
        sources.append(files.find(path.removesuffix(".in") + ".txt"))
    pinning = [files.parse(source, parse_requirements) for source in sources if source]
    needs = [need for other in (*pinning, declared if declared.is_compiled else None) if other for need in other.needs]
    pins: Versions = {}
    for name, range in dict.fromkeys((need.name, need.range or "") for need in needs):
        if pin := re.fullmatch(r"===?([^,*]+)", range):
            pins.setdefault(name, []).append(pin[1])
    return pins


def _rows(files: Files, path: str, declared: Declared, locked: Versions) -> Iterator[Claim]:
    for line, reason in declared.faults:
        files.report(path, line, reason)
    for need in declared.needs:
        is_locked = need.scope != "build" and need.origin != "path"
        yield from _claims(files, path, need, tuple(locked.get(need.name, ())) if is_locked else (), declared)


def _claims(files: Files, path: str, need: Need, locked: tuple[str, ...], holder: Declared) -> Iterator[Claim]:
    row, range = _row(files, path, need, locked), Place.of(path, need.written)
    place = Place.of(path, need.revision) if need.origin == "git" else range
    if holder.is_compiled:
        yield Claim(row, place, "generated")
        return
    obstacle = "it has hashes, and its file does not say which command made them" if need.has_hashes else None
    yield (claim := Claim(row, place, obstacle=obstacle, variant="condition" if need.has_marker else None))
    if need.origin == "git" and range:  # What is published asks for this range, and knows nothing of the source.
        yield claim.limit(need.range, range)


def _row(files: Files, path: str, need: Need, locked: tuple[str, ...]) -> Consumes:
    location = folder_from_root(path, need.location) if need.origin == "path" and need.location else need.location
    return Consumes(
        files.repo,
        path,
        need.line,
        ECOSYSTEM,
        need.name,
        need.range,
        need.scope,
        direct=need.direct,
        locked=locked,
        origin=need.origin,
        location=location,
        dialect=need.dialect,
    )
