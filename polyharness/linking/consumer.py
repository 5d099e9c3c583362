"""A checkout that is to use newer releases. Its lockfiles are read again after each tool, as the proof."""

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.ecosystems.bumping import BumpPlan, TagFinder, claims_in, in_the_same_style, refusal, requires_exactly
from polyharness.ecosystems.indirect import can_be_raised, older_copies, raised_copies
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.releases import AgeLimit, Published, Refresh, Release, Requirement, TooNewError
from polyharness.ecosystems.tags import VersionTag, tag_for, tag_of
from polyharness.git import Git
from polyharness.repos.checkout_graph import CheckoutTree
from polyharness.runner.logs import last_words
from polyharness.runner.running import CommandError, MissingProgramError, Runner
from polyharness_graph.claims import Claim, ClaimKind
from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.editing import EditedTree, MisplacedError
from polyharness_graph.model import Consumes, Lockfile
from polyharness_graph.reading import Claims
from polyharness_graph.tree import Tree
from polyharness_graph.versions.rules import looks_like_version

_PAUSES = (0.5, 2.0)
"""Seconds before each further try. The tools also retry by themselves."""
_ANSWER_SECONDS = 60
_REASON_LINES = 8
_REFUSAL = re.compile("Unauthorized|Forbidden|Authorization error")

_Question = Callable[[Requirement, str, Runner], list[Refresh]]


class StillLockedError(PolyError):
    """The tools ran without a fault, and left an older version."""

    def __init__(self, claim: Claim, release: Release, objection: str | None = None) -> None:
        what = claim.where if claim.kind == "generated" else f"The lockfile for {claim.where}"
        stays = f"{what} stays at {', '.join(claim.row.locked) or 'its old tag'}, not {release}."
        guess = "Another dependency may hold it back, or the release needs a newer runtime than the project allows."
        super().__init__(
            f"{stays} The package manager says:\n{objection}" if objection else stays, hint=None if objection else guess
        )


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
                    hint="Check the package manager's registry and credentials, and try again. The whole log is "
                    f"{runner.log}.",
                ) from error
        time.sleep(pauses.pop(0))


