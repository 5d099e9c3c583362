"""`poly run`, `attach`, `answer`, `permissions`, `switch`, `stop` and `cost`."""

import sys
from typing import Annotated, NoReturn

import typer

from polyharness.agents.cost import SessionCost, Spending
from polyharness.agents.permissions import Approve
from polyharness.agents.records import take_notices
from polyharness.base.errors import UsageError
from polyharness.base.text import decode
from polyharness.cli import terminal
from polyharness.cli.agents.adapter_offer import with_adapter
from polyharness.cli.agents.conversation import converse, with_picker
from polyharness.cli.agents.streaming import TerminalAudience, show_outcome, show_waiting
from polyharness.cli.choosing import meant_session
from polyharness.cli.options import AsJson, SessionRef, TrustTheirs
from polyharness.cli.output import ExitCode, emit, say, table
from polyharness.cli.trusting import offer_trust, session_to_run_in
from polyharness.session.events.turns import BudgetSet
from polyharness.session.local import LocalSession
from polyharness.supervisor import allowing, following
from polyharness.supervisor import prompting as agents
from polyharness.supervisor.following import PromptResult
from polyharness.supervisor.protocol import LEAD

commands = typer.Typer()

AgentRepos = Annotated[
    list[str] | None, typer.Option("--repo", "-r", metavar="REPO", help="Apply to this repo's agent. Can be repeated.")
]
AgentName = Annotated[str | None, typer.Option("--agent", help="The agent to use from now on, such as claude.")]
Model = Annotated[str | None, typer.Option(help="The model to use from now on, as the agent names it.")]
Approval = Annotated[
    Approve | None,
    typer.Option(
        help="What agents may do without asking. With `ask`, requests wait for your answer. By default, a request is "
        "refused if nobody is there to answer it."
    ),
]
Budget = Annotated[
    str | None,
    typer.Option(
        metavar="LIMIT",
        help="Pause the session when it has spent this much: dollars (2.50), tokens (800k-tokens), or none.",
    ),
]


