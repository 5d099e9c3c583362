"""The steps between choosing a session and working in it: restoring, consent and installing."""

from dataclasses import replace
from functools import partial

from polyharness.agents.adapters import install_adapter, offer
from polyharness.agents.catalogue import Agent, NotInstalledError
from polyharness.handoff.rebuild import MINE
from polyharness.handoff.trust import is_trusted
from polyharness.lifecycle import installing
from polyharness.lifecycle.installing import ConsentQuestion, ToInstall
from polyharness.lifecycle.resume import Resumed, resume
from polyharness.session.local import LocalSession, short_id
from polyharness.session.lookup import local_session
from polyharness_tui.base_app import BaseApp
from polyharness_tui.look import Piece, lines, styled
from polyharness_tui.screens.dialogs import Choose, Confirm, Dialog
from polyharness_tui.screens.job import ask_from_thread, perform
from polyharness_tui.work import StoppedError, in_thread


async def restore(app: BaseApp, source: str) -> LocalSession:
    resumed = await perform(app, "Resuming", lambda: resume(app.home, source))
    if resumed.diverged and (take := await _choose_version(app, resumed)):
        again = await perform(app, "Resuming", lambda: resume(app.home, source, take=take))
        resumed = replace(again, restored=[*resumed.restored, *again.restored])
    local = local_session(app.home, resumed.id)
    if shortfalls := _shortfalls(resumed):
        await app.push_screen_wait(Dialog("Some things were not restored exactly", lines(shortfalls)))
    if await _is_agreed(app, local):
        await install(app, local, resumed.to_install)
    return local


async def obtain_trust(app: BaseApp, local: LocalSession) -> bool:
    """Whether its code may run. A late yes brings the install that the earlier no held back."""
    if await in_thread(is_trusted, local):
        return True
    if agreed := await _is_agreed(app, local):
        await install(app, local, ToInstall([repo.name for repo in (await in_thread(local.state)).writable_repos]))
    return agreed


async def install(app: BaseApp, local: LocalSession, wanted: ToInstall) -> None:
    """A failure is told, and does not keep the person from their session."""
    if not wanted.repos:
        return
    work = partial(installing.install, local, wanted, partial(_ask, app))
    try:
        outcome = await perform(app, "Installing", work)
    except StoppedError:
        app.tell(f"Installing was stopped. `poly setup -s {short_id(local.id)}` finishes it.")
        return
    if outcome.refusal:
        app.tell(outcome.refusal)
    if outcome.problems:
        await app.push_screen_wait(Dialog("Not everything was installed", "\n\n".join(outcome.problems)))


async def ensure_adapter(app: BaseApp, agent: Agent) -> bool:
    """Whether the agent can start, after installing its adapter if the person agrees to that."""
    if agent.installed:
        return True
    if not agent.is_installable:
        raise NotInstalledError(agent)
    if not await app.push_screen_wait(Confirm(f"{agent.title} needs its adapter", offer(agent), "Install")):
        return False
    await perform(app, "Installing the adapter", lambda: install_adapter(agent))
    return True


async def _is_agreed(app: BaseApp, local: LocalSession) -> bool:
    return await in_thread(installing.obtain_trust, local, partial(_ask, app))


def _ask(app: BaseApp, question: ConsentQuestion) -> bool:
    body: list[Piece] = [question.reason]
    for heading, items in question.lists.items():
        body += ["", (heading, "bold"), *items]
    body += ["", ("If you cancel, you can still read and review the session.", "dim")]
    return bool(ask_from_thread(app, lambda: Confirm(question.title, lines(body), question.verb)))


async def _choose_version(app: BaseApp, resumed: Resumed) -> str | None:
    options = {None: "Decide later", MINE: "Keep what is here"}
    options |= {one.checkpoint: f"Take the version of {one.author}, {one.checkpoint}" for one in resumed.diverged}
    repos = ", ".join(dict.fromkeys(version.repo for version in resumed.diverged))
    body = f"The code has diverged in {repos}. Whichever you choose, what is here stays in a checkpoint."
    chosen = await app.push_screen_wait(Choose("Which version?", body, list(options.values())))
    return list(options)[chosen or 0]


def _shortfalls(resumed: Resumed) -> list[Piece]:
    found = [
        *((one.repo, f"not restored. {one.error.message} {one.error.hint or ''}") for one in resumed.skipped),
        *((f"{one.repo}/{one.path}", f"withheld by its author: {one.reason}") for one in resumed.withheld),
        *((f"{one.repo}/{one.path}", one.reason) for one in resumed.differences),
    ]
    return [styled((place, "bold"), f" {what}") for place, what in found]
