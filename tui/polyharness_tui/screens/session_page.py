"""What the screens about one session share."""

from textual.binding import Binding

from polyharness.agents.catalogue import NotInstalledError
from polyharness.agents.choice import NoAgentChosenError, NoAgentError
from polyharness.session.local import LocalSession
from polyharness.supervisor import steering
from polyharness.supervisor.prompting import switch_agent
from polyharness.supervisor.protocol import Request
from polyharness.supervisor.steering import PresentAudience
from polyharness_tui.look import styled
from polyharness_tui.screens.dialogs import Choose
from polyharness_tui.screens.job import JobDialog
from polyharness_tui.screens.missing import obtain_agent
from polyharness_tui.screens.page import Page
from polyharness_tui.work import in_thread

ANSWER = Binding("ctrl+n", "answer", "Answer", tooltip="Answer whoever is waiting for you")
REVIEW = Binding("ctrl+r", "review", "Review", tooltip="Summary, decisions and the diff")
DELIVER = Binding("ctrl+d", "deliver", "Deliver", priority=True, tooltip="Verify, pull requests, CI and landing")


class SessionPage(Page):
    """A screen about one session."""

    def __init__(self, local: LocalSession) -> None:
        super().__init__()
        self.local = local

    @property
    def _conversation_below(self) -> "SessionPage | None":
        below = self.app.screen_stack[: self.app.screen_stack.index(self)] if self in self.app.screen_stack else []
        return next((one for one in below if isinstance(one, SessionPage) and one.local.id == self.local.id), None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "answer" or bool((below := self._conversation_below) and below.check_action(action, ()))

    def action_answer(self) -> None:
        """Requests are answered over this screen. The plan is approved beside the conversation."""
        if (below := self._conversation_below) and below.has_requests:
            self.put_requests()
        elif below:
            below.pop_until_active()
            below.call_after_refresh(below.action_answer)

    @property
    def has_requests(self) -> bool:
        return False

    def put_requests(self) -> None:
        from polyharness_tui.screens.requests import RequestDialog

        if not any(isinstance(screen, RequestDialog) for screen in self.app.screen_stack):
            self.app.push_screen(RequestDialog(self.local))

    def action_review(self) -> None:
        self.app.push_screen(self.poly.review_screen(self.local))

    def action_deliver(self) -> None:
        self.app.push_screen(self.poly.deliver_screen(self.local))

    async def may_run(self) -> bool:
        from polyharness_tui.screens.arrival import obtain_trust

        return await obtain_trust(self.poly, self.local)

    async def ready_to_prompt(self, repo: str | None) -> bool:
        """After asking for whatever is missing: consent to run the code, a choice of agent, and its adapter."""
        from polyharness_tui.screens.arrival import ensure_adapter

        if not await self.may_run():
            return False
        try:
            await in_thread(steering.agent_in, self.local, repo)
        except NotInstalledError as error:
            return await ensure_adapter(self.poly, error.agent)
        except NoAgentError:
            return bool(await obtain_agent(self.poly)) and await self.ready_to_prompt(repo)
        except NoAgentChosenError:
            if not (agent := await self.choose_agent("It leads, and works in every repo.")):
                return False
            await in_thread(switch_agent, self.local, agent)
        return True

    async def choose_agent(self, why: str, *, outsiders_first: bool = False) -> str | None:
        from polyharness_tui.screens.arrival import ensure_adapter

        if not await obtain_agent(self.poly):
            return None
        involved = await in_thread(steering.agents_involved, self.local)
        agents = await in_thread(steering.usable_agents, self.home)
        agents.sort(key=lambda agent: outsiders_first and agent.name in involved)
        labels = [styled(one.label, ("  has worked on this" * (one.name in involved), "dim")) for one in agents]
        chosen = await self.app.push_screen_wait(Choose("Which agent?", why, labels))
        return agents[chosen].name if chosen is not None and await ensure_adapter(self.poly, agents[chosen]) else None


class Asking(PresentAudience):
    """Puts agents' requests to the person while an operation waits for those agents."""

    answers_later = True

    def __init__(self, page: SessionPage) -> None:
        self._page, self._app = page, page.app

    def answer(self, request: Request) -> None:
        """Called from the operation's thread."""
        if request.holds_turn:
            self._app.call_from_thread(self._put)

    def _put(self) -> None:
        """Once the work has gone to the background the person may be typing, and `^n` leads to the request."""
        if isinstance(self._app.screen, JobDialog):
            self._page.put_requests()
