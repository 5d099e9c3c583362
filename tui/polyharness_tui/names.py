"""Long names in a narrow column, such that no two look the same."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count

from rich.cells import cell_len

_WORD = re.compile(r"[^-_./]+[-_./]*|[-_./]+")
_LEAST_SHARING = 3
"""A word that only two of many names share is what tells that pair from the rest."""


def without_owners(names: Iterable[str]) -> dict[str, str]:
    """Each name's last part, unless another has the same."""
    last = {name: name.rpartition("/")[2] for name in names}
    uses = Counter(last.values())
    return {name: part if uses[part] == 1 else name for name, part in last.items()}


def told_apart(names: Iterable[str], width: int | Mapping[str, int], *, bare: bool = False) -> dict[str, str]:
    """What names share goes first, at their start and then at their end. Only then is one cut, in the middle.

    The `width` can be each name's own. With `bare`, no ellipsis stands for what they share.
    """
    shown = {name: name for name in names}
    rooms = dict.fromkeys(shown, width) if isinstance(width, int) else width
    while any(_drop_shared(shown, rooms, at_end=at_end) for at_end in (False, True)):
        pass
    if bare and len({text.strip("…") for text in shown.values()}) == len(shown):
        shown = {name: text.strip("…") for name, text in shown.items()}
    taken = {text for name, text in shown.items() if cell_len(text) <= rooms[name]}
    for name, text in shown.items():
        if cell_len(text) > (room := rooms[name]):
            cuts = (_cut(text, room, head) for head in _heads(room))
            numbered = (f"{_cut(text, room - len(str(n)) - 1, 0)}#{n}" for n in count(2))
            shown[name] = next(cut for cut in chain(cuts, numbered) if cut not in taken)
            taken.add(shown[name])
    return shown


def _drop_shared(shown: dict[str, str], rooms: Mapping[str, int], *, at_end: bool) -> bool:
    """From each group of names that has one which is too long. Whether there was such a group."""
    words = {name: _WORD.findall(text.strip("…"))[:: -1 if at_end else 1] for name, text in shown.items()}
    groups = defaultdict(list)
    for name, own in words.items():
        if len(own) > 1:
            groups[own[0]].append(name)
    taken, has_dropped = set(shown.values()), False
    for group in groups.values():
        if len(group) >= min(_LEAST_SHARING, max(2, len(shown))) and any(
            cell_len(shown[one]) > rooms[one] for one in group
        ):
            shared = _shared([words[one] for one in group])
            shorter = {one: _rejoined(shown[one], words[one][shared:], at_end=at_end) for one in group}
            if len(set(shorter.values()) - taken) == len(group):
                shown |= shorter
                taken.update(shorter.values())
                has_dropped = True
    return has_dropped


def _shared(names: Sequence[Sequence[str]]) -> int:
    """How many words they all begin with. Each keeps at least one."""
    columns = zip(*(words[:-1] for words in names), strict=False)
    return next((at for at, column in enumerate(columns) if len(set(column)) > 1), min(map(len, names)) - 1)


def _rejoined(text: str, words: Sequence[str], *, at_end: bool) -> str:
    if at_end:
        return f"{'…' * text.startswith('…')}{''.join(reversed(words)).rstrip('-_./')}…"
    return f"…{''.join(words)}{'…' * text.endswith('…')}"


def _heads(width: int) -> list[int]:
    """How much of its start a cut can keep, the best first."""
    return sorted(range(width), key=lambda head: abs(head - width * 0.55))


def _cut(text: str, width: int, head: int) -> str:
    start, end = text[:head], text[len(text) - max(0, width - head - 1) :]
    while cell_len(start + end) >= max(width, 1):  # Some characters take two columns.
        start, end = (start[:-1], end) if len(start) > len(end) else (start, end[1:])
    return f"{start.removesuffix('…')}…{end}"
