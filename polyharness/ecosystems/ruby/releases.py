"""Gem sources, and Bundler's lockfile."""

import re

from polyharness.base.errors import PolyError
from polyharness.ecosystems.ranges import moved_range
from polyharness.ecosystems.releases import Refresh, Releases, Requirement, SourceLinks
from polyharness.ecosystems.ruby.linking import LOCKFILES, SCRIPTS
from polyharness.runner.running import Runner
from polyharness_graph.versions.rules import Rules

_RESOLVE = ("ruby", str(SCRIPTS / "resolve.rb"))


class GemReleases(Releases):
    absence = re.compile(r"Could not find gem '[^']*' in rubygems repository")
    raises_indirect = "any"

    def source_links(self, package: str, version: str | None, runner: Runner) -> SourceLinks:
        about = runner.read(["gem", "specification", "--remote", package, *(["--version", version] if version else ())])
        named, others = (re.findall(rf"(?m)^ *{key}: (\S+)", about) for key in ("source_code_uri", "homepage"))
        return SourceLinks(named, others)

    def find(self, use: Requirement, version: str | None, runner: Runner) -> str | None:
        if not (gemfile := next(use.nearby(*LOCKFILES), None)):
            hint = "Add one that names its source, and `gemspec`."
            raise PolyError(f"No Gemfile says where {use.row.manifest} gets its gems.", hint=hint)
        name = use.row.package
        lockfile = runner.at(gemfile.parent).read([*_RESOLVE, "find", name, f"= {version}" if version else ">= 0"])
        return use.rules.pick(re.findall(rf"(?m)^ {{4}}{re.escape(name)} \(([^\s)-]+)", lockfile), version)

    def moved(self, range: str, version: str, rules: Rules) -> str:
        """How many numbers follow `~>` decides what it admits, as with Python's `~=`."""
        return moved_range(range.replace("~>", "~="), version, rules).replace("~=", "~>")

    def refreshes(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        lockfile = next(use.nearby(*LOCKFILES.values()), None)
        if lockfile and use.row.origin == "git":
            return [Refresh(lockfile.parent, ("bundle", "lock"))]
        return [Refresh(lockfile.parent, (*_RESOLVE, "lock", use.row.package, f"= {version}"))] if lockfile else []
