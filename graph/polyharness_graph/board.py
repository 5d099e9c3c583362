"""How linkers learn of other repos: in steps, through notes on a board.

A step runs for one repo at a time. It sees that repo and the notes of earlier steps, and nothing else. So after a
change it need run again only for the changed repos, and for those that read a key whose notes are now different.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, TypeVar

from polyharness_graph.model import Fact

Key = tuple[Hashable, ...]
"""Texts, None and tuples of those. The first says what the notes under it are."""
Note = tuple[Key, Any]
Derived = TypeVar("Derived")

_KEPT = 1024


class Board:
    def __init__(self, notes_under: Callable[[Key], Sequence[Any]]) -> None:
        self.keys_read: set[Key] = set()
        self._notes_under = lru_cache(_KEPT)(notes_under)
        self._derive = lru_cache(_KEPT)(partial(_derive, notes_under))

    def read(self, *key: Hashable) -> Sequence[Any]:
        """In the order of their repos."""
        self.keys_read.add(key)
        return self._notes_under(key)

    def derived(self, work: Callable[..., Derived], *arguments: Hashable) -> Derived:
        """`work(board, *arguments)`, which is done once for all the repos that ask. It must read all that it needs."""
        result, keys = self._derive(work, *arguments)
        self.keys_read |= keys
        return result  # type: ignore[no-any-return]


def _derive(notes_under: Callable[[Key], Sequence[Any]], work: Callable[..., Any], *arguments: Hashable) -> Any:
    board = Board(notes_under)
    return work(board, *arguments), board.keys_read


Step = Callable[[str, Any, Board], Iterable[Note]]
"""It is given a repo's name and what was collected from it."""


@dataclass(frozen=True)
class Overall:
    """A step that runs once, and not for each repo."""

    step: Callable[[Board], Iterable[Note]]


Steps = Sequence[Step | Overall]
Row = TypeVar("Row", bound=Fact)


def link_all(
    steps: Steps, link: Callable[[str, Any, Board], Iterable[Row]], collected: Mapping[str, Any]
) -> Iterator[Row]:
    """In memory, for repos that are in no index."""
    notes: dict[Key, list[Any]] = defaultdict(list)
    for step in steps:
        board = Board(notes.__getitem__)
        if isinstance(step, Overall):
            posted = list(step.step(board))
        else:
            posted = [note for repo, own in collected.items() for note in step(repo, own, board)]
        for key, value in posted:
            notes[key].append(value)
    board = Board(notes.__getitem__)
    return (fact for repo, own in collected.items() for fact in link(repo, own, board))
