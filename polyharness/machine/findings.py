"""What `poly doctor` reports."""

from dataclasses import dataclass
from typing import Literal

from polyharness.base.errors import PolyError

State = Literal["ok", "absent", "warning", "problem"]


@dataclass(frozen=True)
class AgentFacts:
    tested_version: str | None
    node_needed: str | None
    node_version: str | None = None
    version: str | None = None
    signed_in: bool | None = None
    """None if the agent does not say, or was not started."""
    can_be_fixed: bool = False
    """`--fix` would install the tested adapter."""


@dataclass(frozen=True)
class DoctorCheck:
    area: str
    name: str
    state: State
    """`absent` is for what only some people need."""
    detail: str
    fix: str | None = None
    agent: AgentFacts | None = None


def failed(area: str, name: str, error: PolyError, state: State = "problem") -> DoctorCheck:
    return DoctorCheck(area, name, state, error.message, error.hint or "`poly doctor -v` shows what was tried.")
