"""The graph's way into a store and out of it. docs/formats.md describes the edition."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from pydantic import ValidationError

from polyharness.base import progress
from polyharness.base.files import remove_tree, write_atomically
from polyharness.base.home import Home
from polyharness.base.packing import damaged, pack, unpack
from polyharness.base.text import plural
from polyharness.memory.document import Document
from polyharness.memory.imports.archive import as_line
from polyharness.repos.address import Address
from polyharness.repos.published import facts
from polyharness.repos.published.copy import EditionContents, GraphCopy, PublishedRepo, copies_held
from polyharness.repos.published.manifest import About, ManifestRepo
from polyharness.stores import Entry, Location
from polyharness.stores.editions import Editions
from polyharness_graph.index import Index
from polyharness_graph.model import Repo

FOLDER = "graph"

_ABOUT = "about.json"
_KNOWN_FILES = (_ABOUT, "repos.", "facts/", "descriptions/")
_SHARDS = 64


@dataclass(frozen=True)
class TeamGraph:
    store: str
    repos: int
    indexed_at: datetime

    @classmethod
    def of(cls, contents: EditionContents) -> Self:
        return cls(contents.store, len(contents.repos), datetime.fromtimestamp(contents.indexed_at, UTC))


def graph_files(
    index: Index, repos: Sequence[Repo], about: About, descriptions: dict[str, Document], redact: facts.Redact
) -> Iterator[tuple[str, bytes]]:
    """A repo always lies in the same shard, so a reader fetches only the files in which one has changed."""
    shards, listed = defaultdict(list), list[bytes]()
    for repo in repos:
        shards[hashlib.sha256(repo.name.encode()).digest()[0] % _SHARDS].append(repo)
    for shard, own in sorted(shards.items()):
        progress.step("Publishing the graph", done=len(listed), total=len(repos))
        lines = [facts.as_line(index.reading(repo), redact) for repo in own]
        for repo, line in zip(own, lines, strict=True):
            listed.append(ManifestRepo.of(repo, hashlib.sha256(line).hexdigest()).model_dump_json().encode())
        yield from pack(f"facts/{shard:02}", lines)
        yield from pack(f"descriptions/{shard:02}", (as_line(descriptions[repo.name]) for repo in own))
    yield from pack("repos", listed)
    yield _ABOUT, about.model_dump_json().encode()


def fetch_graph(home: Home, location: Location, editions: Editions) -> None:
    """The earlier copy stays unless all of the new one arrives."""
    copy, what = GraphCopy.of(home, location.key), f"The graph in {location.url}"

    def fetch(entry: Entry) -> Entry:
        if not copy.is_all_of(entry.key):
            progress.step("Fetching the team's graph")
            copy.save(_checked(copy, location, entry, _download(copy, editions, entry, what)))
        return entry

    with copies_held(home):
        if editions.read_newest(FOLDER, fetch) is None:
            remove_tree(copy.folder)


def _download(copy: GraphCopy, editions: Editions, entry: Entry, what: str) -> dict[str, str]:
    files = [file for file in editions.store.files([entry]) if file.name.startswith(_KNOWN_FILES)]
    missing = [file for file in files if not (copy.folder / file.id).exists()]
    for file, content in zip(missing, editions.store.read(missing), strict=True):
        if file.name.endswith(".jsonl.gz"):
            unpack(content, what)  # One that was cut short must not replace the earlier copy.
        write_atomically(copy.folder / file.id, content)
    return {file.name: file.id for file in files}


def _checked(copy: GraphCopy, location: Location, entry: Entry, files: dict[str, str]) -> EditionContents:
    what = f"The graph in {location.url}"
    try:
        about = About.model_validate_json((copy.folder / files[_ABOUT]).read_bytes())
    except (KeyError, ValidationError) as error:
        raise damaged(what) from error
    pieces = ((copy.folder / id).read_bytes() for name, id in files.items() if name.startswith("repos."))
    lines = [line for piece in pieces for line in unpack(piece, what)]
    if len(lines) != entry.summary.get("repos", len(lines)):
        raise damaged(what)
    repos = {repo.name: repo for repo in _valid(lines)}
    if refused := len(lines) - len(repos):
        progress.notice(f"{what} lists {plural(refused, 'repo')} with an unusable name or address. They are left out.")
    gaps = [(gap.repo, gap.reason, gap.ecosystem) for gap in about.gaps]
    return EditionContents(location.url, entry.key, about.indexed_at, files, gaps, list(repos.values()))


def _valid(lines: list[bytes]) -> Iterator[PublishedRepo]:
    for line in lines:
        try:
            one = ManifestRepo.model_validate_json(line)
        except ValidationError:
            continue
        yield PublishedRepo(one.name, one.url, Address.parse(one.url).identity, one.sha, one.default_branch, one.facts)
