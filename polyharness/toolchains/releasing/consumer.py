"""A checkout that is to use newer releases. Its manifests are read again after each change, as the proof."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from polyharness.errors import PolyError
from polyharness.home import Home
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.toolchains.logs import log_tail
from polyharness.toolchains.manifests import read_text
from polyharness.toolchains.releasing.base import Refresh, Release, Use
from polyharness.toolchains.releasing.ranges import moved_tag
from polyharness.toolchains.releasing.registry import RELEASING
from polyharness.toolchains.releasing.versions import is_version, rank
from polyharness.toolchains.shell import CommandError, MissingProgramError, Shell, TimeLimitError
from polyharness_graph.versions.registry import rules_for


@dataclass(frozen=True)
class Consumer:
    home: Home
    shell: Shell
    """In the top folder of a checkout that has no upstream linked."""

    def uses(self, ecosystem: str, package: str) -> list[Use]:
        """Those that name a release: a range in a registry, or a tag in git."""
        root = self.shell.folder
        rows = graph_of_checkouts(self.home, {"consumer": root}, apis=False).consumes
        uses = [Use(root, row) for row in rows if row.direct and (row.ecosystem, row.package) == (ecosystem, package)]
        return [use for use in uses if names_a_release(use)]

    def find(self, use: Use, version: str | None = None) -> str | None:
        """`version`, or else the newest, if its registry has it. A registry that does not answer has nothing."""
        try:
            found = RELEASING[use.row.ecosystem].find(use, version, self.shell)
        except (CommandError, TimeLimitError, ValueError, LookupError):
            return None
        return found if found and is_version(found) else None

    def move_to(self, releases: Sequence[Release]) -> None:
        """Every range moves before any tool runs, since the releases may only resolve together."""
        for refresh in self.move_ranges(releases):
            try:
                self.shell.at(refresh.folder).with_variables({"GOWORK": "off"}).run(refresh.command)
            except CommandError as error:
                said = log_tail(self.shell.log, lines=12)
                raise PolyError(f"{error.message}\n{said}", hint=f"The whole log is {self.shell.log}.") from error
        for release in releases:
            for use in self.uses(release.ecosystem, release.package):
                if _locks_older(use, release):
                    raise PolyError(f"The lockfile of {use.row.manifest} stays at {use.row.locked[0]}, not {release}.")

    def move_ranges(self, releases: Sequence[Release]) -> list[Refresh]:
        """Returns what is left to run. Raises if a range or a lockfile is of a kind that cannot be moved."""
        refreshes: list[Refresh] = []
        for release in releases:
            uses = self.uses(release.ecosystem, release.package)
            changed = [_rewrite(use, release) for use in uses]
            for use in uses:
                if any(changed) or _locks_older(use, release) or _lags(use):
                    refreshes += RELEASING[release.ecosystem].refreshes(use, release.version)
            for use in self.uses(release.ecosystem, release.package):
                if not _admits(use, release):
                    raise PolyError(f"poly cannot move the range of {release.package} in {use.row.manifest}.")
        if missing := [one.command[0] for one in refreshes if not self.shell.has(one.command[0])]:
            raise MissingProgramError(missing[0])
        return list(dict.fromkeys(refreshes))


def names_a_release(use: Use) -> bool:
    if use.row.origin == "git":
        text = read_text(use.manifest)
        return moved_tag(text, use.row.location or "", "") != text
    return use.row.origin == "registry" and use.row.ecosystem in RELEASING


def _rewrite(use: Use, release: Release) -> bool:
    releasing, changed = RELEASING[release.ecosystem], False
    for path in releasing.files(use):
        text = _text_of(path, use.root)
        if use.row.origin != "git":
            moved = releasing.rewrite(text, path, use, release.version)
        else:
            moved = moved_tag(text, use.row.location or "", release.tag or f"v{release.version}")
        if moved != text:
            path.write_bytes(moved.encode(errors="surrogateescape"))
            changed = True
    return changed


def _text_of(path: Path, root: Path) -> str:
    """With its line ends, and any bytes that are not UTF-8, as they are."""
    if not path.resolve().is_relative_to(root.resolve()):
        raise PolyError(f"{path.relative_to(root)} is a link that leads out of the repo.")
    return path.read_bytes().decode(errors="surrogateescape")


def _admits(use: Use, release: Release) -> bool:
    row = use.row
    if row.origin == "git" or row.range == "":
        return True
    version = f"v{release.version}" if row.ecosystem == "go" else release.version
    return row.range is not None and rules_for(row.ecosystem, row.dialect).admits(row.range, version) is True


def _locks_older(use: Use, release: Release) -> bool:
    return bool(use.row.locked) and all(rank(locked) < rank(release.version) for locked in use.row.locked)


def _lags(use: Use) -> bool:
    """Someone may have written the requirement early, when no tool could lock it. Go's sums never show in the graph."""
    return not use.row.locked or use.row.ecosystem == "go"
