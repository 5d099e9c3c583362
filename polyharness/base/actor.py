"""Whether this command was run by a person or by a coding agent. It guards against a slip, not against malice."""

import os

from polyharness.base.errors import PolyError

AGENT_VARIABLES = (
    "POLY_AGENT_MARK",
    "AI_AGENT",
    "CLAUDECODE",
    "CLINE_ACTIVE",
    "CODEX_SANDBOX",
    "CODEX_THREAD_ID",
    "CURSOR_AGENT",
    "GEMINI_CLI",
    "OPENCODE",
)
"""What poly sets for the agents that it starts, and what others set for the commands that they run."""


def agent_variable() -> str | None:
    """The variable that shows an agent to be running this."""
    # An editor can set CLAUDECODE in the terminal that a person types in. Claude's own commands have no terminal.
    own_terminal = ("CLAUDECODE",) if os.isatty(0) else ()
    return next((name for name in AGENT_VARIABLES if os.environ.get(name) and name not in own_terminal), None)


def require_person(decision: str) -> None:
    """`decision` completes "Only a person can ..."."""
    if variable := agent_variable():
        raise PolyError(
            f"Only a person can {decision}, and an agent is running this command ({variable} is set).",
            hint="Ask them to run it in their own terminal.",
        )
