"""The programs that a repo's tests need to have running."""

import re
from collections.abc import Iterable
from typing import Literal, TypeVar

from pydantic import Field, field_validator

from polyharness.base.errors import PolyError, did_you_mean
from polyharness.config.parsing import ConfigTable
from polyharness.config.patterns import RepoRef, matching
from polyharness.config.repos import inside_the_repo, not_blank, usable_variables

Repo = TypeVar("Repo", bound=RepoRef)


class ServiceSettings(ConfigTable):
    start: str = Field(
        description="A shell command that runs it. It is given PORT, to listen on, and POLY_STATE, an empty folder."
    )
    repo: str | None = Field(
        default=None,
        description="The repo in whose checkout it starts. Defaults to the checkout of the repo that needs it.",
    )
    folder: str = Field(default=".", description="The folder in that checkout where it starts.")
    ready: str | Literal[False] | None = Field(
        default=None,
        description="How to tell that it is ready: a path such as `/health` that responds without an error, or a "
        "shell command that exits with 0. By default, it is ready when its port accepts a connection. "
        "Use `false` for a worker that has no port.",
    )
    env: dict[str, str] = Field(
        default_factory=dict,
        description="Environment variables for the repos and services that need it, with `$PORT` and `$POLY_STATE` "
        "filled in.",
    )
    needs: list[str] = Field(default_factory=list, description="The other services that it needs.")
    timeout: float = Field(
        default=120, gt=0, allow_inf_nan=False, description="How many seconds to wait for it to be ready."
    )

    _not_blank = field_validator("start", "repo", "ready")(not_blank)
    _inside_the_repo = field_validator("folder")(inside_the_repo)
    _usable_variables = field_validator("env")(usable_variables)

    @field_validator("ready")
    @classmethod
    def _no_whole_address(cls, ready: str | bool | None) -> str | bool | None:
        if isinstance(ready, str) and re.match(r"https?://", ready):
            raise ValueError('poly knows its host and port, so give only the path, as in "/health"')
        return ready

    @property
    def ready_path(self) -> str | None:
        return self.ready if self.ready and re.fullmatch(r"/[!-~]*", self.ready) else None

    def repo_among(self, repos: Iterable[Repo]) -> Repo | None:
        found = [repo for repo in repos if self.repo and any(matching([self.repo], repo))]
        if len(found) > 1:
            names = " and ".join(repo.name for repo in found)
            raise PolyError(
                f"A service's repo, {self.repo}, matches more than one repo: {names}.",
                hint="Name it in full in config.toml.",
            )
        return found[0] if found else None


def plain_names(services: dict[str, ServiceSettings]) -> dict[str, ServiceSettings]:
    for name in (name for name in services if not re.fullmatch(r"\w[\w.-]{0,59}", name)):
        raise ValueError(f"{name!r} cannot be a service's name. Use letters, digits, dots and dashes")
    return services


class ServicesConfig(ConfigTable):
    services: dict[str, ServiceSettings] = Field(
        default_factory=dict, description="Backends, databases and the like, by the names that `needs` refers to."
    )

    _plain_names = field_validator("services")(plain_names)

    def services_for(self, needs: Iterable[str]) -> dict[str, ServiceSettings]:
        """Those and all that they need, in the order in which to start them. Two may need each other."""
        ordered: dict[str, ServiceSettings] = {}
        seen: set[str] = set()

        def visit(name: str) -> None:
            if name not in self.services:
                hint = did_you_mean(name, self.services, otherwise=f"Add `[services.{name}]` to config.toml.")
                raise PolyError(f"There is no service called {name}.", hint=hint)
            if name not in seen:
                seen.add(name)
                for needed in self.services[name].needs:
                    visit(needed)
                ordered[name] = self.services[name]

        for name in needs:
            visit(name)
        return ordered
