"""Which agent and model work in each repo, and as the lead."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from polyharness.agents.catalogue import Agent, installed_agent, known_agents
from polyharness.agents.records import AgentChoice, AgentRecords
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.config import Config, load_config
from polyharness.config.repos import RepoSettings
from polyharness.session.state import Session


class NoAgentChosenError(UsageError):
    """On a terminal, the answer is the picker."""

    def __init__(self, installed: Sequence[Agent]) -> None:
        names = ", ".join(agent.name for agent in installed)
        super().__init__(
            f"Several agents are installed: {names}.", hint="Say which with --agent, or set `default_agent` in config."
        )


class NoAgentError(PolyError):
    """In the app, the answer is an offer to install one."""


def agent_for(
    home: Home, session: Session, records: AgentRecords, repo: str | None, config: Config | None = None
) -> Agent:
    """The agent of `repo`, or the lead, ready to start."""
    config = config or load_config(home)
    settings = config.for_repo(session.repos[repo]) if repo else RepoSettings()
    chosen = next(_choices(config, settings, records, repo), None) or AgentChoice(
        agent=_only_installed(home, config).name
    )
    agent = installed_agent(home, chosen.agent, config)
    return replace(agent, model=_model(config, settings, records, repo, chosen) or agent.model)


def default_agent(home: Home) -> Agent:
    """The lead of a session that chooses none."""
    config = load_config(home)
    return installed_agent(home, config.default_agent or _only_installed(home, config).name, config)


def _choices(config: Config, settings: RepoSettings, records: AgentRecords, repo: str | None) -> Iterator[AgentChoice]:
    """The most specific first."""
    if chosen := records.choices.get(repo or ""):
        yield chosen
    if settings.agent:
        yield AgentChoice(agent=settings.agent)
    if records.default:
        yield records.default
    if config.default_agent:
        yield AgentChoice(agent=config.default_agent)


def _model(
    config: Config, settings: RepoSettings, records: AgentRecords, repo: str | None, chosen: AgentChoice
) -> str | None:
    if repo is None or (repo in records.choices and chosen.model):
        return chosen.model
    # A repo's model belongs to the agent that config gives the repo. Another agent would not know the name.
    meant_for = settings.agent or config.default_agent or chosen.agent
    return (settings.model if meant_for == chosen.agent else None) or chosen.model


def _only_installed(home: Home, config: Config) -> Agent:
    agents = known_agents(home, config).values()
    within_reach = [agent for agent in agents if agent.is_within_reach]
    certain = [agent for agent in within_reach if not agent.common_name]
    present = [agent for agent in certain if agent.installed] or certain or within_reach
    if len(present) > 1:
        raise NoAgentChosenError(present)
    if not present:
        commands = "".join(f"\n  {agent.install_command}" for agent in agents if agent.install_command)
        raise NoAgentError("No agent is installed.", hint=f"Install one with one of these commands:{commands}")
    return present[0]
