"""What can be done with an import: list it, remove it or share it."""

from dataclasses import dataclass

from polyharness.base import progress
from polyharness.base.actor import require_person
from polyharness.base.errors import PolyError, did_you_mean
from polyharness.base.files import remove_tree
from polyharness.base.home import Home
from polyharness.config import load_config
from polyharness.memory.document import Document
from polyharness.memory.imports.archive import Archive, archives_in, conversation_log, imports_folder
from polyharness.memory.imports.sharing import publish_import, withdraw_import
from polyharness.memory.recall import erase
from polyharness.memory.syncing import fetch_stores
from polyharness.redaction import Redactor
from polyharness.repos.known import with_addresses
from polyharness.session.local import current_person
from polyharness.stores import Location, open_store
from polyharness.stores.admission import Admission, Ask, by_calling


@dataclass(frozen=True)
class ImportedSource:
    source: str
    documents: int


@dataclass(frozen=True)
class SharedImport:
    source: str
    store: str
    documents: int
    withheld: int
    """Those of repos that config ties to another store."""


def list_imports(home: Home) -> list[ImportedSource]:
    archives = archives_in(imports_folder(home))
    return [ImportedSource(archive.source(), sum(1 for _ in archive.lines())) for archive in archives]


def describe_import(home: Home, source: str) -> ImportedSource:
    return ImportedSource(source, sum(1 for _ in _archive(home, source).lines()))


def remove_import(home: Home, source: str) -> ImportedSource:
    """From this machine. What was shared stays in the store."""
    with (archive := Archive.of(home, source)).held(home):
        removed = describe_import(home, source)
        for document, _ in archive.lines():
            if document.kind == "conversation":
                remove_tree(conversation_log(home, document.id).folder)
        archive.path.unlink()
    erase(home)
    return removed


def share_import(home: Home, source: str, location: Location, ask: Ask = by_calling) -> SharedImport:
    """Its documents as they are now. The traces of conversations stay here."""
    config = load_config(home)
    (redactor := Redactor.for_machine(home)).check_scanner()
    documents = [_redacted_again(document, redactor) for document, _ in _archive(home, source).lines()]
    named = with_addresses(home, (repo for one in documents for repo in one.repos))
    admission = Admission(home, config, location)
    barred = {name for name, repos in named.items() if not all(map(admission.may_hold, repos))}
    allowed = [one for one in documents if barred.isdisjoint(one.repos)]
    require_person("share an import")
    store = admission.open((repo for one in allowed for name in one.repos for repo in named[name]), ask)
    progress.step(f"Sharing {source}")
    publish_import(store, source, current_person(), allowed)
    fetch_stores(home, [location])
    return SharedImport(source, location.url, len(allowed), len(documents) - len(allowed))


def unshare_import(home: Home, source: str, location: Location) -> None:
    if not withdraw_import(open_store(home, location), source, current_person()):
        raise PolyError(
            f"You have not shared {source} in {location.url}.",
            hint="`poly import --list` shows the exact name of each source.",
        )
    open_store(home, location).purge()
    fetch_stores(home, [location])


def _redacted_again(document: Document, redactor: Redactor) -> Document:
    """More secrets may be known now than when it was imported. Its vectors were made from the text that held them."""
    bare = document.with_vectors(None)
    return document if (cleaned := bare.cleaned(redactor.redact)) == bare else cleaned


def _archive(home: Home, source: str) -> Archive:
    if (archive := Archive.of(home, source)).path.exists():
        return archive
    known = (archive.source() for archive in archives_in(imports_folder(home)))
    hint = did_you_mean(source, known, otherwise="`poly import --list` shows the sources.")
    raise PolyError(f"Nothing was imported from {source}.", hint=hint)
