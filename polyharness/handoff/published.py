"""What a scheduled job has already worked out about each session, so that nobody else reads them one by one.

It is only ever a shortcut. A line counts if the store holds that session now, at the revision that the line names,
so an old edition can neither show stale work nor bring back what was forgotten.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, TypeVar

from pydantic import ValidationError

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.line_cache import LineCache
from polyharness.base.packing import unpack
from polyharness.handoff.layout import SESSIONS, shard_of
from polyharness.handoff.store_listing import StoreListing
from polyharness.session.events.base import Record
from polyharness.stores import StoredFile
from polyharness.stores.editions import PUBLISHED, Editions

Kind = Literal["listing", "search"]
Row = TypeVar("Row", bound=Record)

ADDED = "added-"
"""Starts the name of a file with sessions that came or changed after the edition was first written."""

_WORTH_A_DOWNLOAD = 0.02
"""The share of a shard that must be wanted. Fewer sessions are quicker to read themselves."""


def folder_of(id: str) -> str:
    """Sixteen shards make an edition: few enough to push one by one, and small enough to withdraw for one session."""
    return f"sessions/{id[0]}"


def places_of(id: str) -> list[str]:
    """Every folder of a store that can hold a word of the session."""
    return [f"{PUBLISHED}{folder_of(id)}/", f"{SESSIONS}{id}/"]


def by_shard(ids: Iterable[str]) -> dict[str, list[str]]:
    shards = defaultdict(list)
    for id in sorted(ids):
        shards[shard_of(id)].append(id)
    return shards


def published_lines(
    editions: Editions,
    store_listing: StoreListing,
    kind: Kind,
    model: type[Row],
    wanted: Mapping[str, str],
    cache: LineCache,
) -> Iterator[dict[str, Row]]:
    """Whichever sessions are published at the revision that is `wanted`, a file at a time.

    `cache` is where the caller keeps them. It notes which additions were read, so that each is fetched once.
    """
    left = set(wanted)

    def read(files: list[StoredFile]) -> Iterator[dict[str, Row]]:
        for done, (file, content) in enumerate(zip(files, editions.store.read(files), strict=True)):
            progress.step("Reading the team's sessions", done=done, total=len(files))
            lines = _valid(model, unpack(content, f"{file.key}/{file.name}"))
            found = {id: line for (id, revision), line in lines if id in left and wanted[id] == revision}
            left.difference_update(found)
            yield found

    try:
        entries = {folder: entry for folder in sorted({*map(folder_of, left)}) if (entry := editions.newest(folder))}
        if not entries:
            return
        files = editions.store.files(list(entries.values()))
        seen = {entry.key: cache.note(folder).split() for folder, entry in entries.items()}
        additions = [file for file in files if file.name.startswith(f"{kind}/{ADDED}")]
        yield from read([file for file in additions if file.id not in seen[file.key]])
        for folder, entry in entries.items():
            if (own := [file.id for file in additions if file.key == entry.key]) != seen[entry.key]:
                cache.set_note(folder, " ".join(own))
        names = tuple(
            f"{kind}/{shard}."
            for shard, own in by_shard(left).items()
            if len(own) >= _WORTH_A_DOWNLOAD * store_listing.size_of(shard)
        )
        yield from read([file for file in files if file.name.startswith(names)])
    except PolyError as error:
        progress.notice(f"{error.message} {error.hint} Until then, sessions are read one by one, which is slower.")


def _valid(model: type[Row], lines: Iterable[bytes]) -> Iterator[tuple[tuple[str, str], Row]]:
    for text in lines:
        try:
            line = model.model_validate_json(text)
        except ValidationError:
            continue
        yield (vars(line)["id"], vars(line)["revision"]), line
