"""The session screen: watching agents, and talking to them."""

import heapq
import time
from collections.abc import Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from polyharness.agents import grants
from polyharness.base.errors import PolyError
from polyharness.base.text import shorten
from polyharness.session.events import Event
from polyharness.session.events.rollout import RolloutStarted
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.supervisor.conversation import ConversationTail
from polyharness.supervisor.holding import awaits_approval
from polyharness.supervisor.protocol import ALLOW, LEAD, Queued, Request
from polyharness.supervisor.steering import earlier_prompts, elsewhere, interrupt, take_back
from polyharness_tui.alerts import Alerts
from polyharness_tui.feed import SessionFeed
from polyharness_tui.look import Piece, badge, cell, styled
from polyharness_tui.names import told_apart
from polyharness_tui.screens.copying import things_to_copy
from polyharness_tui.screens.dialogs import Choose
from polyharness_tui.screens.page import flow, loader
from polyharness_tui.screens.requests import answer, next_request
from polyharness_tui.screens.session_page import ANSWER, DELIVER, REVIEW, SessionPage
from polyharness_tui.screens.session_prompt import SessionPrompt
from polyharness_tui.widgets.activity import Activity, draw_vitals
from polyharness_tui.widgets.board import BoardRow, draw_plan, nothing_said, rows, totals
from polyharness_tui.widgets.entries import Viewpoint
from polyharness_tui.widgets.keys import Keys
from polyharness_tui.widgets.panes import Heading, Pane
from polyharness_tui.widgets.prompt import PromptEditor
from polyharness_tui.widgets.request import RequestPanel
from polyharness_tui.widgets.rows import Rows
from polyharness_tui.widgets.side import Board, SidePane
from polyharness_tui.widgets.transcript import TranscriptView
from polyharness_tui.work import in_thread

_TWICE_SECONDS, _SETTLING_SECONDS = 0.8, 0.3
_WIDE = 70
_MEANT_AS_ANSWERS = ("y", "a", "n", "r", "yes", "no")


