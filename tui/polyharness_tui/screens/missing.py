"""What a new user does not have yet, and can get without leaving the app: an agent, an index, a store."""

from functools import partial
from pathlib import Path

from rich.text import Text

from polyharness.agents.adapters import install_adapter, offer
from polyharness.agents.catalogue import Agent, known_agents
from polyharness.base.text import plural
from polyharness.session.local import LocalSession
from polyharness_tui.base_app import BaseApp
from polyharness_tui.look import Piece, lines, styled
from polyharness_tui.screens.dialogs import Choose, Confirm, Dialog, Write
from polyharness_tui.screens.job import perform
from polyharness_tui.work import in_thread

SOURCES = "github:ORG, gitlab:GROUP, gitea:HOST/ORG, a git URL, or a folder of repos"


async def obtain_agent(app: BaseApp, *, otherwise: str = "Not now") -> bool | None:
    """Whether an agent can be had now. False if the person goes on without one, and None if they cancel."""
    has_looked = False
    while True:
        agents = list((await in_thread(known_agents, app.home)).values())
        if any(agent.is_within_reach for agent in agents):
            return True
        installable = [agent for agent in agents if agent.is_installable]
        choices = [f"Install {one.title} now, into poly's own folder" for one in installable]
        choices += ["Show how to install another", "Look again", otherwise]
        about = "poly drives a coding agent of your choice, with your own account or key."
        body = lines([about, *([("There is still no agent on PATH.", "yellow")] * has_looked)])
        chosen = await app.push_screen_wait(Choose("No coding agent is installed", body, choices))
        has_looked = chosen == len(installable) + 1
        if chosen is None or chosen == len(choices) - 1:
            return None if chosen is None else False
        if chosen < len(installable):
            agent = installable[chosen]
            if await app.push_screen_wait(
                Confirm(f"Install {agent.title}?", f"{offer(agent)}\n\n{agent.login}", "Install")
            ):
                await perform(app, "Installing the agent", partial(install_adapter, agent))
        elif not has_looked:
            await app.push_screen_wait(Dialog("Run one of these in another terminal", _commands(agents)))


def _commands(agents: list[Agent]) -> Text:
    """Each has a line to itself, so that it can be copied."""
    known = (agent for agent in agents if agent.install_command)
    return lines(row for one in known for row in ((one.title, "dim"), styled((one.install_command or "", "cyan"))))


async def index_source(app: BaseApp, source: str) -> None:
    from polyharness.indexing.api import index

    indexed = await perform(app, "Indexing", partial(index, app.home, [source.strip()]))
    found = f"Indexed {plural(indexed.repos, 'repo')} with {plural(indexed.edges, 'dependency', 'dependencies')}."
    unread = len(indexed.failed) + len(indexed.problems)
    app.tell(f"{found} {unread:,} could not be read: `poly index` says why." if unread else found)


async def ask_what_to_index(app: BaseApp) -> bool:
    return bool(
        await app.push_screen_wait(
            Write("What should be indexed?", (SOURCES, "dim"), "Index", partial(index_source, app))
        )
    )


async def obtain_store(app: BaseApp, local: LocalSession) -> bool:
    """Whether there is a store to share to. Without one, the person can set it, or write a file instead."""
    from polyharness.lifecycle.share import has_destination

    if await in_thread(has_destination, local):
        return True
    about = "A store is a private git repo, a folder or a bucket that your team can reach. None is set yet."
    choices = ["Set the team's store", "Write the session to a file, to send it myself"]
    chosen = await app.push_screen_wait(Choose("Where should it go?", about, choices))
    if chosen == 1:
        await _share_as_file(app, local)
    return chosen == 0 and await _set_store(app)


async def _set_store(app: BaseApp) -> bool:
    from polyharness.team.stores import StoreSetup, check_store, use_store

    checked: list[StoreSetup] = []

    async def check(url: str) -> None:
        checked.append(await perform(app, "Checking the store", partial(check_store, app.home, url.strip())))

    how = ("The URL of an empty private git repo, a folder, or s3://bucket/prefix.", "dim")
    if not await app.push_screen_wait(Write("Set the team's store", how, "Check it", check)):
        return False
    (setup,) = checked
    held = "code, prompts and the agents' traces" if setup.share_traces else "code and prompts"
    terms: list[Piece] = [
        (setup.url or "", "cyan"),
        f"Who can read it: {setup.readers}",
        f"A shared session contains its {held}.",
    ]
    if agreed := await app.push_screen_wait(Confirm("Use this store?", lines(terms), "Use it")):
        await in_thread(use_store, app.home, setup)
    return bool(agreed)


async def _share_as_file(app: BaseApp, local: LocalSession) -> None:
    from polyharness.lifecycle.share import share

    file = Path.home() / f"{local.require_workspace().name}.poly"
    about = lines(
        [
            (str(file), "cyan"),
            "It contains the session's code, prompts and traces. Files that contain secrets are left out.",
        ]
    )
    if await app.push_screen_wait(Confirm("Write this file?", about, "Write it")):
        shared = await perform(app, "Writing the file", partial(share, local, file=file))
        withheld = [(f"Withheld {one.repo}/{one.path}: {one.reason}", "yellow") for one in shared.withheld]
        rows: list[Piece] = [(str(file), "cyan"), "", "The recipient runs:", (f"poly resume {file.name}", "cyan")]
        app.push_screen(Dialog("Written", lines([*rows, *withheld])))
