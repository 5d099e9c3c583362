"""A minimum release age: a tool's refusal of new versions. It guards against hijacked packages, so it is left on."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from polyharness.base.errors import PolyError


@dataclass(frozen=True)
class AgeLimit:
    tool: str
    setting: str
    value: str
    """As people read it: a length of time, or a date."""
    exemption: str
    """What a person does to exempt the package, to follow "To exempt it,"."""
    hides_releases: bool = True
    """Whether the tool then says of a new version that it does not exist."""


class TooNewError(PolyError):
    def __init__(self, limit: AgeLimit, package: str) -> None:
        super().__init__(
            f"{limit.tool} refuses a new release of {package}, because {limit.setting} is {limit.value}.",
            hint=f"To exempt it, {limit.exemption}.",
        )
        self.limit = limit


def holds_back(value: object) -> bool:
    """Whether a setting that is a date or a length of time, in any spelling, keeps out what is published now."""
    cutoff = as_time(value)
    return cutoff < datetime.now(UTC) if cutoff else re.search("[1-9]", str(value)) is not None


def as_time(value: object) -> datetime | None:
    try:
        return datetime.fromisoformat(str(value)).astimezone(UTC)
    except ValueError:
        return None