@commands.command()
def run(
    prompt: Annotated[str, typer.Argument(help="The prompt, or - to read it from stdin.")],
    repos: AgentRepos = None,
    each: Annotated[bool, typer.Option("--each", help="Send the prompt to the agent of every writable repo.")] = False,
    agent: AgentName = None,
    model: Model = None,
    approve: Approval = None,
    budget: Budget = None,
    detach: Annotated[bool, typer.Option("--detach", help="Return immediately, and leave the agents working.")] = False,
    trust: TrustTheirs = False,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Send a prompt to the lead agent, or to repos' agents, and wait for the answer."""
    local = session_to_run_in(session, trust=trust)
    text = decode(sys.stdin.buffer.read()) if prompt == "-" else prompt
    with TerminalAudience(local, stderr=as_json) as audience:
        result = with_picker(
            local,
            lambda: agents.run_prompt(
                local,
                text,
                repos=repos or [],
                each=each,
                agent=agent,
                model=model,
                approve=approve,
                budget=budget,
                detach=detach,
                audience=audience,
            ),
        )
    _finish(local, result, as_json, detached=detach)


@commands.command()
def attach(
    repo: Annotated[str | None, typer.Argument(help="Talk to this repo's agent instead of the lead.")] = None,
    agent: AgentName = None,
    approve: Approval = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Watch the agents, answer them, and talk to the lead. Without a terminal, print their output until they finish."""
    local = meant_session(session)
    name = local.state().repo(repo).name if repo else None
    if terminal.is_interactive() and not as_json:
        offer_trust(local)
        converse(local, agent, repo=name, approve=approve)
        return
    if agent:
        agents.switch_agent(local, agent, repos=[name] if name else [])
    audience = TerminalAudience(local, stderr=as_json)
    result = following.attach(local, audience, approve=approve, recap=True)
    audience.end_line()
    if not (result.turns or as_json):
        say("No agent is working.")
    _finish(local, result, as_json)


@commands.command()
def answer(
    request: Annotated[
        str | None, typer.Argument(help="The request's id. Omit it to list the waiting requests.")
    ] = None,
    text: Annotated[
        str | None, typer.Argument(help='allow, session, reject or "reject: WHY"; for a question, the answer.')
    ] = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Answer an agent's permission request or question."""
    local = meant_session(session)
    if request is not None and text is None:
        raise UsageError(
            "The answer is missing.",
            hint="Give the request's id, followed by allow, session, reject or the answer to its question.",
        )
    status = agents.agent_status(local) if request is None else agents.answer_request(local, request, text or "")
    nothing = "No request is waiting for an answer." if request is None else "Answered."
    waiting = status.requests
    emit({"requests": waiting}, as_json, lambda _: show_waiting(local, waiting) if waiting else say(nothing))


@commands.command()
def permissions(
    withdraw: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Withdraw the grant with this id, or `all`. Can be repeated.")
    ] = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """List what you have allowed for the session, or withdraw it."""

    def show(left: allowing.Permissions) -> None:
        if left.grants:
            table(("id", "allows"), [[grant.id, grant.covers] for grant in left.grants])
        else:
            say("You have not allowed anything for the whole session, so agents ask each time.")

    emit(allowing.withdraw(meant_session(session), withdraw or []), as_json, show)


@commands.command()
def switch(
    agent: Annotated[str, typer.Argument(help="The agent to switch to, such as claude, codex, gemini or opencode.")],
    repos: AgentRepos = None,
    lead: Annotated[bool, typer.Option("--lead", help="Switch only the lead agent.")] = False,
    model: Model = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Continue with another agent or model. It gets a summary of the work so far."""
    local = meant_session(session)
    switched = with_adapter(lambda: agents.switch_agent(local, agent, model=model, repos=repos or [], lead=lead))

    def show(_: object) -> None:
        for one in switched:
            place = one.repo or ("The lead" if lead else "The session")
            say(f"{place} uses {one.agent}{f' with {one.model}' if one.model else ''} from its next turn.")

    emit({"agents": switched}, as_json, show)


@commands.command()
def stop(repos: AgentRepos = None, session: SessionRef = None, as_json: AsJson = False) -> None:
    """Stop the session's agents, and everything that they started."""
    local = meant_session(session)
    with terminal.waiting("Stopping"):
        stopped = agents.stop_agents(local, repos or [])
    for notice in take_notices(local):
        say(("note: ", "yellow"), notice, stderr=True)
    emit({"stopped": stopped}, as_json, lambda _: say("Stopped." if stopped else "No agent was running."))


@commands.command()
def cost(budget: Budget = None, session: SessionRef = None, as_json: AsJson = False) -> None:
    """Show the tokens and money spent, by agent and by repo, as the agents report them."""
    emit(agents.report_cost(meant_session(session), budget=budget), as_json, _show_cost)


def _finish(local: LocalSession, result: PromptResult, as_json: bool, *, detached: bool = False) -> NoReturn:
    emit(result, as_json, lambda _: show_outcome(local, result))
    if result.succeeded or detached:
        raise typer.Exit(ExitCode.DONE)
    raise typer.Exit(ExitCode.PENDING if result.is_pending else ExitCode.FAILED)


def _show_cost(cost: SessionCost) -> None:
    def row(what: str, name: str, spent: Spending) -> list[str]:
        return [what, name, str(spent.turns), spent.describe_tokens(), spent.describe_usd()]

    if cost.total.turns:
        by_agent = (row("agent", one.agent, one.spent) for one in cost.agents)
        by_repo = (row("repo", one.repo or f"({LEAD})", one.spent) for one in cost.repos)
        table(("by", "name", "turns", "tokens", "money"), [*by_agent, *by_repo, row("session", "", cost.total)])
    else:
        say("No agent has finished a turn yet.")
    if cost.budget:
        say(f"Budget: {BudgetSet(usd=cost.budget.usd, tokens=cost.budget.tokens).limit}")
