"""The session screen: what it shows, and how it keeps up."""

import asyncio
import time
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from polyharness.errors import PolyError
from polyharness.operations.agents.conversation import Conversation
from polyharness.operations.agents.prompting import answer_request
from polyharness.operations.agents.steering import awaits_approval, earlier_prompts, interrupt, send
from polyharness.operations.sessions.board import RepoLine, dependency_order, read_board
from polyharness.operations.sessions.watching import Watcher
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.supervisor.protocol import LEAD, Request, Status
from polyharness_tui.look import badge, styled
from polyharness_tui.screens.page import flow, loader
from polyharness_tui.screens.session_commands import SessionCommands
from polyharness_tui.widgets.board import Seat, draw_plan, draw_seat, seats, totals
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading, Pane
from polyharness_tui.widgets.prompt import Prompt
from polyharness_tui.widgets.request import RequestPanel
from polyharness_tui.widgets.rows import Rows
from polyharness_tui.widgets.transcript import Transcript
from polyharness_tui.work import in_thread

_ENTRIES = 40
_BUSY_SECONDS, _QUIET_SECONDS = 0.1, 0.3
_BOARD_SECONDS = 3


class SessionScreen(SessionCommands):
    """Tell the lead what you want: it plans, and hands each repo's part to that repo's agent. Select a repo to watch
    or talk to its agent. The repos stand in dependency order."""

    AUTO_FOCUS = "#prompt"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+n", "answer", "Answer", tooltip="Go to whoever is waiting for you"),
        Binding("ctrl+c", "interrupt", "Interrupt", priority=True, tooltip="Cancel this agent's turn"),
        Binding("ctrl+o", "plan", "Plan", tooltip="Edit or approve the plan"),
        Binding("ctrl+r", "review", "Review", tooltip="Summary, decisions and the diff"),
        Binding("ctrl+d", "deliver", "Deliver", priority=True, tooltip="Verify, pull requests and CI"),
        Binding("ctrl+g", "graph", "Graph", show=False, tooltip="Who depends on what"),
        Binding("ctrl+down,alt+down", "step(1)", "Next agent", priority=True, show=False),
        Binding("ctrl+up,alt+up", "step(-1)", "Previous agent", priority=True, show=False),
        Binding("pageup", "read(-1)", "Scroll back", priority=True, show=False),
        Binding("pagedown", "read(1)", priority=True, show=False),
        Binding("escape", "retreat", "Back", show=False, tooltip="To the lead, and from there to all sessions"),
    ]

    def __init__(self, local: LocalSession, *, prompt: str = "") -> None:
        super().__init__(local)
        self._status = Status([], [])
        self._board: list[RepoLine] = []
        self._conversation: Conversation | None = None
        self._wanted_entries = _ENTRIES
        self._wake = asyncio.Event()
        self._heading = Heading()
        self._agents: Rows[Seat] = Rows(draw_seat, height=2, id="agents", classes="pane")
        self._plan = Pane("Plan", id="plan", classes="fill", can_focus=False)
        self._transcript = Transcript(id="conversation", classes="pane fill")
        self._request = RequestPanel(id="request", classes="hidden")
        self._prompt = Prompt(prompt or self.poly.visited.get(local.id, ""), id="prompt")

    def compose(self) -> ComposeResult:
        yield self._heading
        with Horizontal(classes="fill"):
            yield Vertical(self._agents, self._plan, id="side")
            yield Vertical(self._transcript, self._request, self._prompt)
        yield Keys()

    def on_mount(self) -> None:
        self._agents.border_title = "Agents"
        self._keep_draft()
        self._keep_up()

    @on(Prompt.Changed)
    def _keep_draft(self) -> None:
        self.poly.visited[self.local.id] = self._prompt.text

    @loader
    async def _keep_up(self) -> None:
        watcher, complaint = await in_thread(Watcher, self.local), None
        try:
            while True:
                self._wake.clear()
                try:
                    await self._catch_up(watcher)
                except (PolyError, OSError) as error:
                    if complaint != (complaint := str(error)):
                        self.poly.report(error)
                waking = asyncio.get_running_loop().call_later(
                    _BUSY_SECONDS if self._status.jobs else _QUIET_SECONDS, self._wake.set
                )
                await self._wake.wait()
                waking.cancel()
        finally:
            watcher.close()

    async def _catch_up(self, watcher: Watcher) -> None:
        repo, size, known, trim = self.repo, self._wanted_entries, self._conversation, self._transcript.is_following

        def read() -> tuple[list[str], Conversation]:
            notices = watcher.catch_up()
            if known is None or known.repo != repo or known.size < size:
                return notices, Conversation(self.local, watcher.session, repo, size=size)
            known.catch_up(watcher.session, trim=trim)
            return notices, known

        notices, self._conversation = await in_thread(read)
        for notice in notices:
            self.poly.tell(notice)
        if watcher.session is not self.session or watcher.status is not self._status:
            is_first = self.session is None
            self.session, self._status = watcher.session, watcher.status
            if is_first:
                self._board = [RepoLine(one.name, one.read_only) for one in self.session.repos.values()]
                self.call_after_refresh(self._keep_board)
            self._show(self.session)
        if repo == self.repo:
            grown = known is not None and known is not self._conversation and known.repo == repo
            self._transcript.show(self._conversation.entries, empty=_nothing_said(repo), grown_at_top=grown)

    @loader
    async def _keep_board(self) -> None:
        """Git is asked about every repo, so this rests for ten times as long as it works."""
        order: list[str] = []
        while session := self.session:
            if set(order) != set(session.repos):
                order = await in_thread(dependency_order, self.local, session)
            began = time.monotonic()
            self._board = await in_thread(read_board, self.local, session, order)
            self._show(self.session)
            took = time.monotonic() - began
            await asyncio.sleep(min(1, 10 * took))
            due = began + max(_BOARD_SECONDS, 10 * took)
            while not self.is_current or (time.monotonic() < due and self.session is session):
                await asyncio.sleep(_QUIET_SECONDS)

    def _show(self, session: Session) -> None:
        self._heading.show(session.name, note=session.intent or "", aside=totals(session, self._board))
        shown = seats(self._board, self._status)
        repos = [seat.repo for seat in shown]
        if self.repo not in repos:
            self.repo = None
        if shown != self._agents.items:
            place = repos.index(self.repo)
            self._agents.show(shown, cursor=None if place == self._agents.cursor else place)
        waiting = len(self._status.requests)
        self._agents.border_subtitle = styled((f"? {waiting} waiting", "bold yellow")) if waiting else ""
        self._show_plan(session)
        self._show_seat(session, shown[repos.index(self.repo)])
        self.refresh_bindings()

    def _show_plan(self, session: Session) -> None:
        steps = session.plan.steps
        self._plan.border_title = f"Plan {sum(step.done for step in steps)}/{len(steps)}" if steps else "Plan"
        held = "? ^o to approve" if steps else "you approve it first"
        self._plan.border_subtitle = styled((held, "yellow")) if awaits_approval(session) else ""
        self._plan.show(draw_plan(session.plan), of=session.plan)

    def _show_seat(self, session: Session, seat: Seat) -> None:
        name, agent = seat.repo or LEAD, f" · {seat.agent.agent}" if seat.agent else ""
        self._transcript.border_title = styled(name, agent)
        self._transcript.border_subtitle = "" if seat.state == "idle" else badge(seat.state)
        request = self._request_here()
        if self._request.has_focus and request != self._request.request:
            self._prompt.focus()  # A second `y` must not allow what the person has not seen.
        self._request.ask(request)
        is_question = request is not None and request.kind == "question"
        self._prompt.border_title = styled(f"Answer {name}" if is_question else f"To {name}")
        self._prompt.border_subtitle = {"edits": "edits are allowed", "all": "all is allowed"}.get(
            self.approve or "", ""
        )
        self._prompt.earlier = earlier_prompts(session, seat.repo)

    def _request_here(self) -> Request | None:
        """One that holds the agent up comes before a question."""
        here = (request for request in self._status.requests if request.repo == self.repo)
        return min(here, key=lambda request: request.kind == "question", default=None)

    def _select(self, repo: str | None) -> None:
        if repo != self.repo:
            self.repo, self._wanted_entries, self._transcript.is_following = repo, _ENTRIES, True
            self._wake.set()
        if self.session:
            self._agents.show(self._agents.items, cursor=[seat.repo for seat in self._agents.items].index(repo))
            self._show(self.session)

    @on(Rows.Moved)
    def _moved(self) -> None:
        self._select(seat.repo if (seat := self._agents.current) else None)

    @on(Rows.Chosen)
    def _chosen(self) -> None:
        self._prompt.focus()

    @on(Transcript.TopReached)
    def _load_earlier(self) -> None:
        if self._conversation and self._conversation.has_earlier:
            self._wanted_entries = max(self._conversation.size, len(self._conversation.entries)) + 2 * _ENTRIES
            self._wake.set()

    @on(Prompt.Sent)
    @flow
    async def _send(self, message: Prompt.Sent) -> None:
        repo, request, is_sent = self.repo, self._request.request, False
        self._transcript.is_following = True
        try:
            if request and request.kind == "question":
                await in_thread(answer_request, self.local, request.id, message.text)
                is_sent = True
            elif await self.ready_to_prompt(repo):
                await in_thread(send, self.local, repo, message.text, approve=self.approve)
                is_sent = True
        finally:
            self._wake.set()
            if not is_sent and self.is_attached:
                self._prompt.fill(f"{message.text}\n{self._prompt.text}".strip())

    @on(RequestPanel.Answered)
    @flow
    async def _answer(self, message: RequestPanel.Answered) -> None:
        self._prompt.focus()
        await in_thread(answer_request, self.local, message.request.id, message.answer)
        self._wake.set()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "answer":
            return bool(self._status.requests) or self.plan_is_waiting
        if action == "interrupt":
            agents = (agent for agent in self._status.agents if agent.repo == self.repo)
            return any(
                agent.state in ("queued", "starting", "working", "waiting", "asking", "stalled") for agent in agents
            )
        return super().check_action(action, parameters)

    def action_answer(self) -> None:
        if not (waiting := list(dict.fromkeys(request.repo for request in self._status.requests))):
            self.action_plan()
            return
        if self.repo not in waiting:
            self._select(waiting[0])
        elif self._request.has_focus or (self._request.request and self._request.request.kind == "question"):
            self._select(waiting[(waiting.index(self.repo) + 1) % len(waiting)])
        is_question = self._request.request and self._request.request.kind == "question"
        (self._prompt if is_question else self._request).focus()

    @flow
    async def action_interrupt(self) -> None:
        await in_thread(interrupt, self.local, self.repo)

    def action_step(self, step: int) -> None:
        self._agents.action_move(step)

    def action_read(self, step: int) -> None:
        pane = self._request if self._request.has_focus else self._transcript
        pane.scroll_relative(y=step * max(1, pane.size.height - 2), animate=False)

    def action_retreat(self) -> None:
        if not self._prompt.has_focus:
            self._prompt.focus()
        elif self.repo:
            self._select(None)
        else:
            self.action_back()

    def on_screen_resume(self) -> None:
        if self.session:
            self._show(self.session)


def _nothing_said(repo: str | None) -> str:
    if repo:
        return f"The agent in {repo} has had no work yet. The lead hands it its part, or you can ask it yourself."
    return "Say what you want done. The lead reads every repo, plans, and hands each part to that repo's agent."
