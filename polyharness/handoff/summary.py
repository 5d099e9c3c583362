"""What a listing shows of a shared session. It is in each entry's header, so no file is fetched to read it."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Annotated

from pydantic import Field, ValidationError

from polyharness.base.text import shorten
from polyharness.handoff.binding import repos_named
from polyharness.session.events.base import FolderName, Id, Record
from polyharness.session.events.delivery import CiSeen
from polyharness.session.events.handoff import SessionReferenced
from polyharness.session.landed import has_landed
from polyharness.session.state import Session
from polyharness.stores import Entry

_LONGEST_TEXT = 500


class OtherRepo(Record):
    name: str
    url: str | None


class SummaryRepo(OtherRepo):
    url: str
    branch: str
    base_sha: str


class Summary(Record):
    name: FolderName
    intent: str | None = None
    summary: str | None = None
    author: str
    state: str
    updated: Annotated[float, Field(ge=0, lt=2**37)]
    """Seconds since 1970."""
    repos: list[SummaryRepo] = Field(default_factory=list)
    other_repos: list[OtherRepo] = Field(default_factory=list)
    """Those that its log also tells of: a rollout's targets, and repos that have left."""
    order: int | None = None
    """The `time` of its last event, where a clock that was ahead has raised that far above `updated`."""
    references: list[Id] = Field(default_factory=list)
    ci: list[str] = Field(default_factory=list)
    landed: bool = False


def summarise(session: Session, redact: Callable[[str], str]) -> Summary:
    return Summary(
        name=session.name,
        intent=session.intent and shorten(redact(session.intent), _LONGEST_TEXT),
        summary=session.summary and shorten(redact(session.summary), _LONGEST_TEXT),
        author=session.author.person,
        state="closed" if session.closed else "open",
        updated=session.events[-1].at.timestamp(),
        repos=[
            SummaryRepo(name=r.name, url=r.url, branch=r.branch, base_sha=r.base_sha) for r in session.repos.values()
        ],
        other_repos=[OtherRepo(name=r.name, url=r.url) for r in repos_named(session) if r.name not in session.repos],
        order=session.events[-1].time if session.events[-1].clock else None,
        references=sorted({event.session for event in session.every(SessionReferenced)}),
        ci=list({event.repo: event.state for event in session.every(CiSeen)}.values()),
        landed=has_landed(session),
    )


def summaries_in(entries: Iterable[Entry]) -> list[Summary]:
    """Those that can be read."""
    summaries = []
    for entry in entries:
        with suppress(ValidationError):
            summaries.append(Summary.model_validate(entry.summary))
    return summaries


def latest_summary(entries: Iterable[Entry]) -> Summary | None:
    """Each writer sums up the whole session as it knew it. None if no writer's summary can be read."""
    summaries = summaries_in(entries)
    references = sorted({id for summary in summaries for id in summary.references})
    latest = max(summaries, key=lambda summary: summary.order or summary.updated * 1e6, default=None)
    return latest and latest.model_copy(update={"references": references})
