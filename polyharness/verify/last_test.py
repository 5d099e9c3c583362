"""The test of what merges: one commit, installed afresh from its own lockfile, with no link."""

from collections.abc import Collection, Mapping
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
from polyharness.verify.subjects import outside_providers


def last_test(
    local: LocalSession,
    name: str,
    commit: str,
    base: str,
    released: Collection[str],
    unpublished: Mapping[str, str],
    deployed: Mapping[str, str],
) -> RepoVerdict:
    """Its control is `base`, the branch that it would merge into. `released` are the packages that are just out.

    `unpublished` has the upstreams that no registry serves, each with the commit to build it from. `deployed` has
    the repos of its services, each with the commit to run.
    """
    session = local.state()

    def at(name: str, base: str, head: str) -> RepoUnderTest:
        repo = session.repos[name]
        git = Git(checkout := local.checkout(repo))
        trees = git.tree_of(base), git.tree_of(head)
        return RepoUnderTest(name, repo.url, repo.folder, checkout, base, *trees, linkable=name in unpublished)

    read_only = {one: session.repos[one].base_sha for one in local.checkouts(session) if session.repos[one].read_only}
    subjects = {one: at(one, merge, merge) for one, merge in {**read_only, **unpublished, **deployed}.items()}
    subjects[name] = at(name, base, commit)
    subjects |= outside_providers(local, subjects, [name])
    change, folder = Change.read(local.home, subjects, ()), experiments_folder(local) / ".last" / subjects[name].folder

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
