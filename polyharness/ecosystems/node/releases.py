"""npm, pnpm, Yarn and Bun."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.node.clients import (
    BUN,
    LOCKFILES,
    NPM,
    PNPM,
    YARN_BERRY,
    client_for,
    installed_client,
    registry_field,
    workspace_root,
)
from polyharness.ecosystems.node.copies import files_in
from polyharness.ecosystems.node.release_age import gate_for, yarn_minutes
from polyharness.ecosystems.ranges import moved_range
from polyharness.ecosystems.releases import (
    AgeLimit,
    Published,
    Refresh,
    Releases,
    Requirement,
    SourceLinks,
    as_time,
    json_table,
)
from polyharness.runner.running import CommandError, Runner

# An override that stayed behind would keep the old version installed, whatever the range says.
_SECTION = re.compile(
    r'"(?:dependencies|(?:dev|peer|optional)Dependencies|overrides|resolutions|catalog)"\s*:\s*\{[^{}]*\}'
    r'|"catalogs"\s*:\s*\{(?:[^{}]|\{[^{}]*\})*\}'
)
_CATALOG = re.compile(r"^(?:catalogs?|overrides):.*\n(?:(?:[ \t#].*|\r)?(?:\n|\Z))*", re.MULTILINE)
_QUIETLY = ("--package-lock-only", "--ignore-scripts", "--prefer-online", "--no-audit", "--no-fund")
# Unless it is strict, pnpm exempts a version that is too new by itself, and writes that into pnpm-workspace.yaml.
_PNPM_OPTIONS = ("--lockfile-only", "--ignore-scripts", "--config.minimumReleaseAgeStrict=true")
_BUN_OPTIONS = ("--lockfile-only", "--ignore-scripts", "--no-cache")
_RANGE = r"[\^~<>=v]*\s*\d[\w.*+|<>=^~ -]*?"


class NodeReleases(Releases):
    absence = re.compile(r"E404|FETCH_404|(Response Code:|status code) 404|^404 ", re.MULTILINE)

    def source_links(self, package: str, version: str | None, runner: Runner) -> SourceLinks:
        output = runner.read(["npm", "view", "--json", "--", f"{package}@{version or 'latest'}"])
        data = json_table(output)
        repository = data.get("repository")
        url = str((repository.get("url") if isinstance(repository, dict) else repository) or "")
        shorthand = re.fullmatch(r"(?:github:)?([\w.-]+/[\w.-]+)", url)
        return SourceLinks([f"https://github.com/{shorthand[1]}" if shorthand else url], [str(data.get("homepage"))])

    def find(self, use: Requirement, version: str | None, runner: Runner) -> str | None:
        runner = runner.at(_top(use))
        found = registry_field(installed_client(runner), runner, use.row.package, "versions")
        return use.rules.pick([found] if isinstance(found, str) else found, version)

    def published(self, use: Requirement, version: str, runner: Runner) -> Published:
        runner, wanted = runner.at(_top(use)), f"{use.row.package}@{version}"
        if (client := installed_client(runner)) in (YARN_BERRY, BUN):  # npm would not know their registries.
            return Published(commit=registry_field(client, runner, wanted, "gitHead"))
        with tempfile.TemporaryDirectory() as out:
            asking = ("--prefer-online", "--no-workspaces", "--force")
            runner.run(["npm", "pack", "--ignore-scripts", "--pack-destination", out, *asking, wanted])
            files = {name.as_posix(): content for name, content, _ in files_in(next(Path(out).glob("*.tgz")))}
        return Published(files, runner.read(["npm", "view", *asking, wanted, "gitHead"]).strip() or None)

    def age_limit(self, use: Requirement, version: str, runner: Runner) -> AgeLimit | None:
        runner = runner.at(_top(use))
        client = installed_client(runner)
        if (gate := gate_for(client, runner, use.row.package, version)) is None:
            return None
        try:
            times = registry_field(client, runner, use.row.package, "time")
        except CommandError:  # The package has no release yet, or its registry gives no dates.
            times = None
        published = as_time(times.get(version)) if isinstance(times, dict) else None
        return None if published and published <= gate.cutoff else gate.limit

    def committed_copy(self, checkout: Path, package: str) -> str | None:
        return "node_modules" if (checkout / "node_modules" / package).exists() else None

    def files(self, use: Requirement) -> Sequence[Path]:
        shared = (_top(use) / name for name in ("package.json", "pnpm-workspace.yaml", ".yarnrc.yml"))
        return list(dict.fromkeys([use.manifest, *filter(Path.is_file, shared)]))

    def rewrite(self, text: str, path: Path, use: Requirement, version: str) -> str:
        name = re.escape(use.row.package)
        if path.suffix == ".json":
            sections, entry = _SECTION, rf'("{name}"\s*:\s*"|"npm:{name}@)({_RANGE})(?=")'
        else:
            sections, entry = _CATALOG, rf"""(\s["']?{name}["']?:\s+["']?)({_RANGE})(?=["']|\s*(?:#|$))"""

        def moved(section: re.Match[str]) -> str:
            return re.sub(
                entry, lambda one: one[1] + moved_range(one[2], version, use.rules), section[0], flags=re.MULTILINE
            )

        return sections.sub(moved, text)

    def refreshes(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        top, name = _top(use), use.row.package
        if not any((top / lockfile).exists() for lockfile in LOCKFILES):
            return []
        client = installed_client(runner.at(top))
        if client is NPM:
            return [Refresh(top, ("npm", "install", *_QUIETLY)), Refresh(top, ("npm", "update", name, *_QUIETLY))]
        if client is PNPM:
            return [Refresh(top, ("pnpm", "install", "--no-frozen-lockfile", *_PNPM_OPTIONS))]
        if client is BUN:
            return [Refresh(top, ("bun", "install", *_BUN_OPTIONS))]
        if client is YARN_BERRY:
            # As it upgrades an older lockfile, Yarn switches the age limit off in .yarnrc.yml, unless one is set.
            minutes = yarn_minutes(runner.at(top))
            kept = () if minutes is None else (("YARN_NPM_MINIMAL_AGE_GATE", f"{minutes:.0f}"),)
            return [Refresh(top, ("yarn", "install", "--mode=update-lockfile", "--no-immutable"), kept)]
        return [Refresh(top, ("yarn", "install", "--ignore-scripts", "--non-interactive"))]

    def step_back(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        """The first command writes a range of its own into the lockfile, and the second puts the manifest's back."""
        client, wanted = client_for(_top(use)), f"{use.row.package}@{version}"
        if client is NPM:
            pinning: tuple[str, ...] = ("npm", "install", wanted, *_QUIETLY)
        elif client is PNPM and "catalog:" not in read_text(use.manifest):  # It would edit the catalog too.
            pinning = ("pnpm", "update", wanted, *_PNPM_OPTIONS)
        else:
            return []
        return [Refresh(use.folder, pinning), self.refreshes(use, version, runner)[0]]


def _top(use: Requirement) -> Path:
    has_own_lock = any((use.folder / lockfile).exists() for lockfile in LOCKFILES)
    return use.folder if has_own_lock else workspace_root(use.folder, use.root) or use.folder
