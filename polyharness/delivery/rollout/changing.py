"""Making a rollout's change in one checkout, with no model."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.config.repos import RepoSettings
from polyharness.ecosystems.borrowing import ignore
from polyharness.ecosystems.bumping import claims_in
from polyharness.ecosystems.indirect import can_be_raised, has_reached, locked_copies, older_copies
from polyharness.ecosystems.projects import find_projects
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.releases import Release, Requirement, TooNewError
from polyharness.linking.consumer import Consumer, StillLockedError
from polyharness.repos.checkout_graph import CheckoutTree
from polyharness.runner.logs import log_tail
from polyharness.runner.running import CommandError, Runner
from polyharness.session.events.rollout import Bump
from polyharness.workspace.keeping.made import tools_running


class NotReleasedError(PolyError):
    pass


@dataclass(frozen=True)
class ChangeMaker:
    settings: RepoSettings
    repo: str
    checkout: Path
    log: Path
    tools: Path
    bump: Bump | None
    script: str | None = None
    raises_floor: bool = False
    """Whether the person asked that every range start at the release."""

    def make(self) -> None:
        """The bump, and then the script. A repo that turns out to need no bump gets neither."""
        self.log.unlink(missing_ok=True)
        with tools_running(self.checkout):
            if self.bump and not self._move(self.bump):
                return
            if self.script:
                self._run_script(self.script)
        self.overlook_installs()

    def finish(self) -> None:
        """After a change by hand, such as an override, which may let an indirect copy move at last."""
        if self.bump and (uses := self._consumer.indirect_uses(release := _release(self.bump))):
            with tools_running(self.checkout):
                self._raise_indirect(self.bump, is_optional=True)
            self.overlook_installs()
            if not self._consumer.uses(uses[0].row.ecosystem, release.package):
                self._check_reached(release)

    def overlook_installs(self) -> None:
        if self.log.exists():  # A tool has run, and what it installed is no part of the change.
            projects = find_projects(self.checkout, self.settings)
            ignore(self.checkout, [pattern for project in projects for pattern in project.ignored])

    def still_locked(self) -> list[str]:
        """The older versions that the repo gets through other packages."""
        uses = self._consumer.indirect_uses(_release(self.bump)) if self.bump else []
        return sorted({use.row.locked[0] for use in uses})

    def is_undone(self, still_locked: Collection[str] | None) -> bool:
        """Going back to the old release is the easiest way to make tests pass. `still_locked` is what the bump left."""
        if self.bump is None:
            return False
        release, back = _release(self.bump), set() if still_locked is None else {*self.still_locked()} - {*still_locked}
        return not self._consumer.is_on(release) or any(can_be_raised(version, release) for version in back)

    def lacks_release(self) -> bool:
        """Whether this repo's registry is without the new version, though it answers."""
        if self.bump is None:
            return False
        use = next((use for use in self._uses(self.bump) if use.row.origin == "registry"), None)
        try:
            return bool(use and not self._consumer.find(use, self.bump.version) and self._consumer.find(use))
        except PolyError:  # The failure that led here is the one to report.
            return False

    def _move(self, bump: Bump) -> bool:
        copy = ECOSYSTEMS[bump.ecosystem].releases.committed_copy(self.checkout, bump.package)
        by_hand = f"To update it by hand, add it with `poly add {self.repo}`, edit it there, and retry it."
        try:
            # A script adapts the code to the release, so the older versions will no longer do.
            raises = self.raises_floor or bool(self.script and not self._consumer.is_on(_release(bump)))
            has_moved = replace(self._consumer, raises_floors=raises).move_to([_release(bump)])
            has_moved |= self._raise_indirect(bump, is_optional=has_moved)
        except TooNewError as error:
            if not error.limit.hides_releases and self.lacks_release():
                raise NotReleasedError(f"{bump} is not released.") from error
            again = "Merge that change, or wait until the release is old enough, and run `poly rollout --retry-failed`."
            raise PolyError(error.message, hint=f"{error.hint} {again}") from error
        except PolyError as error:
            is_from_a_tool = isinstance(error, StillLockedError) or isinstance(error.__cause__, CommandError)
            if is_from_a_tool and self.lacks_release():
                raise NotReleasedError(f"{bump} is not released.") from error
            raise PolyError(error.message, hint=" ".join(filter(None, [error.hint, by_hand]))) from error
        if has_moved and copy:  # Its tool would take that for the new version, and the tests would pass on it.
            raise PolyError(f"It has {bump.package} committed in {copy}, which poly cannot update.", hint=by_hand)
        return has_moved

    def _raise_indirect(self, bump: Bump, *, is_optional: bool) -> bool:
        """What holds an indirect copy back is no reason to give up the repo's own bump."""
        try:
            has_run = self._consumer.raise_indirect(_release(bump))
            if has_run and not is_optional:
                self._check_reached(_release(bump))
            return has_run
        except PolyError as error:
            if not is_optional:
                raise
            progress.notice(f"{self.repo}: {error.message}")
            return False

    def _check_reached(self, release: Release) -> None:
        """Older copies also get fewer when they meet at a version that is still too old."""
        reading = claims_in(CheckoutTree(self.checkout), release.ecosystem)
        left = [one for one in older_copies(reading, release) if can_be_raised(one.row.locked[0], release)]
        versions = (version for _, version in locked_copies(reading, release))
        if left and not any(has_reached(one, release) and can_be_raised(one, release) for one in versions):
            raise StillLockedError(replace(left[0], kind="generated"), release)

    def _uses(self, bump: Bump) -> list[Requirement]:
        return self._consumer.uses(bump.ecosystem, bump.package) or self._consumer.indirect_uses(_release(bump))

    def _run_script(self, script: str) -> None:
        variables = {"POLY_REPO": self.repo}
        if self.bump:
            variables |= {"POLY_PACKAGE": self.bump.package, "POLY_VERSION": self.bump.version}
        try:
            self._consumer.runner.with_variables(variables).told_to(script).run(script)
        except CommandError as error:
            said = log_tail(self.log, lines=12)
            hint = (
                f"The whole log is {self.log}. A script runs in the repo's top folder, and "
                "`poly rollout --script CMD --retry-failed` tries another."
            )
            raise PolyError(f"{error.message}\n{said}", hint=hint) from error

    @cached_property
    def _consumer(self) -> Consumer:
        runner = Runner.for_repo(self.repo, self.settings, self.checkout, self.log)
        return Consumer(runner, raises_floors=False, tools=self.tools)


def _release(bump: Bump) -> Release:
    return Release(bump.ecosystem, bump.package, bump.version)
