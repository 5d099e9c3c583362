"""Nothing merges until that very commit has been tested with the releases, by the forge's CI or else by poly."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from polyharness.base import progress
from polyharness.base.text import listed
from polyharness.delivery.ci.check_names import is_about_something_else, runs_the_tests
from polyharness.delivery.landing.blockers import Blocker
from polyharness.delivery.landing.readiness import Readiness
from polyharness.ecosystems.releases import Release
from polyharness.forges import PullRequest
from polyharness.runner.running import CommandError
from polyharness.verify.last_test import last_test
from polyharness.verify.report import RepoVerdict


@dataclass
class LastTests:
    _verdicts: dict[tuple[str, str], RepoVerdict] = field(default_factory=dict)
    """By repo and commit, for one run of a landing."""

    def blocker(
        self, readiness: Readiness, name: str, pull: PullRequest, releases: Sequence[Release]
    ) -> Blocker | None:
        passed = [check.name for check in readiness.pull_status.readings[name].checks if check.state == "passed"]
        branch = readiness.branch(name)
        # A run from before the upstreams had landed may have had them linked.
        is_late_enough = not readiness.changed_upstreams(name) or branch.is_ours(pull.head_sha)
        if name in readiness.options.accept or (is_late_enough and any(map(runs_the_tests, passed))):
            return None
        if (key := (name, pull.head_sha)) not in self._verdicts:
            progress.step(f"Testing {name} as it would merge")
            packages = [release.package for release in releases]
            self._verdicts[key] = last_test(readiness.pull_status.local, name, pull.head_sha, branch.base, packages)
        found = self._verdicts[key]
        if found.verdict == "pass" or (_cannot_run_here(found) and not all(map(is_about_something_else, passed))):
            return None
        return Blocker("failed", _reason(found, releases), _next_step(found))


def _cannot_run_here(found: RepoVerdict) -> bool:
    """As for want of a toolchain. A check of another name may then well be its tests."""
    is_install = any(isinstance(one.error, CommandError) for one in found.experiments)
    return found.verdict == "untested" and not is_install


def _reason(found: RepoVerdict, releases: Sequence[Release]) -> str:
    with_releases = f" with {listed([str(release) for release in releases])}" if releases else ""
    failing = found.new_failures or found.known_failures
    if found.verdict not in ("own_change", "already_broken") or not failing:
        return f"as it would merge{with_releases}, it is {found.verdict}: {found.reason} {found.error or ''}".strip()
    return f"as it would merge{with_releases}, it fails {listed(failing, 3)}"


def _next_step(found: RepoVerdict) -> str:
    log = next((f" The log is {one.log}." for one in found.experiments[:1] if one.log), "")
    return f"{found.hint or 'Mend it, and run `poly pr`.'} Or go past it with --accept {found.repo}.{log}"
