"""What a person who is watching can do to a session's agents. Nothing here waits for a turn to end."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from polyharness.agents import grants
from polyharness.agents.catalogue import Agent, known_agents
from polyharness.agents.choice import agent_for
from polyharness.agents.menus import Menus, Setting
from polyharness.agents.permissions import Approve, Policy
from polyharness.agents.records import read_records
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.handoff.trust import require_trust
from polyharness.session.events.review import PlanApproval
from polyharness.session.events.turns import MessageSent, TurnStarted
from polyharness.session.listing import list_local
from polyharness.session.local import LocalSession
from polyharness.session.lookup import local_session
from polyharness.session.occupancy import workspace_in_use
from polyharness.session.prompts import GO_AHEAD, as_typed
from polyharness.session.state import Session, Turn
from polyharness.session.writing import parse_plan, set_plan
from polyharness.supervisor.allowing import allow
from polyharness.supervisor.client import Supervisor
from polyharness.supervisor.following import Audience
from polyharness.supervisor.holding import awaits_approval
from polyharness.supervisor.protocol import Queued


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
    """Prompt the agent of `repo`, or the lead. If it is busy, this steers its turn, or else waits in the queue."""
    if not text.strip():
        raise UsageError("The prompt is empty.", hint="Say what the agent should do.")
    require_trust(local)
    agent_in(local, repo)  # It fails before anything is started if the agent is missing.
    with workspace_in_use(local):  # From here on, `poly close` sees that agents are at work.
        local.require_workspace()
        Supervisor(local).say(repo, text, Policy(approve, attended=True))


def take_back(local: LocalSession, message: Queued) -> bool:
    """False if the agent has it by now."""
    return Supervisor(local).take_back(message.id)


def earlier_prompts(session: Session, repo: str | None) -> list[str]:
    """What people have said to that agent, oldest first, as they typed it."""
    return [text for to, text in prompts_in(session) if to == repo]


def prompts_on_this_machine(local: LocalSession) -> Iterator[tuple[str, str]]:
    """Newest first, this session's before the others. Each comes with its session's name."""
    for id in dict.fromkeys([local.id, *(row.id for row in list_local(local.home))]):
        with suppress(PolyError):
            session = local_session(local.home, id).state()
            yield from ((session.name, text) for _, text in reversed(list(prompts_in(session))))


def prompts_in(session: Session) -> Iterator[tuple[str | None, str]]:
    for event in session.events:
        if isinstance(event, TurnStarted) and event.author.agent is None:
            yield event.repo, as_typed(event.prompt)
        elif isinstance(event, MessageSent) and event.author.agent is None:
            yield event.to, event.text


def interrupt(local: LocalSession, repo: str | None) -> bool:
    """End one agent's turn. It keeps its process, and takes up what is queued for it. False if it had no turn."""
    return Supervisor(local).interrupt(repo)


def menus_of(local: LocalSession, repo: str | None) -> Menus:
    """The agent's own commands and settings. It is started if need be."""
    require_trust(local)
    return Supervisor(local).menus(repo)


def choose_setting(local: LocalSession, repo: str | None, setting: Setting, value: str) -> None:
    """It holds from now on, also in a new process."""
    Supervisor(local).choose(repo, setting.id, value)


def repo_commands(local: LocalSession) -> dict[str, tuple[str, str]]:
    """The slash commands that repos define for their agents: by `folder:name`, the repo and the name."""
    found, session = dict[str, tuple[str, str]](), local.state()
    for repo, checkout in local.checkouts(session).items():
        with suppress(PolyError):
            patterns = agent_in(local, repo).command_files
            places = ((one, file.relative_to(checkout)) for one in patterns for file in checkout.glob(one))
            names = sorted({Path(file.parts[one.partition("*")[0].count("/")]).stem for one, file in places})
            found |= {f"{session.repos[repo].folder}:{name}": (repo, name) for name in names}
    return found


def hold_for_approval(local: LocalSession) -> None:
    """The lead cannot delegate until `approve_plan`."""
    local.record(PlanApproval(approved=False))


def approve_plan(local: LocalSession) -> None:
    if not awaits_approval(local.state()):
        raise PolyError("No plan is waiting for approval.", hint="`poly plan` shows the plan.")
    local.record(PlanApproval(approved=True))


def repos_in_plan(session: Session) -> list[str]:
    """Those that it would change. A step for no repo in particular adds none, unless no step names one."""
    writable = [repo.name for repo in session.writable_repos]
    named = {step.repo for step in session.plan.steps}
    return [name for name in writable if name in named] or (writable if named == {None} else [])


def start_on_plan(local: LocalSession, *, edits_in: Sequence[str] = (), tests: bool = False) -> None:
    """Approve the plan, allow what the person allowed with it, and set the lead to work."""
    approve_plan(local)
    allow(local, [*map(grants.edits_in, edits_in), *([grants.TESTS] if tests else [])])
    if local.state().plan.steps:
        send(local, None, GO_AHEAD)


def rewrite_plan(local: LocalSession, text: str) -> None:
    set_plan(local, *parse_plan(text, local.state()))