def _find_once(use: Requirement, version: str | None, runner: Runner) -> str | None:
    releases = ECOSYSTEMS[use.row.ecosystem].releases
    try:
        found = releases.find(use, version, runner)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise CommandError("poly cannot parse the package manager's output.", said=str(error)) from error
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
    runner: Runner
    """In the top folder of a checkout that has no upstream linked."""
    raises_floors: bool = True
    """Whether its code needs the releases. If not, a library's range that admits one already stays as it is."""
    tools: Path | None = None
    """Where a package manager that is missing, or of another version than the repo's, may be fetched to."""
    _installers: dict[str, Runner] = field(default_factory=dict, compare=False)

    def uses(self, ecosystem: str, package: str) -> list[Requirement]:
        """Those that name a release: a range in a registry, or a tag in git."""
        return list(map(self._use, self._read(Release(ecosystem, package, "")).uses))

    def is_on(self, release: Release) -> bool:
        """Whether every use has that release or a later one."""
        plan = replace(self._read(release), raises_floors=False)
        return all(map(plan.is_met, plan.uses))

    def find(self, use: Requirement, version: str | None = None, *, patient: bool = True) -> str | None:
        """`version`, or else the newest, if its registry has it. Raises if the tool cannot tell."""
        return find_release(use, version, self._installer(use), patient=patient)

    def published(self, use: Requirement, version: str) -> Published:
        """Empty where its tool cannot fetch that."""
        with suppress(PolyError):
            return ECOSYSTEMS[use.row.ecosystem].releases.published(use, version, self._installer(use))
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
        plans = self._plans(releases, self._existing_tag)
        for plan in plans:
            self._check_age(plan.release, list(map(self._use, plan.behind)))
            for kept in dict.fromkeys(f"{one.where} stays at {one.row.range}" for one in plan.kept):
                progress.notice(
                    f"{kept}, since the repo also has an entry for a later version of {plan.release.package}."
                )
        has_moved = any(plan.edits for plan in plans)
        locked = [(one, read_text(self.runner.folder / one.path)) for plan in plans for one in plan.before.lockfiles]
        if has_moved:
            self._write(plans[-1].after.tree)
        has_run = self._run_all(one for plan in plans for one in self._refreshes(plan, self._unsettled(plan)))
        for plan in plans:
            has_run |= self._settle(plan, is_stale=has_run)
            has_run |= self._run_all(self._for_dependents(plan))
        for lockfile, text in locked if has_run else ():
            self._check_registries(lockfile, text)
        return has_moved or has_run

    def indirect_uses(self, release: Release) -> list[Requirement]:
        """One for each older version that is locked, though no manifest asks for the package."""
        return list(map(self._use, older_copies(self._read(release).before, release)))

    def raise_indirect(self, release: Release) -> bool:
        """Raise those versions, as far as the packages in between allow. False if there was none to try.

        Raises if not one of them reaches the release, and then the files are as they were.
        """
        before = self._read(release).before
        if not (copies := _raisable(before, release)):
            return False
        self._check_age(release, list(map(self._use, copies)))
        locked = [(one, read_text(self.runner.folder / one.path)) for one in before.lockfiles]
        with self._undone_on_failure({one.row.manifest for one in (*copies, *before.claims)}):
            raising = ECOSYSTEMS[release.ecosystem].releases.raising
            asked = {one: claim for claim in copies for one in self._asked(raising, claim, release)}
            for refresh, claim in asked.items():
                if refresh.pins_in and (error := self._run_apart(refresh, claim)):
                    raise StillLockedError(replace(claim, kind="generated"), release, _first_words(error.said))
            self._run_all(one for one in asked if not one.pins_in)
            after = self._read(release).before
            if _asked_for(after) != _asked_for(before):
                raise PolyError(
                    f"Updating {release.package} in {copies[0].where} would also change what its manifest asks for."
                )
            # One version can be installed in several places, and a copy that another package bundles never moves.
            has_gained = raised_copies(after, release) - raised_copies(before, release)
            if len(left := _raisable(after, release)) >= len(copies) and not has_gained:
                raise StillLockedError(replace(left[0], kind="generated"), release)
            for lockfile, text in locked:
                self._check_registries(lockfile, text)
        return True

    def check_ranges(self, releases: Sequence[Release]) -> None:
        """Raises if a range or a lockfile is of a kind that cannot be moved. Nothing changes."""
        for plan in self._plans(releases, in_the_same_style):
            now = replace(plan, before=plan.after)
            self._require_tools(self._refreshes(plan, [*self._unsettled(plan), *_older(now), *_outdated(now, plan)]))
            self._require_tools(self._for_dependents(plan))

    def _read(self, release: Release) -> BumpPlan:
        return BumpPlan(claims_in(CheckoutTree(self.runner.folder), release.ecosystem), release, self.raises_floors)

    def _installer(self, use: Requirement) -> Runner:
        if (runner := self._installers.get(use.row.manifest)) is None:
            runner, releases = self.runner.for_install(), ECOSYSTEMS[use.row.ecosystem].releases
            with self._with_last_words():
                runner = releases.equipped(use, runner, self.tools) if self.tools else runner
            self._installers[use.row.manifest] = runner
        return runner

    def _use(self, claim: Claim) -> Requirement:
        return Requirement(self.runner.folder, claim.row, claim.kind == "generated")

    def _plans(self, releases: Sequence[Release], find_tag: TagFinder) -> list[BumpPlan]:
        """Each starts from the edits of the one before, and is proven."""
        tree: Tree = CheckoutTree(self.runner.folder)
        plans: list[BumpPlan] = []
        for release in releases:
            reading = claims_in(tree, release.ecosystem, plans[-1].after if plans else None)
            plans.append(BumpPlan(reading, release, self.raises_floors, find_tag))
            tree = plans[-1].after.tree
        return plans

    def _write(self, tree: Tree) -> None:
        for path, content in tree.changed.items() if isinstance(tree, EditedTree) else ():
            (self.runner.folder / path).write_bytes(content)

    def _existing_tag(self, claim: Claim, old: VersionTag, release: Release) -> str:
        if release.tag:
            return release.tag
        asking = ("ls-remote", "--tags", "--refs", "--", claim.row.location or "")
        try:
            tags = re.findall(r"\trefs/tags/(.+)", Git(self.runner.folder).run(*asking, timeout=_ANSWER_SECONDS))
        except PolyError:
            tag = in_the_same_style(claim, old, release)
            progress.notice(f"The git repo that {claim.where} names does not answer, so {tag} is not known to exist.")
            return tag
        if found := tag_for(old, release.package, release.version, rules_for(release.ecosystem), tags):
            return found
        raise refusal(release.package, claim, f"its git repo has no tag like {old.prefix}{release.version}")

    def _unsettled(self, plan: BumpPlan) -> list[Claim]:
        """The uses whose lockfile may not match their range, as they read after the edits."""
        asking = [pair for pair in zip(plan.before.claims, plan.after.claims, strict=True) if pair[0] in plan.uses]
        limited = {one.row.manifest for one in plan.own if one.kind == "limits" and one.place in plan.edits}
        return [
            new
            for old, new in asking
            if old.kind == "asks"
            if old.place in plan.edits or old.row.manifest in limited or (self.raises_floors and _lags(new.row))
        ]

    def _settle(self, plan: BumpPlan, *, is_stale: bool) -> bool:
        """Bring the lockfiles, and then what is generated from them, to the release. False if no tool had to run."""
        release = plan.release
        now = self._read(release) if is_stale else replace(plan, before=plan.after)
        has_run = False
        for step in (
            self._relock,
            lambda now: self._insist(_older(now), release),
            lambda now: self._step_back(now, plan, "asks"),
            lambda now: self._run_all(self._refreshes(now, _outdated(now, plan))),
            lambda now: self._insist(_outdated(now, plan), release),
            lambda now: self._step_back(now, plan, "generated"),
        ):
            if step(now):
                has_run, now = True, self._read(release)
        for claim in (*_older(now), *_outdated(now, plan)):
            raise StillLockedError(claim, release)
        return has_run

    def _insist(self, claims: Iterable[Claim], release: Release) -> bool:
        """Asked only for something newer, a tool keeps other pins in place, and does not say what holds it back."""
        insisting, asked = ECOSYSTEMS[release.ecosystem].releases.insisting, {}
        for claim in (one for one in claims if one.row.origin == "registry"):
            if refreshes := self._asked(insisting, claim, release):
                asked[tuple(refreshes)] = claim
        for (first, *rest), claim in sorted(asked.items(), key=lambda pair: pair[0][0].layer):
            if error := self._run_apart(first, claim):
                raise StillLockedError(claim, release, _first_words(error.said)) from error
            self._run_all(rest)
        return bool(asked)

    def _run_apart(self, refresh: Refresh, claim: Claim) -> CommandError | None:
        """Its failure, if any. What it writes into the claim's manifest is undone."""
        manifest = refresh.pins_in or self._use(claim).manifest
        written = None if claim.kind == "generated" else manifest.read_bytes()
        try:
            self._runner_for(refresh).run(refresh.command)
        except CommandError as error:
            return error
        finally:
            if written is not None:
                manifest.write_bytes(written)
        return None

    def _for_dependents(self, plan: BumpPlan) -> list[Refresh]:
        """A project that takes an edited one from its folder has that one's ranges in its own lockfile too."""
        edited = [one for one in plan.uses if one.place in plan.edits]
        folders = list(dict.fromkeys(PurePosixPath(one.row.manifest).parent for one in edited))
        by_path = [one for one in plan.after.claims if one.kind == "asks" and one.row.origin == "path"]
        locking = {PurePosixPath(one.path).parent for one in plan.after.lockfiles}
        dependents: list[Claim] = []
        for folder in folders:
            for claim in (one for one in by_path if PurePosixPath(one.row.location or "..") == folder):
                own = PurePosixPath(claim.row.manifest).parent
                folders += [own] * (own not in folders)
                if requires_exactly(claim.row) or _nearest(locking, own) != _nearest(locking, folder):
                    dependents.append(claim)
        return self._refreshes(plan, dependents)

    def _check_registries(self, lockfile: Lockfile, before: str) -> None:
        """A person's own mirror must not get into a lockfile from which others install."""
        releases, path = ECOSYSTEMS[lockfile.ecosystem].releases, self.runner.folder / lockfile.path
        if not path.exists():
            return
        runner = next(iter(self._installers.values()), self.runner.for_install())
        written = path.read_bytes().decode(errors="surrogateescape")
        if (after := releases.in_its_own_style(path, before, written, runner)) != written:
            path.write_bytes(after.encode(errors="surrogateescape"))
        old, new = (releases.registries_in(path.name, text) for text in (before, after))
        known = {registry for registries in old.values() for registry in registries}
        for package in sorted(old.keys() & new.keys()):
            if strange := sorted(set(new[package]) - known):
                moved = f"{package} from {strange[0]}, and no longer from {min(old[package])}"
                raise PolyError(
                    self.runner.redactor.redact(f"With your settings, {lockfile.path} would take {moved}."),
                    hint="Set the repo's registry in its own package manager files, or in its `env` in config.toml.",
                )

    def _relock(self, now: BumpPlan) -> bool:
        """For the uses whose range admits the release, and whose lockfile does not have it."""
        older, releases = _older(now), ECOSYSTEMS[now.release.ecosystem].releases
        refreshes = self._refreshes(now, older)
        pins = {
            one.place: now.release.version
            for one in older
            if one.place and one.row.origin == "registry" and releases.relocks_only_when_pinned(self._use(one))
        }
        if pins and refreshes:
            written = {place.path: now.before.tree.read(place.path) for place in pins}
            try:
                with suppress(MisplacedError):  # Then the lockfile stays behind, and that is reported.
                    self._write(EditedTree(now.before.tree, pins))
                self._run_all(refreshes)
            finally:
                for path, content in written.items():
                    (self.runner.folder / path).write_bytes(content)
        return self._run_all(refreshes)

    def _refreshes(self, plan: BumpPlan, claims: Iterable[Claim]) -> list[Refresh]:
        refreshes = ECOSYSTEMS[plan.release.ecosystem].releases.refreshes
        return [one for claim in claims for one in self._asked(refreshes, claim, plan.release)]

    def _asked(self, question: _Question, claim: Claim, release: Release) -> list[Refresh]:
        """Each has the variables that lead to the tool of that claim's project."""
        installer = self._installer(use := self._use(claim))
        with self._with_last_words():
            found = question(use, release.version, installer)
        return [replace(one, variables=(*installer.variables.items(), *one.variables)) for one in found]

    def _runner_for(self, refresh: Refresh) -> Runner:
        return self.runner.for_install().at(refresh.folder).with_variables(dict(refresh.variables))

    def _require_tools(self, refreshes: Iterable[Refresh]) -> None:
        if missing := [one.command[0] for one in refreshes if not self._runner_for(one).has(one.command[0])]:
            raise MissingProgramError(missing[0])

    def _run_all(self, refreshes: Iterable[Refresh]) -> bool:
        distinct = sorted(dict.fromkeys(refreshes), key=lambda one: one.layer)
        self._require_tools(distinct)
        for refresh in distinct:
            self._run(refresh)
        return bool(distinct)

    def _check_age(self, release: Release, uses: Sequence[Requirement]) -> None:
        for use in uses:
            is_locked_already = use.row.locked and not _locks_older(use.row, release)
            limit = None if is_locked_already else self._age_limit(use, release)
            if limit and not (limit.hides_releases and self.find(use, release.version)):
                raise TooNewError(limit, release.package)

    def _age_limit(self, use: Requirement, release: Release) -> AgeLimit | None:
        if use.row.origin != "registry":
            return None
        # With no lockfile a range can move without its tool. With one, the missing tool is an error of its own.
        installer = self._installer(use) if use.row.locked else self.runner.for_install()
        with self._with_last_words(), suppress(MissingProgramError):
            return ECOSYSTEMS[release.ecosystem].releases.age_limit(use, release.version, installer)
        return None

    def _run(self, refresh: Refresh) -> None:
        spared = {path: path.read_bytes() for path in refresh.spares if path.exists()}
        try:
            with self._with_last_words():
                self._runner_for(refresh).run(refresh.command)
        finally:
            for path, content in spared.items():
                path.write_bytes(content)

    @contextmanager
    def _undone_on_failure(self, paths: Iterable[str]) -> Iterator[None]:
        before = {path: (self.runner.folder / path).read_bytes() for path in paths}
        try:
            yield
        except PolyError:
            for path, content in before.items():
                (self.runner.folder / path).write_bytes(content)
            raise

    @contextmanager
    def _with_last_words(self) -> Iterator[None]:
        try:
            yield
        except CommandError as error:
            said = last_words(error.said, lines=12)
            raise PolyError(f"{error.message}\n{said}", hint=f"The whole log is {self.runner.log}.") from error

    def _step_back(self, now: BumpPlan, plan: BumpPlan, kind: ClaimKind) -> bool:
        """A tool locks the newest version that the range admits, which may be one that nobody asked for."""
        release, asked = now.release, []
        step_back = ECOSYSTEMS[release.ecosystem].releases.step_back
        # A generated file can include another, which has the package only indirectly and would hold it up.
        were, are = (plan.own, now.own) if kind == "generated" else (plan.uses, now.uses)
        manifests = {one.row.manifest for one in were if _locks_older(one.row, release)}
        for claim in are:
            row = claim.row
            if claim.kind != kind or row.manifest not in manifests or not _locks_newer(row, release):
                continue
            if not _locked_above(row, plan).isdisjoint(row.locked):  # Whatever had that version would go backwards.
                continue
            if refreshes := self._asked(step_back, claim, release):
                asked.append((refreshes, claim))
        for (first, *rest), claim in sorted(asked, key=lambda pair: pair[0][0].layer):
            if not self._run_apart(first, claim):  # It fails if another dependency needs the newer one.
                self._run_all(rest)
        return bool(asked)


