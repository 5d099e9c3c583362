"""What clients can ask of the supervisor. Each method in CALLS is the far end of one in client.py."""

import secrets
from contextlib import suppress

from polyharness.agents.catalogue import Agent, installed_agent
from polyharness.agents.choice import NoAgentChosenError, agent_for
from polyharness.agents.menus import Menus
from polyharness.agents.permissions import Policy
from polyharness.agents.records import read_records
from polyharness.base.errors import PolyError, UsageError
from polyharness.session.events import Author
from polyharness.session.events.review import PlanApproval
from polyharness.session.events.turns import MessageSent, QuestionAnswered, QuestionAsked
from polyharness.session.local import current_person
from polyharness.supervisor.inbox import LeadInbox
from polyharness.supervisor.live import LiveSession
from polyharness.supervisor.messages import INTERRUPTED, PersonMessages
from polyharness.supervisor.protocol import (
    ALLOW,
    LEAD,
    PERSON,
    Message,
    OutsideCaller,
    Report,
    Request,
    Status,
    TurnResult,
)
from polyharness.supervisor.requests import OpenRequest
from polyharness.supervisor.scheduler import Scheduler
from polyharness.supervisor.states import open_questions
from polyharness.supervisor.tuning import Tuning
from polyharness.supervisor.turns import LiveTurn, TurnChain

CALLS = (
    *("prompt", "answer", "results", "cancel", "stop_agent", "refresh", "status", "environment"),
    *("say", "take_back", "interrupt", "menus", "choose", "ask_about_everything"),
    *("delegate", "wait", "abandon_wait", "send_message", "confirm"),
)

_LONGEST_CHAIN = 20


