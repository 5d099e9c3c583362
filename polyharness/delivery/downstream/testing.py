"""Fetching each consumer, and having its verdict worked out as `poly verify` does, with no session."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.text import plural
from polyharness.delivery.downstream.consumers import Candidate
from polyharness.delivery.downstream.failing_lines import declaring_lines, failing_lines
from polyharness.delivery.downstream.result import Consumer, Line, Verdict
from polyharness.delivery.downstream.upstream import Upstream
from polyharness.git import Git
from polyharness.linking.testing import NoTestsError
from polyharness.repos.known import KnownRepo
from polyharness.repos.mirrors import held_mirror
from polyharness.runner.excerpts import cut_to_failure
from polyharness.verify.change import Change, RepoUnderTest
from polyharness.verify.judging import NEVER_RAN
from polyharness.verify.report import RepoVerdict
from polyharness.verify.request import Request
from polyharness.verify.subjects import at_its_tip

_LOG_BYTES, _LOG_LINES, _MOST_LISTED = 2**21, 60, 100
_VERDICTS: dict[str, Verdict] = {
    **{one: one for one in ("pass", "flaky", "inconclusive", "already_broken", "needs_adapting", "upstream_break")},
    "upstream_drift": "already_broken",
}
_AS_BEFORE = {
    "already_broken": "No failure is new: it fails in the same way without this change.",
    "upstream_drift": "No failure is new. It fails with the base too, though not with the last release.",
}
_ON_DRIFT = "It has fewer failures with the last release. Adapt it to the base, or leave it out with --exclude."


def fetch(home: Home, folder: Path, repo: KnownRepo) -> RepoUnderTest:
    """A session makes do with an earlier copy of a repo that cannot be reached. A check must not."""
    if not repo.clone:
        with held_mirror(home, repo.address) as mirror:
            mirror.refresh()
    return at_its_tip(home, repo.name, repo, folder)


@dataclass(frozen=True)
class Tester:
    home: Home
    folder: Path
    upstream: Upstream
    is_breaking: bool

    def test(self, candidate: Candidate, own: RepoUnderTest, providers: Iterable[RepoUnderTest]) -> Consumer:
        if candidate.role == "caller":
            return Consumer(
                own.name, "compared", "Nothing that it calls appears to change. No test ran the two repos together."
            )
        others = [own, *providers]
        found = self._judge(others, self.upstream.tree)
        if self.upstream.name not in found.upstreams:
            return _without_the_upstream(candidate, found)
        if found.verdict == "untested" and _may_be_the_change(found):
            return self._against_the_base(others, found)
        return self._told(own, found)

    def _judge(self, repos: list[RepoUnderTest], tree: str) -> RepoVerdict:
        up = self.upstream
        base_tree, folder = Git(up.checkout).tree_of(up.base), up.address.name.rpartition("/")[2]
        subject = RepoUnderTest(
            up.name, up.url, folder, up.checkout, up.base, base_tree, tree, linkable=True, lands=True
        )
        change = Change.read(self.home, {one.name: one for one in (*repos, subject)}, [up.name] * self.is_breaking)
        return Request(self.folder, tidy=True).judge(change, repos[0].name)

    def _against_the_base(self, repos: list[RepoUnderTest], found: RepoVerdict) -> Consumer:
        """A change can break the install, or make a test hang. So can a registry, hence the second try."""
        told = self._told(repos[0], found)  # Now, since a later run writes the log anew.
        if self._judge(repos, Git(self.upstream.checkout).tree_of(self.upstream.base)).verdict != "pass":
            return told
        found = self._judge(repos, self.upstream.tree)
        if (again := self._told(repos[0], found)).verdict != "untested":
            return again
        return replace(
            again,
            verdict="needs_adapting" if self.is_breaking else "upstream_break",
            reason=f"It passes with the base, and cannot be tested with this change. {again.reason}",
            hint=None,
            lines=_lines(repos[0], found),
        )

    def _told(self, own: RepoUnderTest, found: RepoVerdict) -> Consumer:
        """Verify's advice is for a session, and here there is none."""
        verdict = _VERDICTS.get(found.verdict, "untested")
        notes = [note for note in found.notes if str(self.home.cache) not in note]  # Such as a tool that was fetched.
        told = Consumer(own.name, verdict, found.reason, notes=notes)
        if verdict == "pass":
            return told
        # The way to its checkout would fill most of each line of a stack.
        log = re.sub(rf"{re.escape(str(self.folder))}/[^\s:]*?/repos/{re.escape(own.folder)}/", "", _log_of(found))
        told = replace(told, error=found.error, log=cut_to_failure(log, _LOG_LINES) or None)
        if verdict == "already_broken":
            hint = found.hint if found.verdict == verdict else _ON_DRIFT
            if NEVER_RAN in found.reason:  # Those may be the very tests that reach the change.
                return replace(told, verdict="inconclusive", hint=hint)
            if not found.experiments[0].tests_passed:
                reason = "No test passes with the base either, so there is nothing to compare with."
                return replace(told, verdict="inconclusive", reason=reason, hint=hint)
            return replace(told, reason=_AS_BEFORE[found.verdict])
        if verdict not in ("upstream_break", "needs_adapting"):
            return replace(told, hint=found.hint)
        count = plural(len(found.new_failures), "new failure") if found.new_failures else "a new failure"
        return replace(
            told,
            reason=f"This change causes {count}.",
            lines=_lines(own, found),
            new_failures=found.new_failures[:_MOST_LISTED],
        )


def _without_the_upstream(candidate: Candidate, found: RepoVerdict) -> Consumer:
    """Its tests say nothing of the change then, whether they pass or not."""
    error = found.experiments[0].error if found.experiments else PolyError(found.reason)
    if error and not isinstance(error, NoTestsError):
        return Consumer(found.repo, "untested", found.reason, found.hint, error=found.error)
    if candidate.role == "maybe":
        return Consumer(found.repo, "unaffected", "It does not install any package from this repo.")
    hint = "Set `link` for it in config.toml, or leave it out with --exclude."
    return Consumer(found.repo, "untested", f"{candidate.why} poly found no place to link this checkout into it.", hint)


def _may_be_the_change(found: RepoVerdict) -> bool:
    return not (found.experiments and isinstance(found.experiments[0].error, NoTestsError))


def _lines(own: RepoUnderTest, found: RepoVerdict) -> list[Line]:
    lines = failing_lines(_log_of(found), _log_of(found, "control"), own.folder, own.paths())[:_MOST_LISTED]
    lines = [replace(one, what=one.what or found.error or "it fails here") for one in lines]
    return lines or declaring_lines(Git(own.checkout), own.base_sha, found.new_failures[:_MOST_LISTED])


def _log_of(found: RepoVerdict, name: str = "candidate") -> str:
    log = next((one.log for one in found.experiments if one.name == name), None)
    if log is None or not log.exists():
        return ""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _LOG_BYTES, 0))
        return file.read().decode(errors="replace")
