"""Gemfiles, gemspecs and Bundler's lockfiles."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from polyharness_graph.claims import Claim, Place, as_facts
from polyharness_graph.ecosystems.ruby.scripts import GemUse, RubyScript, parse_script
from polyharness_graph.ecosystems.ruby.values import OWN_VERSION
from polyharness_graph.files import LOCKFILE_BYTES, Files, folder_from_root
from polyharness_graph.formats.source import PROGRAM_BYTES
from polyharness_graph.formats.text import UnreadableError, line_of
from polyharness_graph.model import Consumes, Fact, Lockfile, Produces, Scope

ECOSYSTEM = "gem"

_MAIN = ("gemfile", "gems.rb")
_LOCKFILES = ("Gemfile.lock", "gems.locked")
_LOCKED = re.compile(r" {4}(?P<name>[^\s(]+) \((?P<version>[^\s)-]+)(?:-[^\s)]+)?\)")
_IN_PRODUCTION = re.compile(r"default|production|staging|assets|app|web|worker")
_FOR_DEVELOPMENT = re.compile(r"dev|test|spec|doc|lint|ci|rubocop|guard|bench|debug|tool|cover|check|maint|release")
_VERSION = re.compile(r"""\bVERSION\s*(?:\|\|)?=\s*["'](\d[\w.-]*)["']""")


def read(files: Files) -> Iterator[Fact]:
    return as_facts(claims(files))


def claims(files: Files) -> Iterator[Claim | Fact]:
    for path in files.named(*_LOCKFILES, "*.gemfile.lock", "Gemfile*.lock"):
        if versions := files.parse(path, parse_lockfile, limit=LOCKFILE_BYTES):
            yield Lockfile(files.repo, path, ECOSYSTEM, versions)
    for path in files.named("*.gemspec"):
        if script := _script(files, path):
            yield from _gemspec(files, path, script)
    gemfiles = [path for path in files.named(*_MAIN, "*.gemfile", "Gemfile[._-]*") if not path.lower().endswith("lock")]
    is_included = set[str]()
    for path in gemfiles:
        script = _script(files, path) or RubyScript()
        included = [found for name in script.included if (found := files.beside(path, name))]
        gemfiles += [found for found in dict.fromkeys(included) if found not in gemfiles]
        is_included.update(included)
    for path in gemfiles:
        # The others are for a test matrix.
        is_main = posixpath.basename(path).lower() in _MAIN or path in is_included
        is_of_a_gem = any(posixpath.dirname(one) == posixpath.dirname(path) for one in files.named("*.gemspec"))
        manifest = _Manifest(files, path, None, is_for_development=is_of_a_gem or not is_main)
        for claim in map(manifest.claim, (_script(files, path) or RubyScript()).uses):
            yield claim if is_main else claim.row  # A matrix is there to test old versions, so no bump moves it.


def parse_lockfile(text: str) -> dict[str, list[str]]:
    """Less the gems that come from folders."""
    versions: dict[str, list[str]] = {}
    section = ""
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip() and not line.startswith(" "):
            if not re.fullmatch("[A-Z ]+", section := line.strip()):
                raise UnreadableError("not a section of a Bundler lockfile", number)
        elif section in ("GEM", "GIT") and re.match(r" {4}\S", line):
            if not (found := _LOCKED.fullmatch(line.rstrip())):
                raise UnreadableError("not a gem and its version", number)
            if found["version"] not in (known := versions.setdefault(found["name"], [])):
                known.append(found["version"])
    return versions


def parse_version(text: str) -> str | None:
    """A file that holds nothing else, or a module that sets VERSION."""
    found = _VERSION.search(text) or re.fullmatch(r"\s*v?(\d[\w.-]*)\s*", text)
    return found[1] if found else None


def _script(files: Files, path: str) -> RubyScript | None:
    script = files.parse(path, parse_script, limit=PROGRAM_BYTES)
    for line, reason in sorted(script.faults.items()) if script else ():
        files.report(path, line, reason)
    return script


def _gemspec(files: Files, path: str, script: RubyScript) -> Iterator[Claim | Produces]:
    name = script.fields.get("name") or posixpath.basename(path).rpartition(".")[0]
    version: str | None = script.fields.get("version", OWN_VERSION)
    version = _version_beside(files, path, name) if not version or OWN_VERSION in version else str(version)
    yield Produces(files.repo, path, line_of(name), ECOSYSTEM, str(name), version)
    yield from map(_Manifest(files, path, version, is_for_development=False).claim, script.uses)


def _version_beside(files: Files, gemspec: str, name: str) -> str | None:
    folders = dict.fromkeys((name, name.replace("-", "/"), name.replace("-", "_")))
    modules = (
        files.beside(gemspec, f"lib/{folder}{ending}") for ending in ("/version.rb", ".rb") for folder in folders
    )
    lib = posixpath.join(posixpath.dirname(gemspec), "lib/")
    others = sorted((one for one in files.named("version.rb") if one.startswith(lib)), key=len)[:1]
    plain = (
        found
        for file in files.named("VERSION", "*_VERSION")
        for found in files.above(gemspec, posixpath.basename(file))
    )
    versions = (files.parse(path, parse_version, quiet=True) for path in (*filter(None, modules), *others, *plain))
    return next(filter(None, versions), None)


@dataclass(frozen=True)
class _Manifest:
    files: Files
    path: str
    version: str | None
    """Of the gem that it describes."""
    is_for_development: bool

    def claim(self, use: GemUse) -> Claim:
        range = None if use.requirements is None else ", ".join(use.requirements)
        if range and OWN_VERSION in range:
            range = range.replace(OWN_VERSION, self.version) if self.version else None
            if range is None:
                self.files.report(self.path, use.line, f"the version of {use.name} is computed, and Ruby is never run")
        row = Consumes(self.files.repo, self.path, use.line, ECOSYSTEM, use.name, range, self._scope(use))
        row, option = (
            replace(row, locked=self._locked(use.name)),
            {key: one[0] for key, one in use.options.items() if one},
        )
        if "path" in use.options:
            return Claim(
                replace(row, origin="path", location=folder_from_root(self.path, option.get("path", ""))), None
            )
        if "git" in use.options or "github" in use.options:
            address = f"https://github.com/{option['github']}" if "github" in option else option.get("git")
            revision = option.get("tag") or option.get("ref") or option.get("branch")
            return Claim(replace(row, origin="git", location=address and str(address)), Place.of(self.path, revision))
        obstacle = "it is computed" if use.requirements != [] and not use.written else None
        return Claim(row, Place.of(self.path, use.written), obstacle=obstacle)

    def _scope(self, use: GemUse) -> Scope:
        groups = use.options["group"]
        is_deployed = not groups or any(
            _IN_PRODUCTION.fullmatch(one) or not _FOR_DEVELOPMENT.search(one) for one in groups
        )
        return "runtime" if is_deployed and not self.is_for_development else "dev"

    def _locked(self, name: str) -> tuple[str, ...]:
        own = self.files.find(f"{self.path}.lock")
        is_of_a_matrix = self.path.lower().endswith(".gemfile")
        lockfile = own or (None if is_of_a_matrix else next(self.files.above(self.path, *_LOCKFILES), None))
        versions = self.files.parse(lockfile, parse_lockfile, limit=LOCKFILE_BYTES) if lockfile else None
        return tuple((versions or {}).get(name, ()))
