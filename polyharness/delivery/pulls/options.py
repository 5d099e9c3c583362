"""What one `poly pr` is asked, and what all its repos share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from polyharness.redaction import Redactor
from polyharness.session.events import Event


@dataclass(frozen=True)
class PullOptions:
    repos: Sequence[str] = ()
    """By default, every repo that has changed."""
    message: str | None = None
    title: str | None = None
    base: str | None = None
    ready: bool = False
    reviewers: Sequence[str] = ()
    adopt: Sequence[str] = ()
    """Links to pull requests that were opened some other way."""
    new: bool = False
    """Open another where the pull request was closed or merged."""
    allow_secrets: Sequence[str] = ()


@dataclass(frozen=True)
class PullRun:
    """What all repos of one `poly pr` share."""

    options: PullOptions
    writer: str
    redactor: Redactor
    record: Callable[[Event], object]
