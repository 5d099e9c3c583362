"""What a person has typed in the app and the log may not have. It stays on their machine."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from polyharness.agents.records import agents_folder
from polyharness.base.files import write_atomically
from polyharness.session.local import LocalSession, new_id

_KEPT = 20


@dataclass
class Drafts:
    text: str = ""
    """In the prompt."""
    earlier: list[str] = field(default_factory=list)
    """Cleared, queued or run in the shell, oldest first."""

    def keep(self, text: str) -> None:
        self.earlier = [*(one for one in self.earlier if one != text), text][-_KEPT:]


def read_drafts(local: LocalSession) -> Drafts:
    with suppress(OSError, ValueError, LookupError, TypeError):
        fields = json.loads((agents_folder(local) / "drafts.json").read_bytes())
        return Drafts(str(fields["text"]), list(map(str, fields["earlier"])))
    return Drafts()


def save_drafts(local: LocalSession, drafts: Drafts) -> None:
    if local.folder.exists():  # Or a session that was forgotten would come back as a folder.
        write_atomically(agents_folder(local) / "drafts.json", json.dumps(asdict(drafts)))


def save_image(local: LocalSession, content: bytes) -> Path:
    """One that was pasted, and so has no file."""
    file = agents_folder(local) / "images" / f"pasted-{new_id()[:6]}.png"
    write_atomically(file, content)
    return file
