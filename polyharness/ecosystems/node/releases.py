"""npm, pnpm, Yarn and Bun."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from polyharness.ecosystems.manifests import read_json, read_text, table
from polyharness.ecosystems.node import second_lockfiles
from polyharness.ecosystems.node.clients import (
    BUN,
    LOCKFILES,
    NPM,
    PNPM,
    YARN_BERRY,
    YARN_CLASSIC,
    client_for,
    installed_client,
    registry_field,
    workspace_root,
)
from polyharness.ecosystems.node.copies import files_in
from polyharness.ecosystems.node.lock_users import users_by_version
from polyharness.ecosystems.node.mirrors import registries_by_package, without_mirror
from polyharness.ecosystems.node.programs import Programs
from polyharness.ecosystems.node.release_age import gate_for, yarn_minutes
from polyharness.ecosystems.ranges import cut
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
from polyharness.git import Git
from polyharness.runner.running import CommandError, Runner
from polyharness_graph.versions.rules import Rules, numbers

_QUIETLY = ("--package-lock-only", "--ignore-scripts", "--prefer-online", "--no-audit", "--no-fund")
# Unless it is strict, pnpm exempts a version that is too new by itself, and writes that into pnpm-workspace.yaml.
_PNPM_OPTIONS = ("--lockfile-only", "--ignore-scripts", "--config.minimumReleaseAgeStrict=true")
_CACHED_BY_YARN = "*-npm-*.zip"
_HOST = re.compile(r"https?://(?:[^/]*@)?([^/]+)")
_BUN_OPTIONS = ("--lockfile-only", "--ignore-scripts", "--no-cache")


class NodeReleases(Releases):
    absence = re.compile(r"E404|FETCH_404|(Response Code:|status code) 404|^404 ", re.MULTILINE)
    floating = ("latest",)
    added_by_locking = (_CACHED_BY_YARN,)
    raises_indirect = "same_line"

    def source_links(self, package: str, version: str | None, runner: Runner) -> SourceLinks:
        output = runner.read(["npm", "view", "--json", "--", f"{package}@{version or 'latest'}"])
        data = json_table(output)
        repository = data.get("repository")
        url = str((repository.get("url") if isinstance(repository, dict) else repository) or "")
        shorthand = re.fullmatch(r"(?:github:)?([\w.-]+/[\w.-]+)", url)
        return SourceLinks([f"https://github.com/{shorthand[1]}" if shorthand else url], [str(data.get("homepage"))])

    def equipped(self, use: Requirement, runner: Runner, tools: Path) -> Runner:
        return Programs(runner.at(_top(use)), use.root).for_locking(tools).at(runner.folder)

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
            runner.writing(Path(out)).run(
                ["npm", "pack", "--ignore-scripts", "--pack-destination", out, *asking, wanted]
            )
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

    def moved(self, range: str, version: str, rules: Rules) -> str:
        if re.fullmatch(r"\d+(\.\d+)?", range) and rules.is_stable(version):  # `1.2` means `1.2.x`, and is no pin.
            return cut(version, len(numbers(range)))
        return super().moved(range, version, rules)

    def relocks_only_when_pinned(self, use: Requirement) -> bool:
        client = client_for(top := _top(use))
        return not _is_overridden(top, use.row.package) if client is NPM else client is not YARN_BERRY

    def refreshes(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        if not any((_top(use) / lockfile).exists() for lockfile in LOCKFILES):
            return []
        return [*self._own_refreshes(use, runner), *second_lockfiles.refreshes(_top(use), _npm_options(_top(use)))]

    def _own_refreshes(self, use: Requirement, runner: Runner) -> list[Refresh]:
        top, name = _top(use), use.row.package
        client = installed_client(runner.at(top))
        if client is NPM:
            # `npm update` also rearranges other packages, so it is only for one that npm will not let poly pin.
            commands = [("install",), *[("update", name)] * _is_overridden(top, name)]
            return [Refresh(top, ("npm", *words, *_npm_options(top))) for words in commands]
        if client is PNPM:
            return [Refresh(top, ("pnpm", "install", "--no-frozen-lockfile", *_PNPM_OPTIONS))]
        if client is BUN:
            return [Refresh(top, ("bun", "install", *_BUN_OPTIONS))]
        if client is YARN_BERRY:
            # As it upgrades an older lockfile, Yarn switches the age limit off in .yarnrc.yml, unless one is set.
            minutes = yarn_minutes(runner.at(top))
            kept = () if minutes is None else (("YARN_NPM_MINIMAL_AGE_GATE", f"{minutes:.0f}"),)
            mode = "--mode=skip-build" if _commits_what_it_installs(use, top) else "--mode=update-lockfile"
            settling = Refresh(top, ("yarn", "install", mode, "--no-immutable"), kept)
            raising = Refresh(top, ("yarn", "up", "--recursive", name, mode), kept)
            return [settling, raising] if use.admits_what_is_locked else [settling]
        return [Refresh(top, ("yarn", "install", "--ignore-scripts", "--non-interactive"))]

    def step_back(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        """The first command writes a range of its own into the lockfile, and the second puts the manifest's back."""
        client, wanted = client_for(_top(use)), f"{use.row.package}@{version}"
        if client is NPM:
            pinning: tuple[str, ...] = ("npm", "install", wanted, *_npm_options(_top(use)))
        elif client is PNPM and "catalog:" not in read_text(use.manifest):  # It would edit the catalog too.
            pinning = ("pnpm", "update", wanted, *_PNPM_OPTIONS)
        else:
            return []
        return [Refresh(use.folder, pinning), self.refreshes(use, version, runner)[0]]

    def raising(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        client, name = installed_client(runner.at(use.folder)), use.row.package
        if client is NPM:
            return [Refresh(use.folder, ("npm", "update", name, *_npm_options(use.folder)))]
        if use.manifest.name in NPM.lockfiles:
            return second_lockfiles.refreshes(use.folder, _npm_options(use.folder), raising=name)
        if client is PNPM:
            # Outside a workspace, --recursive goes to every package.json below the project, and not to its own.
            members = ["--recursive"] * (use.folder / "pnpm-workspace.yaml").exists()
            everywhere = (*members, "--depth=Infinity", "--no-save")
            return [Refresh(use.folder, ("pnpm", "update", name, *everywhere, *_PNPM_OPTIONS))]
        if client is BUN:
            return [Refresh(use.folder, ("bun", "update", name, *_BUN_OPTIONS))]
        if client is YARN_CLASSIC:  # It has no command for this, but resolves again what its lockfile lacks.
            entry = rf'^"?{re.escape(name)}@.*\n +version "{re.escape(use.row.locked[0])}"\s*?\n(?: .*\n)*(?:\r?\n)?'
            use.manifest.write_bytes(re.sub(entry.encode(), b"", use.manifest.read_bytes(), flags=re.MULTILINE))
        return self.refreshes(use, version, runner)

    def users_in(self, lockfile: str, text: Callable[[], str], package: str) -> Mapping[str, int]:
        return users_by_version(json_table(text()), package) if lockfile in NPM.lockfiles else {}

    def registries_in(self, lockfile: str, text: str) -> Mapping[str, Collection[str]]:
        lock = json_table(text) if lockfile in NPM.lockfiles else {}
        entries = table(lock, "packages") or table(lock, "dependencies")
        addresses = registries_by_package(text) if lockfile == "yarn.lock" else defaultdict(set)
        for place in entries:
            addresses[place.rpartition("node_modules/")[2]].add(str(table(entries, place).get("resolved")))
        hosts = {name: {host[1] for host in map(_HOST.match, some) if host} for name, some in addresses.items()}
        return {name: some for name, some in hosts.items() if some}

    def in_its_own_style(self, lockfile: Path, before: str, after: str, runner: Runner) -> str:
        old, new = (re.match(r"\{\r?\n([ \t]+)", text) for text in (before, after))
        if lockfile.name in NPM.lockfiles and old and new:  # npm indents it as package.json is, and so edits each line.
            after = re.sub(rf"(?m)^(?:{new[1]})+", lambda found: old[1] * (len(found[0]) // len(new[1])), after)
        return without_mirror(before, after, runner.at(lockfile.parent), is_yarn=lockfile.name == "yarn.lock")


def _is_overridden(top: Path, package: str) -> bool:
    return any(
        re.fullmatch(f"{re.escape(package)}(@.*)?", key) for key in table(read_json(top / "package.json"), "overrides")
    )


def _npm_options(top: Path) -> tuple[str, ...]:
    """Left to itself, npm rewrites a lockfile of the first format in one that npm 6 cannot read."""
    is_first = any(re.search(r'"lockfileVersion":\s*1\b', read_text(top / name)) for name in NPM.lockfiles)
    return (*_QUIETLY, *["--lockfile-version=1"] * is_first)


def _commits_what_it_installs(use: Requirement, top: Path) -> bool:
    """Yarn's cache, or its map of the packages. Only a whole install keeps those in step with the lockfile."""
    return bool(Git(use.root).run("-C", top, "ls-files", "--", ".pnp.cjs", f":(glob)**/{_CACHED_BY_YARN}"))


def _top(use: Requirement) -> Path:
    has_own_lock = any((use.folder / lockfile).exists() for lockfile in LOCKFILES)
    return use.folder if has_own_lock else workspace_root(use.folder, use.root) or use.folder
