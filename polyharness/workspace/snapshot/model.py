"""A snapshot's manifest. It lists only what differs from a commit on the default branch, so its cost follows the work.

It may be someone else's, so reading it checks every path, name and id.
"""

import json
import re
import unicodedata
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from polyharness.base.errors import PolyError
from polyharness.workspace.objects import GITLINK

FORMAT = 1
SYMLINK = "120000"

# `.git`, and the other names under which a file system can open that folder.
_GIT_FOLDER = re.compile(r"(\.git|git~1)[. ]*(:.*)?", re.IGNORECASE | re.DOTALL)


def is_safe_path(path: str) -> bool:
    """Whether `path` stays inside a checkout, and outside any repository's own folder."""
    visible = path if path.isascii() else "".join(c for c in path if unicodedata.category(c) != "Cf")
    try:
        path.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return False
    return not (
        "\0" in path
        or any(part in ("", ".", "..") for part in path.split("/"))
        or any(_GIT_FOLDER.fullmatch(part) for part in re.split(r"[/\\]", visible))
    )


def _safe_path(path: str) -> str:
    if not is_safe_path(path):
        raise ValueError(f"the path {path!r} leads outside the checkout's files")
    return path


RepoPath = Annotated[str, AfterValidator(_safe_path)]
ObjectId = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
BRANCH_NAME = r"^[^-\x00-\x20\x7f~^:?*\[\\][^\x00-\x20\x7f~^:?*\[\\]*$"
Branch = Annotated[str, Field(pattern=BRANCH_NAME)]
Flag = Literal["intent-to-add", "assume-unchanged", "skip-worktree"]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class File(_Part):
    mode: Annotated[str, Field(pattern=r"^(100[0-7]{3}|120000)$")]
    blob: ObjectId
    """The bytes as they were on disk, with no filter and no change of line endings."""


class Staged(_Part):
    mode: Literal["100644", "100755", "120000", "160000"]
    id: ObjectId
    stage: Annotated[int, Field(ge=0, le=3)] = 0


class Oversized(_Part):
    """How to tell, without reading it, whether a file has changed."""

    size: int
    modified: int
    is_carried: bool = False
    """Its author asked for it, so `files` has it after all."""


class Sparse(_Part):
    patterns: str
    cone: bool


class Snapshot(_Part):
    format: int = FORMAT
    base: ObjectId
    """Where the session began in this repo."""
    anchor: ObjectId
    """A commit on the default branch, which outlives any squash."""
    head: ObjectId | None
    branch: Branch | None
    commits: list[ObjectId]
    """Every commit that it needs: the base, HEAD, and those that `operation` names."""
    index: dict[RepoPath, list[Staged]] = Field(default_factory=dict)
    """Where the index differs from HEAD. No stage means that the path is not in the index."""
    flags: dict[RepoPath, list[Flag]] = Field(default_factory=dict)
    files: dict[RepoPath, File | None] = Field(default_factory=dict)
    """Every path where the disk can differ from the anchor. None means that no file is there."""
    submodules: dict[RepoPath, ObjectId | None] = Field(default_factory=dict)
    """Submodules that have changed: the commit that each has checked out, or None if it follows its pin."""
    operation: dict[RepoPath, ObjectId] = Field(default_factory=dict)
    """git's own files for a merge, rebase, cherry-pick or revert in progress, and their blobs."""
    left_out: dict[str, str] = Field(default_factory=dict)
    """Paths that could not be carried, each with the reason."""
    oversized: dict[RepoPath, Oversized] = Field(default_factory=dict)
    """New and edited files that were not read. `files` has each as the index does."""
    branches: dict[Branch, ObjectId] = Field(default_factory=dict)
    """The local branches other than `branch`."""
    tips: list[ObjectId] = Field(default_factory=list)
    """Those of their commits that were not pushed, and so are carried."""
    sparse: Sparse | None = None
    submodule_packs: dict[RepoPath, ObjectId] = Field(default_factory=dict)
    """For a submodule, a blob that is a pack of the commits which its remote lacks. Only a shared snapshot has any."""

    @classmethod
    def decode(cls, content: bytes) -> Self:
        try:
            fields = json.loads(content)
            if isinstance(fields, dict) and isinstance(fields.get("format"), int) and fields["format"] > FORMAT:
                raise PolyError("A newer poly took this snapshot.", hint="Upgrade poly to open it.")
            return cls.model_validate(fields)
        except (ValueError, RecursionError) as error:
            fault = error.errors()[0]["msg"] if isinstance(error, ValidationError) else "it is not JSON"
            raise PolyError(
                f"The snapshot is damaged or unsafe: {fault.removeprefix('Value error, ')}.",
                hint="Ask its author to run `poly share` again.",
            ) from error

    def encode(self) -> bytes:
        """Equal snapshots give equal bytes. A name that is not UTF-8 is kept as escaped surrogates."""
        return json.dumps(self.model_dump(), sort_keys=True, separators=(",", ":")).encode()

    def blobs(self) -> dict[str, str]:
        """The blobs that it needs besides those of its commits, each with a path that has it."""
        return (
            {blob: f".git/{name}" for name, blob in self.operation.items()}
            | {blob: f".git/modules/{path}" for path, blob in self.submodule_packs.items()}
            | {one.id: path for path, stages in self.index.items() for one in stages if one.mode != GITLINK}
            | {file.blob: path for path, file in self.files.items() if file}
        )

    def has_same_work(self, other: "Snapshot") -> bool:
        """The base is left aside: a coworker's `poly update` moves it without touching this checkout."""
        unrelated = {"base", "commits", "tips", "submodule_packs"}
        return self.model_dump(exclude=unrelated) == other.model_dump(exclude=unrelated)

    def is_pristine(self, branch: str) -> bool:
        """Whether a fresh checkout of the base on `branch` is the same thing."""
        tables = (self.index, self.flags, self.files, self.submodules, self.operation, self.left_out, self.branches)
        return not any(tables) and not self.sparse and self.branch == branch and self.head == self.base == self.anchor
