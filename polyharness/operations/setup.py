"""Making a session's checkouts ready to work in: dependencies installed, and upstreams linked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from polyharness.delivery.verify.links import Linker
from polyharness.delivery.verify.setup_state import SetupState, setup_log
from polyharness.errors import PolyError
from polyharness.parallel import for_each
from polyharness.progress import SILENT, Progress
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.toolchains.base import Proof


@dataclass(frozen=True)
class RepoSetup:
    repo: str
    state: Literal["ready", "failed", "skipped"]
    links: list[Proof] = field(default_factory=list)
    error: PolyError | None = None
    """Why it failed or was skipped."""
    log: Path | None = None


@dataclass(frozen=True)
class Setup:
    repos: list[RepoSetup]

    @property
    def succeeded(self) -> bool:
        return all(repo.state != "failed" and all(link.proven for link in repo.links) for repo in self.repos)


def set_up(
    local: LocalSession,
    repos: Sequence[str] | None = None,
    *,
    own_checkouts: bool = False,
    progress: Progress = SILENT,
) -> Setup:
    """Install `repos`, by default all that are not read-only. One that fails does not stop the rest.

    This runs their code, and that of the upstreams linked into them. A person's own checkout, which joined in place,
    is left alone unless `own_checkouts` is set.
    """
    session = local.state()
    names = _named(local, session, repos)
    if not names:
        return Setup([])
    return _install(local, session, Linker.of(local, session), names, None, own_checkouts, progress)


def set_links(
    local: LocalSession,
    repos: Sequence[str] | None = None,
    *,
    linked: bool,
    own_checkouts: bool = False,
    progress: Progress = SILENT,
) -> Setup:
    """Point consumers at the session's upstreams, or back at their releases. The choice lasts."""
    session = local.state()
    names = _named(local, session, repos)
    linker = Linker.of(local, session)
    consumers = [name for name in names if repos or name not in linker.checkouts or linker.upstreams(name)]
    return _install(local, session, linker, consumers, linked, own_checkouts, progress)


def _named(local: LocalSession, session: Session, repos: Sequence[str] | None) -> list[str]:
    local.require_workspace()
    named = session.writable_repos if repos is None else map(session.repo, repos)
    return list(dict.fromkeys(repo.name for repo in named))


def _install(
    local: LocalSession,
    session: Session,
    linker: Linker,
    names: list[str],
    linked: bool | None,
    own_checkouts: bool,
    progress: Progress,
) -> Setup:
    def install(name: str) -> SetupState | None:
        repo = session.repos[name]
        local.checkout(repo)
        is_own = (local.require_workspace() / repo.folder).is_symlink()
        return None if is_own and not own_checkouts else linker.install(name, linked=linked)

    results = for_each(names, install, doing="Installing dependencies", progress=progress, workers=4)
    return Setup([_describe(name, result, linker.checkouts.get(name)) for name, result in results.items()])


def _describe(name: str, result: SetupState | PolyError | None, checkout: Path | None) -> RepoSetup:
    if result is None:
        hint = f"`poly setup --repo {name}` installs and links in it all the same."
        return RepoSetup(name, "skipped", error=PolyError("This is your own checkout.", hint=hint))
    log = setup_log(checkout) if checkout and setup_log(checkout).exists() else None
    if isinstance(result, PolyError):
        return RepoSetup(name, "failed", error=result, log=log)
    return RepoSetup(name, "ready", result.links, log=log)
