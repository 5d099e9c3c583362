"""How a session is opened."""

import re

from pydantic import Field, field_validator

from polyharness.config.parsing import ConfigTable


class SessionsConfig(ConfigTable):
    branch: str = Field(default="poly/{name}-{id}", description="The branch of a new session, in each of its repos.")
    context_repos: list[str] = Field(
        default_factory=list, description="Repos that are added to every session, read-only."
    )
    brief_tokens: int = Field(
        default=4000,
        ge=500,
        description="The maximum length, in tokens, of the brief that a newly started agent is given.",
    )

    @field_validator("branch")
    @classmethod
    def _only_known_placeholders(cls, template: str) -> str:
        if re.search("[{}]", template.replace("{name}", "").replace("{id}", "")):
            raise ValueError("the only placeholders are {name} and {id}")
        return template
