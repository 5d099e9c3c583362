"""The form that opens a session."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from polyharness.agents.catalogue import Agent
from polyharness.lifecycle.new import new_session
from polyharness.memory.repo_ranking import rank_repos
from polyharness.memory.search import Hit, related_sessions
from polyharness.repos.here import repo_here
from polyharness.repos.walking import RepoChoices
from polyharness.session.naming import session_name
from polyharness.supervisor.steering import hold_for_approval, usable_agents
from polyharness_tui.look import cell, styled
from polyharness_tui.screens.arrival import ensure_adapter, install
from polyharness_tui.screens.job import perform
from polyharness_tui.screens.missing import ask_what_to_index, obtain_agent
from polyharness_tui.screens.page import Page, flow, loader
from polyharness_tui.screens.session import SessionScreen
from polyharness_tui.widgets.fields import Cycle, Field
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading
from polyharness_tui.widgets.picker import RepoPicker, tick
from polyharness_tui.widgets.prompt import Editor
from polyharness_tui.widgets.rows import Rows
from polyharness_tui.work import in_thread

_PAUSE_IN_TYPING = 0.4


class NewSessionScreen(Page):
    """Say what you want, and pick the repos: Enter ticks one. Suggestions come from your words, the graph and past
    work. A path or a URL works too. Nothing is sent to an agent until you send it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "start", "Start", tooltip="Check the repos out, and open the session"),
        Binding("ctrl+o", "index", "Index", tooltip="Add a folder or an organisation to the list of repos"),
        Binding("tab", "app.focus_next", "Next field"),
        Binding("escape", "back", "Back"),
    ]

    def __init__(
        self,
        *,
        name: str | None = None,
        intent: str | None = None,
        repos: Sequence[str] = (),
        agent: str | None = None,
        install: bool = True,
        hold: bool = True,
    ) -> None:
        super().__init__()
        self._wanted_agent, self._references, self._installs = agent, list[str](), install
        self._agents: list[Agent] = []
        self._own: Path | None = None
        self._intent = Editor(
            intent or "",
            id="intent",
            title="What do you want?",
            placeholder="Every agent is given this text. Tab moves to the repos.",
        )
        self._picker = RepoPicker(repos)
        self._related: Rows[Hit] = Rows(self._draw_related, id="related", classes="pane hidden")
        self._name_field = Field("Name", "", self.action_start, id="name", value=name or "")
        self._agent = Cycle("Agent", [""], id="agent")
        self._approval = Cycle("Plan", ["I approve it first", "Start right away"], id="approval")
        self._approval.index = int(not hold)

    def compose(self) -> ComposeResult:
        yield from (Heading("new session"), self._intent, self._picker, self._related)
        yield Horizontal(self._name_field, self._agent, self._approval, id="settings")
        yield Keys()

    def on_mount(self) -> None:
        self._related.border_title = "Related sessions: tick those to build on"
        (self._picker.field if self._intent.text else self._intent).focus()
        self._load()
        self._intent_changed()

    @loader
    async def _load(self) -> None:
        await self._load_agents()
        if here := await in_thread(repo_here, self.home):
            self._own = here.folder
            self._picker.start_from(here.reference)
        self._picker.offer(await in_thread(RepoChoices.load, self.home))

    @flow
    async def action_index(self) -> None:
        if await ask_what_to_index(self.poly):
            self._load()
            self._intent_changed()

    async def _load_agents(self) -> None:
        self._wanted_agent = self._agents[self._agent.index].name if self._agents else self._wanted_agent
        self._agents = await in_thread(usable_agents, self.home)
        wanted = next((index for index, agent in enumerate(self._agents) if agent.name == self._wanted_agent), 0)
        self._agent.offer([agent.title for agent in self._agents] or ["None installed yet"], wanted)

    @on(Editor.Changed)
    def _intent_changed(self) -> None:
        self._name_field.placeholder = session_name(None, self._intent.text)
        self._suggest(self._intent.text.strip())

    @loader
    async def _suggest(self, intent: str) -> None:
        await asyncio.sleep(_PAUSE_IN_TYPING)
        ranked = await in_thread(rank_repos, self.home, intent) if intent else []
        self._picker.suggest({repo.name: "; ".join(repo.reasons) for repo in ranked if repo.indexed})
        related = await in_thread(related_sessions, self.home, intent, self._picker.picked, limit=3) if intent else []
        ticked = [hit for hit in self._related.items if hit.id in self._references]
        self._related.show(list({hit.id: hit for hit in (*ticked, *related)}.values()))
        self._related.set_class(not self._related.items, "hidden")

    def _draw_related(self, hit: Hit, width: int) -> Text:
        return cell(styled(tick(hit.id in self._references), hit.title, (f"  {', '.join(hit.repos)}", "dim")), width)

    @on(Rows.Chosen, "#related")
    def _toggle_reference(self) -> None:
        if hit := self._related.current:
            (self._references.remove if hit.id in self._references else self._references.append)(hit.id)
            self._related.show(self._related.items)

    @flow
    async def action_start(self) -> None:
        if not self._picker.picked:
            self._picker.field.focus()
            self.poly.tell("Pick at least one repo: type its name, and press Enter.")
            return
        if not self._agents:
            if await obtain_agent(self.poly, otherwise="Open the session without one") is None:
                return
            await self._load_agents()
        agent = self._agents[self._agent.index] if self._agents else None
        is_ready = agent and await ensure_adapter(self.poly, agent)
        intent = self._intent.text.strip()
        create = partial(
            new_session,
            self.home,
            list(self._picker.picked),
            name=self._name_field.value.strip() or None,
            intent=intent,
            references=self._references,
            own=self._own,
            agent=agent.name if agent and is_ready else None,
        )
        opened = await perform(self.poly, "Opening the session", create)
        try:
            if self._approval.index == 0:
                await in_thread(hold_for_approval, opened.session)
            if self._installs:
                await install(self.poly, opened.session, opened.to_install)
        finally:
            self.enter(SessionScreen(opened.session, prompt=intent))
