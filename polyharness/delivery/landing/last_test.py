"""Nothing merges until that very commit has been tested with the releases, by the forge's CI or else by poly."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.text import listed
from polyharness.config import load_config
from polyharness.delivery.ci.check_names import is_about_something_else, runs_the_tests
from polyharness.delivery.landing.blockers import Blocker
from polyharness.delivery.landing.readiness import Readiness
from polyharness.delivery.landing.scratch import consumer_at
from polyharness.ecosystems.releases import Release
from polyharness.forges import PullRequest
from polyharness.linking.testing import NoTestsError
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.runner.running import MissingProgramError
from polyharness.verify.last_test import last_test
from polyharness.verify.report import RepoVerdict
from polyharness_graph.model import Consumes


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
            local, deployed = readiness.pull_status.local, _deployed(readiness, name)
            built = {one: at for user in (name, *deployed) for one, at in _unpublished(readiness, user).items()}
            self._verdicts[key] = last_test(local, name, pull.head_sha, branch.base, packages, built, deployed)
        found = self._verdicts[key]
        if found.verdict == "pass" or (_cannot_run_here(found) and not all(map(is_about_something_else, passed))):
            return None
        return Blocker("failed", _reason(found, releases), _next_step(found, releases))


def _deployed(readiness: Readiness, name: str) -> dict[str, str]:
    """The repos whose services its tests need, each at the commit that will be running when it merges."""
    status, commits = readiness.pull_status, {}
    wave = next(wave for wave in readiness.route.order.waves if name in wave)
    for consumer, one in load_config(status.local.home).needed_repos([work.repo for work in status.work.values()]):
        if consumer == name:
            pull, goes_along = status.readings[one].pull, one in wave and one in readiness.route.order.above(name)
            merging = pull and (pull.merge_sha or (pull.head_sha if goes_along else None))
            commits[one] = merging or readiness.branch(one).base
            status.work[one].fetch(commits[one])
    return commits


def _unpublished(readiness: Readiness, name: str) -> dict[str, str]:
    """The upstreams that it can get only from their repos, with theirs, each at the commit that has landed."""
    status = readiness.pull_status
    if not status.policy.all_or_nothing or len(status.work) < 2:  # A rollout's repos take each other's releases.
        return {}
    checkouts = {one: work.checkout for one, work in status.work.items() if work.checkout}
    graph = graph_of_checkouts(status.local.home, checkouts, apis=False)
    makers = {(one.ecosystem, one.package): one.repo for one in graph.produces if one.repo != name}
    rows = (row for row in graph.consumes if row.repo == name and row.direct)
    uses = {row: makers[row.ecosystem, row.package] for row in rows if (row.ecosystem, row.package) in makers}
    found = {upstream for row, upstream in uses.items() if _has_no_registry(readiness, upstream, row)}
    found |= {edge.producer for edge in graph.edges if edge.kind == "manual" and edge.consumer == name}
    while further := {edge.producer for edge in graph.edges if edge.consumer in found} - found:
        found |= further
    return {one: _landed_commit(readiness, one) for one in found & checkouts.keys() - {name}}


def _landed_commit(readiness: Readiness, name: str) -> str:
    """A revert lands consumers first, back onto the release that the upstream's own revert restores."""
    status = readiness.pull_status
    pull = status.readings[name].pull
    restored = pull.head_sha if pull and not status.policy.awaits_releases else None
    commit = (pull.merge_sha if pull else None) or restored or readiness.branch(name).base
    status.work[name].fetch(commit)
    return commit


def _has_no_registry(readiness: Readiness, upstream: str, use: Consumes) -> bool:
    """A team that releases by tags alone has none. A lockfile shows that there is one."""
    if use.origin != "registry" or use.locked:
        return use.origin == "path"
    local, work = readiness.pull_status.local, readiness.pull_status.work
    released_by = load_config(local.home).for_repo(work[upstream].repo).released_by
    if released_by in ("tag", "registry") or not (released_by or work[upstream].is_plain):
        return released_by == "tag"
    with consumer_at(local, work[use.repo], "HEAD") as consumer, suppress(PolyError):
        return not any(consumer.find(one, patient=False) for one in consumer.uses(use.ecosystem, use.package)[:1])
    return True


def _cannot_run_here(found: RepoVerdict) -> bool:
    """For want of a toolchain or of tests. A check of another name may then well be its tests."""
    return any(isinstance(one.error, NoTestsError | MissingProgramError) for one in found.experiments[:1])


def _reason(found: RepoVerdict, releases: Sequence[Release]) -> str:
    with_releases = f" with {listed([str(release) for release in releases])}" if releases else ""
    failing = found.new_failures or found.known_failures
    if found.verdict not in ("own_change", "already_broken") or not failing:
        return f"as it would merge{with_releases}, it is {found.verdict}: {found.reason} {found.error or ''}".strip()
    return f"as it would merge{with_releases}, it fails {listed(failing, 3)}"


def _next_step(found: RepoVerdict, releases: Sequence[Release]) -> str:
    log = next((f" The log is {one.log}." for one in found.experiments[:1] if one.log), "")
    other = " If that is the wrong release, name another with --released." if releases else ""
    return f"{found.hint or 'Fix it, and run `poly pr`.'}{other} Or land anyway with --accept {found.repo}.{log}"
