"""Questions to the index."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from polyharness.base.text import shorten
from polyharness.memory.document import Document
from polyharness.memory.index.filters import Filters
from polyharness.memory.index.vectors import ORDINAL_BITS, document_of, nearest

SESSIONS = "sessions"
"""The collection of the sessions that are on this machine."""

_SNIPPET_WORDS = 28
_SNIPPET_CHARACTERS = 240
_MATCH = "\x01"


@dataclass(frozen=True)
class IndexEntry:
    document: Document
    collection: str
    audience: str


class IndexReader:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def size(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM documents").fetchone()[0])

    def lacks_vectors(self) -> bool:
        return self._database.execute("SELECT 1 FROM documents WHERE NOT embedded LIMIT 1").fetchone() is not None

    def count(self, filters: Filters, *, most: int) -> int:
        """How many documents pass, up to `most`."""
        passing, parameters = filters.as_sql() or ("SELECT number FROM documents", {})
        query = f"SELECT count(*) FROM ({passing} LIMIT :most)"
        return int(self._database.execute(query, parameters | {"most": most}).fetchone()[0])

    def passage_count(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM passages_docsize").fetchone()[0])

    def entry(self, number: int) -> IndexEntry:
        content, collection, audience = self._database.execute(
            "SELECT json, collection, audience FROM documents JOIN contents ON document = number WHERE number = ?",
            (number,),
        ).fetchone()
        return IndexEntry(Document.model_validate_json(content), collection, audience)

    def is_superseded(self, number: int) -> bool:
        """True of a store's copy of a session that is on this machine too, and no older here."""
        query = """SELECT 1 FROM documents AS copy JOIN documents AS own ON own.collection = ? AND own.key = copy.key
                   WHERE copy.number = ? AND own.number != copy.number AND own.time >= copy.time"""
        return self._database.execute(query, (SESSIONS, number)).fetchone() is not None

    def with_id(self, prefix: str) -> list[IndexEntry]:
        """Those with exactly this id, or else a few whose id starts with it."""
        prefix = prefix.encode(errors="replace").decode()
        query = "SELECT number FROM documents WHERE id BETWEEN ? AND ? ORDER BY id LIMIT 20"
        return self._entries(query, prefix, prefix) or self._entries(query, prefix, prefix + "\U0010ffff")

    def with_mark(self, mark: str, *, prefix: bool = False) -> list[IndexEntry]:
        query = "SELECT DISTINCT document FROM labels WHERE name = 'mark' AND value BETWEEN ? AND ?"
        mark = mark.encode(errors="replace").decode()
        return self._entries(query, mark, mark + "\U0010ffff" * prefix)

    def repos_of(self, numbers: Iterable[int]) -> dict[int, set[str]]:
        repos: dict[int, set[str]] = {number: set() for number in numbers}
        query = (
            "SELECT document, value FROM labels WHERE +name = 'repo' AND document IN (SELECT value FROM json_each(?))"
        )
        for number, repo in self._database.execute(query, (json.dumps(list(repos)),)):
            repos[number].add(repo)
        return repos

    def frequency(self, term: str) -> int:
        """How many passages hold it."""
        query = "SELECT count(*) FROM passages WHERE passages MATCH ?"
        return int(self._database.execute(query, (_any_of([term]),)).fetchone()[0])

    def holding(self, term: str, rows: Collection[int]) -> set[int]:
        query = "SELECT rowid FROM passages WHERE passages MATCH ? AND +rowid IN (SELECT value FROM json_each(?))"
        return {row for (row,) in self._database.execute(query, (_any_of([term]), json.dumps(list(rows))))}

    def by_keywords(self, terms: Sequence[str], filters: Filters, *, count: int) -> dict[int, tuple[float, int]]:
        """The best BM25 score, and its passage's row, for up to `count` of the best documents."""
        passing, parameters = filters.as_sql() or ("", {})
        parameters |= {"terms": _any_of(terms), "count": count}
        scored = f"""SELECT rowid AS row, -bm25(passages, 2, 1, 1, 1) AS score FROM passages WHERE passages MATCH :terms
                     {passing and f"AND (rowid >> {ORDINAL_BITS}) IN ({passing})"}"""
        rows = self._database.execute(f"{scored} ORDER BY score DESC LIMIT :count", parameters).fetchall()
        if len(rows) == count and len({document_of(row) for row, _ in rows}) < count // 4:
            # A few long traces have crowded out the rest. Grouping is slower, so it is not the first try.
            grouped = f"""WITH scored AS MATERIALIZED ({scored}) SELECT row, max(score) FROM scored
                          GROUP BY row >> {ORDINAL_BITS} ORDER BY 2 DESC LIMIT :count"""
            rows = self._database.execute(grouped, parameters).fetchall()
        return {document_of(row): (score, row) for row, score in reversed(rows)}

    def by_meaning(
        self, query: bytes, filters: Filters, *, count: int, also: Collection[int]
    ) -> dict[int, tuple[float, int]]:
        passing = filters.as_sql()
        within = [number for (number,) in self._database.execute(*passing)] if passing else None
        return nearest(self._database, query, count=count, also=also, within=within)

    def snippet(self, row: int, terms: Sequence[str]) -> str:
        """The part of a passage around the terms, or else its beginning."""
        label, text, paths = self._database.execute(
            "SELECT label, text, paths FROM passages WHERE rowid = ?", (row,)
        ).fetchone()
        around = self._database.execute(
            f"""SELECT snippet(passages, 1, :mark, '', '…', {_SNIPPET_WORDS}), highlight(passages, 2, :mark, '')
                FROM passages WHERE passages MATCH :terms AND rowid = :row""",
            {"mark": _MATCH, "terms": _any_of(terms) or '""', "row": row},
        ).fetchone() or ("", "")
        matched_paths = [path for path in around[1].split() if _MATCH in path]
        if _MATCH in around[0]:
            text = around[0]
        elif matched_paths or (paths and not text):
            label, text = "changed", " ".join(matched_paths) or paths
        return shorten(f"{label}: {text}" if label else text, _SNIPPET_CHARACTERS).replace(_MATCH, "")

    def _entries(self, query: str, *parameters: str) -> list[IndexEntry]:
        """Of two copies of a document, the newer comes first."""
        entries = [self.entry(number) for (number,) in self._database.execute(query, parameters).fetchall()]
        return sorted(entries, key=lambda entry: -(entry.document.time or 0))


def _any_of(terms: Sequence[str]) -> str:
    """A term holds only letters and digits, and quotes keep `AND` and `NEAR` from being operators."""
    return " OR ".join(f'"{term}"' for term in terms)
