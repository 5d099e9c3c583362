"""What goes to a worker, and what comes back. Each is someone else's data where it arrives, so reading checks it."""

import json
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from polyharness._version import __version__
from polyharness.base.errors import PolyError
from polyharness.base.text import printable, shorten
from polyharness.ecosystems.base import Installed, Proof
from polyharness.linking.relations import State
from polyharness.session.events.base import FolderName, Sha
from polyharness.session.events.verification import MixedPair, StepResult, Unchecked
from polyharness.verify.facts import BeforeAndAfter
from polyharness.verify.judging import Verdict
from polyharness.workspace.snapshot.model import RepoPath

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Data(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    def encode(self) -> bytes:
        # Unlike pydantic's own writer, this one takes a file name that is not UTF-8.
        return json.dumps(self.model_dump()).encode()

    @classmethod
    def decode(cls, content: bytes, **more: Any) -> Self:
        try:
            return cls.model_validate({**json.loads(content), **more})
        except ValidationError as error:
            fault = error.errors()[0]
            why = shorten(printable(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"), 200)
        except (ValueError, TypeError, RecursionError):
            why = "it is not a JSON object"
        raise PolyError(f"The data from the other machine cannot be read ({why}).")


class Parcel(Data):
    """How to come by some commits of a repo: from its remote, and what that lacks from a pack."""

    url: str
    pushed: list[Sha]
    pack: Digest | None
    submodules: dict[RepoPath, "Parcel"]


class SentSettings(Data):
    values: dict[str, JsonValue]
    """As in config.toml, with only what decides how the repo is tested."""
    kept: list[list[str]]
    """The keys of the settings that stayed behind. The worker needs its own."""
    pass_env: list[str]
    """Only to say so where the worker does not pass them."""
    requires_sandbox: bool


class SentRepo(Data):
    name: str
    folder: FolderName
    parcel: Parcel
    base: Sha
    head: Sha
    """The base, or one commit on it with all the work."""
    trees: tuple[Sha, Sha]
    """Of the base and of the head."""
    linkable: bool
    lands: bool
    beside: list[str]
    settings: SentSettings


class Unit(Data):
    version: str = __version__
    work: FolderName
    """Units with the same one share their environments."""
    repo: str
    repos: list[SentRepo]
    """That repo, and those that are linked into it or run beside it."""
    facts: BeforeAndAfter
    services: dict[str, dict[str, JsonValue] | None]
    """None for one whose settings stayed behind."""
    breaking: list[str]
    accepted: list[str]
    arguments: list[str]
    accept_known: bool
    tidy: bool
    afresh: FolderName | None
    """Names a run that wants nothing from an earlier one."""
    packs: dict[Digest, bytes] = Field(exclude=True, repr=False)
    """Not part of `encode`, since many units share one."""


class Complaint(Data):
    message: str
    hint: str | None = None
    finds_no_tests: bool = False


class SentExperiment(Data):
    name: str
    states: dict[str, State]
    passed: bool | None
    failures: list[str]
    failed_checks: list[str]
    link_proof: list[Proof]
    error: Complaint | None
    cached: bool
    tests_passed: int
    log: str | None
    """Its end, redacted."""


class SentVerdict(Data):
    """Those fields of a RepoVerdict that experiments decide."""

    verdict: Verdict
    reason: str
    hint: str | None
    owners: list[str]
    causes: list[str]
    new_failures: list[str]
    breaks_base: bool | None
    upstreams: list[str]
    steps: list[StepResult]
    unchecked: list[Unchecked]
    known_failures: list[str]
    error: str | None
    notes: list[str]
    ran_with: list[str]
    pairs: list[MixedPair]


class UnitResult(Data):
    version: str = __version__
    repo: str
    trees: dict[str, tuple[Sha, Sha]]
    """As git on the worker gave them."""
    verdict: SentVerdict
    experiments: list[SentExperiment]
    installed: list[Installed]
    """What the candidate's environment holds. It can show an upstream that no manifest does."""
    was_confined: bool
