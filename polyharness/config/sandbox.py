"""Whether repos' code is confined. It is each machine's own choice, so no team's config or session carries it."""

import os
from dataclasses import dataclass
from typing import Literal, cast, get_args

from pydantic import Field

from polyharness.base.errors import PolyError
from polyharness.base.home import Home
from polyharness.config.parsing import ConfigTable

SandboxMode = Literal["auto", "required", "off"]


class SandboxConfig(ConfigTable):
    sandbox: SandboxMode = Field(
        default="auto",
        description="Whether installs, builds, tests, services and rollout scripts run in a sandbox. `auto` uses one "
        "if it is available, and `required` refuses to run them without one. POLY_SANDBOX overrides it.",
    )


@dataclass(frozen=True)
class MachineSettings:
    """What a repo's commands need to know of the machine's config."""

    home: Home
    configured: SandboxMode
    own_commands: frozenset[str] | None = None
    """On a worker, those in its own config. The rest came from another machine, and open nothing in the sandbox."""

    @property
    def sandbox(self) -> SandboxMode:
        if (mode := os.environ.get("POLY_SANDBOX", "").strip().lower() or self.configured) not in get_args(SandboxMode):
            raise PolyError(f"POLY_SANDBOX is {mode!r}.", hint="Set it to auto, required or off.")
        return cast(SandboxMode, mode)
