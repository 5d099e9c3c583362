"""Signs of life: what each agent is doing now, and the messages that wait for it."""

import time
from collections.abc import Callable, Sequence

from rich.text import Text
from textual.widget import Widget

from polyharness.agents.cost import Spending
from polyharness.base.text import shorten
from polyharness.supervisor.protocol import AgentStatus, Queued, Status, Vitals
from polyharness_tui.look import Piece, cell, lines, spread, styled

_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME_SECONDS = 0.2
_NEARLY_FULL = 80
_MOST_QUEUED = 2
_WORDS = {"queued": "waiting for a free slot", "waiting": "waiting for the repo agents", "working": "thinking"}


class Activity(Widget):
    DEFAULT_CSS = "Activity { height: 0; padding: 0 2; }"
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._working: list[tuple[str, AgentStatus, Vitals]] = []
        self._queued: Sequence[Queued] = ()
        self._unseen = 0
        self.is_sending = False
        """The supervisor may first have to start."""

    def on_mount(self) -> None:
        self.set_interval(_FRAME_SECONDS, lambda: self._working and self.refresh())

    def show(self, status: Status, repo: str | None, name_of: Callable[[str | None], str]) -> None:
        """The lead's view has every agent, as far as there is room."""
        vitals = {one.repo: one for one in status.vitals}
        busy = [one for one in status.agents if one.is_at_work and one.state != "asking" and repo in (None, one.repo)]
        if self.is_sending and not any(one.repo == repo and one.is_at_work for one in status.agents):
            busy.append(AgentStatus(repo, "", None, "sending"))
        if len(busy) > 1:
            busy = [one for one in busy if one.state != "waiting"]
        is_asking = any(request.holds_turn for request in status.requests)
        room = max(1, (self.app.size.height - 18 * is_asking) // 6)
        shown = busy if len(busy) <= room else busy[: room - 1]
        self._working = [(name_of(one.repo), one, vitals.get(one.repo, Vitals(one.repo))) for one in shown]
        self._unseen = len(busy) - len(shown)
        self._queued = [message for message in status.queued if message.repo == repo]
        height = len(shown) + bool(self._unseen) + min(len(self._queued), _MOST_QUEUED)
        if not self.styles.height or self.styles.height.value != height:
            self.styles.height = height
        self.refresh()

    def render(self) -> Text:
        width = self.size.width
        names = min(width // 3, max((len(name) for name, _, _ in self._working), default=0))
        rows: list[Piece] = [
            _at_work(cell((name, "bold"), names), one, vitals, width) for name, one, vitals in self._working
        ]
        rows += [(f"  {self._unseen} {'more ' * bool(rows)}working", "dim")] if self._unseen else []
        for message in self._queued[-_MOST_QUEUED:]:
            is_last = message is self._queued[-1]
            label = f"◐ {len(self._queued)} queued " if is_last and len(self._queued) > _MOST_QUEUED else "◐ queued "
            rows.append(
                spread(styled((label, "yellow"), shorten(message.text, width)), ("↑ edits it" * is_last, "dim"), width)
            )
        return lines(rows)


def _at_work(name: Text, agent: AgentStatus, vitals: Vitals, width: int) -> Text:
    frame = _FRAMES[int(time.monotonic() / _FRAME_SECONDS) % len(_FRAMES)]
    doing = (vitals.doing if agent.state == "working" else agent.cause) or _WORDS.get(agent.state, agent.state)
    doing = "starting" if agent.state == "queued" and vitals.since else doing
    minutes, seconds = divmod(max(0, int(time.time() - vitals.since)), 60) if vitals.since else (0, 0)
    took = f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s" * bool(vitals.since)
    tokens = Spending.of([vitals.usage]).tokens or (vitals.context[0] if vitals.context else 0)
    figures = " · ".join(filter(None, (took, f"{_thousands(tokens)} tokens" if tokens and width > 60 else "")))
    shape = ("!", "yellow") if agent.state == "stalled" else (frame, "blue")
    return spread(styled(shape, " ", name, "  ", doing), (figures, "dim"), width)


def draw_vitals(vitals: Vitals | None, *, is_wide: bool) -> Text:
    """The model, any unusual mode, and how full the context is."""
    if vitals is None:
        return Text()
    parts: list[Piece] = [
        *([vitals.model] if vitals.model else []),
        *([(vitals.mode, "yellow")] if vitals.mode else []),
    ]
    if vitals.context:
        used, size = vitals.context
        share = min(100, round(100 * used / size))
        meter = "▰" * -(-share // 20) + "▱" * (5 - -(-share // 20))
        figures = f" · {_thousands(used)} of {_thousands(size)}" * is_wide
        parts.append((f"context {f'{meter} ' * is_wide}{share}%{figures}", "yellow" if share >= _NEARLY_FULL else ""))
    return Text(" · ").join(styled(part) for part in parts)


def _thousands(count: int) -> str:
    return f"{count / 1e6:.3g}M" if count >= 999_500 else f"{count / 1e3:.3g}k" if count >= 1000 else str(count)
