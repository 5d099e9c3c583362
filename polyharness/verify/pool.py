"""The verdicts of many repos, from this machine's threads or from a cluster's workers. No session is needed."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.base.home import Home
from polyharness.base.job import Progress, current_job
from polyharness.base.parallel import for_each
from polyharness.verify.change import Change
from polyharness.verify.report import RepoVerdict, passed_upstream
from polyharness.verify.request import RECEIVED, Request
from polyharness.verify.trials import PACKAGES


@dataclass
class _Counting(Progress):
    """Shows what each experiment is doing beside the count of repos that are done."""

    shown: Progress
    total: int
    done: int = 0
    text: str = "Verifying"

    def step(self, text: str, *, done: int | None = None, total: int | None = None) -> None:
        if done is None:
            self.text = text
        else:
            self.done = done
        self.shown.step(self.text, done=self.done, total=self.total)

    def notice(self, text: str) -> None:
        self.shown.notice(text)


def judge_all(
    home: Home,
    change: Change,
    names: Sequence[str],
    request: Request,
    *,
    jobs: int | None = None,
    on: str | None = None,
) -> list[RepoVerdict]:
    """One for each name, in their order. `on` is a Dask scheduler. A repo that gets no verdict is `untested`."""
    forget_packages(request)
    with progress.sent_to(_Counting(current_job().progress, len(names))):
        if on:
            from polyharness.verify.units.dispatch import judge_on

            judged = judge_on(on, home, change, names, request)
        else:
            workers = jobs or max(2, (os.cpu_count() or 2) // 2)
            judged = for_each(names, lambda name: _judge(change, request, name), doing="Verifying", workers=workers)
    found = {name: as_verdict(name, judged[name]) for name in names}
    return [passed_upstream(change, one, found) for one in found.values()]


def as_verdict(repo: str, result: RepoVerdict | PolyError) -> RepoVerdict:
    return result if isinstance(result, RepoVerdict) else RepoVerdict(repo, "untested", result.message, result.hint)


def forget_packages(request: Request) -> None:
    if not request.cache:
        remove_tree(request.folder / PACKAGES)


def _judge(change: Change, request: Request, repo: str) -> RepoVerdict:
    if request.cache and not request.keep and (request.folder_of(change, repo) / RECEIVED).exists():
        from polyharness.verify.units.results import recall

        if found := recall(change, request, repo):
            return found
    return request.judge(change, repo)
