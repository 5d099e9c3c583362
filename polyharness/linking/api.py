"""Making a session's checkouts ready to work in: dependencies installed, and upstreams linked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from polyharness.base.errors import PolyError
from polyharness.base.parallel import for_each
from polyharness.ecosystems.base import Proof
from polyharness.handoff.trust import require_trust
from polyharness.linking.links import LiveLinker
from polyharness.linking.setup_state import SetupState, read_state, setup_log
from polyharness.session.local import LocalSession
from polyharness.session.occupancy import needs_still_checkouts
from polyharness.session.state import Session


@dataclass(frozen=True)
class RepoSetup:
    repo: str
    state: Literal["ready", "failed", "skipped"]
    links: list[Proof] = field(default_factory=list)
    error: PolyError | None = None
    """Why it failed or was skipped."""
    log: Path | None = None

    def unlinked(self) -> dict[str, list[str]]:
        """The packages whose link did not take, by the reason."""
        found: dict[str, list[str]] = {}
        for proof in (proof for proof in self.links if not proof.proven):
            found.setdefault(proof.evidence, []).append(proof.package)
        return found


@dataclass(frozen=True)
class SetupResult:
    repos: list[RepoSetup]

    @property
    def succeeded(self) -> bool:
        return all(repo.state != "failed" and all(link.proven for link in repo.links) for repo in self.repos)


@needs_still_checkouts
def set_up(local: LocalSession, repos: Sequence[str] | None = None, *, by_request: bool = False) -> SetupResult:
    """Install `repos`, by default all that are not read-only. One that fails does not stop the rest.

    This runs their code, and no other repo's that has not been set up before. A person's own checkout, which joined
    in place, is left alone. `by_request`, the person named these repos, and both limits are lifted.
    """
    require_trust(local)
    session = local.state()
    names = _named(local, session, repos)
    if not names:
        return SetupResult([])
    with LiveLinker.of(local, session) as linker:
        linker.trusted.update(session.repos if by_request else names)
        result = _install(local, session, names, linker.install, by_request)
        installed = [one for one, path in linker.checkouts.items() if one not in names and read_state(path).installed]
        for_each([one for one in installed if set(names) & set(linker.upstreams(one))], linker.refresh)
    return result


@needs_still_checkouts
def set_links(
    local: LocalSession, repos: Sequence[str] | None = None, *, linked: bool, by_request: bool = False
) -> SetupResult:
    """Point consumers at the session's upstreams, or back at their releases. The choice lasts."""
    require_trust(local)
    session = local.state()
    names = _named(local, session, repos)
    with LiveLinker.of(local, session) as linker:
        linker.trusted.update(session.repos)
        consumers = [name for name in names if repos or name not in linker.checkouts or linker.upstreams(name)]
        return _install(local, session, consumers, partial(linker.install, linked=linked), by_request)


def _named(local: LocalSession, session: Session, repos: Sequence[str] | None) -> list[str]:
    local.require_workspace()
    named = session.writable_repos if repos is None else map(session.repo, repos)
    return list(dict.fromkeys(repo.name for repo in named))


def _install(
    local: LocalSession, session: Session, names: list[str], install: Callable[[str], SetupState], own_checkouts: bool
) -> SetupResult:
    def attempt(name: str) -> SetupState | None:
        local.checkout(session.repos[name])
        return install(name) if own_checkouts or not local.is_in_place(session.repos[name]) else None

    results = for_each(names, attempt, doing="Installing dependencies", workers=4)
    checkouts = local.checkouts(session)
    return SetupResult([_describe(name, result, checkouts.get(name)) for name, result in results.items()])


def _describe(name: str, result: SetupState | PolyError | None, checkout: Path | None) -> RepoSetup:
    if result is None:
        hint = f"`poly setup --repo {name}` installs and links in it anyway."
        return RepoSetup(
            name, "skipped", error=PolyError("This is your own checkout, so poly did not install in it.", hint=hint)
        )
    log = setup_log(checkout) if checkout and setup_log(checkout).exists() else None
    if isinstance(result, PolyError):
        return RepoSetup(name, "failed", error=result, log=log)
    return RepoSetup(name, "ready", result.links, log=log)
