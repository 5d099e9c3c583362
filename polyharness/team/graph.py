"""The graph's way out of a store. docs/reference/formats.md describes the edition."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from pydantic import ValidationError

from polyharness.base import progress
from polyharness.base.files import remove_tree, write_atomically
from polyharness.base.home import Home
from polyharness.base.packing import damaged, unpack
from polyharness.base.text import plural
from polyharness.repos.address import Address
from polyharness.repos.published.copy import EditionContents, GraphCopy, PublishedRepo, copies_held
from polyharness.repos.published.manifest import About, ManifestRepo
from polyharness.stores import Entry, Location
from polyharness.stores.editions import Editions

FOLDER = "graph"

ABOUT = "about.json"
_KNOWN_FILES = (ABOUT, "repos.", "facts/", "descriptions/")
_LISTED = tuple(ManifestRepo.model_fields)


@dataclass(frozen=True)
class TeamGraph:
    store: str
    repos: int
    indexed_at: datetime

    @classmethod
    def of(cls, contents: EditionContents) -> Self:
        return cls(contents.store, len(contents.repos), datetime.fromtimestamp(contents.indexed_at, UTC))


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
    here = copy.files()
    missing = [file for file in files if file.id not in here]
    for file, content in zip(missing, editions.store.read(missing), strict=True):
        if file.name.endswith(".jsonl.gz"):
            unpack(content, what)  # One that was cut short must not replace the earlier copy.
        write_atomically(copy.folder / file.id, content)
    return {file.name: file.id for file in files}


def _checked(copy: GraphCopy, location: Location, entry: Entry, files: dict[str, str]) -> EditionContents:
    what = f"The graph in {location.url}"
    try:
        about = About.model_validate_json((copy.folder / files[ABOUT]).read_bytes())
    except (KeyError, ValidationError) as error:
        raise damaged(what) from error
    pieces = ((copy.folder / id).read_bytes() for name, id in files.items() if name.startswith("repos."))
    lines = [line for piece in pieces for line in unpack(piece, what)]
    if len(lines) != entry.summary.get("repos", len(lines)):
        raise damaged(what)
    repos = {repo.name: repo for repo in _valid(lines, copy.contents())}
    if refused := len(lines) - len(repos):
        progress.notice(f"{what} lists {plural(refused, 'repo')} with an unusable name or address. They are left out.")
    gaps = [(gap.repo, gap.reason, gap.ecosystem) for gap in about.gaps]
    return EditionContents(location.url, entry.key, about.indexed_at, files, gaps, list(repos.values()))


def _valid(lines: list[bytes], earlier: EditionContents | None) -> Iterator[PublishedRepo]:
    checked = {_line_of(repo): repo for repo in earlier.repos} if earlier else {}
    for line in lines:
        if line in checked:
            yield checked[line]
            continue
        try:
            one = ManifestRepo.model_validate_json(line)
        except ValidationError:
            continue
        yield PublishedRepo(one.name, one.url, Address.parse(one.url).identity, one.sha, one.default_branch, one.facts)


def _line_of(repo: PublishedRepo) -> bytes:
    return json.dumps({name: getattr(repo, name) for name in _LISTED}, separators=(",", ":")).encode()
