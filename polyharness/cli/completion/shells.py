"""Candidates, written as each shell's script reads them."""

import re

from polyharness.base.home import Home
from polyharness.base.text import shorten
from polyharness.cli.completion.candidates import Candidates, candidates_for, typed_words
from polyharness.cli.output import say

_DESCRIPTION_WIDTH = 70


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
