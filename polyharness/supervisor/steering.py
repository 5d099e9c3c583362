"""What a person who is watching can do to a session's agents. Nothing here waits for a turn to end."""

from polyharness.agents.catalogue import Agent, known_agents
from polyharness.agents.choice import agent_for
from polyharness.agents.permissions import Approve
from polyharness.agents.records import read_records
from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.session.events.review import PlanApproval
from polyharness.session.local import LocalSession
from polyharness.session.state import Session, Turn
from polyharness.session.writing import parse_plan, set_plan
from polyharness.supervisor.client import Supervisor
from polyharness.supervisor.following import Audience
from polyharness.supervisor.prompting import run_prompts

_PLAN_ONLY = "(For now, only plan: call set_plan, change nothing, and end your turn. I approve the plan first.)"
_GO_AHEAD = "I approve the plan. Carry it out."


class PresentAudience(Audience):
    """A person who will see each request, and answers when they choose to."""

    attended = True


def usable_agents(home: Home) -> list[Agent]:
    """The default one first, then those that can start at once."""
    config = load_config(home)
    agents = (agent for agent in known_agents(home, config).values() if agent.is_within_reach)
    return sorted(agents, key=lambda one: (one.name != config.default_agent, one.common_name, not one.installed))


def agents_involved(local: LocalSession) -> set[str]:
    return {turn.started.agent for turn in local.state().turns.values()}


def elsewhere(local: LocalSession, session: Session) -> dict[str | None, Turn]:
    """By repo, the latest turn, where another machine took it. The lead's is under None."""
    latest = {turn.started.repo: turn for turn in session.turns.values()}
    return {repo: turn for repo, turn in latest.items() if turn.started.writer != local.writer}


def agent_in(local: LocalSession, repo: str | None) -> Agent:
    """The agent that would take the next turn in `repo`, or as the lead."""
    return agent_for(local.home, local.state(), read_records(local), repo)


def send(local: LocalSession, repo: str | None, text: str, *, approve: Approve | None = None) -> None:
    """Prompt the agent of `repo`, or the lead. If it is busy, this is its next turn."""
    if repo is None and text.strip() and awaits_approval(local.state()):
        text = f"{text}\n\n{_PLAN_ONLY}"
    run_prompts(local, {repo: text}, approve=approve, detach=True, audience=PresentAudience())


def earlier_prompts(session: Session, repo: str | None) -> list[str]:
    """What people have asked that agent, oldest first, as they typed it."""
    asked = (turn.started for turn in session.turns.values() if turn.started.repo == repo)
    return [turn.prompt.removesuffix(f"\n\n{_PLAN_ONLY}") for turn in asked if turn.author.agent is None]


def interrupt(local: LocalSession, repo: str | None) -> bool:
    """Cancel one agent's turns, and leave the others at work. False if it was not running."""
    return Supervisor(local).stop_agent(repo)


def awaits_approval(session: Session) -> bool:
    approval = session.latest(PlanApproval)
    return approval is not None and not approval.approved


def hold_for_approval(local: LocalSession) -> None:
    """The lead cannot delegate until `approve_plan`."""
    local.record(PlanApproval(approved=False))


def approve_plan(local: LocalSession) -> None:
    if not awaits_approval(local.state()):
        raise PolyError("No plan is waiting for approval.", hint="`poly plan` shows the plan.")
    local.record(PlanApproval(approved=True))


def start_on_plan(local: LocalSession, *, approve: Approve | None = None) -> None:
    """Approve the plan, and set the lead to work on it."""
    approve_plan(local)
    if local.state().plan.steps:
        send(local, None, _GO_AHEAD, approve=approve)


def rewrite_plan(local: LocalSession, text: str) -> None:
    set_plan(local, *parse_plan(text, local.state()))
