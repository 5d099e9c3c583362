"""Which agents run, and how."""

from pydantic import Field

from polyharness.config.table import Table


class AgentSettings(Table):
    command: list[str] | None = Field(default=None, min_length=1)
    env: dict[str, str] = Field(default_factory=dict)


class AgentsConfig(Table):
    default_agent: str | None = None
    agents: dict[str, AgentSettings] = Field(default_factory=dict)
