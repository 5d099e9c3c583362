"""The facts of many repos in SQLite, so that a question reads only the rows that it is about."""

import json
import os
import pickle
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from polyharness_graph.edges import Producers
from polyharness_graph.model import Consumes, DoubtfulEdge, Edge, Fact, Lockfile, Problem, Produces, Repo
from polyharness_graph.ordering import Arrow, arrows

if TYPE_CHECKING:
    from polyharness_graph.board import Board
    from polyharness_graph.files import Memo
    from polyharness_graph.protocols import Linker
    from polyharness_graph.reading import Reading

Row = TypeVar("Row", Produces, Consumes, Edge, DoubtfulEdge, Problem)

# A fact's stage is the step that wrote it, and that will replace it.
# A lockfile is one row, with a line for each package: a row for each would be millions.
# `lockfile_words` finds the few rows that may hold a package. Nearly every name is one word to it.
# `arrows` sums up the edges, for questions that walk through thousands of repos.
# The last six tables let `link` redo only what a change can reach: the repos that wait for it and for each linker, the
# linkers' notes and who read them, what each linker last said of each repo, and the packages that it offers and wants.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS state (key TEXT PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS repos (repo TEXT PRIMARY KEY, url, sha, default_branch, owners, stamp);
CREATE TABLE IF NOT EXISTS memos (repo TEXT PRIMARY KEY, pickled);
CREATE TABLE IF NOT EXISTS collected (repo, linker, pickled, PRIMARY KEY (repo, linker));
CREATE TABLE IF NOT EXISTS lockfiles (repo, ecosystem, path, packages);
CREATE TABLE IF NOT EXISTS facts (repo, stage, kind, package, producer, row);
CREATE TABLE IF NOT EXISTS arrows (producer, consumer, file, is_firm, PRIMARY KEY (producer, consumer)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS waiting_repos (repo TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS waiting_linkers (linker, repo, PRIMARY KEY (linker, repo));
CREATE TABLE IF NOT EXISTS notes (linker, key, repo, step, pickled);
CREATE TABLE IF NOT EXISTS reads (linker, key, step, repo, PRIMARY KEY (linker, key, step, repo)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS linked (repo, linker, rows, PRIMARY KEY (repo, linker));
CREATE TABLE IF NOT EXISTS ties (repo TEXT PRIMARY KEY, offers, wants);
CREATE VIRTUAL TABLE IF NOT EXISTS lockfile_words USING fts5(
    packages, content = lockfiles, detail = none, columnsize = 0, tokenize = "ascii tokenchars '-_./@:'"
);
CREATE TRIGGER IF NOT EXISTS lockfile_added AFTER INSERT ON lockfiles BEGIN
    INSERT INTO lockfile_words (rowid, packages) VALUES (new.rowid, new.packages);
END;
CREATE TRIGGER IF NOT EXISTS lockfile_removed AFTER DELETE ON lockfiles BEGIN
    INSERT INTO lockfile_words (lockfile_words, rowid, packages) VALUES ('delete', old.rowid, old.packages);
END;
CREATE INDEX IF NOT EXISTS arrows_by_consumer ON arrows (consumer);
CREATE INDEX IF NOT EXISTS notes_by_key ON notes (linker, key, repo, step);
CREATE INDEX IF NOT EXISTS notes_by_repo ON notes (linker, step, repo);
CREATE INDEX IF NOT EXISTS reads_by_repo ON reads (linker, step, repo);
CREATE INDEX IF NOT EXISTS lockfiles_by_repo ON lockfiles (repo);
CREATE INDEX IF NOT EXISTS facts_by_repo ON facts (repo, kind);
CREATE INDEX IF NOT EXISTS edges_by_producer ON facts (producer, repo) WHERE producer IS NOT NULL;
CREATE INDEX IF NOT EXISTS facts_by_package ON facts (kind, package);
"""
_WORD = re.compile("[a-z0-9_./@:-]+")
_LISTED = "(SELECT value FROM json_each(?))"
_ANY_TEXT = ("utf-8", "surrogatepass")
_TABLES = ("repos", "memos", "collected", "lockfiles", "facts")
_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (Produces, Consumes, Problem, Edge, DoubtfulEdge)}


class Index:
    """Kept in memory unless it is given a file. The file is a cache, fit only for the code that wrote it."""

    def __init__(self, path: Path | None = None) -> None:
        self._db = sqlite3.connect(path or ":memory:", timeout=60, isolation_level=None, check_same_thread=False)
        if not self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'facts_by_package'").fetchone():
            self._db.executescript(f"PRAGMA journal_mode = WAL; {_SCHEMA}")
        self._db.execute("PRAGMA synchronous = NORMAL")

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    def freeze(self) -> None:
        """From now on, see nothing that another process writes."""
        self._db.execute("BEGIN")
        self.state("linked")

    def state(self, key: str) -> Any:
        return self._value("SELECT value FROM state WHERE key = ?", key)

    def set_state(self, key: str, value: object) -> None:
        self._db.execute("REPLACE INTO state VALUES (?, ?)", (key, value))

    def put(self, reading: "Reading") -> None:
        repo = reading.repo
        collected = [(repo.name, linker, pickle.dumps(data)) for linker, data in reading.collected.items()]
        with self._transaction():
            self._make_way(repo.name, reading.collected)
            row = (*_values(repo), json.dumps(reading.owners), self.stamp())
            self._db.execute("INSERT INTO repos VALUES (?, ?, ?, ?, ?, ?)", row)
            self._db.execute("INSERT INTO memos VALUES (?, ?)", (repo.name, pickle.dumps(reading.memo)))
            self._db.executemany("INSERT INTO collected VALUES (?, ?, ?)", collected)
            self._insert("read", reading.facts)

    def reading(self, repo: Repo) -> "Reading":
        """What `put` was given, less the memo."""
        from polyharness_graph.reading import Reading

        rows = self._db.execute(
            "SELECT kind, row FROM facts WHERE repo = ? AND stage = 'read' ORDER BY rowid", (repo.name,)
        )
        facts = [_KINDS[kind](*_arguments(json.loads(row))) for kind, row in rows]
        rows = self._db.execute("SELECT repo, ecosystem, path, packages FROM lockfiles WHERE repo = ?", (repo.name,))
        facts += [_lockfile(*row) for row in rows]
        owners = json.loads(self.owners([repo.name]).get(repo.name, "[]"))
        return Reading(repo, owners, {}, facts, self._collected_from(repo.name))

    def stamp(self) -> str:
        """Changes whenever a repo is put or removed."""
        return self.state("stamp") or ""

    def stamps(self) -> dict[str, str]:
        """For each repo, what `stamp` was when it was put."""
        return dict(self._db.execute("SELECT repo, stamp FROM repos"))

    def remove(self, repo: str) -> None:
        with self._transaction():
            self._make_way(repo, {})

    def link(self) -> None:
        """Work out all that takes more than one repo to know, as far as the changed repos can have altered it."""
        if self.state("linked"):
            return
        from polyharness_graph.registry import LINKERS

        with self._transaction():
            changed = {repo for (repo,) in self._db.execute("DELETE FROM waiting_repos RETURNING repo")}
            for linker in LINKERS:
                changed |= self._run(linker)
            for repo in sorted(changed):
                self._db.execute("DELETE FROM facts WHERE repo = ? AND stage = 'link'", (repo,))
                self._insert("link", self._linked(repo, LINKERS, edges=False))
            producers = Producers(self.repos(), self.rows(Produces))
            for repo in sorted(changed | self._reached(changed, producers)):
                self._draw_edges(repo, producers, self._linked(repo, LINKERS, edges=True))
            self.set_state("linked", True)

    def set_problems(self, stage: str, problems: Sequence[Problem]) -> None:
        """For what went wrong before there was a tree to read."""
        with self._transaction():
            self._db.execute("DELETE FROM facts WHERE kind = 'Problem' AND stage = ?", (stage,))
            self._insert(stage, problems)

    def gaps(self) -> list[Problem]:
        """All that `set_problems` was given."""
        query = "SELECT row FROM facts WHERE kind = 'Problem' AND stage NOT IN ('read', 'link') ORDER BY repo"
        return [Problem(*json.loads(row)) for (row,) in self._db.execute(query)]

    def repos(self) -> list[Repo]:
        return [Repo(*row) for row in self._db.execute("SELECT repo, url, sha, default_branch FROM repos ORDER BY 1")]

    def repo(self, name: str) -> Repo:
        query = "SELECT repo, url, sha, default_branch FROM repos WHERE repo = ?"
        return Repo(*self._db.execute(query, (name,)).fetchone())

    def repo_names(self) -> list[str]:
        return [name for (name,) in self._db.execute("SELECT repo FROM repos ORDER BY 1")]

    def rows(self, kind: type[Row], package: str | None = None) -> Iterator[Row]:
        """All facts of a kind, or those about one package or API, in any letter case."""
        about: list[str] = [] if package is None else [_key(package)]
        return self._rows(kind, f"kind = ? {'AND package = ?' * len(about)}", kind.__name__, *about)

    def rows_of(self, repo: str, kind: type[Row]) -> Iterator[Row]:
        return self._rows(kind, "repo = ? AND kind = ?", repo, kind.__name__)

    def edges_to(self, producer: str) -> Iterator[Edge]:
        return self._rows(Edge, "producer = ?", producer)

    def arrows_to(self, producers: Sequence[str]) -> Iterator[Arrow]:
        query = f"SELECT * FROM arrows WHERE producer IN {_LISTED} ORDER BY producer, consumer"
        rows = self._db.execute(query, (json.dumps(producers),))
        return (Arrow(producer, consumer, file.decode(*_ANY_TEXT), firm) for producer, consumer, file, firm in rows)

    def count(self, kind: type[Row]) -> int:
        return int(self._value("SELECT count(*) FROM facts WHERE kind = ?", kind.__name__))

    def package_names(self) -> list[str]:
        rows = self._db.execute("SELECT DISTINCT package FROM facts WHERE kind IN ('Produces', 'Consumes')")
        return [name for (name,) in rows]

    def lockfiles(self, package: str | None = None) -> Iterator[Lockfile]:
        """All of them, or those that hold `package`, each cut down to it."""
        start, size = (b"\n", 2**30) if package is None else (f"\n{_key(package)}\t".encode(), 4000)
        words = " ".join(f'"{word}"' for word in _WORD.findall(_key(package))) if package and package.isascii() else ""
        query = f"""
            SELECT repo, ecosystem, path, substr(packages, instr(packages, :start), :size) FROM lockfiles
            WHERE {"rowid IN (SELECT rowid FROM lockfile_words(:words)) AND" * bool(words)} instr(packages, :start)
        """
        found = self._db.execute(query, {"start": start, "size": size, "words": words})
        for repo, ecosystem, path, packages in sorted(found):
            yield _lockfile(repo, ecosystem, path, packages, most=1 if package else None)

    def owners(self, repos: Sequence[str]) -> dict[str, str]:
        """The rules of each, as JSON."""
        return dict(self._db.execute(f"SELECT repo, owners FROM repos WHERE repo IN {_LISTED}", (json.dumps(repos),)))

    def memo(self, repo: str) -> "Memo":
        pickled = self._value("SELECT pickled FROM memos WHERE repo = ?", repo)
        return pickle.loads(pickled) if pickled else {}

    def collected(self, linker: str) -> dict[str, Any]:
        rows = self._db.execute("SELECT repo, pickled FROM collected WHERE linker = ? ORDER BY repo", (linker,))
        return {repo: pickle.loads(pickled) for repo, pickled in rows}

    def board(self, linker: str) -> "Board":
        """With all the notes that the linker's steps have left."""
        from polyharness_graph.stored_board import StoredBoard

        return StoredBoard(self._db, linker).before()

    def _rows(self, kind: type[Row], condition: str, *values: str) -> Iterator[Row]:
        cursor = self._db.execute(f"SELECT row FROM facts WHERE {condition} ORDER BY repo, rowid", values)
        while batch := cursor.fetchmany(2000):
            for fields in json.loads(f"[{','.join([row for (row,) in batch])}]"):
                yield kind(*_arguments(fields))

    def _value(self, query: str, *keys: str) -> Any:
        return next((value for (value,) in self._db.execute(query, keys).fetchall()), None)

    def _collected_from(self, repo: str) -> dict[str, Any]:
        rows = self._db.execute("SELECT linker, pickled FROM collected WHERE repo = ?", (repo,))
        return {linker: pickle.loads(data) for linker, data in rows}

    def _make_way(self, repo: str, collected: dict[str, Any]) -> None:
        """Delete a repo's rows, and note what `link` must do once it contributes `collected` instead."""
        earlier = self._collected_from(repo)
        differing = [(one, repo) for one in {*earlier, *collected} if earlier.get(one) != collected.get(one)]
        self._db.executemany("INSERT OR IGNORE INTO waiting_linkers VALUES (?, ?)", differing)
        self._db.execute("INSERT OR IGNORE INTO waiting_repos VALUES (?)", (repo,))
        for table in _TABLES:
            self._db.execute(f"DELETE FROM {table} WHERE repo = ?", (repo,))
        self.set_state("linked", False)
        self.set_state("stamp", os.urandom(8).hex())

    def _run(self, linker: "Linker") -> set[str]:
        """Returns the repos of which it says something else than it last did."""
        from polyharness_graph.reading import by_role
        from polyharness_graph.stored_board import StoredBoard

        name, changed = linker.ECOSYSTEM, set()
        waiting = self._db.execute("DELETE FROM waiting_linkers WHERE linker = ? RETURNING repo", (name,)).fetchall()
        for repo, facts in StoredBoard(self._db, name).relink(linker, [repo for (repo,) in waiting]):
            rows = [(type(fact).__name__, _values(fact)) for fact in by_role(facts)]
            earlier = self._value("DELETE FROM linked WHERE repo = ? AND linker = ? RETURNING rows", repo, name)
            if said := json.dumps(rows) if rows else None:
                self._db.execute("INSERT INTO linked VALUES (?, ?, ?)", (repo, name, said))
            if said != earlier:
                changed.add(repo)
        return changed

    def _linked(self, repo: str, linkers: Iterable["Linker"], *, edges: bool) -> Iterator[Any]:
        """What the linkers last said of a repo: its edges, or all else."""
        said = dict(self._db.execute("SELECT linker, rows FROM linked WHERE repo = ?", (repo,)))
        for text in filter(None, (said.get(linker.ECOSYSTEM) for linker in linkers)):
            for kind, values in json.loads(text):
                if issubclass(_KINDS[kind], Edge) == edges:
                    yield _KINDS[kind](*_arguments(values))

    def _reached(self, changed: set[str], producers: Producers) -> set[str]:
        """The repos that look up something which `changed` have begun or ceased to offer."""
        keys: set[str] = set()
        for repo in changed:
            earlier = json.loads(self._value("SELECT offers FROM ties WHERE repo = ?", repo) or "[]")
            keys.update(key for key, _, _ in {*map(tuple, earlier)} ^ producers.offers.get(repo, set()))
        ties = self._db.execute("SELECT repo, wants FROM ties") if keys else ()
        return {repo for repo, wants in ties if not keys.isdisjoint(json.loads(wants))}

    def _draw_edges(self, repo: str, producers: Producers, guessed: Iterable[Edge]) -> None:
        edges, wants = producers.edges(self.rows_of(repo, Consumes))
        # An edge that a linker only guessed gives way to one that is known.
        known = set(map(_evidence, edges))
        self._db.execute("DELETE FROM facts WHERE repo = ? AND kind IN ('Edge', 'DoubtfulEdge')", (repo,))
        edges += [edge for edge in guessed if _evidence(edge) not in known]
        self._insert("link", edges)
        self._db.execute("DELETE FROM arrows WHERE consumer = ?", (repo,))
        sure = arrows(edge for edge in edges if not isinstance(edge, DoubtfulEdge))
        rows = [(one.producer, repo, one.file.encode(*_ANY_TEXT), one.is_firm) for one in sure]
        self._db.executemany("INSERT INTO arrows VALUES (?, ?, ?, ?)", rows)
        self._db.execute("DELETE FROM ties WHERE repo = ?", (repo,))
        if (offers := producers.offers.get(repo, set())) or wants:
            self._db.execute("INSERT INTO ties VALUES (?, ?, ?)", (repo, json.dumps([*offers]), json.dumps([*wants])))

    def _insert(self, stage: str, facts: Iterable[Fact]) -> None:
        rows = {}
        for fact in facts:
            if isinstance(fact, Lockfile):
                lockfile = (fact.repo, fact.ecosystem, json.dumps(fact.path), _lines(fact))
                self._db.execute("INSERT INTO lockfiles VALUES (?, ?, ?, ?)", lockfile)
            else:
                values = _values(fact)
                key = _key(fact.name if isinstance(fact, Edge) else getattr(fact, "package", ""))
                producer = fact.producer if isinstance(fact, Edge) else None
                rows[values] = (values[0], stage, type(fact).__name__, key, producer, json.dumps(values))
        self._db.executemany("INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?)", rows.values())

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield


def _arguments(values: list[Any]) -> list[Any]:
    return [tuple(value) if type(value) is list else value for value in values]


def _lockfile(repo: str, ecosystem: str, path: str, packages: bytes, most: int | None = None) -> Lockfile:
    lines = packages.decode(errors="replace").split("\n")[1:][:most]
    versions = {name or key: rest for key, name, *rest in (line.split("\t") for line in lines)}
    return Lockfile(repo, json.loads(path), ecosystem, versions)


def _evidence(edge: Edge) -> tuple[object, ...]:
    return edge.consumer, edge.file, edge.line, edge.name


def _key(package: str) -> str:
    return package.casefold().encode(errors="backslashreplace").decode()


def _lines(lockfile: Lockfile) -> bytes:
    """Each line is the name for look-ups, the name itself where that differs, and the versions."""
    rows = (
        (name.casefold(), "" if name.islower() else name, *sorted(found)) for name, found in lockfile.versions.items()
    )
    lines = ("\n" + "\t".join(row).replace("\n", " ") for row in rows)
    return "".join(lines).encode(errors="backslashreplace")


def _values(fact: Fact | Repo) -> tuple[Any, ...]:
    return tuple([getattr(fact, name) for name in fact.__match_args__])
