"""Changes to the index. Documents come in collections, and a stamp tells when one must be read again."""

import json
import sqlite3
import unicodedata
from collections.abc import Iterable, Sequence

from polyharness.base import progress
from polyharness.memory.document import MOST_PASSAGES, Document, Passage
from polyharness.memory.embedding import Model, usable_vectors
from polyharness.memory.index.vectors import LAST_ORDINAL, row_of, write_vectors
from polyharness.memory.words import hidden_words

_DOCUMENTS_PER_COMMIT = 1024


class IndexWriter:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._vectors: dict[int, Sequence[bytes]] = {}

    def size(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM documents").fetchone()[0])

    def collections(self) -> dict[str, str]:
        """The stamp of each collection when it was last indexed whole."""
        return dict(self._database.execute("SELECT name, stamp FROM collections"))

    def set_stamp(self, collection: str, stamp: str) -> None:
        self._database.execute("INSERT OR REPLACE INTO collections VALUES (?, ?)", (collection, stamp))

    def drop(self, collection: str) -> None:
        self.remove(collection, self.stamps(collection))
        self._database.execute("DELETE FROM collections WHERE name = ?", (collection,))

    def stamps(self, collection: str, keys: Iterable[str] | None = None) -> dict[str, str]:
        """The stamp of each document, or of those with `keys`, by its key."""
        query = "SELECT key, stamp FROM documents WHERE collection = ?"
        if keys is None:
            return dict(self._database.execute(query, (collection,)))
        among = f"{query} AND key IN (SELECT value FROM json_each(?))"
        return dict(self._database.execute(among, (collection, json.dumps(list(keys)))))

    def put(self, collection: str, document: Document, *, stamp: str, audience: str) -> int:
        """Add or replace a document, and return its number. The passages of its trace stay."""
        if len(self._vectors) >= _DOCUMENTS_PER_COMMIT:
            self.commit()
        number = self._number(collection, document.key)
        if number is not None:
            self._clear(number, MOST_PASSAGES - 1)
        vectors = usable_vectors(document)
        facts = (document.id, stamp, audience, document.kind, document.state, document.time, bool(vectors))
        (number,) = self._database.execute(
            "INSERT OR REPLACE INTO documents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING number",
            (number, collection, document.key, *facts),
        ).fetchone()
        self._vectors[number] = vectors
        content = document.model_dump_json(exclude={"vectors"}, exclude_defaults=True)
        self._database.execute("INSERT INTO contents VALUES (?, ?)", (number, content))
        self._database.executemany(
            "INSERT OR IGNORE INTO labels VALUES (?, ?, ?)", ((*label, number) for label in _labels(document))
        )
        first, *others = document.passages()
        self._add_passage(row_of(number, 0), first, document.title, " ".join(document.paths))
        for ordinal, passage in enumerate(others, start=1):
            self._add_passage(row_of(number, ordinal), passage)
        return int(number)

    def remove(self, collection: str, keys: Iterable[str]) -> None:
        for key in keys:
            if (number := self._number(collection, key)) is not None:
                self._clear(number, LAST_ORDINAL)
                self._database.execute("DELETE FROM traces WHERE document = ?", (number,))
                self._database.execute("DELETE FROM documents WHERE number = ?", (number,))
                self._vectors[number] = ()

    def traced(self, number: int, writer: str) -> int:
        """How far into a writer's trace the index has read."""
        query = "SELECT coalesce(max(seq), 0) FROM traces WHERE document = ? AND writer = ?"
        return int(self._database.execute(query, (number, writer)).fetchone()[0])

    def add_trace(self, number: int, writer: str, passages: Iterable[Passage], *, up_to: int) -> None:
        first, last = row_of(number, MOST_PASSAGES), row_of(number, LAST_ORDINAL)
        query = "SELECT rowid + 1 FROM passages WHERE rowid BETWEEN ? AND ? ORDER BY rowid DESC LIMIT 1"
        (free,) = self._database.execute(query, (first, last)).fetchone() or (first,)
        for row, passage in zip(range(free, last + 1), passages, strict=False):
            self._add_passage(row, passage)
        self._database.execute("INSERT OR REPLACE INTO traces VALUES (?, ?, ?)", (number, writer, up_to))

    def embed(self, model: Model, *, most: int | None = None) -> int:
        """Give vectors to the documents that came without, newest first. Returns how many still have none."""
        waiting = self._database.execute("SELECT number FROM documents WHERE NOT embedded ORDER BY time DESC")
        numbers = [number for (number,) in waiting]
        now = numbers[:most]
        for done, number in enumerate(now):
            if len(now) > 50:
                progress.step("Indexing by meaning", done=done, total=len(now))
            (content,) = self._database.execute("SELECT json FROM contents WHERE document = ?", (number,)).fetchone()
            self._vectors[number] = [model.embed(text) for text in Document.model_validate_json(content).meanings()]
            self._database.execute("UPDATE documents SET embedded = 1 WHERE number = ?", (number,))
            if len(self._vectors) >= _DOCUMENTS_PER_COMMIT:
                self.commit()
        return len(numbers) - len(now)

    def commit(self) -> None:
        write_vectors(self._database, self._vectors)
        self._vectors.clear()
        self._database.commit()

    def scrub(self) -> None:
        """FTS5 only marks words as deleted. This takes them out of the file."""
        self._database.execute("INSERT INTO passages (passages) VALUES ('optimize')")
        self.commit()
        self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _number(self, collection: str, key: str) -> int | None:
        query = "SELECT max(number) FROM documents WHERE collection = ? AND key = ?"
        number: int | None = self._database.execute(query, (collection, key)).fetchone()[0]
        return number

    def _clear(self, number: int, last_ordinal: int) -> None:
        rows = (row_of(number, 0), row_of(number, last_ordinal))
        self._database.execute("DELETE FROM passages WHERE rowid BETWEEN ? AND ?", rows)
        self._database.execute("DELETE FROM labels WHERE document = ?", (number,))
        self._database.execute("DELETE FROM contents WHERE document = ?", (number,))

    def _add_passage(self, row: int, passage: Passage, title: str = "", paths: str = "") -> None:
        title, text, paths = (
            unicodedata.normalize("NFC", part).replace("\0", " ") for part in (title, passage.text, paths)
        )
        self._database.execute(
            "INSERT INTO passages (rowid, title, text, paths, hidden, label) VALUES (?, ?, ?, ?, ?, ?)",
            (row, f"{title} {hidden_words(title)}", text, paths, hidden_words(f"{text} {paths}"), passage.label),
        )


def _labels(document: Document) -> Iterable[tuple[str, str]]:
    yield from (("repo", repo.casefold()) for repo in document.repos)
    yield from (("person", person.casefold()) for person in document.people)
    yield from (("agent", agent.casefold()) for agent in document.agents)
    yield from (("mark", mark) for mark in document.marks)
