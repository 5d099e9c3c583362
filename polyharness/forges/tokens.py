"""The token for a host. Each variable belongs to one host at most, so that no token goes to another."""

import base64
import os
import shutil
import subprocess
from dataclasses import dataclass, field

from polyharness.base.activity import timed
from polyharness.config.forges import ForgeKind, ForgesConfig
from polyharness.forges.site import ForgeSite, configured_sites, find_site, host_of

_PROGRAM_SECONDS = 15


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    source: str
    """For messages: "$GH_TOKEN", or "gh"."""


@dataclass(frozen=True)
class _Convention:
    kind: ForgeKind
    variables: tuple[str, ...]
    host_variables: tuple[str, ...]
    """The first of these that is set names the host that the token is for."""
    public_host: str | None
    self_hosted: bool = True
    """Whether the token is otherwise for the only self-hosted forge of its kind that names no `token_env`."""

    def owner(self, sites: list[ForgeSite]) -> str | None:
        for variable in self.host_variables:
            host = host_of(os.environ.get(variable, ""))
            # To gh, GH_TOKEN is for the hosts that GitHub runs, whichever other one GH_HOST names.
            if host and (self.self_hosted or variable != "GH_HOST" or host.endswith(".ghe.com")):
                return host
        own = [site for site in sites if site.kind == self.kind and not site.is_public and not site.token_env]
        if own and self.self_hosted:
            return own[0].host if len(own) == 1 else None
        return self.public_host


_CONVENTIONS = (
    _Convention("github", ("GH_TOKEN",), ("GH_HOST", "GITHUB_SERVER_URL"), "github.com", self_hosted=False),
    _Convention("github", ("GITHUB_TOKEN",), ("GITHUB_SERVER_URL", "GH_HOST"), "github.com", self_hosted=False),
    _Convention("github", ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"), ("GH_HOST",), None),
    _Convention("gitlab", ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"), ("GITLAB_HOST", "CI_SERVER_URL"), "gitlab.com"),
    _Convention("gitea", ("GITEA_TOKEN", "FORGEJO_TOKEN"), ("GITEA_SERVER_URL", "FORGEJO_SERVER_URL"), None),
)
_PROGRAMS = {"github": ("gh", "auth", "token", "--hostname"), "gitlab": ("glab", "config", "get", "token", "--host")}


def find_token(config: ForgesConfig, site: ForgeSite) -> Token | None:
    for name in _variables(config, site):
        if value := os.environ.get(name, "").strip():
            return Token(value, f"${name}")
    return _from_program(site)


def git_credentials(config: ForgesConfig, host: str | None, kind: ForgeKind | None = None) -> dict[str, str]:
    """Variables with which git presents the host's token to that host alone, and stores it nowhere."""
    site = find_site(config, host, kind) if host else None
    if site is None or (token := find_token(config, site)) is None:
        return {}
    login = base64.b64encode(f"x-access-token:{token.value}".encode(errors="replace")).decode()
    count = os.environ.get("GIT_CONFIG_COUNT", "")
    index = int(count) if count.isdecimal() else 0
    key, value = f"http.{site.url}/.extraHeader", f"Authorization: Basic {login}"
    given = [(os.environ.get(f"GIT_CONFIG_KEY_{n}"), os.environ.get(f"GIT_CONFIG_VALUE_{n}")) for n in range(index)]
    if (key, value) in given:  # git would send the header twice, which a forge refuses.
        return {}
    return {"GIT_CONFIG_COUNT": str(index + 1), f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}


def token_variables(config: ForgesConfig, host: str | None) -> list[str]:
    """Those in which the token for this host may be."""
    site = find_site(config, host, None) if host else None
    return _variables(config, site) if site else []


def how_to_sign_in(config: ForgesConfig, site: ForgeSite) -> str:
    if variables := _variables(config, site):
        step = f"Set {variables[0]} to a token for {site.host}"
    else:
        step = f'Put a token in a variable, and name it as token_env under [forges."{site.host}"] in config.toml'
    program = _PROGRAMS.get(site.kind)
    return f"{step}, or run `{program[0]} auth login --hostname {site.host}`." if program else f"{step}."


def _variables(config: ForgesConfig, site: ForgeSite) -> list[str]:
    if site.token_env:
        return [site.token_env]
    sites = configured_sites(config)
    claimed = {other.token_env for other in sites}
    return [
        name
        for convention in _CONVENTIONS
        if convention.kind == site.kind and convention.owner(sites) in (site.host, host_of(site.url))
        for name in convention.variables
        if name not in claimed
    ]


def _from_program(site: ForgeSite) -> Token | None:
    command = _PROGRAMS.get(site.kind)
    if not command or not shutil.which(command[0]):
        return None
    # Asked about any host, these programs answer with a token from the environment if they see one.
    env = {name: value for name, value in os.environ.items() if not name.endswith("_TOKEN")}
    try:
        with timed(*command, site.host) as action:
            done = subprocess.run(
                [*command, site.host], env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PROGRAM_SECONDS
            )
            action.exited(done.returncode)
    except (OSError, subprocess.TimeoutExpired):
        return None
    words = done.stdout.decode(errors="replace").split()
    return Token(words[0], command[0]) if done.returncode == 0 and len(words) == 1 else None
