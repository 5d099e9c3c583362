"""The vectors of the index, kept in blocks so that a scan reads a few hundred rows and not one for each."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from polyharness.memory.embedding import DIMENSIONS, SCALE

_DOCUMENTS_PER_BLOCK = 256
_ENTRY_BYTES = 8 + DIMENSIONS
ORDINAL_BITS = 24
LAST_ORDINAL = 2**ORDINAL_BITS - 1


def row_of(document: int, ordinal: int) -> int:
    """A passage's row holds its document's number, so a document's passages are one range and need no join."""
    return document << ORDINAL_BITS | ordinal


def document_of(row: int) -> int:
    return row >> ORDINAL_BITS


def write_vectors(database: sqlite3.Connection, changed: Mapping[int, Sequence[bytes]]) -> None:
    """Replace the vectors of some documents. The first two, title and whole, both stand for the first passage."""
    blocks: defaultdict[int, list[bytes]] = defaultdict(list)
    for document, vectors in changed.items():
        blocks[document // _DOCUMENTS_PER_BLOCK] += [
            row_of(document, max(0, position - 1)).to_bytes(8, "little") + vector
            for position, vector in enumerate(vectors)
        ]
    for block, added in blocks.items():
        (old,) = database.execute("SELECT entries FROM vectors WHERE block = ?", (block,)).fetchone() or (b"",)
        entries = (old[at : at + _ENTRY_BYTES] for at in range(0, len(old), _ENTRY_BYTES))
        kept = [entry for entry in entries if document_of(int.from_bytes(entry[:8], "little")) not in changed]
        database.execute("INSERT OR REPLACE INTO vectors VALUES (?, ?)", (block, b"".join(kept + added)))


def nearest(
    database: sqlite3.Connection, query: bytes, *, count: int, also: Collection[int], within: Sequence[int] | None
) -> dict[int, tuple[float, int]]:
    """The best cosine, and its passage's row, for the documents of the `count` nearest vectors and for `also`."""
    import numpy as np

    layout = np.dtype([("row", "<i8"), ("vector", "i1", DIMENSIONS)])
    direction = np.frombuffer(query, np.int8).astype(np.float32) / SCALE**2
    all_rows, all_cosines = [np.empty(0, np.int64)], [np.empty(0, np.float32)]
    for (data,) in database.execute("SELECT entries FROM vectors"):
        block = np.frombuffer(data, layout)
        all_rows.append(block["row"].copy())
        # Not `@`, which would wake a pool of BLAS threads for each block.
        all_cosines.append(np.einsum("ij,j->i", block["vector"].astype(np.float32), direction))
    rows, cosines = np.concatenate(all_rows), np.concatenate(all_cosines)
    if within is not None:
        allowed = np.isin(rows >> ORDINAL_BITS, within)
        rows, cosines = rows[allowed], cosines[allowed]
    chosen = np.isin(rows >> ORDINAL_BITS, list(also))
    chosen[np.argpartition(-cosines, count)[:count] if len(cosines) > count else slice(None)] = True
    worst_first = sorted(zip(cosines[chosen].tolist(), rows[chosen].tolist(), strict=True))
    return {document_of(row): (cosine, row) for cosine, row in worst_first}