def names_a_release(use: Requirement) -> bool:
    """A range in a registry, or a tag in git."""
    row = use.row
    if row.ecosystem not in ECOSYSTEMS or row.origin != "git":
        return row.origin == "registry" and row.ecosystem in ECOSYSTEMS
    claims = claims_in(CheckoutTree(use.root), row.ecosystem).claims
    return any((one.row.manifest, one.row.package) == (row.manifest, row.package) and tag_of(one) for one in claims)


def _raisable(reading: Claims, release: Release) -> list[Claim]:
    return [one for one in older_copies(reading, release) if can_be_raised(one.row.locked[0], release)]


def _asked_for(reading: Claims) -> set[tuple[str, str, str | None]]:
    """Where a manifest names exact versions, a release can need newer ones of the others."""
    rows = (one.row for one in reading.claims if one.row.direct and one.kind == "asks")
    return {(row.manifest, row.package, None if requires_exactly(row) else row.range) for row in rows}


def _first_words(said: str) -> str:
    """A resolver gives its reason first, and advice after."""
    return "\n".join([line for line in said.splitlines() if line.strip()][:_REASON_LINES])


def _nearest(folders: Collection[PurePosixPath], start: PurePosixPath) -> PurePosixPath | None:
    return next((one for one in (start, *start.parents) if one in folders), None)


