"""Which session a command is about, where the person has named none."""

from pathlib import Path

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.cli import terminal
from polyharness.cli.output import say
from polyharness.session.listing import list_local
from polyharness.session.local import LocalSession, short_id
from polyharness.session.lookup import find_session, local_session, session_around


def meant_session(reference: str | None, *, to: str | None = None) -> LocalSession:
    """The one that is named, or the current folder's, or else the only one that is open.

    A command that deletes, rewrites or publishes gives its verb as `to`. It never takes the last without asking, even
    with --yes: that was typed with some session in mind, and a script may be in the wrong folder.
    """
    home = Home.from_environment()
    if reference is not None:
        return find_session(home, reference)
    if here := session_around(home, Path.cwd()):
        return here
    candidates = [row for row in list_local(home) if row.state == "damaged" or (row.state == "open" and row.path)]
    if len(candidates) != 1 or not (only := candidates[0]).path:
        return find_session(home)
    flag = f"-s {short_id(only.id)}"
    if to is None:
        say((f"Using {only.name}, your only open session.", "dim"), stderr=True)
    elif not terminal.is_interactive():
        hint = f"To use {only.name}, your only open session, add `{flag}`."
        raise UsageError("This folder is not part of a session.", hint=hint)
    elif not terminal.agrees(f"This folder is not part of a session. {to} {only.name}, your only open one?"):
        raise PolyError("Cancelled.", hint="`poly list` shows the sessions, and `-s ID` names one.")
    return local_session(home, only.id)
