"""Names for a session, its branch and its checkouts' folders."""

import re

from polyharness.base.errors import PolyError, UsageError
from polyharness.git import Git
from polyharness.session.local import short_id

_LONGEST_NAME = 48
_WORDS_FROM_INTENT = 5
_DANGLING = re.compile(
    "an?|the|and|or|but|so|then|that|if|when|to|of|in|into|on|for|from|with|by|at|as|is|are|its|our|every|each|all|not"
)


def session_name(given: str | None, intent: str | None) -> str:
    """A name that also works in a branch and as a folder."""
    if given is None:
        return (
            "-".join(_whole_phrase(re.findall(r"\w+", (intent or "").lower())))[:_LONGEST_NAME].rstrip("-") or "session"
        )
    if not (name := _slug(given)):
        raise UsageError(f"{given!r} cannot be a session's name.", hint="Use a name with a letter or a digit in it.")
    return name


def workspace_name(name: str, id: str) -> str:
    return f"{name}-{short_id(id)}"


def branch_name(template: str, name: str, id: str) -> str:
    branch = template.format(name=name, id=short_id(id))
    if branch.startswith("-") or Git().attempt("check-ref-format", f"refs/heads/{branch}") is None:
        raise PolyError(f"{branch} cannot be the name of a git branch.", hint="Change `branch` in config.toml.")
    return branch


def folder_name(repo: str) -> str:
    return re.sub(r"[^\w.-]+", "-", repo.rpartition("/")[2]).lstrip(".-")[:90] or "repo"


def _whole_phrase(words: list[str]) -> list[str]:
    """The first few words. One more is taken if that ends the phrase, and otherwise fewer are."""
    counts = (_WORDS_FROM_INTENT, _WORDS_FROM_INTENT + 1, *range(_WORDS_FROM_INTENT - 1, 0, -1))
    phrases = (words[:count] for count in counts)
    whole = (one for one in phrases if one and len("-".join(one)) <= _LONGEST_NAME and not _DANGLING.fullmatch(one[-1]))
    return next(whole, words[:_WORDS_FROM_INTENT])


def _slug(text: str) -> str:
    return re.sub(r"\W+", "-", text).strip("-")[:_LONGEST_NAME].rstrip("-")
