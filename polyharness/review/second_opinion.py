"""Asking another agent what it makes of the change. It works on a copy, with none of poly's tools."""

import asyncio
import os
import tempfile
import time
from pathlib import Path

from acp import schema

from polyharness.agents.catalogue import Agent, installed_agent
from polyharness.agents.connection import AgentWorkplace, Connection
from polyharness.agents.failures import AgentError, explain, hung
from polyharness.agents.processes import session_mark
from polyharness.agents.records import Conversation
from polyharness.agents.tracing import Tracer
from polyharness.agents.usage import UsageMeter
from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.job import current_job
from polyharness.base.text import shorten
from polyharness.config import load_config
from polyharness.git import Git
from polyharness.handoff.trust import require_trust
from polyharness.review.progress import Opinion, Review, read_review
from polyharness.session.events import Author
from polyharness.session.events.review import OpinionGiven
from polyharness.session.events.trace import AgentSaid, ToolCalled
from polyharness.session.local import LocalSession, current_person, new_id
from polyharness.supervisor.steering import agents_involved, usable_agents
from polyharness.workspace.changes import patch

_READING_TOOLS = ("read", "search", "think")
_QUOTED_CHARACTERS = 40_000
_TASK = """Give a second opinion on a change that another agent made. Change nothing, and run nothing.
Each folder here is a copy of a changed repo, and `.change.diff` is the whole change.
Look for bugs, for callers that were missed, and for repos that no longer fit together.
Answer with your findings, the most serious first, each with its file and line. If you find nothing, say so."""


def second_opinion(local: LocalSession, agent: str | None = None) -> Opinion:
    """By default from the first installed agent that had no part in the work."""
    local.require_workspace()
    require_trust(local)
    config, review = load_config(local.home), read_review(local)
    if not review.files:
        raise PolyError("Nothing has changed yet.", hint="Ask for a second opinion once there is a diff.")
    reviewer = installed_agent(local.home, agent, config) if agent else _outsider(local)
    with tempfile.TemporaryDirectory(prefix="poly-review-") as scratch:
        folder = Path(scratch).resolve() / "change"
        progress.step("Copying the change")
        task = _task(review, _copy(local, review, folder))
        progress.step(f"Asking {reviewer.title}")
        place = AgentWorkplace(folder, [], dict(os.environ), [], f"review-{session_mark(local)}")
        reader = _Reader(reviewer, folder)
        try:
            asyncio.run(reader.ask(place, local.redactor.redact(task), config.agent_timeout))
        except AgentError as error:
            raise PolyError(f"{reviewer.title} gave no opinion.", hint=error.cause) from error
    if not reader.answer.strip():
        raise PolyError(f"{reviewer.title} ended its turn with no answer.", hint="Ask again, or ask another agent.")
    author = Author(person=current_person(), agent=reviewer.name)
    (given,) = local.record(OpinionGiven(text=reader.answer.strip(), usage=reader.meter.usage), author=author)
    assert isinstance(given, OpinionGiven)
    return Opinion(reviewer.name, given.text, given.at)


def _outsider(local: LocalSession) -> Agent:
    involved = agents_involved(local)
    for agent in usable_agents(local.home):
        if agent.installed and agent.name not in involved:
            return agent
    hint = (
        "Install another, or name one with `poly review --second-opinion --agent NAME`, which starts a new "
        "conversation."
    )
    raise PolyError("Every installed agent has worked on this change.", hint=hint)


def _copy(local: LocalSession, review: Review, folder: Path) -> str:
    """Returns the diff."""
    session, diff = local.state(), ""
    folder.mkdir()
    for name, tree in {file.repo: file.tree for file in review.files if file.tree}.items():
        repo = session.repos[name]
        checkout = local.checkout(repo)
        git = Git(checkout).with_env(GIT_INDEX_FILE=str(folder.parent / f"{repo.folder}.index"))
        git.run("read-tree", tree)
        # As a link, a file could lead the agent's writes out of the copy.
        git.run("-c", "core.symlinks=false", "checkout-index", "--all", f"--prefix={folder / repo.folder}/")
        diff += patch(checkout, repo.base_sha, tree, prefix=f"{repo.folder}/")
    (folder / ".change.diff").write_text(diff, encoding="utf-8")
    return diff


def _task(review: Review, diff: str) -> str:
    facts = [f"Intent: {review.intent or 'not given'}", *(f"{note.kind}: {note.text}" for note in review.notes)]
    quoted = "\n".join(f"> {shorten(fact, 1000)}" for fact in facts[:30])
    return "\n\n".join([_TASK, quoted, diff if len(diff) <= _QUOTED_CHARACTERS else "The diff is too long to quote."])


class _Reader:
    """Hears one turn, and allows nothing but reading the copy."""

    def __init__(self, agent: Agent, folder: Path) -> None:
        self.answer = ""
        self.meter = UsageMeter()
        self._agent, self._conversation = agent, Conversation(agent=agent.name, id="")
        self._folder, self._tracer, self._heard_at = folder, Tracer(new_id(), agent), time.monotonic()

    async def ask(self, place: AgentWorkplace, task: str, patience: float) -> None:
        connection = await Connection.spawn(self._agent, place)
        turn = asyncio.create_task(self._converse(connection, task))
        try:
            while not (await asyncio.wait([turn], timeout=0.2))[0]:
                if current_job().is_cancelled:
                    raise PolyError("Stopped.", hint="Ask again for an opinion.")
                if time.monotonic() - self._heard_at > patience:
                    raise hung(self._agent, patience)
            turn.result()
        finally:
            turn.cancel()
            await asyncio.gather(turn, return_exceptions=True)
            await connection.close()

    async def _converse(self, connection: Connection, task: str) -> None:
        await connection.open()
        self.meter.finish((await connection.prompt([task], self)).usage)
        if words := self._tracer.hidden_failure:
            raise explain(self._agent, words)

    def hear(self, update: object) -> None:
        self._heard_at = time.monotonic()
        self.meter.hear(update, self._conversation)
        match self._tracer.trace(update):
            case AgentSaid(text=text):
                self.answer += text
            case ToolCalled() if self.answer and not self.answer.endswith("\n\n"):
                self.answer += "\n\n"

    async def permit(self, call: schema.ToolCallUpdate) -> bool:
        whole = self._tracer.merge(call)
        paths = [Path(os.path.realpath(self._folder / path.replace("\0", ""))) for path in whole.paths]
        return whole.tool in _READING_TOOLS and bool(paths) and all(path.is_relative_to(self._folder) for path in paths)
