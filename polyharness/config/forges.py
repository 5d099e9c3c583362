"""Self-hosted forges."""

from typing import Literal

from pydantic import Field

from polyharness.config.table import Table


class ForgeSettings(Table):
    kind: Literal["github", "gitlab", "gitea"]
    url: str | None = None
    token_env: str | None = None


class ForgesConfig(Table):
    forges: dict[str, ForgeSettings] = Field(default_factory=dict)
