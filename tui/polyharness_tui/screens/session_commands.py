"""What a person can do to a session through dialogs, from its keys and from the palette."""

from functools import partial
from typing import Any, ClassVar

from polyharness.agents.menus import COLLABORATION, EFFORT, MODE, MODEL
from polyharness.base.errors import PolyError, did_you_mean
from polyharness.base.text import listed
from polyharness.session.state import Session
from polyharness.session.writing import add_note, plan_lines
from polyharness.supervisor import steering
from polyharness.supervisor.holding import awaits_approval
from polyharness.supervisor.prompting import stop_agents, switch_agent
from polyharness_tui.feed import SessionFeed
from polyharness_tui.look import badge, failure, lines, styled
from polyharness_tui.screens.dialogs import Choose, Confirm, Copyable, Dialog, Write
from polyharness_tui.screens.job import perform
from polyharness_tui.screens.page import PaletteCommand, flow
from polyharness_tui.screens.session_page import SessionPage
from polyharness_tui.widgets.board import draw_plan
from polyharness_tui.work import in_thread, threaded


class SessionCommands(SessionPage):
    EXTRAS: ClassVar[list[PaletteCommand]] = [
        PaletteCommand("Rewind", "Restore all repos to before a turn, or undo that", "rewind"),
        PaletteCommand("Hold for approval", "No work until you approve the plan", "hold"),
        PaletteCommand("Permissions", "See and withdraw what agents may do without asking", "permissions"),
        PaletteCommand("Model", "Pick this agent's model", "model"),
        PaletteCommand("Effort", "Pick how hard it thinks", "effort"),
        PaletteCommand("Copy", "The last answer, a code block or a link", "copy"),
        PaletteCommand("Switch agent", "Use another agent here from the next turn", "switch"),
        PaletteCommand("Note a decision", "Every later agent and coworker is told", "decide"),
        PaletteCommand("Share", "Publish the session to the team's store", "share"),
        PaletteCommand("Add a repo", "By name, URL, or a package that is in use", "add"),
        PaletteCommand("Remove this repo", "Unless that would lose work", "remove"),
        PaletteCommand("Update", "Update the repos to their latest default branches", "update"),
        PaletteCommand("Stop all agents", "Their work so far is kept", "stop"),
        PaletteCommand("Close the session", "Finish it and free its disk space. Its log is kept", "close"),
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
        return bool(self.session and self.session.plan.steps and awaits_approval(self.session))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "rollout":
            return self.is_rollout
        if action == "remove":
            return self.repo is not None
        return action != "hold" or not (self.session and awaits_approval(self.session))

    def action_graph(self) -> None:
        self.app.push_screen(self.poly.graph_screen(self.repo, self.local))

    def action_rollout(self) -> None:
        from polyharness_tui.screens.rollout import RolloutScreen

        self.app.push_screen(RolloutScreen(self.local))

    @flow
    async def action_plan(self) -> None:
        session = await in_thread(self.local.state)
        if awaits_approval(session):
            repos = steering.repos_in_plan(session)
            where = listed(repos) if len(listed(repos)) <= 32 else f"its {len(repos)} repos"
            ways: dict[str, dict[str, Any]] = {
                f"Approve it, and allow edits in {where}": {"edits_in": repos},
                "Approve it, and allow those edits, tests and verify": {"edits_in": repos, "tests": True},
            }
            ways = (ways if repos else {}) | {
                "Approve it, and allow nothing more" if session.plan.steps else "Work without approval": {}
            }
            chosen = await self.app.push_screen_wait(Choose("The plan", draw_plan(session.plan), [*ways, "Edit it"]))
            if chosen is not None and chosen < len(ways) and await self.ready_to_prompt(None):
                await in_thread(steering.start_on_plan, self.local, **list(ways.values())[chosen])
                self.feed.hurry()
            if chosen != len(ways):
                return
        how = ("A step:             1. [ ] REPO: what to do\nA breaking change:  Breaking: REPO", "dim")
        save = partial(steering.rewrite_plan, self.local)
        editor = Write("Edit the plan", how, "Save", threaded(save), text="\n".join(plan_lines(session.plan)))
        if await self.app.push_screen_wait(editor) and awaits_approval(session):
            self.action_plan()

    @flow
    async def action_hold(self) -> None:
        await in_thread(steering.hold_for_approval, self.local)
        self.feed.hurry()

    @flow
    async def action_permissions(self) -> None:
        from polyharness_tui.screens.permissions import review_permissions

        await review_permissions(self.poly, self.local)
        self.feed.hurry()

    def action_model(self, name: str = "") -> None:
        self._pick("Model", (MODEL,), name)

    def action_effort(self, name: str = "") -> None:
        self._pick("Effort", (EFFORT,), name)

    def action_mode(self, name: str = "") -> None:
        self._pick("Mode", (COLLABORATION, MODE), name)

    @flow
    async def _pick(self, title: str, categories: tuple[str, ...], name: str) -> None:
        """Among the agent's own settings. With a `name` the person is not asked."""
        repo = self.repo
        if not await self.ready_to_prompt(repo):
            return
        menus = await perform(self.poly, "Asking the agent", partial(steering.menus_of, self.local, repo))
        settings = [one for one in menus.settings if one.category in categories]
        if not (offers := [(setting, choice) for setting in settings for choice in setting.choices]):
            raise PolyError(
                f"This agent offers no choice of {title.lower()}.", hint="Set it in the agent's own settings."
            )
        if name:
            named = (
                n for n, (_, one) in enumerate(offers) if name.casefold() in (one.value.casefold(), one.name.casefold())
            )
            if (chosen := next(named, None)) is None:
                hint = did_you_mean(name, [one.value for _, one in offers], otherwise=f"/{title.lower()} lists them.")
                raise PolyError(f"This agent has no {title.lower()} {name}.", hint=hint)
        else:
            width = max(len(one.name) for _, one in offers)
            dots = [("● ", "blue") if one.value == setting.current else ("○ ", "dim") for setting, one in offers]
            labels = [
                styled(
                    dot,
                    one.name.ljust(width),
                    (
                        f"  {one.description.removeprefix(f'{one.name} · ') or setting.name * (len(settings) > 1)}",
                        "dim",
                    ),
                )
                for dot, (setting, one) in zip(dots, offers, strict=True)
            ]
            about = (
                f"For {repo or 'the lead'}."
                + " Neither you nor poly is asked about actions that a mode allows." * (MODE in categories)
            )
            now = next((place for place, dot in enumerate(dots) if dot[0] == "● "), 0)
            chosen = await self.app.push_screen_wait(Choose(title, about, labels, cursor=now))
        if chosen is not None:
            await in_thread(steering.choose_setting, self.local, repo, offers[chosen][0], offers[chosen][1].value)
            self.feed.hurry()

    async def action_deliver_with(self, action: str) -> None:
        await self.app.push_screen(screen := self.poly.deliver_screen(self.local))
        await screen.run_action(action)

    @flow
    async def action_switch(self) -> None:
        repo = self.repo
        if agent := await self.choose_agent(f"For {repo or 'the lead'}, from its next turn."):
            await in_thread(switch_agent, self.local, agent, repos=[repo] if repo else [], lead=repo is None)
            self.poly.tell(f"{agent} takes the next turn of {repo or 'the lead'}.")

    @flow
    async def action_decide(self, text: str = "") -> None:
        save = threaded(partial(add_note, self.local, kind="decision"))
        if text:
            await save(text)
        elif not await self.app.push_screen_wait(
            Write("Note a decision", ("What was decided, and why?", "dim"), "Save", save)
        ):
            return
        self.poly.tell("Noted. The review lists it under Decisions.")

    @flow
    async def action_share(self) -> None:
        from polyharness.lifecycle.share import agreeing_to, plan_sharing, share
        from polyharness_tui.screens.missing import obtain_store

        if not await obtain_store(self.poly, self.local):
            return
        plan = await perform(self.poly, "Checking the store", lambda: plan_sharing(self.local))
        if not await self.app.push_screen_wait(Confirm("Share?", lines([plan.describe(lasting=True)]), "Share")):
            return
        ask = agreeing_to(plan)
        shared = await perform(self.poly, "Sharing", lambda: share(self.local, ask=ask))
        withheld = [(f"Withheld {one.repo}/{one.path}: {one.reason}", "yellow") for one in shared.withheld]
        command = f"poly resume {shared.link}"
        self.app.push_screen(Copyable("Shared", lines(["A coworker runs:", (command, "cyan"), *withheld]), command))

    @flow
    async def action_add(self, name: str = "") -> None:
        from polyharness.lifecycle.membership import Added, add_repo
        from polyharness_tui.screens.arrival import install

        added: list[Added] = []

        async def add(text: str) -> None:
            added.append(await perform(self.poly, "Checking out", partial(add_repo, self.local, text.strip())))

        how = ("A repo's name, a URL, or a package that the session uses. @REV pins it.", "dim")
        if not await self.may_run():
            return
        if name:
            await add(name)
        else:
            await self.app.push_screen_wait(Write("Add a repo", how, "Add", add))
        for one in added:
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

        about = "Its workspace is deleted, but work that exists nowhere else is kept. You can resume it later."
        if await self.app.push_screen_wait(Confirm("Close the session?", about, "Close it")):
            closed = await perform(self.poly, "Closing", lambda: close_session(self.local))
            if closed.kept:
                self.poly.tell(f"Kept on this machine until you resume it: {', '.join(closed.kept)}.")
            self.enter(self.poly.home_screen())
            self.poly.visited.discard(self.local.id)

    @flow
    async def action_stop(self) -> None:
        was_running = await in_thread(stop_agents, self.local)
        self.poly.tell("The agents are stopped." if was_running else "No agent was running.")
