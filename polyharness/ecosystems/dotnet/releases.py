"""NuGet's feeds and lockfiles."""

import re
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.ecosystems.dotnet.projects import MANIFESTS, entry_of
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.ranges import moved_range, next_breaking
from polyharness.ecosystems.releases import Refresh, Releases, Requirement, SourceLinks, json_table
from polyharness.git import Git
from polyharness.runner.running import CommandError, Runner
from polyharness_graph.versions.rules import Rules


class NuGetReleases(Releases):
    absence = re.compile(r"(?!)")  # It lists no version of such a package, and does not fail.
    requires_exactly = True

    def source_links(self, package: str, version: str | None, runner: Runner) -> SourceLinks:
        return SourceLinks(
            others=[one["projectUrl"] for one in _offered(package, runner) if one.get("projectUrl")][-1:]
        )

    def find(self, use: Requirement, version: str | None, runner: Runner) -> str | None:
        return use.rules.pick((one["version"] for one in _offered(use.row.package, runner.at(use.folder))), version)

    def moved(self, range: str, version: str, rules: Rules) -> str:
        if not (interval := re.fullmatch(r"[\[(][^,]*(,\s*)([^\s\])]*)\s*([\])])", range)):
            return moved_range(range, version, rules)
        comma, ceiling, bracket = interval.groups()
        kept = f"[{version}{comma}{ceiling}{bracket}"
        return kept if rules.admits(kept, version) else f"[{version}{comma}{next_breaking(version, like=ceiling)})"

    def refreshes(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        """A project's lockfile also holds what the projects that it refers to ask for."""
        if use.is_generated:
            hint = "Move that project to PackageReference, or update it with `nuget update`."
            raise PolyError(f"poly cannot update {use.row.package} in {use.row.manifest}.", hint=hint)
        lockfiles = Git(use.root).fields("ls-files", "-z", "--", ":(glob)**/packages.lock.json")
        projects = (entry_of((use.root / one).parent, MANIFESTS[2:]) for one in lockfiles)
        return [_restoring(one) for one in projects if one.is_file()]


def _restoring(project: Path) -> Refresh:
    # With this switch, any project needs the reference packs of Windows.
    for_windows = ["-p:EnableWindowsTargeting=true"] if "-windows" in read_text(project) else []
    options = ("-p:RestoreLockedMode=false", "--no-http-cache", *for_windows)
    return Refresh(project.parent, ("dotnet", "restore", f"./{project.name}", *options))


def _offered(package: str, runner: Runner) -> list[dict[str, str]]:
    options = ("--exact-match", "--prerelease", "--format", "json", "--verbosity", "detailed")
    answer = json_table(runner.read(["dotnet", "package", "search", package, *options]))
    sources = answer["searchResult"]
    if problems := [one["text"] for part in (answer, *sources) for one in part.get("problems", ())]:
        raise CommandError("a feed cannot be searched.", said="\n".join(problems))
    return [one for source in sources for one in source["packages"]]
