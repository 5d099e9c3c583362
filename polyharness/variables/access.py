"""What each kind of command gets of the secret variables. By default that is none."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from json import dumps
from pathlib import Path
from typing import Self

from polyharness.base.text import decode
from polyharness.config.repos import RepoSettings
from polyharness.redaction import Redactor
from polyharness.variables.secret import secret_names, secret_values

_REFERENCE = re.compile(r"\$\{?(?:env\.)?([A-Za-z_]\w*)")
_COMMENT = re.compile(r"^\s*[#;].*|<!--(?s:.*?)-->", re.MULTILINE)
_IN_PROJECT = (".npmrc", ".yarnrc", ".yarnrc.yml")
_IN_HOME = (*_IN_PROJECT, ".bunfig.toml", ".m2/settings.xml", "Library/Preferences/pnpm/auth.ini")
_IN_CONFIG_FOLDER = (".bunfig.toml", "pnpm/rc", "pnpm/auth.ini", "pnpm/config.yaml", "uv/uv.toml", "pdm/config.toml")
_FOR_INSTALLS = (
    *("NPM_*", "PNPM_*", "YARN_*", "BUN_*", "COREPACK_*", "NODE_AUTH_TOKEN"),
    *("PIP_*", "PIPENV_*", "UV_*INDEX*", "UV_FIND_LINKS", "POETRY_HTTP_BASIC_*", "POETRY_REPOSITORIES_*", "PDM_PYPI_*"),
    *("GOPROXY", "GOAUTH", "CARGO_REGISTRIES_*", "MAVEN_OPTS", "MAVEN_ARGS", "MVNW_*"),
    *("BUNDLE_*", "COMPOSER_AUTH", "NUGET*CREDENTIALS*", "ARTIFACTORY_*", "NEXUS_*", "CODEARTIFACT_*"),
    # For dependencies from git, and for a network that is reached through a proxy.
    *("SSH_AUTH_SOCK", "NETRC", "GIT_CONFIG_*", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"),
)
_FOR_RELEASES = (
    *("TWINE_*", "UV_PUBLISH_*", "POETRY_PYPI_TOKEN_*", "PDM_PUBLISH_*", "HATCH_INDEX_*", "FLIT_*", "MATURIN_*"),
    *("PYPI_*", "JSR_*", "CARGO_REGISTRY_*", "GEM_HOST_*", "NUGET_*", "GORELEASER_*", "COSIGN_*", "GPG_*"),
    *("MAVEN_*", "OSSRH_*", "SONATYPE_*", "ORG_GRADLE_PROJECT_*", "GIT_ASKPASS", "SSH_ASKPASS"),
    # Trusted publishing from CI.
    *("ACTIONS_ID_TOKEN_REQUEST_*", "CI_JOB_TOKEN", "SIGSTORE_ID_TOKEN"),
)
_FORGES = ("GH_*", "GITHUB_*", "GITLAB_*", "GITEA_*", "FORGEJO_*")
_ABOUT_CREDENTIALS = re.compile(
    r"\bE?40[13]\b(?![.:]\d)|unauthori[sz]ed|forbidden|credential|authenticat|api.?key|environment variable|publickey",
    re.IGNORECASE,
)
_UNREACHABLE = re.compile(
    r"ENOTFOUND|EAI_AGAIN|ENETUNREACH|could not resolve host|name resolution|name or service not known|no such host",
    re.IGNORECASE,
)
_IN_ANY_NAME = re.compile(
    r".{0,2}|API|AUTH|ACCESS|PRIVATE|SECRETS?|TOKENS?|KEYS?|PASS(WORD|WD)?|CREDENTIALS?|URL|USER|CLIENT|APP|SESSION"
)
_NAMES_SHOWN = 4


def referred_to(text: str) -> set[str]:
    return set(_REFERENCE.findall(text))


def in_own_package_settings() -> set[str]:
    """Only the person's files count as leave to have a variable. A repo's .npmrc could ask for any."""
    home = Path.home()
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    named = [
        Path(value) for name, value in os.environ.items() if re.fullmatch("(?i)npm_config_(user|global)config", name)
    ]
    return _in_files([*named, *(home / name for name in _IN_HOME), *(config / name for name in _IN_CONFIG_FOLDER)])


def in_project_settings(folder: Path) -> set[str]:
    return _in_files(above / name for above in (folder, *folder.parents) for name in _IN_PROJECT)


def _in_files(files: Iterable[Path]) -> set[str]:
    names: set[str] = set()
    for file in files:
        with suppress(OSError):
            names |= referred_to(_COMMENT.sub("", decode(file.read_bytes()))) if file.is_file() else set()
    return names


@dataclass(frozen=True)
class Access:
    repo: str = "REPO"
    allowed: tuple[str, ...] = ()
    """Names and globs."""
    forge_tokens: tuple[str, ...] = ()
    """The variables that config names as a `token_env`."""
    installs: bool = False

    @classmethod
    def of(cls, repo: str, settings: RepoSettings) -> Self:
        return cls(repo, tuple(settings.pass_env), settings.forge_tokens)

    def for_install(self) -> Self:
        """With the credentials of registries."""
        return replace(self, installs=True)

    def for_release(self, command: str, forge_variables: Iterable[str]) -> Self:
        """Also with those for publishing, the token of the repo's own forge, and whatever the command names."""
        more = (*_FOR_RELEASES, *forge_variables, *referred_to(command))
        return replace(self, allowed=(*self.allowed, *more), installs=True)

    def withheld(self) -> set[str]:
        secret = secret_names(os.environ, self.forge_tokens)
        if self.installs and secret:
            secret -= _matching(secret - set(self.forge_tokens), _FOR_INSTALLS) | in_own_package_settings()
        return secret - _matching(secret, self.allowed)

    def environment(self, folder: Path) -> dict[str, str]:
        """Yarn runs no script while a variable in its settings is unset, so such a one is emptied and not removed."""
        withheld = self.withheld()
        emptied = withheld and withheld & (in_own_package_settings() | in_project_settings(folder))
        return {name: value for name, value in os.environ.items() if name not in withheld} | dict.fromkeys(emptied, "")

    def redactor(self, variables: dict[str, str], folder: Path) -> Redactor:
        """For what a command in `folder` prints. It may have read a .env file there, or at its checkout's root."""
        values = secret_values(os.environ, self.forge_tokens) | secret_values(variables)
        checkout = next((above for above in (folder, *folder.parents) if (above / ".git").exists()), folder)
        return Redactor(values, lambda: {folder, checkout})

    def explain(self, withheld: set[str], output: str, sources: str = "") -> str | None:
        """For a failure that may come from a variable in `withheld`. `sources` is what the repo's files say of them."""
        suspects = sorted(_named_in(output, withheld) or self._implied(withheld, output, sources))
        if not suspects:
            return None
        more = f" and {len(suspects) - _NAMES_SHOWN} more" if len(suspects) > _NAMES_SHOWN else ""
        example = suspects[0] if len(suspects) == 1 else "NAME"
        return (
            f"poly withheld {', '.join(suspects[:_NAMES_SHOWN])}{more} from it. If that is the cause, "
            f'set `pass_env = ["{example}"]` under `[repos.{dumps(self.repo)}]` in config.toml.'
        )

    def forges_among(self, names: set[str]) -> set[str]:
        """The tokens that can push."""
        return _matching(names, (*_FORGES, *self.forge_tokens))

    def _implied(self, withheld: set[str], output: str, sources: str) -> set[str]:
        """Those whose service refused it, or else those that its code reads. No variable helps a host to be found."""
        refusals = "\n".join(filter(_ABOUT_CREDENTIALS.search, output.splitlines()))
        refusing, forges = set(re.findall(r"[A-Z]+", refusals.upper())), self.forges_among(withheld)
        # An install may need a forge's token for a git dependency. Tests get it only if their code asks for it.
        possible = withheld if self.installs else withheld - forges
        if refused := {name for name in possible if _services_of(name) & refusing}:
            return refused
        read = set() if _UNREACHABLE.search(output) else _named_in(sources, withheld)
        return read - forges if self.installs and not refusals else read


def _named_in(text: str, names: set[str]) -> set[str]:
    return names.intersection(re.findall(r"\w+", text))


def _services_of(name: str) -> set[str]:
    """STRIPE for STRIPE_API_KEY."""
    words = re.findall(r"[A-Z]+", name.upper())
    return {word for word in ("GITHUB" if one == "GH" else one for one in words) if not _IN_ANY_NAME.fullmatch(word)}


def _matching(names: set[str], patterns: Iterable[str]) -> set[str]:
    return {name for pattern in patterns for name in names if fnmatchcase(name.upper(), pattern.upper())}
