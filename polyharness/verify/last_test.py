"""The test of what merges: one commit, installed afresh from its own lockfile, with no link."""

from collections.abc import Collection
from dataclasses import replace

from polyharness.ecosystems.base import Approach
from polyharness.git import Git
from polyharness.runner.running import CommandError
from polyharness.session.local import LocalSession
from polyharness.session.verdicts import accepted_failures
from polyharness.verify.change import Change, RepoUnderTest
from polyharness.verify.evidence import verdict_of
from polyharness.verify.experiments import ExperimentRunner
from polyharness.verify.report import RepoVerdict
from polyharness.verify.status import experiments_folder


def last_test(local: LocalSession, name: str, commit: str, base: str, released: Collection[str]) -> RepoVerdict:
    """Its control is `base`, the branch that it would merge into. `released` are the packages that are just out."""
    session = local.state()
    repo = session.repos[name]
    git = Git(checkout := local.checkout(repo))
    subject = RepoUnderTest(name, repo.url, repo.folder, checkout, base, git.tree_of(base), git.tree_of(commit), False)
    change, folder = Change.read(local.home, {name: subject}, ()), experiments_folder(local) / ".last" / repo.folder

    def judge(approach: Approach) -> tuple[RepoVerdict, bool]:
        """Also whether neither the commit nor its base can be installed."""
        runner = ExperimentRunner(change, name, folder, approach=approach)
        with runner.held(afresh=True):
            verdict = verdict_of(runner, accepted_failures(session, name), lambda states: "", covering=False)
            outcomes = (runner.run(states) for states in (runner.candidate, runner.control))
            is_refused = verdict.verdict == "untested" and all(isinstance(one.error, CommandError) for one in outcomes)
            runner.clear()
        return verdict, is_refused

    verdict, is_refused = judge(exact := Approach(exact=True, fresh=tuple(sorted(released))))
    # A lockfile that was out of date already is not this commit's doing.
    return judge(replace(exact, exact=False))[0] if is_refused else verdict
