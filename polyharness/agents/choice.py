"""Which agent and model work in each repo, and as the lead."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from polyharness.agents.catalogue import Agent, find_agent, known_agents
from polyharness.agents.records import AgentRecords, Choice
from polyharness.config import Config
from polyharness.config.repos import RepoSettings
from polyharness.errors import PolyError, UsageError
from polyharness.session.state import Session


class NoAgentChosenError(UsageError):
    """On a terminal, the answer is the picker."""

    def __init__(self, installed: Sequence[Agent]) -> None:
        names = ", ".join(agent.name for agent in installed)
        super().__init__(
            f"Several agents are installed: {names}.", hint="Say which with --agent, or set `default_agent` in config."
        )


def agent_for(config: Config, session: Session, records: AgentRecords, repo: str | None) -> Agent:
    """The agent of `repo`, or the lead, ready to start."""
    settings = config.for_repo(session.repos[repo]) if repo else RepoSettings()
    chosen = next(_choices(config, settings, records, repo), None) or Choice(agent=_only_installed(config).name)
    agent = installed_agent(config, chosen.agent)
    return replace(agent, model=_model(config, settings, records, repo, chosen) or agent.model)


def installed_agent(config: Config, name: str) -> Agent:
    agent = find_agent(config, name)
    if not agent.installed:
        raise agent.missing()
    return agent


def _choices(config: Config, settings: RepoSettings, records: AgentRecords, repo: str | None) -> Iterator[Choice]:
    """The most specific first."""
    if chosen := records.choices.get(repo or ""):
        yield chosen
    if settings.agent:
        yield Choice(agent=settings.agent)
    if records.default:
        yield records.default
    if config.default_agent:
        yield Choice(agent=config.default_agent)


def _model(
    config: Config, settings: RepoSettings, records: AgentRecords, repo: str | None, chosen: Choice
) -> str | None:
    if repo is None or (repo in records.choices and chosen.model):
        return chosen.model
    # A repo's model belongs to the agent that config gives the repo. Another agent would not know the name.
    meant_for = settings.agent or config.default_agent or chosen.agent
    return (settings.model if meant_for == chosen.agent else None) or chosen.model


def _only_installed(config: Config) -> Agent:
    agents = known_agents(config).values()
    installed = [agent for agent in agents if agent.installed]
    if len(installed) > 1:
        raise NoAgentChosenError(installed)
    if not installed:
        commands = "".join(f"\n  {agent.install}" for agent in agents if agent.install)
        raise PolyError("No agent is installed.", hint=f"Install one with one of these commands:{commands}")
    return installed[0]
