"""From a remote's host to the code that speaks its API."""

import threading
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from polyharness.config.forges import ForgeKind, ForgesConfig
from polyharness.forges.interface import Forge
from polyharness.forges.pacing import Clock, Limits
from polyharness.forges.site import ForgeSite, find_site
from polyharness.forges.tokens import find_token, how_to_sign_in

if TYPE_CHECKING:
    from polyharness.forges.api import ForgeApi

Connect = Callable[[str, Limits, Mapping[str, str]], "ForgeApi"]
"""Given the API's base URL, its limits and the headers that it wants."""

# Kind -> the class in `forge.py` of the package of that name.
_FORGES: dict[ForgeKind, str] = {"github": "GitHub", "gitlab": "GitLab", "gitea": "Gitea"}


class Forges:
    """One connection to each host, so that its pacing and ETags hold across repos and threads."""

    def __init__(self, config: ForgesConfig, clock: Clock | None = None) -> None:
        self.config = config
        self.clock = clock or Clock()
        self._connected: dict[ForgeSite, Forge] = {}
        self._lock = threading.Lock()

    def at(self, host: str | None, kind: ForgeKind | None = None) -> Forge | None:
        """None for plain git: a path on this machine, or a host that is not known to be a forge."""
        site = find_site(self.config, host, kind) if host else None
        if site is None:
            return None
        with self._lock:
            if site not in self._connected:
                self._connected[site] = self._connect(site)
            return self._connected[site]

    def polling_pause(self) -> float:
        return max((forge.polling_pause() for forge in self._connected.values()), default=0)

    def _connect(self, site: ForgeSite) -> Forge:
        from polyharness.forges.api import ForgeApi

        token, sign_in = find_token(self.config, site), how_to_sign_in(self.config, site)
        connect = partial(ForgeApi, site, token=token, sign_in=sign_in, clock=self.clock)
        forge: Forge = getattr(import_module(f"polyharness.forges.{site.kind}.forge"), _FORGES[site.kind])(
            site, connect
        )
        return forge


def forge_for(config: ForgesConfig, host: str | None, kind: ForgeKind | None = None) -> Forge | None:
    """The forge at `host[:port]`, or None for plain git. `kind` is for a host that config does not name."""
    return Forges(config).at(host, kind)
