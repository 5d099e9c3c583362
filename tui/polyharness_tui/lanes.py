"""A few repos as a picture: a row for each, with a line down from every upstream to those that build on it.

○ ui
├─○ module-one
└─│─○ module-two
  └─┴─○ platform
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

Upstreams = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Place:
    name: str
    before: str
    """The lines to the left of its node."""
    below: str
    """The lines that go on under its row, up to and with its node's column."""
    is_in_cycle: bool
    """It also depends on a repo further down, which no line shows."""


def lay_out(upstreams: Upstreams, width: int) -> list[Place]:
    """Upstreams first. The lines take at most `width` columns: closer together if need be, or else none are drawn."""
    order = drawing_order(upstreams)
    nearest = _nearest(order, upstreams)
    rank = {name: at for at, name in enumerate(order)}
    cyclic = {name for name in order if any(rank.get(up, -1) > rank[name] for up in upstreams[name])}
    for step in (2, 1):
        rows = _draw(order, nearest, step)
        if all(len(before) <= width for before, _ in rows):
            return [Place(name, *row, name in cyclic) for name, row in zip(order, rows, strict=True)]
    return [Place(name, "", " ", name in cyclic) for name in order]


def drawing_order(upstreams: Upstreams) -> list[str]:
    """Each follows its upstream as closely as it can, so that few lines run side by side."""
    placed: dict[str, int] = {}
    waiting = {name: [up for up in ups if up in upstreams and up != name] for name, ups in upstreams.items()}
    while waiting:
        ready = [name for name, ups in waiting.items() if all(up in placed for up in ups)] or [next(iter(waiting))]
        name = max(ready, key=lambda one: max((placed.get(up, -1) for up in waiting[one]), default=-1))
        placed[name] = len(placed)
        del waiting[name]
    return list(placed)


def _nearest(order: Sequence[str], upstreams: Upstreams) -> dict[str, set[str]]:
    """Without an upstream that a repo also reaches through another."""
    above: dict[str, set[str]] = {}
    nearest = {}
    for name in order:
        direct = {up for up in upstreams[name] if up in above}
        indirect = set().union(*(above[up] for up in direct))
        nearest[name], above[name] = direct - indirect, direct | indirect
    return nearest


def _draw(order: Sequence[str], nearest: Mapping[str, set[str]], step: int) -> list[tuple[str, str]]:
    last_user = {up: name for name in order for up in nearest[name]}
    lanes: list[str | None] = []
    rows = []
    for name in order:
        before, is_joined = "", False
        for at, up in enumerate(lanes):
            if up and up in nearest[name]:
                ends = last_user[up] == name
                before += ("┴" if ends else "┼") if is_joined else "└" if ends else "├"
                lanes[at], is_joined = None if ends else up, True
            else:
                before += "│" if up else "─" if is_joined else " "
            before += ("─" if is_joined else " ") * (step - 1)
        lanes.append(name if name in last_user else None)
        rows.append((before, (" " * (step - 1)).join("│" if up else " " for up in lanes)))
        while lanes and lanes[-1] is None:
            lanes.pop()
    return rows
