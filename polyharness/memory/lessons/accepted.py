"""What the person has let in from each library. Agents are given this, and never what was only fetched."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import read_saved, write_atomically
from polyharness.base.home import Home
from polyharness.config import Config
from polyharness.memory.document import derived_id
from polyharness.memory.lessons.records import Finding
from polyharness.repos.address import Address
from polyharness.session.events.base import Record


class Wording(Record):
    """All of a library's lesson that can reach an agent."""

    text: str
    when: str | None = None
    package: str | None = None
    version: str | None = None
    error: str | None = None
    evidence: str | None = None
    origin: str

    def fields(self) -> dict[str, str]:
        """As they are shown."""
        package = " ".join(filter(None, (self.package, self.version)))
        more = {"When": self.when, "Package": package, "Error": self.error, "Evidence": self.evidence}
        return {"Lesson": self.text, **{name: text or "" for name, text in more.items()}, "Origin": self.origin}

    @property
    def fingerprint(self) -> str:
        return derived_id(*self.fields().values())

    @property
    def finding(self) -> Finding:
        return Finding(**self.model_dump(include=set(Finding.model_fields) - {"repos"}))

    def version_of(self, lesson: str) -> str:
        return derived_id(lesson, self.fingerprint)


class AcceptedWording(Wording):
    time: int
    """When it was accepted, in microseconds since 1970."""

    def as_worded(self) -> Wording:
        return Wording(**self.model_dump(include=set(Wording.model_fields)))


class _Saved(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class AcceptedLesson(_Saved):
    wordings: list[AcceptedWording] = Field(min_length=1)
    """The last is in force."""
    confirmed_by: list[str] = Field(default_factory=list)
    corrections: int = 0
    is_retired: bool = False
    is_reworded: bool = False
    """The library now says something else, which has not been accepted."""


class AcceptedLibrary(_Saved):
    format: int = 1
    fetched: str | None = None
    """The newest commit that was read."""
    pinned: str | None = None
    """The commit from which lessons were last accepted."""
    lessons: dict[str, AcceptedLesson] = Field(default_factory=dict)
    """By the path of each one's file."""
    declined: dict[str, str] = Field(default_factory=dict)
    """By path, the fingerprint of the wording that the person turned down."""
    waiting: int = 0
    problems: list[str] = Field(default_factory=list)


@dataclass(frozen=True)
class Subscription:
    home: Home
    name: str
    address: Address
    pin: str | None = None

    @property
    def label(self) -> str:
        """What people and agents are told that it is. Unlike its name, it is the same for everyone."""
        return self.address.identity if self.address.host else self.address.name

    @property
    def file(self) -> Path:
        return self.home.data / "libraries" / f"{self.address.key}.json"

    def lesson_id(self, path: str) -> str:
        """A library cannot choose it, so none of its lessons can stand in for one from elsewhere."""
        return derived_id("library", self.address.identity, path)

    def load(self) -> AcceptedLibrary:
        hint = "Delete that file, and run `poly sync` and `poly lesson accept`."
        return read_saved(self.file, AcceptedLibrary.model_validate, hint=hint) or AcceptedLibrary()

    def save(self, accepted: AcceptedLibrary) -> None:
        write_atomically(self.file, accepted.model_dump_json(exclude_none=True))


def subscriptions(home: Home, config: Config) -> list[Subscription]:
    """Where the team and the person both name a library, the person's entry counts."""
    found = {}
    for name, settings in config.libraries.items():
        try:
            address = Address.parse(settings.url)
        except PolyError as error:
            progress.notice(f"The library {name} is left out: {error.message}")
        else:
            found[address.identity] = Subscription(home, name, address, settings.pin)
    return list(found.values())
