"""Live links: in a workspace, each consumer's environment uses the session's upstreams as they are now."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from polyharness.config import Config, load_config
from polyharness.config.repos import RepoSettings
from polyharness.delivery.verify.relations import Facts
from polyharness.delivery.verify.setup_state import SetupState, read_state, setup_log, write_state
from polyharness.errors import PolyError
from polyharness.files import locked
from polyharness.git import Git
from polyharness.parallel import for_each
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.toolchains.base import Proof
from polyharness.toolchains.borrowing import ignore, pattern_for, private_folder
from polyharness.toolchains.installation import Installation
from polyharness.toolchains.preparing import add_submodules, copy_files
from polyharness.toolchains.projects import manifests_digest
from polyharness.workspace.changes import working_tree
from polyharness.workspace.checkout import read_status


def refresh_links(local: LocalSession, upstream: str) -> dict[str, SetupState | PolyError]:
    """After `upstream` has changed, bring its consumers up to date, and its own links if it needs others now."""
    session = local.state()
    states = {name: read_state(path) for name, path in local.checkouts(session).items()}
    live = [name for name, state in states.items() if state.installed and not state.unlinked]
    if not live or len(session.writable_repos) < 2:
        return {}
    linker = Linker.of(local, session)
    return for_each([name for name in live if name == upstream or upstream in linker.upstreams(name)], linker.refresh)


def has_own_link(settings: RepoSettings) -> bool:
    return any(table.link for table in (settings, *settings.projects.values()))


@dataclass(frozen=True)
class Linker:
    config: Config
    checkouts: dict[str, Path]
    linkable: set[str]
    """A read-only repo is there to be read. Its release is used, and its code is never run."""
    trees: dict[str, str]
    facts: Facts

    @classmethod
    def of(cls, local: LocalSession, session: Session) -> "Linker":
        checkouts = local.checkouts(session)
        read = for_each(checkouts, lambda name: working_tree(checkouts[name]))
        trees = {name: tree for name, tree in read.items() if isinstance(tree, str)}
        facts = Facts.read(local.home, {name: checkouts[name] for name in trees}, trees)
        return cls(load_config(local.home), checkouts, {repo.name for repo in session.writable_repos}, trees, facts)

    def upstreams(self, repo: str) -> list[str]:
        return sorted({link.package.repo for link in self._installation(repo).links})

    def install(self, repo: str, *, linked: bool | None = None) -> SetupState:
        """By default, linked unless the person has unlinked it."""
        checkout = self.checkouts[repo]
        with locked(private_folder(checkout) / "setup.lock"):
            unlinked = read_state(checkout).unlinked if linked is None else not linked
            write_state(checkout, SetupState(unlinked=unlinked))
            setup_log(checkout).unlink(missing_ok=True)
            installation = self._installation(repo)
            add_submodules(checkout)
            copy_files(checkout, installation.settings.copy_files)
            with _ignoring_what_setup_leaves(installation):
                proofs = _install(replace(installation, links=()) if unlinked else installation)
            return self._record(repo, proofs, unlinked=unlinked)

    def refresh(self, repo: str) -> SetupState:
        checkout, installation = self.checkouts[repo], self._installation(repo)
        state = read_state(checkout)
        if state.trees == {name: self.trees[name] for name in self.upstreams(repo)}:
            return state
        if state.manifests == self._manifests(repo) and all(link.proven for link in state.links):
            with locked(private_folder(checkout) / "setup.lock"), suppress(PolyError):
                installation.refresh()
                proofs = installation.prove()
                if all(proof.proven for proof in proofs):
                    return self._record(repo, proofs, unlinked=False)
        return self.install(repo)

    def _installation(self, repo: str) -> Installation:
        settings, checkout = self.config.for_repo(repo), self.checkouts[repo]
        needs = self.facts.needs(repo, self.linkable, by_hand=has_own_link(settings))
        links = [need.link(self.checkouts[need.repo]) for need in needs]
        return Installation(repo, checkout, settings, setup_log(checkout), links)

    def _manifests(self, repo: str) -> dict[str, str]:
        return {name: manifests_digest(self.checkouts[name], self.trees[name]) for name in self.upstreams(repo)}

    def _record(self, repo: str, proofs: list[Proof], *, unlinked: bool) -> SetupState:
        trees = {name: self.trees[name] for name in self.upstreams(repo)}
        state = SetupState(
            installed=True, unlinked=unlinked, links=proofs, manifests=self._manifests(repo), trees=trees
        )
        write_state(self.checkouts[repo], state)
        return state


def _install(installation: Installation) -> list[Proof]:
    """When a link is what fails, the repo is still made ready with the releases."""
    try:
        installation.install()
        return installation.prove()
    except PolyError as error:
        if not installation.links:
            raise
        replace(installation, links=()).install()
        return list(dict.fromkeys(Proof.of(link.package, False, error.message) for link in installation.links))


@contextmanager
def _ignoring_what_setup_leaves(installation: Installation) -> Iterator[None]:
    """Only in a checkout with no work in it can a new file be put down to config's command."""
    checkout = installation.checkout
    was_clean = bool(installation.own_setups) and not read_status(checkout).uncommitted
    try:
        yield
    finally:
        if was_clean:
            left = Git(checkout).fields("ls-files", "-z", "--others", "--exclude-standard", "--directory")
            ignore(checkout, map(pattern_for, left))
