"""The steps between choosing a session and working in it: restoring, consent and installing."""

from collections.abc import Sequence

from polyharness.base.progress import Progress
from polyharness.handoff.rebuild import MINE
from polyharness.handoff.trust import concerns, grant_trust
from polyharness.lifecycle.resume import Resumed, resume
from polyharness.linking.api import SetupResult, set_up
from polyharness.session.local import LocalSession, short_id
from polyharness.session.lookup import local_session
from polyharness_tui.app import PolyApp
from polyharness_tui.look import Piece, lines, styled
from polyharness_tui.screens.dialogs import Choose, Confirm, Dialog
from polyharness_tui.screens.job import perform
from polyharness_tui.work import StoppedError, in_thread


async def restore(app: PolyApp, source: str) -> LocalSession:
    resumed = await perform(app, "Resuming", lambda progress: resume(app.home, source, progress=progress))
    restored = resumed.restored
    if resumed.diverged and (take := await _choose_version(app, resumed)):
        resumed = await perform(
            app, "Resuming", lambda progress: resume(app.home, source, take=take, progress=progress)
        )
    local = local_session(app.home, resumed.id)
    if shortfalls := _shortfalls(resumed):
        await app.push_screen_wait(Dialog("Not everything is as it was", lines(shortfalls)))
    if resumed.concerns:
        await obtain_trust(app, local)
    else:
        changed = {*restored, *resumed.restored}
        await install(app, local, [repo.name for repo in resumed.repos if repo.name in changed and not repo.read_only])
    return local


async def obtain_trust(app: PolyApp, local: LocalSession) -> bool:
    """Whether its code may run. Without that, the session can still be read."""
    if not (found := await in_thread(concerns, local)):
        return True
    body: list[Piece] = [f"Installing and starting an agent will run code from {', '.join(found.authors) or 'others'}."]
    for heading, items in (
        ("Remotes that you have not indexed", found.unknown_remotes),
        ("Changed manifests and build files", found.manifests),
        ("Agent settings", found.agent_settings),
        ("Secret variables that your pass_env gives it", found.secrets),
    ):
        body += ["", (heading, "bold"), *items] if items else []
    body += ["", ("If you cancel, you can still read and review the session.", "dim")]
    if not await app.push_screen_wait(Confirm("Run someone else's code?", lines(body), "Run it")):
        return False
    await in_thread(grant_trust, local)
    await install(app, local, None)
    return True


async def install_new(app: PolyApp, local: LocalSession, own: Sequence[str], foreign: Sequence[str]) -> None:
    """Unless the person trusts the foreign repos nothing is installed: linking one builds it too."""
    warning = f"Installing runs code from outside your indexed sources: {', '.join(foreign)}."
    if foreign and not await app.push_screen_wait(Confirm("Install?", warning, "Install")):
        app.tell(f"Nothing was installed. `poly setup -s {short_id(local.id)}` does it later.")
    else:
        await install(app, local, list(dict.fromkeys([*own, *foreign])))


async def install(app: PolyApp, local: LocalSession, repos: Sequence[str] | None) -> None:
    """A failure is told, and does not keep the person from their session."""
    if repos is not None and not repos:
        return

    def work(progress: Progress) -> SetupResult:
        return set_up(local, repos, progress=progress)

    try:
        setup = await perform(app, "Installing", work)
    except StoppedError:
        app.tell(f"Installing was stopped. `poly setup -s {short_id(local.id)}` finishes it.")
        return
    problems = [f"{one.repo}: {one.error.message} {one.error.hint or ''}" for one in setup.repos if one.error]
    problems += [
        f"{one.repo} is not linked to {link.repo}: {link.evidence}"
        for one in setup.repos
        for link in one.links
        if not link.proven
    ]
    if problems:
        await app.push_screen_wait(Dialog("Not everything was installed", "\n\n".join(problems)))


async def _choose_version(app: PolyApp, resumed: Resumed) -> str | None:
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
