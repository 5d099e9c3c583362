"""Which documents a search may return."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Filters:
    repo: str | None = None
    """A repo's name or the last part of one."""
    author: str | None = None
    """Any part of a person's name or address."""
    agent: str | None = None
    since: datetime | None = None
    before: datetime | None = None
    state: str | None = None
    kinds: Collection[str] | None = None
    audiences: Collection[str] | None = None

    def as_sql(self) -> tuple[str, dict[str, object]] | None:
        """A query for the numbers of the documents that pass, and its parameters. None if all do."""
        given = {name: _parameter(value) for name, value in vars(self).items() if value is not None}
        conditions = " AND ".join(_CONDITIONS[name] for name in given)
        return (f"SELECT number FROM documents WHERE {conditions}", given) if given else None


def _labelled(name: str, test: str) -> str:
    return f"number IN (SELECT document FROM labels WHERE name = '{name}' AND ({test}))"


_CONDITIONS = {
    "repo": _labelled("repo", "substr('/' || value, -length(:repo) - 1) = '/' || :repo"),
    "author": _labelled("person", "instr(value, :author)"),
    "agent": _labelled("agent", "value = :agent"),
    "since": "time >= :since",
    "before": "time < :before",
    "state": "state = :state",
    "kinds": "kind IN (SELECT value FROM json_each(:kinds))",
    "audiences": "audience IN (SELECT value FROM json_each(:audiences))",
}


def _parameter(value: str | datetime | Collection[str]) -> object:
    if isinstance(value, datetime):
        return value.timestamp()
    return value.casefold().encode(errors="replace").decode() if isinstance(value, str) else json.dumps(list(value))
