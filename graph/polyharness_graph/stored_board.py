"""A linker's notes in the index, with who read which, so that a change is followed only as far as it reaches."""

import json
import pickle
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, partial
from typing import Any

from polyharness_graph.board import Board, Key, Note, Overall, Step
from polyharness_graph.model import Fact
from polyharness_graph.protocols import Linker

_OVERALL = ""
"""Stands for the repo of a step that has none."""
_BATCH = 100
_OF_REPOS = "linker = ? AND step = ? AND repo IN (SELECT value FROM json_each(?))"


class StoredBoard:
    def __init__(self, db: sqlite3.Connection, linker: str) -> None:
        self._db = db
        self._linker = linker

    def before(self, step: int = 2**31) -> Board:
        """The notes of the steps before that one, or of all."""
        return Board(partial(self._notes_under, step))

    def relink(self, linker: Linker, changed: Collection[str]) -> Iterator[tuple[str, list[Fact]]]:
        """Each repo whose facts may now be different, with those."""
        collected = cache(self._collected)
        due = [set(changed) for _ in range(len(linker.STEPS) + 1)]
        for number, step in enumerate(linker.STEPS):
            if isinstance(step, Overall):
                is_due = _OVERALL in due[number] or not self._has_read(number, _OVERALL)
                work = partial(_overall, step)
                results = self._run(number, [_OVERALL] if is_due else [], work)
            else:
                results = self._run(number, due[number], partial(_for_repo, step, collected))
            for batch in results:
                for later, repo in self._readers(self._post(number, batch), after=number):
                    due[later].add(repo)
        for batch in self._run(len(linker.STEPS), due[-1], partial(_for_repo, linker.link, collected)):
            yield from batch.items()

    def _run(
        self, step: int, repos: Collection[str], work: Callable[[str, Board], Iterable[Any]]
    ) -> Iterator[dict[str, list[Any]]]:
        """The results by repo, a batch at a time. What each repo reads is recorded."""
        board, waiting = self.before(step), sorted(repos)
        for start in range(0, len(waiting), _BATCH):
            results, reads = {}, []
            for repo in waiting[start : start + _BATCH]:
                results[repo] = list(work(repo, board))
                reads += [(self._linker, ascii(key), step, repo) for key in board.keys_read]
                board.keys_read.clear()
            self._db.execute(f"DELETE FROM reads WHERE {_OF_REPOS}", (self._linker, step, json.dumps([*results])))
            self._db.executemany("INSERT INTO reads VALUES (?, ?, ?, ?)", reads)
            yield results

    def _post(self, step: int, notes: dict[str, list[Note]]) -> set[str]:
        """Replaces these repos' notes, and returns the keys under which they differ."""
        new: dict[tuple[str, str], list[Any]] = defaultdict(list)
        for repo, own in notes.items():
            for key, value in own:
                new[ascii(key), repo].append(value)
        query = f"DELETE FROM notes WHERE {_OF_REPOS} RETURNING key, repo, pickled"
        deleted = self._db.execute(query, (self._linker, step, json.dumps([*notes])))
        old = {(key, repo): pickle.loads(pickled) for key, repo, pickled in deleted}
        rows = ((self._linker, key, repo, step, pickle.dumps(values)) for (key, repo), values in new.items())
        self._db.executemany("INSERT INTO notes VALUES (?, ?, ?, ?, ?)", rows)
        return {key for key, repo in {*old, *new} if old.get((key, repo)) != new.get((key, repo))}

    def _readers(self, keys: set[str], after: int) -> list[tuple[int, str]]:
        query = """
            SELECT DISTINCT step, repo FROM json_each(?) AS changed
            CROSS JOIN reads ON linker = ? AND reads.key = changed.value AND step > ?
        """
        return self._db.execute(query, (json.dumps([*keys]), self._linker, after)).fetchall()

    def _has_read(self, step: int, repo: str) -> bool:
        query = "SELECT 1 FROM reads WHERE linker = ? AND step = ? AND repo = ?"
        return bool(self._db.execute(query, (self._linker, step, repo)).fetchall())

    def _notes_under(self, before: int, key: Key) -> list[Any]:
        query = """
            SELECT pickled FROM notes INDEXED BY notes_by_key
            WHERE linker = ? AND key = ? AND step < ? ORDER BY repo, step
        """
        rows = self._db.execute(query, (self._linker, ascii(key), before))
        return [value for (pickled,) in rows for value in pickle.loads(pickled)]

    def _collected(self, repo: str) -> Any:
        rows = self._db.execute("SELECT pickled FROM collected WHERE repo = ? AND linker = ?", (repo, self._linker))
        return next((pickle.loads(pickled) for (pickled,) in rows.fetchall()), None)


def _overall(step: Overall, _repo: str, board: Board) -> Iterable[Note]:
    return step.step(board)


def _for_repo(
    step: Step | Callable[[str, Any, Board], Iterable[Fact]], collected: Callable[[str], Any], repo: str, board: Board
) -> Iterable[Any]:
    return step(repo, own, board) if (own := collected(repo)) else ()
