"""Reviewing line by line: a file's diff, a comment on a line, and the turn that wrote it."""

import heapq
import json
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path, PurePosixPath

from polyharness.agents.permissions import Approve
from polyharness.agents.write_scope import WRITING_TOOLS
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.patch import patch_lines
from polyharness.git import Git
from polyharness.review.progress import ChangedFile, files_at
from polyharness.session.events.trace import ToolCalled
from polyharness.session.local import LocalSession, short_id
from polyharness.session.tail import Tail
from polyharness.supervisor.steering import send

EVIDENCE = {"line": "wrote that line", "file": "last edited that file", "command": "ran a command that names that file"}
LONGEST_QUOTE = 500
WHOLE_FILE = 10**8
"""Lines of context."""

_DIFF = ("diff-tree", "--patch", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames")


@dataclass(frozen=True)
class DiffLine:
    sign: str
    """`+`, `-`, a space, `#` for a file's title, or `@` for what is not a line of the file."""
    number: int | None
    """For a removed line, in the file as it was."""
    text: str


@dataclass(frozen=True)
class WritingTurn:
    turn: str
    repo: str | None
    agent: str
    prompt: str
    evidence: str
    """`line` if the turn wrote that very line, `file` if it edited the file, `command` if a command named it."""


def diff_lines(local: LocalSession, file: ChangedFile, *, context: int = 3) -> list[DiffLine]:
    if file.tree is None:
        raise PolyError(
            f"{file.repo} is not checked out here.", hint=f"`poly resume {short_id(local.id)}` checks it out."
        )
    repo = local.state().repo(file.repo)
    patch = Git(local.checkout(repo)).read(
        *_DIFF, f"--unified={context}", repo.base_sha, file.tree, "--", f":(literal){file.path}"
    )
    return read_patch(patch)


def read_patch(patch: bytes, *, folder: str | None = None) -> list[DiffLine]:
    """With a `folder`, each file gets a title. The patch must have no renames."""
    lines = []
    for line in patch_lines(BytesIO(patch)):
        text = line.raw.decode(errors="replace")
        if line.kind == "file" and folder is not None:
            both = text.removeprefix("diff --git ")
            lines.append(DiffLine("#", None, f"{folder}/" + both[: len(both) // 2].strip('"').removeprefix("a/")))
        elif line.kind in ("+", "-", " "):
            lines.append(DiffLine(line.kind, line.old if line.kind == "-" else line.new, text[1:].removesuffix("\r")))
        elif not text.startswith(("diff ", "index ", "--- ", "+++ ")):
            lines.append(DiffLine("@", None, text))
    return lines


def find_line(local: LocalSession, place: str) -> tuple[ChangedFile, DiffLine | None]:
    """From `PATH` or `PATH:LINE`."""
    path, colon, number = place.rpartition(":")
    has_line = bool(colon) and number.isdecimal()
    files = files_at(local, [Path(path if has_line else place)])
    if len(files) > 1:
        raise UsageError(f"{place} contains several changed files.", hint="Name one; `poly review` lists them.")
    if not has_line:
        return files[0], None
    whole = diff_lines(local, files[0], context=WHOLE_FILE)
    if line := next((line for line in whole if line.sign != "-" and line.number == int(number)), None):
        return files[0], line
    raise UsageError(f"{path} has no line {number}.", hint="Leave the number out to mean the whole file.")


def comment(
    local: LocalSession, file: ChangedFile, line: DiffLine | None, text: str, *, approve: Approve | None = None
) -> None:
    """It becomes the next turn of that repo's agent."""
    if not text.strip():
        raise UsageError("The comment is empty.", hint="Say what should change, or ask a question.")
    where = file.path
    if line and line.number:
        where += f", {'the removed line' if line.sign == '-' else 'line'} {line.number}:\n> {line.text[:LONGEST_QUOTE]}"
    send(local, file.repo, f"A review comment on {where}\n\n{text.strip()}", approve=approve)


def origin_of(local: LocalSession, file: ChangedFile, line: DiffLine | None = None) -> WritingTurn:
    """The latest turn with the best evidence."""
    session, log = local.state(), local.log
    name = json.dumps(PurePosixPath(file.path).name, ensure_ascii=False)[1:-1].encode(errors="replace").decode()
    trace = Tail(lambda: [log.trace_stream(writer) for writer in log.writers()]).earlier([name])
    found: dict[str, str] = {}
    for event in heapq.merge(*trace, key=lambda event: event.order, reverse=True):
        if isinstance(event, ToolCalled) and event.status == "completed" and event.turn in session.turns:
            found.setdefault(_evidence(event, file, session.repo(file.repo).folder, line), event.turn)
            if "line" in found:
                break
    if not (evidence := next((kind for kind in ("line", "file", "command") if kind in found), None)):
        hint = "A person or a script may have changed it, or the session was shared without its traces."
        raise PolyError(f"No turn's trace names {file.path}.", hint=hint)
    started = session.turns[found[evidence]].started
    return WritingTurn(started.turn, started.repo, started.agent, started.prompt, evidence)


def _evidence(call: ToolCalled, file: ChangedFile, folder: str, line: DiffLine | None) -> str:
    """Paths may be from another machine, so only their ends are compared."""
    ending = f"/{file.path}" if call.author.repo == file.repo else f"/{folder}/{file.path}"
    edits = [edit for edit in call.edits if f"/{edit.path}".endswith(ending)]
    if line and line.sign in "+-" and (text := line.text.strip()):
        for edit in edits:
            gained = edit.new.count(text) - (edit.old or "").count(text)
            if gained > 0 if line.sign == "+" else gained < 0:
                return "line"
    if edits or (call.tool in WRITING_TOOLS and any(f"/{path}".endswith(ending) for path in call.paths)):
        return "file"
    return "command" if call.tool == "execute" and ending[1:] in f"{call.title} {call.input}" else ""
