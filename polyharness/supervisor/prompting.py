"""Choosing, prompting and stopping a session's agents."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from polyharness.agents.catalogue import installed_agent
from polyharness.agents.choice import agent_for
from polyharness.agents.cost import SessionCost, parse_budget, session_cost
from polyharness.agents.permissions import Approve, Policy
from polyharness.agents.processes import runs_under_agent
from polyharness.agents.records import AgentChoice, AgentRecords, changing_records, read_records
from polyharness.base.errors import PolyError, UsageError
from polyharness.config import load_config
from polyharness.handoff.trust import require_trust
from polyharness.session.events.turns import AgentSwitched, BudgetSet
from polyharness.session.local import LocalSession, new_id, short_id
from polyharness.session.occupancy import workspace_in_use
from polyharness.supervisor.client import Supervisor
from polyharness.supervisor.following import NOBODY, Audience, Following, PromptResult
from polyharness.supervisor.protocol import Status


@dataclass(frozen=True)
class Assignment:
    repo: str | None
    agent: str
    model: str | None


def run_prompt(
    local: LocalSession,
    prompt: str,
    *,
    repos: Sequence[str] = (),
    each: bool = False,
    agent: str | None = None,
    model: str | None = None,
    approve: Approve | None = None,
    budget: str | None = None,
    detach: bool = False,
    audience: Audience = NOBODY,
) -> PromptResult:
    """Prompt the lead, the agents of `repos`, or of `each` writable repo, and wait for all that follows from it."""
    if repos and each:
        raise UsageError("--repo and --each cannot be used together.", hint="Name some repos, or ask all with --each.")
    session = local.state()
    names: list[str | None] = [repo.name for repo in (session.writable_repos if each else map(session.repo, repos))]
    if each and not names:
        raise PolyError("The session has no repo that an agent may change.", hint="Add one with `poly add`.")
    prompts = dict.fromkeys(names or [None], prompt)
    return run_prompts(
        local, prompts, agent=agent, model=model, approve=approve, budget=budget, detach=detach, audience=audience
    )


def run_prompts(
    local: LocalSession,
    prompts: Mapping[str | None, str],
    *,
    agent: str | None = None,
    model: str | None = None,
    approve: Approve | None = None,
    budget: str | None = None,
    detach: bool = False,
    audience: Audience = NOBODY,
) -> PromptResult:
    """A prompt for each repo's agent, and under None for the lead. `agent` and `model` stay for follow-ups."""
    if not all(prompt.strip() for prompt in prompts.values()):
        raise UsageError("The prompt is empty.", hint='Say what to do, as in `poly run "Rename the button"`.')
    local.require_workspace()
    require_trust(local)
    limit = _budget_from_a_person(local, budget) if budget is not None else None
    _assign(local, list(prompts), agent, model)
    if limit:
        local.record(limit)
    supervisor, policy, job = Supervisor(local), Policy(approve, audience.attended), new_id()
    following = Following(supervisor, policy, audience, {job}, repos=set(prompts))
    with supervisor.watch() as updates:
        try:
            with workspace_in_use(local):  # From here on, `poly close` sees that agents are at work.
                local.require_workspace()
                supervisor.prompt(job, list(prompts.items()), policy)
            return following.so_far() if detach else following.until_finished(updates)
        except KeyboardInterrupt:
            for unfinished in following.jobs:
                supervisor.cancel(unfinished)
            raise


def require_agents(local: LocalSession, repos: Sequence[str], agent: str | None = None) -> None:
    """Settle who works in `repos`, before their checkouts are made ready for it."""
    _assign(local, repos, agent, None)


def launch(local: LocalSession, agent: str | None = None) -> Assignment:
    """Settle which agent leads. Nothing is sent to it, so it changes nothing until it is asked."""
    return switch_agent(local, agent)[0] if agent else _assign(local, [None], None, None)[0]


