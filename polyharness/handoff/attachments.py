"""Files that stay with a session."""

import io
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError

from polyharness.base.errors import PolyError, UsageError, did_you_mean
from polyharness.handoff.locate import refresh
from polyharness.handoff.parts import shared_parts
from polyharness.session.events.handoff import FileAttached
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.workspace.snapshot.withhold import LARGEST_SHARED_FILE, secret_in


@dataclass(frozen=True)
class Attachment:
    name: str
    size: int
    author: str
    time: datetime


def attached(session: Session) -> dict[str, FileAttached]:
    return {event.name: event for event in session.every(FileAttached)}


def attachments(session: Session) -> list[Attachment]:
    return [Attachment(one.name, one.size, str(one.author), one.at) for one in attached(session).values()]


def attach_file(local: LocalSession, path: Path, *, name: str | None = None, allow_secrets: bool = False) -> Attachment:
    """An attached file is published as it is, so one with a secret is refused now."""
    if not path.is_file():
        raise PolyError(f"There is no file {path}.", hint="Give one file; pack a folder into an archive first.")
    if path.stat().st_size > LARGEST_SHARED_FILE:
        raise PolyError(f"{path} is larger than 50 MB.", hint="Keep it elsewhere, and record where with `poly note`.")
    content = path.read_bytes()
    try:
        event = FileAttached(name=name or path.name.lstrip("."), size=len(content), parts=[])
    except ValidationError as error:
        hint = "Give --name a name that has no slash and does not start with a dot."
        raise UsageError(f"{name or path.name!r} cannot be an attached file's name.", hint=hint) from error
    if not allow_secrets and (reason := secret_in(local.redactor, content, path.name)):
        raise PolyError(
            f"{path} was not attached: {reason}.", hint="Remove that from the file, or pass --allow-secrets."
        )
    if not allow_secrets and local.redactor.secrets_in(event.name):
        raise PolyError("The file was not attached: its name looks like a secret.", hint="Give another with --name.")
    parts = shared_parts(local).add_pieces(io.BytesIO(content))
    [recorded] = local.record(event.model_copy(update={"parts": parts}))
    return Attachment(event.name, event.size, str(recorded.author), recorded.at)


def read_attachment(local: LocalSession, name: str) -> bytes:
    files, parts = attached(local.state()), shared_parts(local)
    if name not in files:
        hint = did_you_mean(name, files, otherwise="`poly file list` shows what is attached.")
        raise PolyError(f"The session has no attached file {name}.", hint=hint)
    if not all(map(parts.has, files[name].parts)):
        refresh(local, traces=False, parts=True)
    return b"".join(map(parts.read, files[name].parts))
