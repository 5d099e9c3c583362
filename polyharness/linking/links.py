"""Live links: in a workspace, each consumer's environment uses the session's upstreams as they are now."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import locked
from polyharness.base.home import Cached
from polyharness.base.parallel import for_each
from polyharness.base.text import shorten
from polyharness.config import Config, load_config
from polyharness.ecosystems.base import Proof, UnbuildableError, UpstreamPackage
from polyharness.ecosystems.borrowing import private_folder
from polyharness.ecosystems.projects import manifests_digest
from polyharness.handoff.share_state import read_share_state
from polyharness.linking.installation import Installation, Link
from polyharness.linking.preparing import add_submodules, copy_files
from polyharness.linking.relations import LinkNeed, TreeFacts, linkable_in
from polyharness.linking.setup_state import SetupState, read_state, setup_log, write_state
from polyharness.runner.excerpts import first_error
from polyharness.runner.logs import start_afresh
from polyharness.runner.running import CommandError
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, SessionRepo
from polyharness.workspace.changes import working_trees


def refresh_links(local: LocalSession, *changed: str) -> dict[str, SetupState | PolyError]:
    """Bring the consumers of the `changed` repos up to date, and their own links if they need others now."""
    if not changed or read_share_state(local).untrusted:
        return {}
    session = local.state()
    states = {name: read_state(path) for name, path in local.checkouts(session).items()}
    live = [name for name, state in states.items() if state.installed and not state.unlinked]
    if not any(states[name].trees or len(session.writable_repos) > 1 for name in live):
        return {}
    with LiveLinker.of(local, session) as linker:
        concerned = [name for name in live if {name, *states[name].trees, *linker.upstreams(name)} & set(changed)]
        return for_each(concerned, linker.refresh)


@dataclass(frozen=True)
class LiveLinker:
    config: Config
    repos: dict[str, SessionRepo]
    checkouts: dict[str, Path]
    linkable: set[str]
    trusted: set[str]
    """Linking builds an upstream, so unasked it is only done for one that has been set up, or is the person's own."""
    trees: dict[str, str]
    facts: TreeFacts
    packages: Path
    """What is built from upstreams. It lasts for one run, since ignored files go into a build too."""
    tools: Path

    @classmethod
    @contextmanager
    def of(cls, local: LocalSession, session: Session) -> Iterator["LiveLinker"]:
        checkouts = local.checkouts(session)
        trees = working_trees(checkouts)
        facts = TreeFacts.read(local.home, {name: checkouts[name] for name in trees}, trees)
        linkable = linkable_in(session)
        trusted = {
            name
            for name, path in checkouts.items()
            if setup_log(path).exists() or local.is_in_place(session.repos[name])
        }
        with tempfile.TemporaryDirectory(prefix="poly-packages-") as packages:
            config, tools = load_config(local.home), local.home.cached(Cached.TOOLS)
            yield cls(config, session.repos, checkouts, linkable, trusted, trees, facts, Path(packages), tools)

    def upstreams(self, repo: str) -> list[str]:
        return _upstreams(self._installation(repo, read_state(self.checkouts[repo])))

    def install(self, repo: str, *, linked: bool | None = None) -> SetupState:
        """By default, linked unless the person has unlinked it."""
        checkout = self.checkouts[repo]
        with locked(private_folder(checkout) / "setup.lock"):
            before = read_state(checkout)
            unlinked = before.unlinked if linked is None else not linked
            write_state(checkout, SetupState(unlinked=unlinked))
            start_afresh(setup_log(checkout))
            installation = self._installation(repo, before)
            for path in add_submodules(checkout):
                progress.notice(f"{repo} is set up without {path}: `git submodule update --init` fails there.")
            copy_files(checkout, installation.settings.copy_files)
            proofs = _install(replace(installation, links=()) if unlinked else installation)
            environments = installation.installed()
            complete = self._installation(repo, before.model_copy(update={"environments": environments}))
            if not unlinked and _packages(complete) - _packages(installation):
                proofs = _install(complete)
            return self._record(
                complete, SetupState(installed=True, unlinked=unlinked, environments=environments), proofs
            )

    def refresh(self, repo: str) -> SetupState:
        with locked(private_folder(self.checkouts[repo]) / "setup.lock"):
            state = read_state(self.checkouts[repo])
            installation = self._installation(repo, state)
            is_current = state.trees == self._trees(installation)
            was_proven = all(link.proven for link in state.links)
            if state.unlinked or (is_current and not (state.links and was_proven)):
                return state
            if was_proven and state.manifests == self._manifests(installation):
                with suppress(PolyError):
                    if not is_current:
                        installation.refresh()
                    # Even a link that is current may have been undone, as by an agent's `npm install`.
                    proofs = installation.prove()
                    if all(proof.proven for proof in proofs):
                        return self._record(installation, state, proofs)
        return self.install(repo)

    def _installation(self, repo: str, state: SetupState) -> Installation:
        settings, checkout = self.config.for_repo(self.repos[repo]), self.checkouts[repo]
        facts = self.facts.with_installed(repo, state.environments)
        needs = facts.needs(repo, self.linkable & {*self.trusted, *state.trees}, settings)
        links = [self._link(need) for need in needs]
        beside = list(self.checkouts.values())
        return Installation(repo, checkout, settings, setup_log(checkout), links, tools=self.tools, beside=beside)

    def _link(self, need: LinkNeed) -> Link:
        settings = self.config.for_repo(self.repos[need.repo])
        return need.link(self.checkouts[need.repo], settings, self.packages / self.trees[need.repo])

    def _trees(self, installation: Installation) -> dict[str, str]:
        return {name: self.trees[name] for name in _upstreams(installation)}

    def _manifests(self, installation: Installation) -> dict[str, str]:
        return {name: manifests_digest(self.checkouts[name], tree) for name, tree in self._trees(installation).items()}

    def _record(self, installation: Installation, state: SetupState, proofs: list[Proof]) -> SetupState:
        linked = {"links": proofs, "manifests": self._manifests(installation), "trees": self._trees(installation)}
        linked["marks"] = {} if state.unlinked else installation.link_marks()
        write_state(installation.checkout, state := state.model_copy(update=linked))
        return state


def _packages(installation: Installation) -> set[UpstreamPackage]:
    return {link.package for link in installation.links}


def _upstreams(installation: Installation) -> list[str]:
    return sorted({package.repo for package in _packages(installation)})


def _install(installation: Installation) -> list[Proof]:
    """When a link is what fails, the repo is still made ready, with releases in place of the upstreams at fault."""
    try:
        installation.install()
        return installation.prove()
    except PolyError as error:
        if not (links := installation.links):
            raise
        culprit = error.repo if isinstance(error, UnbuildableError) else None
        failed = [link for link in links if link.package.repo == culprit] or links
        proofs = _install(replace(installation, links=[link for link in links if link not in failed]))
        # The log goes on with the install that worked, so its end does not show the cause.
        cause = shorten(first_error(error.said), 200) if isinstance(error, CommandError) else ""
        evidence = f"{error.message} {cause}".strip()
        return list(dict.fromkeys([*proofs, *(Proof.of(link.package, False, evidence) for link in failed)]))
