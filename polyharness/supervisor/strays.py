"""Noticing writes that could not be refused, because the agent never asked."""

from collections.abc import Iterable
from pathlib import Path

from polyharness.agents.fence import Fence, fingerprint
from polyharness.session.events.trace import ToolCalled
from polyharness.session.state import Session

_MOST_PATHS = 20


class StrayWatch:
    """Compares the checkouts that the agent may not write, before and after its turn."""

    def __init__(self, fence: Fence, session: Session) -> None:
        self._fence = fence
        self._excusable = {repo.name for repo in session.writable_repos}
        self._before: dict[str, dict[Path, object]] = {}
        self._excused = set(fence.writable)

    def excuse(self, repos: Iterable[str | None]) -> None:
        """Another agent has work in `repos`, which would explain any change there, unless a repo is read-only."""
        self._excused.update(self._excusable.intersection(repos))

    def begin(self) -> None:
        checkouts = self._fence.checkouts
        self._before = {repo: fingerprint(path) for repo, path in checkouts.items() if repo not in self._excused}

    def findings(self, calls: Iterable[ToolCalled]) -> list[str]:
        fence = self._fence
        written = (path for call in calls if call.status == "completed" for path in fence.targets(call))
        strays = set(filter(fence.objection, written))
        for repo, before in self._before.items():
            if repo not in self._excused:
                after = fingerprint(fence.checkouts[repo])
                strays.update(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))
        return sorted(map(fence.show, strays))[:_MOST_PATHS]
