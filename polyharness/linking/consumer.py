"""A checkout that is to use newer releases. Its manifests are read again after each change, as the proof."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.ranges import moved_tag, tagged_versions
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.releases import AgeLimit, Published, Refresh, Release, Requirement, TooNewError
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.runner.logs import last_words
from polyharness.runner.running import CommandError, MissingProgramError, Runner
from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.model import Consumes
from polyharness_graph.versions.rules import VERSION, looks_like_version

_PAUSES = (0.5, 2.0)
"""Seconds before each further try. The tools also retry by themselves."""
_REFUSAL = re.compile("Unauthorized|Forbidden|Authorization error")


def find_release(use: Requirement, version: str | None, runner: Runner, *, patient: bool) -> str | None:
    pauses = list(_PAUSES if patient else ())
    while True:
        try:
            return _find_once(use, version, runner)
        except CommandError as error:
            if not pauses:
                said = last_words(runner.redactor.redact(error.said), lines=12)
                raise PolyError(
                    f"poly cannot look up {use.row.package}: {error.message}\n{said}",
                    hint=f"Check that tool's registry and credentials, and try again. The whole log is {runner.log}.",
                ) from error
        time.sleep(pauses.pop(0))


def _find_once(use: Requirement, version: str | None, runner: Runner) -> str | None:
    releases = ECOSYSTEMS[use.row.ecosystem].releases
    try:
        found = releases.find(use, version, runner)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise CommandError("its package tool gave an answer of an unknown form.", said=str(error)) from error
    except CommandError as error:
        if not releases.absence.search(error.said):
            raise
        # A registry also says "not found" of a private package to someone who is not signed in. Then it shows no
        # version at all, not even of a package that is known to have one.
        if releases.has_a_release(use) or _REFUSAL.search(error.said):
            if version is None:
                raise
            _find_once(use, None, runner)
        return None
    return found if found and looks_like_version(found) else None


@dataclass(frozen=True)
class Consumer:
    home: Home
    runner: Runner
    """In the top folder of a checkout that has no upstream linked."""
    only_forwards: bool = False
    """Leave alone each use that is not behind the release."""

    @property
    def _installer(self) -> Runner:
        return self.runner.for_install()

    def uses(self, ecosystem: str, package: str) -> list[Requirement]:
        """Those that name a release: a range in a registry, or a tag in git."""
        root = self.runner.folder
        rows = graph_of_checkouts(self.home, {"consumer": root}, apis=False).consumes
        uses = [
            Requirement(root, row)
            for row in rows
            if row.direct and (row.ecosystem, row.package) == (ecosystem, package)
        ]
        return [use for use in uses if names_a_release(use)]

    def find(self, use: Requirement, version: str | None = None, *, patient: bool = True) -> str | None:
        """`version`, or else the newest, if its registry has it. Raises if the tool cannot tell."""
        return find_release(use, version, self._installer, patient=patient)

    def published(self, use: Requirement, version: str) -> Published:
        """Empty where its tool cannot fetch that."""
        with suppress(PolyError):
            return ECOSYSTEMS[use.row.ecosystem].releases.published(use, version, self._installer)
        return Published()

    def check_age(self, release: Release, *, through: str | None = None) -> None:
        """Raise if a tool would refuse `release` as too new. `through` is the dependency that brings it in."""
        uses = self.uses(release.ecosystem, through or release.package)
        if through:
            uses = [replace(use, row=replace(use.row, package=release.package, locked=())) for use in uses]
        self._check_age(release, uses)

    def hiding_limit(self, release: Release) -> AgeLimit | None:
        """The minimum release age that would keep `find` from seeing the release."""
        limits = (self._age_limit(use, release) for use in self.uses(release.ecosystem, release.package))
        return next((limit for limit in limits if limit and limit.hides_releases), None)

    def move_to(self, releases: Sequence[Release]) -> bool:
        """Every range moves before any tool runs, since the releases may only resolve together.

        False if there was nothing to move.
        """
        uses = {release: self._to_move(release) for release in releases}
        for release, before in uses.items():
            self._check_age(release, before)
        refreshes = self._move_ranges(uses)
        for refresh in refreshes:
            self._run(refresh)
        for release, before in uses.items():
            if refreshes:
                self._step_back(release, {use.row.manifest for use in before if _locks_older(use, release)})
            for use in self._to_move(release) if refreshes or any(one.row.locked for one in before) else ():
                if _locks_older(use, release):
                    raise PolyError(f"The lockfile of {use.row.manifest} stays at {use.row.locked[0]}, not {release}.")
        return any(uses.values())

    def move_ranges(self, releases: Sequence[Release]) -> list[Refresh]:
        """Returns what is left to run. Raises if a range or a lockfile is of a kind that cannot be moved."""
        return self._move_ranges({release: self._to_move(release) for release in releases})

    def _check_age(self, release: Release, uses: Sequence[Requirement]) -> None:
        for use in uses:
            is_locked_already = use.row.locked and not _locks_older(use, release)
            limit = None if is_locked_already else self._age_limit(use, release)
            if limit and not (limit.hides_releases and self.find(use, release.version)):
                raise TooNewError(limit, release.package)

    def _age_limit(self, use: Requirement, release: Release) -> AgeLimit | None:
        if use.row.origin != "registry":
            return None
        # With no lockfile a range can move without its tool. With one, the missing tool is an error of its own.
        with self._with_last_words(), suppress(MissingProgramError):
            return ECOSYSTEMS[release.ecosystem].releases.age_limit(use, release.version, self._installer)
        return None

    def _run(self, refresh: Refresh) -> None:
        with self._with_last_words():
            self._installer.at(refresh.folder).with_variables(dict(refresh.variables)).run(refresh.command)

    @contextmanager
    def _with_last_words(self) -> Iterator[None]:
        try:
            yield
        except CommandError as error:
            said = last_words(error.said, lines=12)
            raise PolyError(f"{error.message}\n{said}", hint=f"The whole log is {self.runner.log}.") from error

    def _step_back(self, release: Release, manifests: set[str]) -> None:
        """A tool locks the newest version that the range admits, which may be one that nobody asked for."""
        for use in self.uses(release.ecosystem, release.package) if manifests else ():
            if use.row.manifest not in manifests or use.row.origin != "registry" or not _locks_newer(use, release):
                continue
            written = use.manifest.read_bytes()
            for number, refresh in enumerate(
                ECOSYSTEMS[release.ecosystem].releases.step_back(use, release.version, self._installer)
            ):
                try:
                    self._run(refresh)
                except PolyError:
                    if number:
                        raise
                    break  # Another dependency may need the newer one.
                finally:
                    use.manifest.write_bytes(written)

    def _move_ranges(self, moves: Mapping[Release, list[Requirement]]) -> list[Refresh]:
        refreshes: list[Refresh] = []
        for release, uses in moves.items():
            changed = [_rewrite(use, release) for use in uses]
            for use in uses:
                if any(changed) or _locks_older(use, release) or _lags(use):
                    with self._with_last_words():
                        refreshes += ECOSYSTEMS[release.ecosystem].releases.refreshes(
                            use, release.version, self._installer
                        )
            for use in self._to_move(release) if uses else ():
                if not _admits(use.row, release.version):
                    raise PolyError(f"poly cannot move the range of {release.package} in {use.row.manifest}.")
        if missing := [one.command[0] for one in refreshes if not self.runner.has(one.command[0])]:
            raise MissingProgramError(missing[0])
        return list(dict.fromkeys(refreshes))

    def _to_move(self, release: Release) -> list[Requirement]:
        uses = self.uses(release.ecosystem, release.package)
        return [use for use in uses if not self.only_forwards or is_use_behind(use, release.version)]


def is_behind(row: Consumes, version: str) -> bool:
    """Whether it installs something older, or may. Which tag a git dependency names shows only in its manifest."""
    if row.origin != "registry":
        return row.origin == "git"
    rank = rules_for(row.ecosystem).rank
    if row.locked:
        return any(rank(locked) < rank(version) for locked in row.locked)
    if not _requires_exactly(row) and _admits(row, version):
        return False
    named = re.search(rf"(?<![\w.])v?({VERSION})", row.range or "")
    is_ceiling = (row.range or "").lstrip().startswith(("<", "(,"))
    return named is None or is_ceiling or rank(named[1]) < rank(version)


def is_use_behind(use: Requirement, version: str) -> bool:
    if use.row.origin != "git":
        return is_behind(use.row, version)
    tagged = tagged_versions(read_text(use.manifest), use.row.location or "")
    return any(use.rules.compare(one, version) < 0 for one in tagged)


def names_a_release(use: Requirement) -> bool:
    if use.row.origin == "git":
        text = read_text(use.manifest)
        return moved_tag(text, use.row.location or "", "") != text
    return use.row.origin == "registry" and use.row.ecosystem in ECOSYSTEMS


def _rewrite(use: Requirement, release: Release) -> bool:
    releases, changed = ECOSYSTEMS[release.ecosystem].releases, False
    for path in releases.files(use):
        text = _text_of(path, use.root)
        if use.row.origin != "git":
            moved = releases.rewrite(text, path, use, release.version)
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


def _admits(row: Consumes, version: str) -> bool:
    if row.origin == "git" or row.range == "":
        return True
    return row.range is not None and rules_for(row.ecosystem, row.dialect).admits(row.range, version) is True


def _locks_older(use: Requirement, release: Release) -> bool:
    return bool(use.row.locked) and all(use.rules.compare(locked, release.version) < 0 for locked in use.row.locked)


def _locks_newer(use: Requirement, release: Release) -> bool:
    return any(use.rules.compare(locked, release.version) > 0 for locked in use.row.locked)


def _lags(use: Requirement) -> bool:
    """Someone may have written the requirement early, when no tool could lock it."""
    return not use.row.locked or _requires_exactly(use.row)


def _requires_exactly(row: Consumes) -> bool:
    return row.ecosystem in ECOSYSTEMS and ECOSYSTEMS[row.ecosystem].releases.requires_exactly
