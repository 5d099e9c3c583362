"""What a person can do to a session through dialogs, from its keys and from the palette."""

from functools import partial
from typing import ClassVar

from polyharness.agents.choice import NoAgentChosenError
from polyharness.agents.permissions import Approve
from polyharness.operations.agents import steering
from polyharness.operations.agents.prompting import stop_agents, switch_agent
from polyharness.operations.sessions.writing import add_note
from polyharness.session.local import LocalSession
from polyharness.session.plan_text import plan_lines
from polyharness.session.state import Session
from polyharness_tui.look import lines, styled
from polyharness_tui.screens.dialogs import Choose, Confirm, Dialog, Write
from polyharness_tui.screens.job import perform
from polyharness_tui.screens.page import Page, flow
from polyharness_tui.widgets.board import draw_plan
from polyharness_tui.work import in_thread, threaded

_POLICIES: dict[Approve, str] = {
    "ask": "Ask me about everything",
    "edits": "Allow edits of source files, and ask about the rest",
    "all": "Allow everything, commands included",
}


class SessionPage(Page):
    """A screen about one session."""

    def __init__(self, local: LocalSession) -> None:
        super().__init__()
        self.local = local

    async def may_run(self) -> bool:
        from polyharness_tui.screens.arrival import obtain_trust

        return await obtain_trust(self.poly, self.local)

    async def ready_to_prompt(self, repo: str | None) -> bool:
        """After asking for whatever is missing: consent to run the code, and a choice of agent."""
        if not await self.may_run():
            return False
        try:
            await in_thread(steering.agent_in, self.local, repo)
        except NoAgentChosenError:
            if not (agent := await self.choose_agent("It leads, and works in every repo.")):
                return False
            await in_thread(switch_agent, self.local, agent)
        return True

    async def choose_agent(self, why: str, *, outsiders_first: bool = False) -> str | None:
        involved = await in_thread(steering.agents_involved, self.local)
        agents = [agent for agent in await in_thread(steering.offered_agents, self.home) if agent.installed]
        agents.sort(key=lambda agent: outsiders_first and agent.name in involved)
        labels = [styled(one.title, ("  has worked on this" * (one.name in involved), "dim")) for one in agents]
        chosen = await self.app.push_screen_wait(Choose("Which agent?", why, labels))
        return None if chosen is None or not agents else agents[chosen].name


class SessionCommands(SessionPage):
    EXTRAS: ClassVar[list[tuple[str, str, str]]] = [
        ("Hold for approval", "The lead delegates nothing until you approve its plan", "hold"),
        ("Permissions", "What agents may do without asking", "permissions"),
        ("Switch agent", "Another agent takes this place from its next turn", "switch"),
        ("Note a decision", "Every later agent and coworker is told", "decide"),
        ("Share", "Publish the session to the team's store", "share"),
        ("Stop all agents", "Their work so far is kept", "stop"),
    ]

    session: Session | None = None
    repo: str | None = None
    """Whose agent is selected. None is the lead."""
    approve: Approve | None = None

    @property
    def plan_is_waiting(self) -> bool:
        return bool(self.session and self.session.plan.steps and steering.awaits_approval(self.session))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "hold" or not (self.session and steering.awaits_approval(self.session))

    def action_graph(self) -> None:
        from polyharness_tui.screens.graph import GraphScreen

        self.app.push_screen(GraphScreen(self.repo or next(iter(self.session.repos if self.session else ()), None)))

    def action_review(self) -> None:
        from polyharness_tui.screens.review import ReviewScreen

        self.app.push_screen(ReviewScreen(self.local))

    def action_deliver(self) -> None:
        from polyharness_tui.screens.deliver import DeliverScreen

        self.app.push_screen(DeliverScreen(self.local))

    @flow
    async def action_plan(self) -> None:
        session = await in_thread(self.local.state)
        if steering.awaits_approval(session):
            choices = ["Approve it, and start the work" if session.plan.steps else "Work without approval", "Edit it"]
            chosen = await self.app.push_screen_wait(Choose("The plan", draw_plan(session.plan), choices))
            if chosen == 0 and await self.ready_to_prompt(None):
                await in_thread(steering.start_on_plan, self.local, approve=self.approve)
            if chosen != 1:
                return
        how = ("A step is `- [ ] REPO: what to do`. `Breaking: REPO` declares a breaking change.", "dim")
        save = partial(steering.rewrite_plan, self.local)
        editor = Write("Edit the plan", how, "Save", threaded(save), text="\n".join(plan_lines(session.plan)))
        if await self.app.push_screen_wait(editor) and steering.awaits_approval(session):
            self.action_plan()

    @flow
    async def action_hold(self) -> None:
        await in_thread(steering.hold_for_approval, self.local)

    @flow
    async def action_permissions(self) -> None:
        about = "For the prompts that you send from this screen, and all that follows from them."
        chosen = await self.app.push_screen_wait(Choose("Permissions", about, list(_POLICIES.values())))
        if chosen is not None:
            self.approve = list(_POLICIES)[chosen]

    @flow
    async def action_switch(self) -> None:
        repo = self.repo
        if agent := await self.choose_agent(f"For {repo or 'the lead'}, from its next turn."):
            await in_thread(switch_agent, self.local, agent, repos=[repo] if repo else [], lead=repo is None)

    def action_decide(self) -> None:
        save = partial(add_note, self.local, kind="decision")
        self.app.push_screen(Write("Note a decision", ("What was decided, and why?", "dim"), "Save", threaded(save)))

    @flow
    async def action_share(self) -> None:
        from polyharness.operations.handoff.share import share

        if not await self.app.push_screen_wait(Confirm("Share?", "Its code and log go to the team's store.", "Share")):
            return
        shared = await perform(self.poly, "Sharing", lambda progress: share(self.local, progress=progress))
        withheld = [(f"Withheld {one.repo}/{one.path}: {one.reason}", "yellow") for one in shared.withheld]
        self.app.push_screen(Dialog("Shared", lines([(f"poly resume {shared.link}", "cyan"), *withheld])))

    @flow
    async def action_stop(self) -> None:
        was_running = await in_thread(stop_agents, self.local)
        self.poly.tell("The agents are stopped." if was_running else "No agent was running.")
