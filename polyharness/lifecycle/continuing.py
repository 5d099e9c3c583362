"""Going on with an imported conversation, as a session."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.git import Git
from polyharness.handoff.share_state import keep_private
from polyharness.lifecycle.new import new_session
from polyharness.memory.imports.archive import conversation_log
from polyharness.memory.search import find_entry
from polyharness.session.events import Author
from polyharness.session.local import LocalSession, current_person
from polyharness.session.timeline import all_events

_EVENTS_PER_APPEND = 200


def continue_conversation(home: Home, id: str, repos: Sequence[str] = ()) -> LocalSession:
    """A new session that begins with the conversation. By default, the checkout that it was held in joins in place."""
    entry = find_entry(home, id)
    document = entry.document
    if document.kind != "conversation" or not (log := conversation_log(home, document.id)).writers():
        raise PolyError(
            f"{id} is not a conversation that was imported here.", hint=f"Read it with `poly search --show {id}`."
        )
    folder = Path(document.location) if document.location and not repos else None
    if not repos and not (folder and folder.is_dir() and Git.containing(folder)):
        raise UsageError("That conversation's folder is no longer a git checkout.", hint="Name its repos with --repo.")
    local = new_session(home, repos, intent=document.title, in_place=folder).session
    keep_private(local, "The session begins with a conversation that was private.")
    events = all_events(log, trace=True)
    while batch := list(islice(events, _EVENTS_PER_APPEND)):
        local.log.append(local.writer, batch, author=Author(person=current_person()), redact=local.redactor.redact)
    return local
