"""What can stand at the cursor, as each shell's script reads it. It reads only local files, and imports no command."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.base.text import shorten
from polyharness.cli.outline import COMMON_OPTIONS, CommandOutline, Parameter, cached_outline
from polyharness.cli.output import say

Candidates = dict[str, str]
"""Words, each with what it means."""

# In these, a repo is any indexed one. In the others, it is one of the session's.
_OF_ANY_REPO = ("affected", "why", "repos", "graph", "new", "add", "search", "import", "lesson", "rollout")
_NOT_SESSIONS = ("lesson", "search", "import")  # Their ids are those of lessons and hits.
_DESCRIPTION_WIDTH = 70


@dataclass
class _Position:
    """How far the words before the cursor have come."""

    command: CommandOutline
    arguments_given: int = 0
    awaited: list[Parameter] = field(default_factory=list)
    """An option, once for each word of its value that is still to come."""
    session: str | None = None
    options_ended: bool = False

    @property
    def options(self) -> dict[str, Parameter]:
        return {flag: option for option in (*self.command.options, *COMMON_OPTIONS) for flag in option.flags}

    @property
    def argument(self) -> Parameter | None:
        arguments = self.command.arguments
        if self.arguments_given < len(arguments):
            return arguments[self.arguments_given]
        return arguments[-1] if arguments and arguments[-1].words == -1 else None

    def advance(self, word: str) -> None:
        if self.awaited:
            self.session = word if "--session" in self.awaited.pop().flags else self.session
        elif word == "--":
            self.options_ended = True
        elif word.startswith("-") and not self.options_ended:
            flag, equals, value = word.partition("=")
            self.awaited = [option] * option.words if (option := self.options.get(flag)) else []
            if equals and self.awaited:
                self.advance(value)
        elif subcommand := self.command.subcommand(word):
            self.command = subcommand
        else:
            self.arguments_given += 1


def typed_words(line: str) -> list[str]:
    """The last is the one at the cursor. It can be empty, or inside a quote that is still open."""
    for closing in ("", "'", '"'):
        with suppress(ValueError):
            *before, last = shlex.split(f"{line}.{closing}")
            return [*before, last[:-1]]
    return [""]


def candidates_for(home: Home, words: Sequence[str]) -> Candidates:
    position, typed = _Position(cached_outline(home)), words[-1]
    for word in words[1:-1]:
        position.advance(word)
    if typed.startswith("--") and "=" in typed and not position.awaited:
        flag, _, typed = typed.partition("=")
        position.advance(flag)
    found: Candidates = {}
    with suppress(PolyError, OSError):  # A broken config is for a command to report.
        found = _anything_at(home, position, typed)
    return {word: about for word, about in found.items() if word.startswith(typed) and word.isprintable()}


def _anything_at(home: Home, position: _Position, typed: str) -> Candidates:
    if position.awaited:
        return _values(home, position, position.awaited[-1], typed)
    if typed.startswith("-") and not position.options_ended:
        return {flag: option.help for flag, option in position.options.items() if flag.startswith("--")}
    if position.argument:
        return _values(home, position, position.argument, typed)
    return {one.words[-1]: one.summary for one in position.command.subcommands if not one.hidden}


def _values(home: Home, position: _Position, parameter: Parameter, typed: str) -> Candidates:
    """What the help calls a value says what kind it is."""
    if parameter.choices:
        return dict.fromkeys(parameter.choices, "")
    name = re.sub(r"\W.*", "", (parameter.value or "").lstrip("["))
    command = position.command.words[0]
    if name == "AGENT" or parameter.value == "AGENT" or "--agent" in parameter.flags:
        return _agents(home)
    if name == "SESSION" or "--session" in parameter.flags or (name == "ID" and command not in _NOT_SESSIONS):
        return _sessions(home, typed)
    if name in ("REPO", "A", "B") or (name, command) == ("PKG", "affected"):
        repos = _indexed_repos(home) if command in _OF_ANY_REPO else _session_repos(home, position.session)
        return _or_else(repos, typed, lambda: {repo.rpartition("/")[2]: repo for repo in repos})
    return {}


def _or_else(usual: Candidates, typed: str, other_spellings: Callable[[], Candidates]) -> Candidates:
    return usual if any(word.startswith(typed) for word in usual) else other_spellings()


def _sessions(home: Home, typed: str) -> Candidates:
    from polyharness.session.listing import list_local

    rows = list_local(home)
    names = Counter(row.name for row in rows)
    by_name = {row.name if names[row.name] == 1 else row.unique_name: row.intent or "" for row in rows}
    return _or_else(by_name, typed, lambda: {row.id: row.name for row in rows})


def _session_repos(home: Home, reference: str | None) -> Candidates:
    from polyharness.session.listing import list_local, rows_around, rows_named

    rows = list_local(home)
    meant = rows_around(rows, Path.cwd()) if reference is None else rows_named(rows, reference)
    return {repo.name: "" for row in meant or [row for row in rows if row.path] for repo in row.repos}


def _indexed_repos(home: Home) -> Candidates:
    from polyharness.repos.catalogue import by_name, load_members
    from polyharness.repos.published.copy import graph_copies

    published = (repo.name for copy in graph_copies(home) if (held := copy.contents()) for repo in held.repos)
    return dict.fromkeys((*by_name(load_members(home) or ()), *published), "")


def _agents(home: Home) -> Candidates:
    from polyharness.agents.catalogue import known_agents

    return {name: agent.title for name, agent in known_agents(home).items()}


def answer_tab(shell: str, line: str) -> None:
    """`line` is the command as far as the cursor."""
    words = typed_words(line)
    found = candidates_for(Home.from_environment(), words)
    say("".join(f"{row}\n" for row in _rows(shell, found, words[-1])), end="")


def _rows(shell: str, found: Candidates, typed: str) -> list[str]:
    described = {word: shorten(about, _DESCRIPTION_WIDTH) for word, about in found.items()}
    flag = "".join(typed.partition("=")[:2]) if typed.startswith("--") and "=" in typed else ""
    match shell:
        case "bash":
            # It replaces only what follows the last of these characters, and inserts a candidate as it is.
            kept = max(map(typed.removeprefix(flag).rfind, "=:")) + 1
            return [re.sub(r"[^\w@%+=:,./-]", r"\\\g<0>", word[kept:]) for word in described]
        case "zsh":
            return [re.sub(r"[\\:]", r"\\\g<0>", word) + (about and f":{about}") for word, about in described.items()]
        case _:
            return [f"{flag}{word}\t{about}" for word, about in described.items()]
