"""The commands that the demo runs, in order."""

import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from polyharness.demo.stage import SCRIPTS, Stage
from polyharness.git import Git
from polyharness.session.listing import session_ids

SESSION, API_SESSION = "variants", "cents"
INTENT = "Give the ui button a variant, and make destructive actions red"
QUESTION = "Why does button() still take primary=?"
BUG = "A dangerous button is not red when it is also the primary one"
RENAMING = "Rename an order's total to total_cents"

_IN_SESSION = ("-s", SESSION)
_EDITING = ("--approve", "edits")
_BUTTON = "ui/__init__.py"


@dataclass(frozen=True)
class Scene:
    person: str
    arguments: tuple[str, ...]
    narration: str | None = None
    exit_codes: tuple[int, ...] = (0,)
    program: str = "poly"

    @property
    def command(self) -> str:
        return shlex.join((self.program, *self.arguments))


@dataclass(frozen=True)
class Played:
    person: str
    command: str
    exit_code: int
    output: str | None


def scenes(stage: Stage) -> Iterator[Scene]:
    """Lazy, since later scenes need what earlier ones have made."""
    first, second = (stage.agent, stage.agent) if stage.agent else SCRIPTS
    outcomes = (0, 1, 8) if stage.agent else (0,)  # A real agent may well leave something red.
    yield from _change(first, outcomes)
    (id,) = session_ids(stage.home("you"))
    yield from _take_over(f"{stage.store}#{id}", second, outcomes)
    if line := _landed_line(stage):
        yield from _follow_up(id, line, first, outcomes)
    yield from _across_an_api(first, outcomes)


def _change(agent: str, outcomes: tuple[int, ...]) -> Iterator[Scene]:
    yield Scene("you", ("index", "acme"), "Index the organisation. Nothing is checked out or run.")
    yield Scene("you", ("affected", "ui"), "Which repos does a change to ui affect?")
    yield Scene(
        "you",
        ("new", SESSION, "--affected", "ui", "--intent", INTENT, "--agent", agent, "--no-launch"),
        "Open one session with all of them, and explain the change once.",
    )
    yield Scene(
        "you",
        ("run", *_IN_SESSION, *_EDITING, "Go ahead."),
        "The lead plans, and delegates to an agent in each repo. Every agent is given the intent.",
    )
    yield Scene(
        "you",
        ("verify", *_IN_SESSION),
        "Test every repo against the unreleased ui. Test runs, not a model, show which repo has to fix what.",
        exit_codes=(0, 1),
    )
    yield Scene(
        "you",
        ("fix", *_IN_SESSION, *_EDITING),
        "Each failure goes to the agent of the repo that caused it, and the consumers are tested again.",
        outcomes,
    )
    yield Scene(
        "you",
        ("init", "--store", "sessions.git", "--yes"),
        "Nothing is committed or pushed. Share the session as it is: any git remote can store it.",
    )
    yield Scene("you", ("share", *_IN_SESSION))
    yield Scene("you", ("stop", *_IN_SESSION))


def _take_over(link: str, agent: str, outcomes: tuple[int, ...]) -> Iterator[Scene]:
    yield Scene(
        "coworker",
        ("resume", link, "--agent", agent, "--trust", "--no-launch"),
        "On another machine, with only that link, a coworker gets the same files.",
    )
    yield Scene("coworker", ("run", *_IN_SESSION, QUESTION), "Their own agent answers from the session's record.")
    yield Scene(
        "coworker",
        ("pr", *_IN_SESSION, "--yes"),
        "They land it: upstreams first, each release tagged, and each consumer's range updated to it.",
        outcomes,
    )
    yield Scene("coworker", ("land", *_IN_SESSION, "--yes"), exit_codes=outcomes)
    yield Scene("coworker", ("stop", *_IN_SESSION))


def _follow_up(id: str, line: int, agent: str, outcomes: tuple[int, ...]) -> Iterator[Scene]:
    in_session = ("-s", "red-button")
    opening = ("new", "red-button", "--repo", "./ui", "--ref", id[:6], "--intent", BUG, "--agent", agent)
    yield Scene(
        "newcomer",
        ("clone", "--quiet", "acme/ui.git"),
        "Later, a third person suspects one line, but does not know why it was written.",
        program="git",
    )
    yield Scene("newcomer", ("blame", f"ui/{_BUTTON}:{line}"))
    yield Scene(
        "newcomer",
        (*opening, "--trust", "--no-launch"),
        "Their session references that one, so their agent knows what was decided, and why.",
    )
    yield Scene("newcomer", ("run", *in_session, "--repo", "ui", *_EDITING, "Fix the bug."))
    yield Scene("newcomer", ("verify", *in_session), exit_codes=outcomes)


def _across_an_api(agent: str, outcomes: tuple[int, ...]) -> Iterator[Scene]:
    in_session = ("-s", API_SESSION)
    opening = ("new", API_SESSION, "--repo", "orders", "--repo", "web", "--intent", RENAMING, "--agent", agent)
    yield Scene(
        "you", (*opening, "--no-launch"), "Last, a backend and the frontend that calls it. They share no package."
    )
    yield Scene("you", ("run", *in_session, *_EDITING, "Rename it."))
    yield Scene("you", ("verify", *in_session), "The backend is started, and the frontend's tests call it.", (0, 1))
    yield Scene("you", ("fix", *in_session, *_EDITING), exit_codes=outcomes)
    yield Scene(
        "you",
        ("verify", *in_session),
        "The two are never deployed at the same instant, so each side has been tested with the other's old code too.",
        outcomes,
    )
    yield Scene("you", ("pr", *in_session, "--yes"), exit_codes=outcomes)
    yield Scene("you", ("land", *in_session, "--yes"), "They land in a safe order.", outcomes)
    yield Scene("you", ("stop", *in_session))


def _landed_line(stage: Stage) -> int | None:
    """The last line of the button that the change wrote and that names the flag, or else any that it wrote."""
    blamed = Git(stage.folder / "acme/ui.git", bare=True).attempt("blame", "-s", "main", "--", _BUTTON) or ""
    written = {number: text for number, text in enumerate(blamed.splitlines(), start=1) if not text.startswith("^")}
    return max(written, key=lambda number: ("primary" in written[number], number), default=None)


def open_shell(stage: Stage) -> None:
    variables = stage.environment("you")
    subprocess.run([variables.get("SHELL") or "/bin/sh"], cwd=stage.folder, env=variables | {"PWD": str(stage.folder)})


def play(stage: Stage, scene: Scene, *, capture: bool = False, interactive: bool = False) -> Played:
    """Run the scene's command for real. Unless it is captured, its output goes where ours does."""
    program = [sys.executable, "-P", "-m", "polyharness"] if scene.program == "poly" else [scene.program]
    done = subprocess.run(
        [*program, *scene.arguments],
        cwd=stage.folder,
        env=stage.environment(scene.person),
        stdin=None if interactive else subprocess.DEVNULL,
        stdout=subprocess.PIPE if capture else None,
        text=True,
    )
    return Played(scene.person, scene.command, done.returncode, done.stdout)