class Service:
    def __init__(self, live: LiveSession) -> None:
        self.scheduler = Scheduler(live)
        self.scheduler.on_turn_over = self._turn_over
        self._live = live
        self._inbox = LeadInbox(live)
        self._messages = PersonMessages(live, self.scheduler, self._inbox, self._agent_for)
        self._tuning = Tuning(live, self.scheduler)
        for question in open_questions(live.session):
            live.requests.post(OpenRequest(question, None))

    async def prompt(
        self, id: str, prompts: list[tuple[str | None, str]], policy: Policy, environment: dict[str, str] | None
    ) -> None:
        self._live.adopt(environment)
        await self._live.refresh()
        asked = [(self._repo(repo), _said(text)) for repo, text in prompts]
        job = TurnChain(policy, wakes_lead=any(repo is None for repo, _ in asked), id=id)
        turns = [LiveTurn(job, repo, self._agent_for(repo), text) for repo, text in asked]
        if job.wakes_lead and not self.scheduler.turn_of(None):
            self._inbox.clear()  # The lead is told of all this with the prompt.
        for turn in turns:
            self.scheduler.submit(turn, _person())
        await self._live.journal.flush()

    async def say(self, repo: str | None, text: str, policy: Policy, environment: dict[str, str] | None) -> None:
        self._live.adopt(environment)
        await self._live.refresh()
        self._messages.say(self._repo(repo), _said(text), policy)
        await self._live.journal.flush()

    async def take_back(self, id: str) -> bool:
        return self._messages.take_back(id)

    async def interrupt(self, repo: str | None) -> bool:
        return self._messages.interrupt(repo)

    async def menus(self, repo: str | None, environment: dict[str, str] | None) -> Menus:
        self._live.adopt(environment)
        await self._live.refresh()
        return await self._tuning.menus(self._repo(repo), self._agent_for(repo))

    async def choose(self, repo: str | None, id: str, value: str) -> None:
        await self._tuning.choose(self._repo(repo), self._agent_for(repo), id, value)

    async def ask_about_everything(self) -> None:
        """Also in the work that was started with `--approve`."""
        for turn in self._live.turns.values():
            turn.job.policy = Policy(attended=True)
        await self._tuning.reset_modes()

    async def delegate(self, repo: str, task: str, caller: OutsideCaller) -> None:
        await self._live.refresh()
        if (approval := self._live.session.latest(PlanApproval)) and not approval.approved:
            hint = "Call set_plan and end your turn. They approve it in `poly open` or `poly review --approve-plan`."
            raise PolyError("The person wants to approve the plan before work starts.", hint=hint)
        self._pass_on(self._live.session.repo(repo).name, _said(task), None, caller)
        await self._live.journal.flush()

    async def wait(self, timeout: float | None) -> Report:
        lead = self.scheduler.turn_of(None)
        return await self._inbox.wait(lead, _patience(lead, timeout))

    async def abandon_wait(self) -> None:
        self._inbox.abandon()
        if (lead := self.scheduler.turn_of(None)) and lead.state == "waiting":
            lead.state = "working"

    async def send_message(self, to: str, text: str, sender: str | None, caller: OutsideCaller) -> None:
        live, text = self._live, _said(text)
        await live.refresh()
        sender = self._repo(sender)
        origin, author = self.scheduler.turn_of(sender), self._author(sender, caller)
        if to == PERSON:
            id = secrets.token_hex(4)
            live.journal.add(QuestionAsked(question=id, text=text), author)
            await live.journal.flush()
            question = Request(id, "question", sender, author.agent or "", text, job=_job_id(origin), holds_turn=False)
            live.requests.post(OpenRequest(question, origin))
            return
        repo = None if to == LEAD else self._repo(to)
        if repo == sender:
            raise UsageError("That message is addressed to its sender.", hint="Name another repo, lead or person.")
        if repo:
            self._pass_on(repo, f"Message from {sender or LEAD}: {text}", sender, caller)
        else:
            self._tell_lead(Message(sender or LEAD, text), origin)
        live.journal.add(MessageSent(to=repo, text=text), author)
        await live.journal.flush()

    async def confirm(
        self, title: str, detail: str, repo: str | None, timeout: float | None, caller: OutsideCaller
    ) -> bool:
        repo = self._repo(repo)
        turn, name = self.scheduler.turn_of(repo), self._author(repo, caller).agent or ""
        if turn and not turn.job.policy.asks:
            self._live.notify(f"Nobody was there to confirm this, so the answer was no: {title}")
            return False
        request = Request(secrets.token_hex(4), "confirmation", repo, name, title, detail, _job_id(turn))
        return await self._live.requests.ask(OpenRequest(request, turn), seconds=_patience(turn, timeout)) == ALLOW

    async def answer(self, id: str, text: str, policy: Policy, environment: dict[str, str] | None) -> str | None:
        live = self._live
        entry = live.requests.find(id)
        if entry.request.holds_turn:
            live.requests.decide(entry, _said(text))
            return entry.request.job
        live.adopt(environment)
        job = self._deliver_answer(entry, _said(text), policy)
        live.requests.close(entry)
        live.journal.add(QuestionAnswered(question=id, text=text), _person())
        await live.journal.flush()
        return job

    async def results(self, job: str) -> list[TurnResult]:
        turns = next((turn.job.turns for turn in self._live.turns.values() if turn.job.id == job), [])
        return [turn.result() for turn in turns]

    async def cancel(self, job: str) -> None:
        turns = [turn for turn in self._live.turns.values() if turn.job.id == job]
        for turn in turns:
            turn.job.wakes_lead = False
        self.scheduler.stop_turns(turns, INTERRUPTED)

    async def stop_agent(self, repo: str | None) -> bool:
        await self._live.refresh()
        return await self.scheduler.stop_agent(repo if repo in self.scheduler.slots else self._repo(repo))

    async def refresh(self) -> None:
        self._live.adopt(None)
        self._live.requests.drop_moot()
        await self._live.refresh()

    async def status(self) -> Status:
        return self.scheduler.status()

    async def environment(self) -> dict[str, str]:
        return self._live.environment

    def _pass_on(self, repo: str, prompt: str, sender: str | None, caller: OutsideCaller) -> None:
        """A turn that an agent asks for. It runs under the policy of that agent's own turn."""
        origin = self.scheduler.turn_of(sender)
        if origin and origin.stop:
            raise PolyError("Your turn has been cancelled.", hint="End it now.")
        if origin and origin.depth >= _LONGEST_CHAIN:
            raise PolyError(
                f"Agents have messaged each other {_LONGEST_CHAIN} times since a person last spoke.",
                hint="End your turn, and say where the work stands.",
            )
        turn = LiveTurn(
            origin.job if origin else TurnChain(Policy(caller.approve, attended=True)),
            repo,
            self._agent_for(repo, caller.agent),
            prompt,
            depth=origin.depth + 1 if origin else 0,
            reports_to_lead=sender is None or bool(origin and origin.reports_to_lead),
        )
        self.scheduler.submit(turn, self._author(sender, caller))

    def _deliver_answer(self, entry: OpenRequest, text: str, policy: Policy) -> str | None:
        question, origin = entry.request, entry.turn
        answer = f"You asked: {question.title}\nThe person answers: {text}"
        if question.repo is None and ((lead := self.scheduler.turn_of(None)) or not self._lead_is_ours()):
            self._tell_lead(Message(PERSON, answer), lead)
            return _job_id(lead)
        job = TurnChain(policy, wakes_lead=question.repo is None or bool(origin and origin.job.wakes_lead))
        if origin and any(turn.job is origin.job for turn in self._live.turns.values()):
            job = origin.job
        reports = bool(origin and origin.reports_to_lead)
        self.scheduler.submit(
            LiveTurn(job, question.repo, self._agent_for(question.repo), answer, 0, reports), _person()
        )
        return job.id

    def _tell_lead(self, message: Message, origin: LiveTurn | None) -> None:
        self._inbox.messages.append(message)
        self._live.changes.announce()
        if origin:
            self._wake_lead(origin)

    def _turn_over(self, turn: LiveTurn) -> None:
        goes_on = self._messages.follow(turn)
        if turn.reports_to_lead and not (goes_on and turn.is_interrupted):
            self._inbox.results.append(turn.result())
        if turn.repo is None and turn.result().status != "done":
            turn.job.wakes_lead = False
        self._wake_lead(turn)

    def _wake_lead(self, cause: LiveTurn) -> None:
        """A lead that ended its turn without waiting still hears how the work went."""
        inbox = self._inbox
        is_busy = any(turn.repo is None for turn in self._live.turns.values())
        has_news = inbox.messages or (inbox.results and not inbox.working())
        if cause.job.wakes_lead and has_news and not is_busy and cause.depth < _LONGEST_CHAIN:
            with suppress(PolyError):  # Paused or stopping. The lead hears with its next prompt.
                turn = LiveTurn(cause.job, None, self._agent_for(None), "", depth=cause.depth + 1)
                turn.prompt = f"News from the repo agents. {inbox.take(turn).describe()}"
                self.scheduler.submit(turn, cause.author)

    def _lead_is_ours(self) -> bool:
        leads = [turn.started for turn in self._live.session.turns.values() if turn.started.repo is None]
        return bool(leads and leads[-1].supervised)

    def _repo(self, name: str | None) -> str | None:
        return None if name is None else self._live.session.repo(name).name

    def _agent_for(self, repo: str | None, caller: str | None = None) -> Agent:
        try:
            live = self._live
            return agent_for(live.local.home, live.session, read_records(live.local), repo, live.config)
        except NoAgentChosenError:
            if caller is None:
                raise
            return installed_agent(self._live.local.home, caller, self._live.config)

    def _author(self, repo: str | None, caller: OutsideCaller) -> Author:
        turn = self.scheduler.turn_of(repo)
        return turn.author if turn else Author(person=current_person(), agent=caller.agent or "agent", repo=repo)


def _person() -> Author:
    return Author(person=current_person())


def _job_id(turn: LiveTurn | None) -> str | None:
    return turn.job.id if turn else None


def _patience(turn: LiveTurn | None, timeout: float | None) -> float:
    return timeout if timeout is not None else turn.agent.wait_seconds if turn else Agent.wait_seconds


def _said(text: str) -> str:
    if not text.strip():
        raise UsageError("The text is empty.", hint="Say what the agent should do or know.")
    return text.encode(errors="replace").decode()
