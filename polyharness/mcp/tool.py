"""What a tool is, and how a long answer is paged."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Concatenate

from polyharness.base.errors import UsageError
from polyharness.mcp.caller import Caller

PAGE_CHARACTERS = 6000


@dataclass(frozen=True)
class Tool:
    """The function's name, docstring and parameters after the caller are all that a model sees of it."""

    function: Callable[Concatenate[Caller, ...], str]
    for_repo_agents: bool = False
    """The lead is offered every tool."""
    read_only: bool = False
    """It changes nothing, so an agent need not ask the person before it calls."""
    on_cancel: Callable[[Caller], None] | None = None
    """The function runs on after its call is cancelled, unless this ends it."""


def paged(text: str, page: int = 1) -> str:
    """One page of `text`, for a tool with a `page` parameter. Pages end at a line's end where they can."""
    pages = []
    start = 0
    while len(text) - start > PAGE_CHARACTERS:
        end = text.rfind("\n", start + PAGE_CHARACTERS // 2, start + PAGE_CHARACTERS) + 1 or start + PAGE_CHARACTERS
        pages.append(text[start:end])
        start = end
    pages.append(text[start:])
    if not 1 <= page <= len(pages):
        raise UsageError(f"There is no page {page}.", hint=f"The pages are 1 to {len(pages)}.")
    more = f"\n[Page {page} of {len(pages)}. Call again with page={page + 1} for more.]"
    return pages[page - 1] + (more if page < len(pages) else "")
