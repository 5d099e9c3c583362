"""What `poly resume` prints."""

import time

from polyharness.base.text import age, shorten
from polyharness.cli.output import say, table
from polyharness.cli.sessions.session_text import show_session
from polyharness.lifecycle.checkpoints import CheckpointView
from polyharness.lifecycle.resume import Resumed
from polyharness.session.local import short_id


def show_resumed(resumed: Resumed) -> None:
    show_session(resumed)
    _section("Not restored", [(one.repo, f"{one.error.message} {one.error.hint or ''}") for one in resumed.skipped])
    _section("Withheld by its author", [(f"{one.repo}/{one.path}", one.reason) for one in resumed.withheld])
    _section("Not as it was", [(f"{one.repo}/{one.path}", one.reason) for one in resumed.differences])
    _section(
        "Diverged", [(one.repo, f"{one.author} has another version, {one.checkpoint}") for one in resumed.diverged]
    )
    if resumed.diverged:
        command = f"poly resume {short_id(resumed.id)}"
        say(f"Both are kept. Look with `{command} --at CHECKPOINT`; choose with `{command} --take mine` or `theirs`.")


def _section(heading: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        say()
        say((heading, "bold yellow"))
        table((), [list(row) for row in rows], indent="  ")


def show_checkpoints(listed: list[CheckpointView]) -> None:
    if not listed:
        say("The session has no checkpoint that can be opened here.")
        return
    rows = (
        [
            (one.id, "cyan"),
            age(time.time() - one.time.timestamp()),
            one.author,
            "yes" if one.shared else "no",
            shorten(one.after or "", 60),
        ]
        for one in listed
    )
    table(["checkpoint", "taken", "by", "shared", "after"], rows)
