"""Imports in a store. Each is an entry `imports/<source and person>/<edition>/documents`, in numbered parts."""

from collections.abc import Iterable
from pathlib import Path

from polyharness.base.files import write_atomically
from polyharness.base.packing import in_batches
from polyharness.memory.document import Document, derived_id
from polyharness.memory.imports.archive import as_line, encode
from polyharness.session.local import new_id
from polyharness.stores import Entry, Store, WritableStore
from polyharness.stores.interface import DamagedError

IMPORTS = "imports/"
_PART_BYTES = 16_000_000


def publish_import(store: WritableStore, source: str, person: str, documents: Iterable[Document]) -> None:
    """It replaces what this person shared of that source before."""
    kind = source.partition(":")[0]  # The rest can be a path on this machine.
    batches = in_batches(map(_shared_line, documents), len, _PART_BYTES)
    parts = [(f"{number:04}.jsonl", encode(kind, lines)) for number, lines in enumerate(batches)]
    earlier = store.entries(folder := _folder(source, person))
    store.put(f"{folder}{new_id()}/documents", {"source": kind, "person": person}, parts, after=None)
    if earlier:
        store.delete(*(entry.key.removesuffix("documents") for entry in earlier))


def withdraw_import(store: Store, source: str, person: str) -> bool:
    """Returns whether it was there."""
    if found := bool(store.entries(_folder(source, person))):
        store.delete(_folder(source, person))
    return found


def fetch_imports(store: Store, folder: Path) -> bool:
    """Make `folder` hold the store's imports. Returns whether any part has left it."""
    files = store.files([entry for entry in store.entries(IMPORTS) if not entry.fault])
    wanted = {folder / f"import-{derived_id(file.id)}.jsonl": file for file in files}
    missing = [path for path in wanted if not path.exists()]
    for path, content in zip(missing, store.read([wanted[path] for path in missing]), strict=True):
        write_atomically(path, content)
    stale = set(folder.glob("import-*.jsonl")) - wanted.keys()
    for path in stale:
        path.unlink(missing_ok=True)
    return bool(stale)


def repos_in_import(store: Store, entry: Entry) -> set[str]:
    lines = (line for part in store.read(store.files([entry])) for line in part.splitlines()[1:])
    try:
        return {repo for line in lines for repo in Document.model_validate_json(line).repos}
    except ValueError as error:
        raise DamagedError(f"The import {entry.key}", "a line is not a document") from error


def _folder(source: str, person: str) -> str:
    return f"{IMPORTS}{derived_id(source, person)}/"


def _shared_line(document: Document) -> bytes:
    link = document.location if (document.location or "").startswith("http") else None
    return as_line(document.model_copy(update={"location": link}))