class SessionScreen(SessionPrompt):
    """Tell the lead what you want: it plans, and hands each repo's part to that repo's agent. Select a repo to watch
    or talk to its agent. The repos are listed in dependency order."""

    AUTO_FOCUS = "#prompt"
    BINDINGS: ClassVar[list[BindingType]] = [
        ANSWER,
        Binding("ctrl+y", "allow", "Allow", priority=True, show=False, tooltip="Allow the request that is shown, once"),
        Binding("escape", "interrupt", "Interrupt", tooltip="Stop this agent's turn. Queued prompts run next"),
        Binding(
            "ctrl+c", "cancel", "Clear", priority=True, show=False, tooltip="Interrupt the agent, or clear the prompt"
        ),
        Binding(
            "ctrl+down,alt+down",
            "step(1)",
            "Agent",
            priority=True,
            tooltip="Select the next agent; ^↑ selects the previous one",
        ),
        Binding("ctrl+up,alt+up", "step(-1)", priority=True, show=False),
        Binding("ctrl+t", "rollout", "Rollout", tooltip="Show the rollout's repos, canaries and retries"),
        Binding("ctrl+o", "plan", "Plan", tooltip="Edit or approve the plan"),
        REVIEW,
        DELIVER,
        Binding("ctrl+g", "graph", "Graph", tooltip="Who depends on what"),
        Binding("f2", "side", "Side pane", show=False, tooltip="Widen it, hide it, or bring it back"),
        Binding("pageup", "read(-1)", "Scroll back", priority=True, show=False),
        Binding("pagedown", "read(1)", priority=True, show=False),
        Binding(
            "shift+tab", "mode", "Mode", priority=True, show=False, tooltip="Change the agent's mode, such as plan mode"
        ),
        Binding("ctrl+x", "editor", "Editor", priority=True, show=False, tooltip="Write the prompt in $EDITOR"),
        Binding(
            "ctrl+v", "paste_image", "Image", priority=True, show=False, tooltip="Attach the image on the clipboard"
        ),
        Binding("ctrl+f", "history", "History", priority=True, show=False, tooltip="Find an earlier prompt"),
        Binding(
            "ctrl+s", "back", "Sessions", show=False, tooltip="Go to the list of sessions. The agents keep running"
        ),
        Binding("escape", "retreat", "Back to the lead", show=False),
    ]

    def __init__(self, local: LocalSession, *, prompt: str = "") -> None:
        super().__init__(local, prompt)
        self.feed = SessionFeed(self.poly, local, self)
        self._alerts = Alerts()
        self._heading = Heading()
        self._agents = Board()
        self._plan = Pane("Plan", id="plan", classes="fill")
        self._transcript = TranscriptView(id="conversation", classes="pane fill")
        self._activity = Activity()
        self._request = RequestPanel(id="request", classes="hidden")
        self._entries: Sequence[Event] = ()
        self._answered: set[str] = set()
        """The supervisor's status can be a moment behind."""
        self._returns_to_lead = False
        self._escaped_at = 0.0
        self._conversation_folder = str((local.workspace or local.folder).resolve())

    @property
    def has_requests(self) -> bool:
        return bool(self._waiting)

    @property
    def _waiting(self) -> list[Request]:
        return [request for request in self.feed.status.requests if request.id not in self._answered]

    @property
    def _queued(self) -> list[Queued]:
        return [message for message in self.feed.status.queued if message.repo == self.repo]

    @property
    def is_following(self) -> bool:
        return self._transcript.is_following

    def compose(self) -> ComposeResult:
        yield self._heading
        with Horizontal(classes="fill"):
            yield SidePane(self._agents, self._plan)
            yield Vertical(self._transcript, self._activity, self._request, self.menu, self.prompt)
        yield Keys()

    def on_mount(self) -> None:
        self._agents.border_title = "Agents"
        self.poly.visited.add(self.local.id)
        self._follow_log()
        self._follow_repos()
        self._follow_checks()

    def on_unmount(self) -> None:
        self.poly.name_window("")
        if self.shell_job:
            self.shell_job.cancel()

    def on_resize(self) -> None:
        self.call_after_refresh(self.show_session)

    @loader
    async def _follow_checks(self) -> None:
        await self.feed.follow_checks()

    @loader
    async def _follow_log(self) -> None:
        await self.feed.follow_log()

    @loader
    async def _follow_repos(self) -> None:
        await self.feed.follow_repos()

    def show_conversation(self, conversation: ConversationTail, *, grown_at_top: bool) -> None:
        if conversation.entries is not self._entries or not conversation.entries:
            self._entries = conversation.entries
            self._transcript.view = Viewpoint(conversation.repo is None, self._conversation_folder)
            self._show_entries(grown_at_top=grown_at_top)

    def show_shell_runs(self) -> None:
        self._show_entries()
        self.show_session()

    def _show_entries(self, *, grown_at_top: bool = False) -> None:
        runs = self.shell_runs.get(self.repo)
        entries = list(heapq.merge(self._entries, runs, key=lambda entry: entry.time)) if runs else self._entries
        empty = nothing_said(self.session, self.repo) if self.session and not entries else ""
        self._transcript.show(entries, empty=empty, grown_at_top=grown_at_top)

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
        self._show_request()
        self._show_prompt(session)
        self._announce(session)
        if not self.is_rollout and session.latest(RolloutStarted) and self.is_active:
            self.is_rollout = True
            self.action_rollout()  # Its table says more than an idle lead does.
        self.app.screen.refresh_bindings()

    def _announce(self, session: Session) -> None:
        """To a person who is on another screen, or in another window."""
        status = self.feed.status
        for kind, text in self._alerts.news(session, status):
            self.poly.alert(f"{session.name}: {text}")
            if kind == "delivery" or (isinstance(self.app.screen, SessionPage) and self.app.screen is not self):
                self.poly.tell(text + " ^n answers." * (kind == "request"))
        sign = "? " if status.requests or self.plan_is_waiting else "● " if status.jobs else ""
        self.poly.name_window(f"{sign}{session.name} · poly")

    def _show_plan(self, session: Session) -> None:
        steps = session.plan.steps
        self._plan.border_title = f"Plan {sum(step.done for step in steps)}/{len(steps)}" if steps else "Plan"
        held = "? ^o to approve" if steps else "you approve it first"
        self._plan.border_subtitle = styled((held, "yellow")) if awaits_approval(session) else ""
        self._plan.show(draw_plan(session.plan), of=session.plan)

    def _show_row(self, session: Session, row: BoardRow) -> None:
        name = row.repo or LEAD
        self._transcript.border_title = styled(name, f" · {row.who}" if row.who else "")
        vitals = next((one for one in self.feed.status.vitals if one.repo == row.repo), None)
        is_plain = row.state in ("idle", "queued", "working", "starting", "waiting", "asking")  # Those show below.
        parts = [
            draw_vitals(vitals, is_wide=self._transcript.size.width > _WIDE),
            None if is_plain else badge(row.state),
        ]
        self._transcript.border_subtitle = styled(" · ").join(filter(None, parts))
        self._activity.show(self.feed.status, row.repo, self._name_of)

    def _name_of(self, repo: str | None) -> str:
        names = told_apart(self.session.repos if self.session else (), max(12, self._transcript.size.width // 3))
        return names.get(repo, repo) if repo else LEAD

    def _show_request(self, wanted: Request | None = None) -> None:
        """Whoever asks, it is shown here, so that answering never changes who the next prompt goes to."""
        waiting = self._waiting
        request = wanted or next_request(waiting, self._request.request, self.repo)
        if self.focused is self._request and request is None:
            self.prompt.focus()
        asker = self._name_of(request.repo) if request else ""
        self._request.ask(request, asker, behind=len(waiting) - 1, is_here=bool(request and request.repo == self.repo))

    def _show_prompt(self, session: Session) -> None:
        name, granted = self.repo or LEAD, self.feed.records.grants
        with_output = ", with your command's output" * self.has_output_for(self.repo)
        self.prompt.border_title = styled(f"Answer {name}" if self._question_here else f"To {name}{with_output}")
        allowed: Piece = (f"allowed: {grants.summary(granted)}", "bold red" if grants.EVERYTHING in granted else "")
        self.prompt.border_subtitle = styled(
            allowed if granted else "asks about everything" * self.feed.records.asks_to_read
        )
        logged = earlier_prompts(session, self.repo)
        latest = [text for text in self.drafts.earlier[-1:] if not any(one.startswith(text) for one in logged)]
        self.prompt.earlier, self.prompt.has_queue = [*logged, *latest], bool(self._queued)

    @property
    def _question_here(self) -> Request | None:
        request = self._request.request
        return request if request and request.kind == "question" and request.repo == self.repo else None

    def _select(self, repo: str | None) -> None:
        if repo != self.repo:
            self._transcript.is_following = True
            self.feed.select(repo)
            self._returns_to_lead = False
        if repo in (repos := [row.repo for row in self._agents.items]):
            self._agents.show(self._agents.items, cursor=repos.index(repo))
        self.show_session()

    @on(Rows.Moved, "#agents")
    def _moved(self) -> None:
        self._select(row.repo if (row := self._agents.current) else None)

    @on(Rows.Chosen)
    def _chosen(self, message: Rows.Chosen) -> None:
        self.prompt.focus()
        if message.rows is self.menu:
            self.app.simulate_key("tab")

    @on(TranscriptView.TopReached)
    def _load_earlier(self) -> None:
        self.feed.load_earlier()

    @on(PromptEditor.Sent)
    @flow
    async def _send(self, message: PromptEditor.Sent) -> None:
        repo, text, shown, is_taken = self.repo, message.text, self._request.request, False
        self._transcript.is_following = True
        try:
            if (question := self._question_here) and text[0] not in "/!":
                is_taken = await self._give(question, text)
            elif shown and shown.kind != "question" and text.lower() in _MEANT_AS_ANSWERS:
                self._request.focus()  # Sent, it would be a paid turn. As an answer, it could be a slip.
                is_taken = True
            else:
                self._activity.is_sending = text[0] not in "/!"
                self.show_session()
                is_taken = await self.submit(repo, text)
                self.drafts.keep(text)
        finally:
            self._activity.is_sending = False
            if self.is_attached:
                self.set_timer(_SETTLING_SECONDS, self.show_session)
            self.feed.hurry()
            if not is_taken and self.is_attached:
                self.prompt.fill(f"{text}\n{self.prompt.whole_text}".strip())

    @on(PromptEditor.QueueWanted)
    @flow
    async def _take_back(self) -> None:
        for message in self._queued[-1:]:
            if await in_thread(take_back, self.local, message):
                self.prompt.fill(f"{message.text}\n{self.prompt.whole_text}".strip())
            else:
                self.poly.tell("Too late: the agent has already received it.")
        self.feed.hurry()

    @on(RequestPanel.Answered)
    @flow
    async def _answer(self, message: RequestPanel.Answered) -> None:
        if message.request.id not in self._answered:
            await self._give(message.request, message.answer)

    async def _give(self, request: Request, text: str | None) -> bool:
        self._answered.add(request.id)
        is_given = False
        try:
            is_given = await answer(self.poly, self.local, request, text)
        finally:
            if not is_given:
                self._answered.discard(request.id)
        if is_given and self._returns_to_lead:
            self._select(None)
        self.feed.hurry()
        self.show_session()
        return is_given

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "answer":
            return self.has_requests or self.plan_is_waiting
        if action == "allow":
            return bool(self._request.request and self._request.request.kind == "permission")
        if action == "interrupt":  # From another pane, Escape only leads back to the prompt.
            return self._can_interrupt and self.focused is self.prompt
        return super().check_action(action, parameters)

    @property
    def _can_interrupt(self) -> bool:
        return bool(self.shell_job) or any(one.repo == self.repo and one.is_at_work for one in self.feed.status.agents)

    def action_answer(self) -> None:
        """Again, it goes on to the next request."""
        if not ((waiting := self._waiting) and (request := self._request.request)):
            self.action_plan()
            return
        if request in waiting and (self._request.has_focus or (self._question_here and not request.choices)):
            request = waiting[(waiting.index(request) + 1) % len(waiting)]
            self._show_request(request)
        if request.kind != "question" or request.choices:
            self._request.focus()
            return
        was_with_lead = self.repo is None or self._returns_to_lead
        self._select(request.repo)
        self._returns_to_lead = was_with_lead
        self.prompt.focus()

    def action_allow(self) -> None:
        self._request.action_answer(ALLOW)

    @flow
    async def action_interrupt(self) -> None:
        if self.shell_job:
            self.shell_job.cancel()
        else:
            await in_thread(interrupt, self.local, self.repo)
            self.feed.hurry()

    def action_cancel(self) -> None:
        if self._can_interrupt:
            self.action_interrupt()
        elif text := self.get_selected_text() or self.prompt.selected_text:
            self.poly.copy(text)
            self.clear_selection()
        elif self.prompt.text or self.has_output_for(self.repo):
            if self.prompt.text.strip():
                self.drafts.keep(self.prompt.whole_text)
            else:
                self.drop_output()
            self.prompt.fill("")
            self.show_session()
        else:
            self.poly.action_help_quit()

    @flow
    async def action_copy(self) -> None:
        things = list(things_to_copy(self.session, self.repo, self._entries)) if self.session else []
        if not things:
            raise PolyError("There is nothing to copy yet.", hint="Drag over any text to copy that.")
        width = max(len(what) for what, _ in things) + 2
        labels = [styled(cell(what, width), (shorten(text, 200), "dim")) for what, text in things]
        chosen = await self.app.push_screen_wait(Choose("Copy", "", labels)) if len(things) > 1 else 0
        if chosen is not None:
            self.poly.copy(things[chosen][1])

    def action_side(self) -> None:
        self.query_one(SidePane).turn()

    def action_rewind(self) -> None:
        from polyharness_tui.screens.rewind import RewindScreen

        self.app.push_screen(RewindScreen(self.local, self._ask_again))

    def _ask_again(self, repo: str | None, prompt: str) -> None:
        """A prompt that was rewound comes back to be edited, unless another is being written."""
        if not self.prompt.text.strip():
            self._select(repo)
            self.prompt.fill(prompt)

    def action_step(self, step: int) -> None:
        self._agents.action_move(step)

    def action_read(self, step: int) -> None:
        pane = self._request if self._request.has_focus else self._transcript
        pane.scroll_relative(y=step * max(1, pane.size.height - 2), animate=False)

    def action_retreat(self) -> None:
        if not self.prompt.has_focus:
            self.prompt.focus()
        elif self.repo:
            self._select(None)
        elif time.monotonic() - self._escaped_at < _TWICE_SECONDS:
            self._escaped_at = 0
            self.app.clear_notifications()
            self.action_rewind()
        else:
            self._escaped_at = time.monotonic()
            self.notify("Esc again rewinds. ^s goes to the list of sessions.", timeout=2)

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self.show_session)  # After whatever a dialog's answer sets in motion.
