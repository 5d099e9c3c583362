"""Delegating to repo agents, and messages."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from polyharness.base.errors import PolyError
from polyharness.mcp.caller import Caller, Tool, about
from polyharness.supervisor.protocol import Report
from polyharness.supervisor.states import last_results

_DIALOGS_PER_CALL = 4
"""Clients give up on a call that asks too many times."""


def delegate(
    caller: Caller, repo: str, task: Annotated[str, about("What to do in this repo, and how to tell that it is done")]
) -> str:
    """Give a repo's agent a task or a follow-up. It knows the intent and plan. Returns immediately; call wait next."""
    caller.supervisor.delegate(repo, task)
    return f"Delegated to {repo}."


def wait(caller: Caller) -> str:
    """Block until delegated work has ended or needs an answer. If pending, call again."""
    report = _past_dialogs(caller) if caller.shows_dialogs else caller.supervisor.wait()
    if report.state != "done" or report.results or caller.is_supervised:
        return report.describe()
    # A lead in its own UI can outlive the supervisor, or lose an answer when the person interrupts it.
    earlier = [result.describe() for result in last_results(caller.local.state())]
    return "\n\n".join([report.describe(), *(["Each repo agent's last result:", *earlier] if earlier else [])])


def _past_dialogs(caller: Caller) -> Report:
    """A request that the person sees as a dialog is no news for the model."""
    report = caller.supervisor.wait()
    for _ in range(_DIALOGS_PER_CALL):
        if report.requests and not report.messages:
            later = caller.supervisor.wait()
            report = replace(later, results=[*report.results, *later.results])
    is_only_requests = report.requests and not report.messages
    return replace(report, requests=[], state="pending" if is_only_requests else report.state)


def _abandon_wait(caller: Caller) -> None:
    with suppress(PolyError):
        caller.supervisor.abandon_wait()


def send_message(caller: Caller, to: Annotated[str, about("A repo, lead, or person")], text: str) -> str:
    """Tell another agent something, or ask the person a question. Any reply comes later, as a message."""
    caller.supervisor.send_message(to, text, sender=caller.repo)
    return "Sent."


def stop_agent(caller: Caller, repo: str) -> str:
    """Cancel a repo agent's work. Its edits stay."""
    caller.supervisor.stop_agent(caller.local.state().repo(repo).name)
    return f"Stopped the agent of {repo}."


TOOLS = [
    Tool(delegate),
    Tool(wait, read_only=True, on_cancel=_abandon_wait),
    Tool(send_message, for_repo_agents=True),
    Tool(stop_agent),
]
