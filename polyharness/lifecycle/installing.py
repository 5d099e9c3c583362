"""Installing the repos that have just arrived in a session, and the consent that running their code needs.

The rules and the questions are here. A front end supplies only an `Ask`, and shows the outcome.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from polyharness.base.text import listed
from polyharness.handoff.concerns import concerns
from polyharness.handoff.trust import grant_trust
from polyharness.session.local import LocalSession, short_id

if TYPE_CHECKING:
    from polyharness.linking.api import RepoSetup


@dataclass(frozen=True)
class ConsentQuestion:
    title: str
    reason: str
    verb: str
    """What a yes does, for a button."""
    lists: dict[str, list[str]] = field(default_factory=dict)
    """What to look at first, by heading."""
    is_for_session: bool = False
    """A yes covers all that the session holds, and lasts."""


Ask = Callable[[ConsentQuestion], bool]
"""Whether the person agrees. Where nobody can be asked, the answer is no."""


@dataclass(frozen=True)
class ToInstall:
    repos: Sequence[str] = ()
    foreign: Sequence[str] = ()
    """Those of them that do not come from the person's own sources."""


@dataclass(frozen=True)
class InstallOutcome:
    repos: Sequence["RepoSetup"] = ()
    refusal: str | None = None
    """Why nothing was installed, and how to do it later."""

    @property
    def problems(self) -> list[str]:
        found = []
        for one in self.repos:
            if one.error:
                log = f"Log: {one.log}" if one.log else ""
                found.append(f"{one.repo} is not installed: {one.error.message} {one.error.hint or ''} {log}".rstrip())
            found += [f"{one.repo} is not linked to {listed(names)}: {why}" for why, names in one.unlinked().items()]
        return found


def obtain_trust(local: LocalSession, ask: Ask) -> bool:
    """Whether the session's code may run. After a no, the session can still be read."""
    if not (found := concerns(local)):
        return True
    reason = f"Installing, testing or an agent will run code from {', '.join(found.authors) or 'others'}."
    lists = {
        "Remotes that you have not indexed": found.unknown_remotes,
        "Changed manifests and build files": found.manifests,
        "Agent settings": found.agent_settings,
        "Secret variables that your pass_env gives it": found.secrets,
    }
    filled = {heading: items for heading, items in lists.items() if items}
    if agreed := ask(ConsentQuestion("Run someone else's code?", reason, "Run it", filled, is_for_session=True)):
        grant_trust(local)
    return agreed


def install(local: LocalSession, wanted: ToInstall, ask: Ask) -> InstallOutcome:
    """All of them or, after a no, none: the rest would be left without their links. One that fails stops no other."""
    if not wanted.repos:
        return InstallOutcome()
    if not obtain_trust(local, ask):
        later = f"To agree, run `poly resume {short_id(local.id)} --trust`."
        return InstallOutcome(refusal=f"Nothing was installed: the session contains someone else's code. {later}")
    if wanted.foreign:
        code = f"code from outside your indexed sources: {', '.join(wanted.foreign)}"
        if not ask(ConsentQuestion("Install?", f"Installing runs {code}.", "Install")):
            later = f"If you trust that code, run `poly setup -s {short_id(local.id)}`."
            return InstallOutcome(refusal=f"Nothing was installed, since that would run {code}. {later}")
    # Slow to load, and the commands that only need trust have no use for it.
    from polyharness.linking.api import set_up

    return InstallOutcome(set_up(local, wanted.repos).repos)
