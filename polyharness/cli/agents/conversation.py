"""The terminal conversation with the lead, or with a repo agent."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TypeVar

from polyharness.agents.choice import NoAgentChosenError
from polyharness.agents.permissions import Approve
from polyharness.base.errors import PolyError
from polyharness.base.text import printable
from polyharness.cli import terminal
from polyharness.cli.agents.adapter_offer import with_adapter
from polyharness.cli.agents.streaming import TerminalAudience
from polyharness.cli.output import say, show_error
from polyharness.session.local import LocalSession, short_id
from polyharness.supervisor.following import attach
from polyharness.supervisor.prompting import agent_status, launch, run_prompt, stop_agents, switch_agent
from polyharness.supervisor.protocol import LEAD
from polyharness.supervisor.steering import usable_agents

Result = TypeVar("Result")


def converse(
    local: LocalSession, agent: str | None = None, *, repo: str | None = None, approve: Approve | None = None
) -> None:
    """Away from a terminal it only settles the agent, and says how to prompt it."""
    if repo and agent:
        with_adapter(lambda: switch_agent(local, agent, repos=[repo]))
    lead = with_picker(local, lambda: launch(local, None if repo else agent))
    if not terminal.is_interactive():
        say(f'{lead.agent} is ready. Prompt it with `poly run -s {short_id(local.id)} "..."`.', stderr=True)
        return
    with suppress(ImportError):
        import_module("readline")  # It gives `input` line editing and history.
    say((f"Talking to {f'the agent in {repo}' if repo else f'{lead.agent}, the lead'}.", "bold"))
    say(("@REPO talks to a repo's agent. Ctrl-C cancels your prompt, /stop stops all agents, Ctrl-D leaves.", "dim"))
    audience = TerminalAudience(local)
    _attempt(audience, lambda: _follow(local, audience, approve, recap=True))
    while (line := _read_line(repo)) is not None:
        _attempt(audience, partial(_say, local, line, repo, approve, audience))
    working = "The agents are still working. " if agent_status(local).jobs else ""
    say(f"\n{working}Come back with `poly attach -s {short_id(local.id)}`.")


def with_picker(local: LocalSession, work: Callable[[], Result]) -> Result:
    """Do `work`, first asking which agent to use if nothing settles that, and whether to install its adapter."""
    try:
        return with_adapter(work)
    except NoAgentChosenError:
        if not terminal.is_interactive():
            raise
    agents = usable_agents(local.home)
    chosen = agents[terminal.choose("Which agent?", [agent.label for agent in agents], flag="--agent")]
    with_adapter(lambda: launch(local, chosen.name))
    return work()


def _say(local: LocalSession, line: str, repo: str | None, approve: Approve | None, audience: TerminalAudience) -> None:
    if not line:
        _follow(local, audience, approve)
        return
    if line == "/stop":
        say("Stopped." if stop_agents(local) else "No agent was running.")
        return
    if line.startswith("@"):
        name, _, line = line[1:].partition(" ")
        repo = None if name == LEAD else name
    run_prompt(local, line, repos=[repo] if repo else [], approve=approve, audience=audience)


def _follow(local: LocalSession, audience: TerminalAudience, approve: Approve | None, *, recap: bool = False) -> None:
    try:
        attach(local, audience, approve=approve, recap=recap)
    except KeyboardInterrupt:
        audience.end_line()
        say(("\nThe agents are still working. Press Enter to watch them again.", "yellow"))


def _attempt(audience: TerminalAudience, work: Callable[[], object]) -> None:
    """Neither a failure nor Ctrl-C ends the conversation."""
    try:
        work()
    except KeyboardInterrupt:
        audience.end_line()
        say(("\nCancelled.", "yellow"))
    except PolyError as error:
        audience.end_line()
        show_error(error)
    audience.end_line()


def _read_line(repo: str | None) -> str | None:
    """None when the person leaves. A line that ends in a backslash goes on in the next."""
    try:
        text = input(f"{printable(repo or LEAD)}> ")
        while text.endswith("\\"):
            text = f"{text[:-1]}\n{input('... ')}"
    except (EOFError, KeyboardInterrupt):
        return None
    return text.strip()
