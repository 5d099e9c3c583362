"""The session screen: watching agents, and talking to them."""

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from polyharness.session.events.rollout import RolloutStarted
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.supervisor.conversation import ConversationTail
from polyharness.supervisor.prompting import answer_request
from polyharness.supervisor.protocol import LEAD, Request
from polyharness.supervisor.steering import awaits_approval, earlier_prompts, elsewhere, interrupt, send
from polyharness_tui.feed import SessionFeed
from polyharness_tui.look import badge, styled
from polyharness_tui.screens.page import flow, loader
from polyharness_tui.screens.session_commands import SessionCommands
from polyharness_tui.screens.session_page import ANSWER, DELIVER, REVIEW, SessionPage
from polyharness_tui.widgets.board import BoardRow, draw_plan, draw_row, nothing_said, rows, totals
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading, Pane
from polyharness_tui.widgets.prompt import PromptEditor
from polyharness_tui.widgets.request import RequestPanel
from polyharness_tui.widgets.rows import Rows
from polyharness_tui.widgets.transcript import TranscriptView
from polyharness_tui.work import in_thread

_ALLOWED = {"edits": "edits are allowed", "all": "all is allowed"}


class SessionScreen(SessionCommands):
    """Tell the lead what you want: it plans, and hands each repo's part to that repo's agent. Select a repo to watch
    or talk to its agent. The repos stand in dependency order."""

    AUTO_FOCUS = "#prompt"
    BINDINGS: ClassVar[list[BindingType]] = [
        ANSWER,
        Binding("ctrl+c", "interrupt", "Interrupt", priority=True, tooltip="Cancel this agent's turn"),
        Binding("ctrl+down,alt+down", "step(1)", "Agent", priority=True, tooltip="Select the next; ^↑ the one before"),
        Binding("ctrl+up,alt+up", "step(-1)", priority=True, show=False),
        Binding("ctrl+t", "rollout", "Rollout", tooltip="Its table, canaries and retries"),
        Binding("ctrl+o", "plan", "Plan", tooltip="Edit or approve the plan"),
        REVIEW,
        DELIVER,
        Binding("ctrl+g", "graph", "Graph", tooltip="Who depends on what"),
        Binding("pageup", "read(-1)", "Scroll back", priority=True, show=False),
        Binding("pagedown", "read(1)", priority=True, show=False),
        Binding("escape", "retreat", "Back", show=False, tooltip="To the lead, then to all sessions"),
    ]

    def __init__(self, local: LocalSession, *, prompt: str = "") -> None:
        super().__init__(local)
        self.feed = SessionFeed(self.poly, local, self)
        self._announced: set[str] = set()
        self._heading = Heading()
        self._agents: Rows[BoardRow] = Rows(draw_row, height=2, id="agents", classes="pane")
        self._plan = Pane("Plan", id="plan", classes="fill", can_focus=False)
        self._transcript = TranscriptView(id="conversation", classes="pane fill")
        self._request = RequestPanel(id="request", classes="hidden")
        draft = prompt or self.poly.visited.get(local.id, "")
        self._prompt = PromptEditor(draft, id="prompt", title="To lead", placeholder=PromptEditor.HOW)

    @property
    def is_following(self) -> bool:
        return self._transcript.is_following

    def compose(self) -> ComposeResult:
        yield self._heading
        with Horizontal(classes="fill"):
            yield Vertical(self._agents, self._plan, id="side")
            yield Vertical(self._transcript, self._request, self._prompt)
        yield Keys()

    def on_mount(self) -> None:
        self._agents.border_title = "Agents"
        self._keep_draft()
        self._follow_log()
        self._follow_repos()

    @on(PromptEditor.Changed)
    def _keep_draft(self) -> None:
        self.poly.visited[self.local.id] = self._prompt.text

    @loader
    async def _follow_log(self) -> None:
        await self.feed.follow_log()

    @loader
    async def _follow_repos(self) -> None:
        await self.feed.follow_repos()

    def show_conversation(self, conversation: ConversationTail, *, grown_at_top: bool) -> None:
        empty = nothing_said(self.session, self.repo) if self.session and not conversation.entries else ""
        self._transcript.show(conversation.entries, empty=empty, grown_at_top=grown_at_top)

    def show_session(self) -> None:
        if not (session := self.session) or not self.app.screen_stack:
            return
        self._heading.show(session.name, note=session.intent or "", aside=totals(session, self.feed.board))
        shown = rows(self.feed.board, self.feed.status, elsewhere(self.local, session))
        repos = [row.repo for row in shown]
        if self.repo not in repos:
            self.feed.select(None)
        if shown != self._agents.items:
            place = repos.index(self.repo)
            self._agents.show(shown, cursor=None if place == self._agents.cursor else place)
        waiting = len(self.feed.status.requests)
        self._agents.border_subtitle = styled((f"? {waiting} waiting", "bold yellow")) if waiting else ""
        self._show_plan(session)
        self._show_row(session, shown[repos.index(self.repo)])
        self._announce_requests()
        if not self.is_rollout and session.latest(RolloutStarted) and self.is_active:
            self.is_rollout = True
            self.action_rollout()  # Its table says more than an idle lead does.
        self.app.screen.refresh_bindings()

    def _announce_requests(self) -> None:
        """To a person who is on another screen, or in another window."""
        requests = self.feed.status.requests
        if new := [request for request in requests if request.id not in self._announced]:
            if not self.app.app_focus:
                self.app.bell()
            if isinstance(self.app.screen, SessionPage) and self.app.screen is not self:
                self.poly.tell(f"{new[0].repo or LEAD} is waiting for you. ^n goes there.")
        self._announced = {request.id for request in requests}

    def _show_plan(self, session: Session) -> None:
        steps = session.plan.steps
        self._plan.border_title = f"Plan {sum(step.done for step in steps)}/{len(steps)}" if steps else "Plan"
        held = "? ^o to approve" if steps else "you approve it first"
        self._plan.border_subtitle = styled((held, "yellow")) if awaits_approval(session) else ""
        self._plan.show(draw_plan(session.plan), of=session.plan)

    def _show_row(self, session: Session, row: BoardRow) -> None:
        name = row.repo or LEAD
        self._transcript.border_title = styled(name, f" · {row.who}" if row.who else "")
        self._transcript.border_subtitle = "" if row.state == "idle" else badge(row.state)
        request = self._request_here()
        if self._request.has_focus and request != self._request.request:
            self._prompt.focus()  # A second `y` must not allow what the person has not seen.
        self._request.ask(request)
        is_question = request is not None and request.kind == "question"
        self._prompt.border_title = styled(f"Answer {name}" if is_question else f"To {name}")
        self._prompt.border_subtitle = _ALLOWED.get(self.approve or "", "")
        self._prompt.earlier = earlier_prompts(session, row.repo)

    def _request_here(self) -> Request | None:
        """One that holds the agent up comes before a question."""
        here = (request for request in self.feed.status.requests if request.repo == self.repo)
        return min(here, key=lambda request: request.kind == "question", default=None)

    def _select(self, repo: str | None) -> None:
        if repo != self.repo:
            self._transcript.is_following = True
            self.feed.select(repo)
        if repo in (repos := [row.repo for row in self._agents.items]):
            self._agents.show(self._agents.items, cursor=repos.index(repo))
        self.show_session()

    @on(Rows.Moved)
    def _moved(self) -> None:
        self._select(row.repo if (row := self._agents.current) else None)

    @on(Rows.Chosen)
    def _chosen(self) -> None:
        self._prompt.focus()

    @on(TranscriptView.TopReached)
    def _load_earlier(self) -> None:
        self.feed.load_earlier()

    @on(PromptEditor.Sent)
    @flow
    async def _send(self, message: PromptEditor.Sent) -> None:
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
            self.feed.hurry()
            if not is_sent and self.is_attached:
                self._prompt.fill(f"{message.text}\n{self._prompt.text}".strip())

    @on(RequestPanel.Answered)
    @flow
    async def _answer(self, message: RequestPanel.Answered) -> None:
        self._prompt.focus()
        await in_thread(answer_request, self.local, message.request.id, message.answer)
        self.feed.hurry()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "answer":
            return bool(self.feed.status.requests) or self.plan_is_waiting
        if action == "interrupt":
            return any(agent.repo == self.repo and agent.is_at_work for agent in self.feed.status.agents)
        return super().check_action(action, parameters)

    def action_answer(self) -> None:
        if not (waiting := list(dict.fromkeys(request.repo for request in self.feed.status.requests))):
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
        self.call_after_refresh(self.show_session)  # After whatever a dialog's answer sets in motion.
