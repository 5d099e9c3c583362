"""Testing a checkout against upstream folders with no session, as a step in the consumer's own CI does."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.ecosystems.base import Proof
from polyharness.ecosystems.borrowing import private_folder
from polyharness.ecosystems.projects import ROOT
from polyharness.git import Git, origin_url
from polyharness.linking.installation import Installation
from polyharness.linking.testing import run_tests, silence_of, unproven_link
from polyharness.runner.logs import start_afresh
from polyharness.verify.change import Change, RepoUnderTest


@dataclass(frozen=True)
class LinkedRun:
    passed: bool
    """The tests passed and every link is proven."""
    links: list[Proof]
    failures: list[str]
    unused: list[str]
    """The upstreams that make nothing that this repo needs."""
    error: PolyError | None
    """Why the run shows nothing: a failed install, no tests, the time limit, or a link that is not proven."""
    log: Path


def run_linked(
    home: Home, repo: str, checkout: Path, upstreams: Mapping[str, Path], command: str | None = None
) -> LinkedRun:
    """Install `checkout` with `upstreams` linked, run its tests or `command`, and prove the links.

    All these checkouts must be throwaway ones: their manifests may be left edited.
    """
    paths = {**upstreams, repo: checkout}
    change = Change.read(home, {name: _subject(name, path.resolve()) for name, path in paths.items()}, ())
    log = private_folder(checkout) / "linked.log"
    start_afresh(log)
    unused = [name for name in upstreams if name not in change.upstreams[repo]]
    try:
        needs = change.needs(repo, change.states(repo, "head", others="head"))
        config, subjects = load_config(home), change.subjects
        links = [need.link(subjects[need.repo].checkout, config.for_repo(subjects[need.repo])) for need in needs]
        settings = config.for_repo(subjects[repo])
        installation = Installation(repo, checkout.resolve(), settings, log, links, throwaway=True, tools=change.tools)
        progress.step(f"Installing {repo}")
        installation.install()
        progress.step(f"Testing {repo}")
        runs = run_tests(installation, command=command)
    except PolyError as error:
        return LinkedRun(False, [], [], unused, error, log)
    unproven = silence_of(installation, runs) or unproven_link(installation, runs)
    for suite in runs.suites:
        if suite.about_access:
            installation.runner(ROOT).note(suite.about_access)
    failures = [test for suite in runs.suites for test in suite.failures]
    return LinkedRun(
        not unproven and all(one.passed for one in runs.suites), runs.proofs, failures, unused, unproven, log
    )


def _subject(name: str, path: Path) -> RepoUnderTest:
    """Its base is where it left the default branch, which shows a package that the change has renamed."""
    git = Git(path)
    bases = (git.attempt("merge-base", "HEAD", git.tracking(branch)) for branch in ("HEAD", "main", "master"))
    return RepoUnderTest.read(
        name, origin_url(path) or "", path.name, path, next(filter(None, bases), "HEAD"), linkable=True
    )
