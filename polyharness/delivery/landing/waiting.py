"""Waiting for a release, a check or a queue, for as long as that can help."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from polyharness.base.progress import Progress
from polyharness.delivery.landing.holds import Hold, StoppedError
from polyharness.forges import Forges

_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0


@dataclass
class Waiting:
    forges: Forges
    timeout: float
    progress: Progress
    _since: dict[tuple[str, str], float] = field(default_factory=dict)

    def on(self, holds: Mapping[str, Hold]) -> None:
        """Pause before the next look, or raise if any of `holds` has lasted too long."""
        waited = self._waited(holds)
        left = min(min(hold.patience, self.timeout) - waited[repo] for repo, hold in holds.items())
        if left <= 0:
            raise StoppedError(holds)
        self.progress.step("; ".join(f"{repo}: {hold.reason}" for repo, hold in holds.items()))
        pause = min(max(_SHORTEST_PAUSE, min(waited.values()) / 4), _LONGEST_PAUSE)
        self.forges.clock.sleep(min(max(pause, self.forges.polling_pause()), left))

    def overdue(self, holds: Mapping[str, Hold]) -> dict[str, Hold]:
        waited = self._waited(holds)
        return {repo: hold for repo, hold in holds.items() if waited[repo] >= min(hold.patience, self.timeout)}

    def _waited(self, holds: Mapping[str, Hold]) -> dict[str, float]:
        now = self.forges.clock.now()
        return {repo: now - self._since.setdefault((repo, hold.reason), now) for repo, hold in holds.items()}
