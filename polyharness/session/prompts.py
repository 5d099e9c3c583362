"""Telling what a person asked for from what poly added to it, and from what was said to the agent's program."""

import re

_ADDED = re.compile(r"\n\n\(For now, only plan: [^\n]*\)\s*\Z")
GO_AHEAD = "I approve the plan. Carry it out."
_COMMAND = re.compile(r"/[\w:-]+(\s|\Z)")


def as_typed(prompt: str) -> str:
    """Without the sentence that holds the lead to planning, which was meant for that one turn."""
    return _ADDED.sub("", prompt)


def is_request(prompt: str) -> bool:
    """Whether it says something about the work, which an agent that comes later should know."""
    return not (is_command(prompt) or prompt.startswith(GO_AHEAD))


def is_command(prompt: str) -> bool:
    """Such as `/compact`. It is for the agent's own program, and its output is no news for anyone else."""
    return bool(_COMMAND.match(prompt))
