"""What is asked of each repo's verdict, wherever it is worked out."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from polyharness.verify.change import Change, States
from polyharness.verify.evidence import verdict_of
from polyharness.verify.experiments import ExperimentRunner
from polyharness.verify.report import RepoVerdict

RECEIVED = "received"
"""In a repo's folder: the verdicts and logs that came from workers."""


@dataclass(frozen=True)
class Request:
    folder: Path
    """For the environments and the logs of all its repos. Workers keep theirs under the same last name."""
    accepted: Mapping[str, Collection[str]] = field(default_factory=dict)
    """By repo, the digests of the known failures that may go on failing."""
    reproducing: Callable[[str, States], str] = lambda repo, states: ""
    """The command that runs one experiment of a repo again."""
    arguments: Sequence[str] = ()
    cache: bool = True
    keep: bool = False
    accept_known: bool = False
    tidy: bool = False

    def folder_of(self, change: Change, repo: str) -> Path:
        return self.folder / change.subjects[repo].folder

    def runner(self, change: Change, repo: str) -> ExperimentRunner:
        return ExperimentRunner(change, repo, self.folder_of(change, repo), list(self.arguments), self.keep)

    def judge(self, change: Change, repo: str) -> RepoVerdict:
        """On this machine. The local pool and a worker both end here."""
        runner, command = self.runner(change, repo), partial(self.reproducing, repo)
        with runner.held(afresh=not self.cache):
            verdict = verdict_of(runner, self.accepted.get(repo, ()), command, accepting=self.accept_known)
            if self.tidy:
                runner.clear()
        return verdict