def _older(now: BumpPlan) -> list[Claim]:
    """The uses whose lockfile has only older versions. A git dependency's version need not be that of its tag."""
    asking = (one for one in now.uses if one.kind == "asks" and one.row.origin == "registry")
    return [one for one in asking if _locks_older(one.row, now.release)]


def _outdated(now: BumpPlan, plan: BumpPlan) -> list[Claim]:
    """The entries of generated files that are behind: those that are asked for, then those beside a use that moved."""
    folders = {PurePosixPath(one.row.manifest).parent for one in plan.behind}
    generated = [one for one in now.own if one.kind == "generated" and not now.is_met(one)]
    beside = [one for one in generated if not folders.isdisjoint(PurePosixPath(one.row.manifest).parents[:2])]
    return [*(one for one in generated if one.row.direct), *(one for one in beside if not one.row.direct)]


def _locked_above(row: Consumes, plan: BumpPlan) -> set[str]:
    """The versions after the release that the lockfiles around its manifest had before the bump."""
    folders, release = PurePosixPath(row.manifest).parents, plan.release
    around = (one for one in plan.before.lockfiles if PurePosixPath(one.path).parent in folders)
    versions = (version for one in around for version in one.versions.get(row.package, ()))
    return {version for version in versions if rules_for(row.ecosystem).compare(version, release.version) > 0}


def _locks_older(row: Consumes, release: Release) -> bool:
    compare = rules_for(row.ecosystem).compare
    return bool(row.locked) and all(compare(locked, release.version) < 0 for locked in row.locked)


def _locks_newer(row: Consumes, release: Release) -> bool:
    compare = rules_for(row.ecosystem).compare
    return row.origin == "registry" and any(compare(locked, release.version) > 0 for locked in row.locked)


def _lags(row: Consumes) -> bool:
    """Someone may have written the requirement early, when no tool could lock it."""
    return not row.locked or requires_exactly(row) or row.origin == "git"
