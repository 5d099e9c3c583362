"""Which session a person means."""

from pathlib import Path

from polyharness.base.errors import PolyError, UsageError, did_you_mean
from polyharness.base.home import Home
from polyharness.session.listing import ListedSession, list_local, rows_around, rows_named, session_ids
from polyharness.session.local import LocalSession, short_id


class UnknownSessionError(PolyError):
    pass


def local_session(home: Home, id: str) -> LocalSession:
    return LocalSession(home, id, home.sessions / id)


def find_session(home: Home, reference: str | None = None) -> LocalSession:
    """By id, name or a unique prefix of its id. With no reference, the session of the current folder."""
    if reference is None:
        if found := session_around(home, Path.cwd()):
            return found
        raise UsageError("This folder is not part of a session.", hint=_how_to_name_one(home))
    if reference in session_ids(home):
        return local_session(home, reference)
    rows = list_local(home)
    if not (matches := rows_named(rows, reference)):
        hint = suggest_session(home, reference, otherwise="`poly list` shows the sessions here.")
        raise UnknownSessionError(f"There is no session {reference} on this machine.", hint=hint)
    return _only(home, matches, f"{reference} matches more than one session.")


def suggest_session(home: Home, text: str, *, otherwise: str) -> str:
    """A hint. People type a part of a long name more often than they misspell it."""
    names = list(dict.fromkeys(row.name for row in list_local(home)))
    if holding := [name for name in names if text and text.casefold() in name.casefold()]:
        return f"Did you mean {' or '.join(holding[:3])}? {otherwise}"
    return did_you_mean(text, names, otherwise=otherwise)


def session_around(home: Home, folder: Path) -> LocalSession | None:
    """The session whose workspace holds `folder`, or which a repo around `folder` has joined in place."""
    matches = rows_around(list_local(home), folder)
    return _only(home, matches, "This folder is part of several sessions.") if matches else None


def _how_to_name_one(home: Home) -> str:
    if latest := next((row for row in list_local(home) if row.state == "open" and row.path), None):
        flag = f"-s {short_id(latest.id)}"
        return f'For {latest.name}, add `{flag}`, or `cd "$(poly path {flag})"`. `poly list` shows all sessions.'
    return "Open one with `poly new`, or name one with `-s ID`; `poly list` shows them."


def _only(home: Home, matches: list[ListedSession], ambiguity: str) -> LocalSession:
    if len(matches) > 1:
        choices = ", ".join(f"{row.id} ({row.name})" for row in matches)
        raise PolyError(ambiguity, hint=f"Give one of these ids: {choices}.")
    return local_session(home, matches[0].id)
