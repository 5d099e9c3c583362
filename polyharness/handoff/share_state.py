"""What only this machine knows about sharing a session. None of it is published, so no store can change it."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel, ConfigDict, Field

from polyharness.base.files import locked, read_saved, write_atomically
from polyharness.handoff.team_sessions import STANDING_FILE
from polyharness.session.local import LocalSession, short_id
from polyharness.stores import Location

FORMAT = 1


class ShareState(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)

    format: int = FORMAT
    store: str | None = None
    """The store that the session came from, or was published to."""
    meant_for: str | None = None
    """Until then, the store that it must not drift away from: the one named in the file that it came in, say."""
    store_agreed: bool = False
    """The person has shared to it. Following a link is not consent to publish in the background."""
    also_agreed: list[str] | None = None
    """Repos that may go to `store` with this session, and with no other. None until poly has first worked it out."""
    awaiting: str | None = None
    """What the person has to agree to before the session is published again."""
    told: str | None = None
    """The last `awaiting` that they were told of."""
    private: bool = False
    forgotten: bool = False
    untrusted: bool = False
    """The workspace holds someone else's code, and the person has not yet agreed to run it."""
    replacing: dict[str, tuple[str, str]] = Field(default_factory=dict)
    """For each checkout that a resume has begun to replace: its snapshot before that, and the version."""
    attempted_at: float = 0
    published_time: int = 0
    """The time of this writer's last event that the store has."""
    failure: str | None = None
    referenced_by: dict[str, str] = Field(default_factory=dict)

    @property
    def location(self) -> Location | None:
        return Location.parse(self.store) if self.store else None


def read_share_state(local: LocalSession) -> ShareState:
    hint = f"Delete it and run `poly share -s {short_id(local.id)}`."
    return read_saved(local.folder / STANDING_FILE, ShareState.model_validate, hint=hint, format=FORMAT) or ShareState()


@contextmanager
def editing_share_state(local: LocalSession) -> Iterator[ShareState]:
    with locked(local.folder / "handoff.lock"):
        share_state = read_share_state(local)
        before = share_state.model_dump_json()
        yield share_state
        if (after := share_state.model_dump_json()) != before:
            write_atomically(local.folder / STANDING_FILE, after)


def keep_private(local: LocalSession, reason: str) -> None:
    """Publish nothing of the session until the person runs `poly share`."""
    with editing_share_state(local) as share_state:
        share_state.private, share_state.awaiting = True, reason
