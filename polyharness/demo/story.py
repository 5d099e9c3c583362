"""The commands that the demo runs, in order."""

import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from polyharness.demo.stage import SCRIPTS, Stage
from polyharness.session.listing import session_ids

_INTENT = "In ui 2.0.0, button() takes a variant (plain, primary or danger) instead of the primary flag"
_DECISION = "No fallback for primary=: a major release is the time to drop it"
_SESSION = ("-s", "variants")


@dataclass(frozen=True)
class Scene:
    person: str
    arguments: tuple[str, ...]
    narration: str | None = None
    exit_codes: tuple[int, ...] = (0,)

    @property
    def command(self) -> str:
        return shlex.join(("poly", *self.arguments))


@dataclass(frozen=True)
class Played:
    person: str
    command: str
    exit_code: int
    output: str | None


def scenes(stage: Stage) -> Iterator[Scene]:
    """Lazy, since later scenes need the id of the session that an earlier one opens."""
    first, second = (stage.agent, stage.agent) if stage.agent else SCRIPTS
    outcomes = (0, 1, 8) if stage.agent else (0,)  # A real agent may well leave something red.
    yield Scene("you", ("index", "acme"), "Index the organisation. Nothing is checked out or run.")
    yield Scene("you", ("affected", "ui@2.0.0"), "Who must move for a new major release of ui?")
    yield Scene(
        "you",
        ("new", "variants", "--affected", "ui@2.0.0", "--intent", _INTENT, "--agent", first, "--no-launch"),
        "Open one session over all of them, and explain the change once.",
    )
    yield Scene(
        "you",
        ("run", *_SESSION, "--each", "--approve", "edits", "Do the part for this repo, if there is one."),
        "An agent starts in each repo. Each is told the intent.",
    )
    yield Scene(
        "you",
        ("verify", *_SESSION),
        "Test every repo against the unreleased ui. Experiments, not a model, find who must fix what.",
        exit_codes=(0, 1),
    )
    yield Scene("you", ("fix", *_SESSION, "--approve", "edits"), "Each failure goes to its owner's agent.", outcomes)
    yield Scene("you", ("diff", *_SESSION, "--stat"), "The change, across all repos.")
    yield Scene(
        "you",
        ("exec", *_SESSION, "--repo", "ui", "--", "git", "commit", "--all", "--allow-empty", "-m", "Add variants"),
        "Commit one repo, push nothing, leave the rest uncommitted, and write down a decision.",
    )
    yield Scene("you", ("note", *_SESSION, "--kind", "decision", _DECISION))
    yield Scene("you", ("init", "--store", "sessions.git", "--yes"), "Share the session. Any git remote is a store.")
    yield Scene("you", ("share", *_SESSION))
    yield Scene("you", ("stop", *_SESSION))

    (id,) = session_ids(stage.home("you"))
    yield Scene(
        "coworker",
        ("resume", f"{stage.folder}/sessions.git#{id}", "--agent", second, "--trust", "--no-launch"),
        "On another machine, with only that link, a coworker gets the same commits and uncommitted files.",
    )
    yield Scene("coworker", ("brief", *_SESSION, "--repo", "module-two"), "This is what their agent is told first.")
    yield Scene(
        "coworker",
        ("run", *_SESSION, "--repo", "module-two", "--approve", "edits", "Add a test for the danger button."),
        "It carries on, and nobody has explained the change again.",
    )
    yield Scene("coworker", ("stop", *_SESSION))
    yield Scene(
        "coworker",
        ("verify", *_SESSION),
        "They land it: upstreams first, each release tagged, and each consumer's range moved to it.",
        exit_codes=outcomes,
    )
    yield Scene("coworker", ("pr", *_SESSION, "--yes"), exit_codes=outcomes)
    yield Scene("coworker", ("land", *_SESSION, "--yes"), exit_codes=outcomes)


def play(stage: Stage, scene: Scene, *, capture: bool) -> Played:
    """Run the scene's command for real. Unless it is captured, its output goes where ours does."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "polyharness", *scene.arguments],
        cwd=stage.folder,
        env=stage.environment(scene.person),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if capture else None,
        text=True,
    )
    return Played(scene.person, scene.command, done.returncode, done.stdout)
