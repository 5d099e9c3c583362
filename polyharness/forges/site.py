"""Which forge a remote's host is."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from polyharness.config.forges import ForgeKind, ForgesConfig

_PUBLIC: dict[str, ForgeKind] = {
    "github.com": "github",
    "gitlab.com": "gitlab",
    "codeberg.org": "gitea",
    "gitea.com": "gitea",
}
_ALIASES = {"ssh.github.com": "github.com", "www.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


@dataclass(frozen=True)
class ForgeSite:
    host: str
    """Its key in config.toml, or else as in a remote's address."""
    kind: ForgeKind
    url: str
    token_env: str | None = None

    @property
    def is_public(self) -> bool:
        return self.host in _PUBLIC

    def repo_path(self, path: str) -> str:
        """A forge that is served from a folder has that folder in its https remotes."""
        return path.removeprefix(urlsplit(self.url).path.lstrip("/") + "/")


def configured_sites(config: ForgesConfig) -> list[ForgeSite]:
    return [
        ForgeSite(host_of(key), settings.kind, settings.url or f"https://{host_of(key)}", settings.token_env)
        for key, settings in config.forges.items()
    ]


def find_site(config: ForgesConfig, host: str, kind: ForgeKind | None = None) -> ForgeSite | None:
    """`kind` is what the person said that the host is, for one that config does not name."""
    host = _ALIASES.get(host.lower(), host.lower())
    sites = configured_sites(config)
    exact = [site for site in sites if host in (site.host, host_of(site.url))]
    # An ssh remote does not show the port of the forge's web pages.
    portless = [site for site in sites if re.sub(r":\d+$", "", site.host) == host]
    if exact or len(portless) == 1:
        return (exact or portless)[0]
    kind = _PUBLIC.get(host) or ("github" if host.endswith(".ghe.com") else kind)
    return ForgeSite(host, kind, f"https://{host}") if kind else None


def host_of(text: str) -> str:
    """`host[:port]`, from that or from a URL."""
    return text.strip().lower().split("://")[-1].partition("/")[0].removesuffix(":443")
