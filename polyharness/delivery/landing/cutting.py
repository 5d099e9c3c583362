"""Running a release command at most once for a merge, whoever lands it and however often they are stopped.

The remote decides between people: the command runs only for the one who created a ref there. On that person's machine
the command's own shell notes its start and its end, so that a kill of poly loses neither.
"""

import hashlib
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import inf
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import write_atomically
from polyharness.base.text import shorten
from polyharness.config.repos import RepoSettings
from polyharness.delivery.landing.blockers import SETTLING_SECONDS, BlockedError, Blocker
from polyharness.delivery.landing.scratch import clean_checkout
from polyharness.delivery.work import Work
from polyharness.forges import PullRequest
from polyharness.forges.tokens import token_variables
from polyharness.git import NO_HOOKS, Git
from polyharness.runner.logs import log_tail
from polyharness.runner.running import TimeLimitError
from polyharness.session.events.landing import ReleaseCut, ReleaseStarted
from polyharness.session.local import LocalSession
from polyharness.workspace.identity import adopt_identity

_NOTING_ITS_END = ': > "$1" || exit; /bin/sh -c "$2"; status=$?; echo $status > "$1"; exit $status'
_BY_SIGNAL = range(129, 160)


@dataclass(frozen=True)
class ReleaseCommand:
    local: LocalSession
    work: Work
    settings: RepoSettings
    pull: PullRequest
    package: str

    def run_once(self, version: str, share: Callable[[], object], *, again: bool) -> None:
        """`again` is the person's word that an earlier run, whose end nobody knows, released nothing."""
        if self._status != 0:
            if self._is_in_doubt and not again:
                raise self._blocked("its release command was stopped, or is still running", SETTLING_SECONDS)
            is_arbitrated = self._claim(again=again)
            try:
                self._run(version, (lambda: None) if is_arbitrated else share)
            except PolyError:
                if is_arbitrated and not self._is_in_doubt:
                    self._push("", replacing=self._own_claim)
                raise
        self.local.record(ReleaseCut(repo=self.work.name, merge_sha=self._merge, package=self.package))

    def _run(self, version: str, share: Callable[[], object]) -> None:
        work, command = self.work, self.settings.release or ""
        told = {"POLY_PACKAGE": self.package, "POLY_VERSION": version, "POLY_SHA": self._merge}
        with clean_checkout(self.local, work, self._merge, self.pull.branches.base) as runner:
            Git(runner.folder).attempt("fetch", "--quiet", "--tags", "origin")  # Many tools count on from the last tag.
            adopt_identity(runner.folder, work.checkout)
            access = runner.access.for_release(command, token_variables(work.forges.config, work.address.host))
            self._file("status").unlink(missing_ok=True)
            self.local.record(ReleaseStarted(repo=work.name, merge_sha=self._merge, package=self.package))
            share()
            try:
                noting = ["/bin/sh", "-c", _NOTING_ITS_END, "sh", str(self._file("status")), command]
                end = runner.unconfined().with_access(access).with_variables(told).attempt(noting)
                how = f"failed with exit status {end.status}. {end.about_access or ''}" if end.status else None
            except TimeLimitError:
                how = f"did not finish within {runner.seconds:g} seconds."
            if how:
                said = (
                    f"`{shorten(runner.redactor.redact(command), 70)}` {how.strip()}\n{log_tail(runner.log, lines=12)}"
                )
                hint = f"Fix that or release it by hand, and run `poly land` again. The whole log is {runner.log}."
                raise PolyError(f"its release failed: {self.local.redactor.redact(said)}", hint=hint)

    def _claim(self, *, again: bool) -> bool:
        """Raises if the release is someone else's. False if the remote takes no such ref."""
        held = self._claim_on_remote()
        if held and held == self._own_claim:
            return True
        if not held or again:
            git, message = self.work.git, f"Release {self.package}\n\n{secrets.token_hex(8)}"
            claim = git.run("commit-tree", "--no-gpg-sign", "-m", message, git.run("mktree", stdin=b""))
            write_atomically(self._file("claim"), claim)
            if self._push(claim, replacing=held) or (now := self._claim_on_remote()) == claim:
                return True
            if now == held:
                self._check_the_log(again=again)
                return False
            held = now or held
        self.work.fetch(held)
        who = self.work.git.attempt("show", "--no-patch", "--no-show-signature", "--format=%an", held, "--")
        raise self._blocked(f"{who or 'someone else'} has started its release, which is not published yet", inf)

    def _check_the_log(self, *, again: bool) -> None:
        for start in self.local.state().every(ReleaseStarted):
            is_same = (start.repo, start.merge_sha, start.package) == (self.work.name, self._merge, self.package)
            if is_same and start.writer != self.local.writer and not again:
                raise self._blocked(f"{start.author} has started its release, which is not published yet", inf)
        progress.notice(
            f"{self.work.name} does not accept refs under refs/poly, so poly cannot stop a coworker from releasing "
            "it at the same time."
        )

    def _claim_on_remote(self) -> str:
        return self.work.remote_refs(self._ref).get(self._ref, "")

    def _push(self, claim: str, *, replacing: str) -> bool:
        """Only while the ref is at `replacing`, or is not there if that is empty. An empty `claim` deletes it."""
        push = (*NO_HOOKS, "push", "--quiet", "--no-follow-tags", f"--force-with-lease={self._ref}:{replacing}")
        place = ("--", self.work.address.url, f"{claim}:{self._ref}")
        return (
            self.work.git.attempt(*push, *place) is not None
            or self.work.git_with_token.attempt(*push, *place) is not None
        )

    def _blocked(self, reason: str, patience: float) -> BlockedError:
        name = self.work.name
        step = (
            f"If it is published, pass --released {name}=VERSION. If you are sure that it was not and will not be "
            f"published, run `poly land --release-again {name}`."
        )
        return BlockedError({name: Blocker("pending", reason, step, patience)})

    @property
    def _status(self) -> int | None:
        """None unless the command has ended here."""
        with suppress(OSError, ValueError):
            return int(self._file("status").read_text())
        return None

    @property
    def _is_in_doubt(self) -> bool:
        return self._file("status").exists() and (self._status is None or self._status in _BY_SIGNAL)

    @property
    def _own_claim(self) -> str:
        return file.read_text() if (file := self._file("claim")).exists() else ""

    def _file(self, kind: str) -> Path:
        return self.local.folder / "releases" / f"{self._key}.{kind}"

    @property
    def _ref(self) -> str:
        return f"refs/poly/releases/{self._key}"

    @cached_property
    def _key(self) -> str:
        return f"{self._merge}-{hashlib.sha256(self.package.encode()).hexdigest()[:8]}"

    @property
    def _merge(self) -> str:
        return self.pull.merge_sha or ""
