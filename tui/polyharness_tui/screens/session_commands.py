"""What a person can do to a session through dialogs, from its keys and from the palette."""

from functools import partial
from typing import ClassVar

from polyharness.agents.permissions import Approve
from polyharness.session.state import Session
from polyharness.session.writing import add_note, plan_lines
from polyharness.supervisor import steering
from polyharness.supervisor.prompting import stop_agents, switch_agent
from polyharness_tui.feed import SessionFeed
from polyharness_tui.look import badge, failure, lines, styled
from polyharness_tui.screens.dialogs import Choose, Confirm, Dialog, Write
from polyharness_tui.screens.job import perform
from polyharness_tui.screens.page import PaletteCommand, flow
from polyharness_tui.screens.session_page import SessionPage
from polyharness_tui.widgets.board import draw_plan
from polyharness_tui.work import in_thread, threaded

_POLICIES: dict[Approve, str] = {
    "ask": "Ask me about everything",
    "edits": "Allow edits of source files, and ask about the rest",
    "all": "Allow everything, commands included",
}


class SessionCommands(SessionPage):
    EXTRAS: ClassVar[list[PaletteCommand]] = [
        PaletteCommand("Hold for approval", "No work until you approve the plan", "hold"),
        PaletteCommand("Permissions", "What agents may do without asking", "permissions"),
        PaletteCommand("Switch agent", "Another takes this place from its next turn", "switch"),
        PaletteCommand("Note a decision", "Every later agent and coworker is told", "decide"),
        PaletteCommand("Share", "Publish the session to the team's store", "share"),
        PaletteCommand("Add a repo", "By name, URL, or a package that is in use", "add"),
        PaletteCommand("Remove this repo", "Unless that would lose work", "remove"),
        PaletteCommand("Update", "Move onto the latest default branches", "update"),
        PaletteCommand("Stop all agents", "Their work so far is kept", "stop"),
        PaletteCommand("Close the session", "Finish it and free the disk. Its log stays", "close"),
    ]

    feed: SessionFeed
    is_rollout = False

    @property
    def session(self) -> Session | None:
        return self.feed.session

    @property
    def repo(self) -> str | None:
        """Whose agent is selected. None is the lead."""
        return self.feed.repo

    @property
    def plan_is_waiting(self) -> bool:
        return bool(self.session and self.session.plan.steps and steering.awaits_approval(self.session))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "rollout":
            return self.is_rollout
        if action == "remove":
            return self.repo is not None
        return action != "hold" or not (self.session and steering.awaits_approval(self.session))

    def action_graph(self) -> None:
        self.app.push_screen(
            self.poly.graph_screen(self.repo or next(iter(self.session.repos if self.session else ()), None))
        )

    def action_rollout(self) -> None:
        from polyharness_tui.screens.rollout import RolloutScreen

        self.app.push_screen(RolloutScreen(self.local))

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
        how = ("A step:             1. [ ] REPO: what to do\nA breaking change:  Breaking: REPO", "dim")
        save = partial(steering.rewrite_plan, self.local)
        editor = Write("Edit the plan", how, "Save", threaded(save), text="\n".join(plan_lines(session.plan)))
        if await self.app.push_screen_wait(editor) and steering.awaits_approval(session):
            self.action_plan()

    @flow
    async def action_hold(self) -> None:
        await in_thread(steering.hold_for_approval, self.local)
        self.feed.hurry()

    @flow
    async def action_permissions(self) -> None:
        about = "For your prompts, comments and fixes until you quit, and all that follows from them."
        chosen = await self.app.push_screen_wait(Choose("Permissions", about, list(_POLICIES.values())))
        if chosen is not None:
            self.poly.permissions[self.local.id] = list(_POLICIES)[chosen]

    @flow
    async def action_switch(self) -> None:
        repo = self.repo
        if agent := await self.choose_agent(f"For {repo or 'the lead'}, from its next turn."):
            await in_thread(switch_agent, self.local, agent, repos=[repo] if repo else [], lead=repo is None)
            self.poly.tell(f"{agent} takes the next turn of {repo or 'the lead'}.")

    @flow
    async def action_decide(self) -> None:
        save = threaded(partial(add_note, self.local, kind="decision"))
        if await self.app.push_screen_wait(
            Write("Note a decision", ("What was decided, and why?", "dim"), "Save", save)
        ):
            self.poly.tell("Noted. The review lists it under Decisions.")

    @flow
    async def action_share(self) -> None:
        from polyharness.lifecycle.share import agreeing_to, plan_sharing, share

        plan = await perform(self.poly, "Checking the store", lambda: plan_sharing(self.local))
        if not await self.app.push_screen_wait(Confirm("Share?", lines([plan.describe(lasting=True)]), "Share")):
            return
        ask = agreeing_to(plan)
        shared = await perform(self.poly, "Sharing", lambda: share(self.local, ask=ask))
        withheld = [(f"Withheld {one.repo}/{one.path}: {one.reason}", "yellow") for one in shared.withheld]
        self.app.push_screen(
            Dialog("Shared", lines(["A coworker runs:", (f"poly resume {shared.link}", "cyan"), *withheld]))
        )

    @flow
    async def action_add(self) -> None:
        from polyharness.lifecycle.membership import Added, add_repo
        from polyharness_tui.screens.arrival import install

        added: list[Added] = []

        async def add(text: str) -> None:
            added.append(await perform(self.poly, "Checking out", partial(add_repo, self.local, text.strip())))

        how = ("A repo's name, a URL, or a package that the session uses. @REV pins it.", "dim")
        if not await self.may_run():
            return
        if await self.app.push_screen_wait(Write("Add a repo", how, "Add", add)):
            (one,) = added
            await install(self.poly, self.local, one.to_install)

    @flow
    async def action_remove(self) -> None:
        from polyharness.lifecycle.membership import remove_repos

        repo = self.repo or ""
        question = Confirm(f"Remove {repo}?", "Its agent stops, and its checkout is deleted.", "Remove")
        if await self.app.push_screen_wait(question):
            await perform(self.poly, "Removing", lambda: remove_repos(self.local, [repo]))

    @flow
    async def action_update(self) -> None:
        from polyharness.lifecycle.update import update_session

        updates = await perform(self.poly, "Updating", lambda: update_session(self.local))
        rows = [styled(badge(one.state), f"  {one.repo}  ", failure(one.error) if one.error else "") for one in updates]
        self.app.push_screen(Dialog("The latest default branches", lines(rows)))

    @flow
    async def action_close(self) -> None:
        from polyharness.lifecycle.close import close_session

        about = "Its workspace goes, but what cannot be made again is kept. It can be resumed later."
        if await self.app.push_screen_wait(Confirm("Close the session?", about, "Close it")):
            closed = await perform(self.poly, "Closing", lambda: close_session(self.local))
            if closed.kept:
                self.poly.tell(f"Kept on this machine until you resume it: {', '.join(closed.kept)}.")
            self.enter(self.poly.home_screen())
            self.poly.visited.pop(self.local.id, None)

    @flow
    async def action_stop(self) -> None:
        was_running = await in_thread(stop_agents, self.local)
        self.poly.tell("The agents are stopped." if was_running else "No agent was running.")
