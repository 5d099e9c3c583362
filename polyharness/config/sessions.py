"""How a session is opened."""

import re

from pydantic import Field, field_validator

from polyharness.config.table import Table


class SessionsConfig(Table):
    branch: str = "poly/{name}-{id}"
    context_repos: list[str] = Field(default_factory=list)
    brief_tokens: int = Field(default=4000, ge=500)

    @field_validator("branch")
    @classmethod
    def _only_known_placeholders(cls, template: str) -> str:
        if re.search("[{}]", template.replace("{name}", "").replace("{id}", "")):
            raise ValueError("the only placeholders are {name} and {id}")
        return template
