"""What a machine keeps about a session's agents. None of it is ever shared."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from polyharness.base.errors import PolyError
from polyharness.base.files import locked, write_atomically
from polyharness.session.local import LocalSession

_KEPT_NOTICES = 10


class _Kept(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class AgentChoice(_Kept):
    agent: str
    model: str | None = None


class Conversation(_Kept):
    """An agent's own conversation, which `session/resume` or `session/load` can bring back."""

    agent: str
    id: str
    seen: int = 0
    """The time of the last event that the agent was told about. Zero until it has had the brief."""
    usd: float = 0
    tokens: tuple[int, int] = (0, 0)
    """The running totals that the agent last reported: dollars, and tokens in and out."""
    needs_brief: bool = False
    """Its context has been compacted since it had the brief."""
    model: str | None = None
    mode: str | None = None
    context: tuple[int, int] | None = None
    """To show while it is not running: its model, any mode but the usual one, and the tokens in use and that fit."""


class AgentRecords(_Kept):
    """Tables are keyed by repo, and by "" for the lead."""

    format: Literal[1] = 1
    default: AgentChoice | None = None
    choices: dict[str, AgentChoice] = Field(default_factory=dict)
    conversations: dict[str, Conversation] = Field(default_factory=dict)
    grants: set[str] = Field(default_factory=set)
    """What the person allowed for the session, as grants.py spells it."""
    grant_titles: dict[str, str] = Field(default_factory=dict)
    """For each grant of one exact call, that call."""
    asks_to_read: bool = False
    """The person wants to be asked even about commands that only read."""
    settings: dict[str, dict[str, str]] = Field(default_factory=dict)
    """What the person picked among an agent's own settings, such as its mode. The key is `AGENT REPO`."""
    notices: list[str] = Field(default_factory=list)
    """What the supervisor had to say while nobody was attached."""

    def choose(self, repo: str | None, choice: AgentChoice) -> None:
        """The repos that have no choice of their own follow the lead's agent."""
        self.choices[repo or ""] = choice
        if repo is None and (self.default is None or self.default.agent != choice.agent):
            self.default = AgentChoice(agent=choice.agent)

    def model_chosen(self, repo: str | None, agent: str) -> str | None:
        choices = (self.choices.get(repo or ""), self.default)
        return next((choice.model for choice in choices if choice and choice.agent == agent), None)


def agents_folder(local: LocalSession) -> Path:
    return local.folder / "agents"


def read_records(local: LocalSession) -> AgentRecords:
    path = agents_folder(local) / "records.json"
    try:
        return AgentRecords.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return AgentRecords()
    except ValidationError as error:
        hint = "Upgrade poly, or delete that file: agents then start again from the brief."
        raise PolyError(f"{path} is damaged, or a newer poly wrote it.", hint=hint) from error


@contextmanager
def changing_records(local: LocalSession) -> Iterator[AgentRecords]:
    with locked(agents_folder(local) / "records.lock"):
        records = read_records(local)
        yield records
        write_atomically(agents_folder(local) / "records.json", records.model_dump_json())


def keep_notices(local: LocalSession, notices: Sequence[str]) -> None:
    with changing_records(local) as records:
        records.notices = list(dict.fromkeys([*records.notices, *notices]))[-_KEPT_NOTICES:]


def take_notices(local: LocalSession) -> list[str]:
    """What the supervisor said while nobody was attached, such as that a file was withheld. Each is given once."""
    if not read_records(local).notices:
        return []
    with changing_records(local) as records:
        notices, records.notices = records.notices, []
    return notices
