"""Self-hosted forges, and how pull requests are opened."""

from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from polyharness.config.parsing import ConfigTable

ForgeKind = Literal["github", "gitlab", "gitea"]


class ForgeSettings(ConfigTable):
    kind: ForgeKind = Field(description="`github` (Enterprise too), `gitlab`, or `gitea` (Forgejo too).")
    url: str | None = Field(
        default=None, description="The base URL of its web pages. Defaults to `https://` followed by the host."
    )
    token_env: str | None = Field(default=None, description="The environment variable that holds its token.")

    @field_validator("url")
    @classmethod
    def _a_web_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("it must start with https:// or http:// and a host")
        if "@" in parts.netloc:
            raise ValueError("it must not contain a user name or token; name a variable with token_env")
        return f"{parts.scheme}://{parts.netloc}{parts.path}".rstrip("/")


class PullRequestSettings(ConfigTable):
    sign_off: bool = Field(default=False, description="Add `Signed-off-by` to the commits that `poly pr` makes.")
    fork: bool = Field(default=True, description="Fork a repo that you cannot push to.")
    details_in_public: bool = Field(
        default=False,
        description="Put the session's description and resume command in the pull requests of public repos too.",
    )


class ForgesConfig(ConfigTable):
    pull_requests: PullRequestSettings = Field(
        default_factory=PullRequestSettings, description="How `poly pr` commits, pushes and writes pull requests."
    )
    forges: dict[str, ForgeSettings] = Field(
        default_factory=dict, description="Self-hosted forges, each under the `host[:port]` of its remotes."
    )
