"""Which agents run, and how."""

from pydantic import Field, PositiveFloat, PositiveInt

from polyharness.config.parsing import ConfigTable


class AgentSettings(ConfigTable):
    command: list[str] | None = Field(
        default=None,
        min_length=1,
        description="The command, with its arguments, that starts the agent as an ACP server on stdio.",
    )
    env: dict[str, str] = Field(default_factory=dict, description="Variables added to the agent's environment.")
    model: str | None = Field(
        default=None, description="The model to use. Defaults to the one in the agent's own settings."
    )
    mode: str | None = Field(
        default=None,
        description='The ACP mode to start in, which decides what the agent asks about. "" keeps the agent\'s default.',
    )
    login_method: str | None = Field(
        default=None,
        description="The ACP method to sign in with, if the agent asks at every start. `poly doctor --login` sets it.",
    )
    wait_seconds: PositiveFloat | None = Field(
        default=None,
        description="How many seconds one call of the `wait` tool may block. Keep it under the agent's timeout for "
        "MCP tools.",
    )


class AgentsConfig(ConfigTable):
    default_agent: str | None = Field(default=None, description="The agent for sessions that do not name one.")
    agents: dict[str, AgentSettings] = Field(
        default_factory=dict,
        description="Settings for ACP agents, by name. For a built-in agent, they override only the settings that "
        "you give.",
    )
    max_agents: PositiveInt = Field(
        default=6, description="How many repo agents of a session run at once. The rest wait their turn."
    )
    agent_timeout: PositiveFloat = Field(
        default=1800,
        description="Seconds that a working agent may stay silent before poly treats it as hung and stops it.",
    )
    agent_idle_seconds: PositiveFloat = Field(
        default=600, description="Seconds without work after which a session's agents and their supervisor exit."
    )