def switch_agent(
    local: LocalSession, agent: str | None, *, model: str | None = None, repos: Sequence[str] = (), lead: bool = False
) -> list[Assignment]:
    """For `repos` and the `lead`, or with neither for the whole session. It takes effect at each one's next turn."""
    home, session = local.home, local.state()
    named: list[str | None] = [*([None] if lead else []), *(session.repo(repo).name for repo in repos)]
    with changing_records(local) as records:
        for repo in named or [None]:
            choice = AgentChoice(
                agent=installed_agent(home, agent or agent_for(home, session, records, repo).name).name, model=model
            )
            if named:
                records.choices[repo or ""] = choice
            else:
                records.default, records.choices = choice, {}
    switched = [_assignment(local, records, repo) for repo in named or [None]]
    if session.turns:
        local.record(*(AgentSwitched(repo=one.repo, agent=one.agent, model=one.model) for one in switched))
    return switched


def agent_status(local: LocalSession) -> Status:
    """It starts nothing, but clears up if the supervisor was killed."""
    return Supervisor(local).status()


def refuse_while_agents_work(local: LocalSession, repos: Collection[str] | None = None) -> None:
    """Call it before moving or deleting the checkouts of `repos`, or else any: then the lead counts too."""
    at_work = [agent.repo for agent in agent_status(local).agents if agent.is_at_work]
    if places := [repo or "the lead" for repo in at_work if repos is None or repo in repos]:
        raise PolyError(
            f"An agent is still working: {', '.join(places)}.",
            hint=f"Wait for it, or stop it with `poly stop -s {short_id(local.id)}`.",
        )


def answer_request(local: LocalSession, request: str, text: str) -> Status:
    """`allow`, `session`, `reject` or `reject: WHY`; for a question, the answer itself. Returns what still waits."""
    if runs_under_agent(local):
        raise PolyError("An agent cannot answer in the person's place.", hint="Ask the person to run this command.")
    supervisor = Supervisor(local)
    if request not in (waiting.id for waiting in supervisor.status().requests):
        raise PolyError(f"No request {request} is waiting.", hint="`poly answer` lists the waiting requests.")
    supervisor.answer(request, text)
    return supervisor.status()


def stop_agents(local: LocalSession, repos: Sequence[str] = ()) -> bool:
    """End the agents of `repos`, or else all, with everything that they started. False if none was running."""
    supervisor = Supervisor(local)
    if not repos:
        return supervisor.stop()
    names = [local.state().repo(repo).name for repo in repos]
    return sum(map(supervisor.stop_agent, names)) > 0


def report_cost(local: LocalSession, *, budget: str | None = None) -> SessionCost:
    """After setting the `budget`, if one is given."""
    if budget is not None:
        local.record(_budget_from_a_person(local, budget))
        Supervisor(local).refresh()
    return session_cost(local.state())


def _budget_from_a_person(local: LocalSession, text: str) -> BudgetSet:
    if runs_under_agent(local):
        raise PolyError("An agent cannot set its own budget.", hint="Ask the person to run this command.")
    return parse_budget(text)


def _assign(local: LocalSession, repos: Sequence[str | None], agent: str | None, model: str | None) -> list[Assignment]:
    """Fails before anything is changed or started if one of the agents is unknown or missing."""
    home = local.home
    if not (agent or model):
        return [_assignment(local, read_records(local), repo) for repo in repos]
    with changing_records(local) as records:
        for repo in repos:
            name = installed_agent(home, agent).name if agent else agent_for(home, local.state(), records, repo).name
            records.choose(repo, AgentChoice(agent=name, model=model or records.model_chosen(repo, name)))
        if agent and not (records.default or load_config(home).default_agent):
            records.default = AgentChoice(agent=agent)
    return [_assignment(local, records, repo) for repo in repos]


def _assignment(local: LocalSession, records: AgentRecords, repo: str | None) -> Assignment:
    agent = agent_for(local.home, local.state(), records, repo)
    return Assignment(repo, agent.name, agent.model)
