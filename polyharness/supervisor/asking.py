"""Putting one turn's requests and questions to the person, unless the policy or a grant settles them."""

import asyncio
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from polyharness.agents import grants
from polyharness.agents.forms import FormQuestion, questions_in
from polyharness.agents.permissions import LEAVES_PLAN_MODE, Need, Ruling, detail_of, need_of, rule_on, title_of
from polyharness.agents.records import changing_records, read_records
from polyharness.agents.shell import ShellCall
from polyharness.agents.write_scope import WriteScope
from polyharness.base.errors import PolyError
from polyharness.base.text import listed, shorten
from polyharness.ecosystems.usual_tests import OwnTests
from polyharness.linking.suites import own_tests
from polyharness.session.events import Author
from polyharness.session.events.trace import ToolCalled
from polyharness.session.events.turns import QuestionAnswered, QuestionAsked
from polyharness.session.local import current_person
from polyharness.supervisor.live import LiveSession
from polyharness.supervisor.protocol import ALLOW, ALLOW_FOR_SESSION, REJECT, REJECTION, Request
from polyharness.supervisor.requests import OpenRequest
from polyharness.supervisor.turns import LiveTurn


class Asker:
    def __init__(self, live: LiveSession, turn: LiveTurn, scope: WriteScope) -> None:
        self._live, self._turn, self._scope = live, turn, scope
        self._tests: dict[str, list[OwnTests]] = {}
        self.correction: str | None = None
        """What the agent is to hear once it has stopped: the person rejected a call, and said why."""

    def take_correction(self) -> str | None:
        correction, self.correction = self.correction, None
        return correction

    async def rule(self, call: ToolCalled, command: ShellCall | None) -> Ruling | None:
        """None if the request was withdrawn."""
        need = await asyncio.to_thread(need_of, call, self._scope, command, self._tests_of)
        if ruling := self._settled(need):
            return ruling
        await self._live.journal.flush()  # The person first sees what led up to it.
        if self.correction or (ruling := self._settled(need)):
            return ruling
        title = title_of(call)
        request = self._request(
            "permission",
            title,
            detail=detail_of(call, self._scope),
            covers=listed([grants.describe(key) for key in need.offer]),
            is_plan=call.tool == LEAVES_PLAN_MODE,
        )

        def take(answer: str) -> None:
            if answer == ALLOW_FOR_SESSION:
                self._grant(need, title)
            elif reason := answer.partition(":")[2].strip():
                self.correction = f"I rejected this, so it was not done: {shorten(title, 300)}\n\n{reason}"

        entry = OpenRequest(request, self._turn, take, lambda: self.correction or self._settled(need))
        if (answer := await self._live.requests.ask(entry)) is None:
            return self._settled(need)
        if answer.startswith(REJECT):
            return Ruling(False, REJECTION + answer.removeprefix(REJECT))
        return Ruling(True, "the person allowed it")

    async def fill_in(self, message: str, form: Mapping[str, Any]) -> dict[str, Any] | None:
        """None if nobody is there to ask, or the turn ends first."""
        if not self._turn.job.policy.asks:
            return None
        await self._live.journal.flush()
        if not (questions := questions_in(message, form)):
            agreed = await self._live.requests.ask(OpenRequest(self._request("confirmation", message), self._turn))
            return {} if agreed == ALLOW else None
        answers: dict[str, Any] = {}
        for question in questions:
            if (answer := await self._put(question)) is None:
                return None
            answers |= question.fill(answer)
        return answers

    async def _put(self, question: FormQuestion) -> str | None:
        lines = (
            f"{n}. {one.name}{one.description and f': {one.description}'}" for n, one in enumerate(question.choices, 1)
        )
        request = self._request(
            "question",
            question.text,
            detail="\n".join(lines),
            choices=list(question.choices),
            takes_several=question.type == "array",
        )
        answer = await self._live.requests.ask(OpenRequest(request, self._turn, question.fill))
        if answer and not question.is_secret:
            words = ", ".join(choice.name for choice in question.picked(answer)) or answer
            self._live.journal.add(QuestionAsked(question=request.id, text=question.text), self._turn.author)
            self._live.journal.add(QuestionAnswered(question=request.id, text=words), Author(person=current_person()))
        return answer

    def _request(self, kind: Any, title: str, **fields: Any) -> Request:
        turn = self._turn
        return Request(secrets.token_hex(4), kind, turn.repo, turn.agent.name, title, job=turn.job.id, **fields)

    def _settled(self, need: Need) -> Ruling | None:
        job, records = self._turn.job, read_records(self._live.local)
        granted = records.grants & job.granted if job.policy.approve == "ask" else records.grants
        return rule_on(need, job.policy, granted, asks_to_read=records.asks_to_read)

    def _grant(self, need: Need, title: str) -> None:
        with changing_records(self._live.local) as records:
            records.grants.update(need.offer)
            exact = shorten(self._live.local.redactor.redact(title), 200)
            records.grant_titles |= {key: exact for key in need.offer if grants.is_exact(key)}
        for turn in self._live.turns.values():
            turn.job.granted.update(need.offer)

    def _tests_of(self, repo: str) -> list[OwnTests]:
        if repo not in self._tests:
            with suppress(PolyError, OSError):  # In a broken checkout, no command is known to be its tests.
                settings = self._live.config.for_repo(self._live.session.repos[repo])
                self._tests[repo] = own_tests(repo, self._scope.checkouts[repo], settings)
        return self._tests.get(repo, [])
