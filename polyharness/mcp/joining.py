"""Opening a session from inside a conversation, and bringing in more repos."""

from collections.abc import Sequence
from typing import Annotated

from polyharness.base.errors import PolyError
from polyharness.git import Git
from polyharness.lifecycle import membership
from polyharness.lifecycle.installing import ConsentQuestion, ToInstall, install
from polyharness.lifecycle.new import new_session
from polyharness.mcp.caller import Caller, Tool, about
from polyharness.session.local import short_id
from polyharness.session.naming import folder_name


def start_session(
    caller: Caller,
    intent: Annotated[str, about("What the whole change is for")],
    repos: Annotated[list[str] | None, about("Names or URLs")] = None,
) -> str:
    """Open a session with this checkout, as it is, and other repos."""
    if current := caller.session:
        hint = "Use add_repo. For new work, the person first runs `poly close`."
        raise PolyError(f"You are already in the session {current.state().name}.", hint=hint)
    return _open(caller, intent, repos or [])


def add_repo(
    caller: Caller,
    repo: Annotated[str, about("A name, owner/name, URL or package in use. May end in @REV")],
    read_only: bool = False,
) -> str:
    """Check out another repo, or the source of a package to read it."""
    if caller.session:
        return _add(caller, repo, read_only)
    if not Git.containing(caller.folder):
        return _open(caller, None, [repo])
    # A package is known by the checkout that uses it, so the session must come first.
    opened = _open(caller, None, [])
    try:
        return f"{opened}\n{_add(caller, repo, read_only)}"
    except PolyError as error:
        raise PolyError(f"{opened}\n{error.message}", hint=error.hint) from error


def _open(caller: Caller, intent: str | None, repos: Sequence[str]) -> str:
    checkout = Git.containing(caller.folder)
    opened = new_session(
        caller.home,
        repos,
        name=None if intent or not checkout or not checkout.path else folder_name(checkout.path.name),
        intent=intent,
        in_place=caller.folder if checkout else None,
        author=caller.author,
    )
    local = caller.opened = opened.session
    session = local.state()
    lines = [
        f"Opened the session {session.name} ({short_id(local.id)}).",
        *(f"{name} is at {path}" for name, path in local.checkouts(session).items()),
        *_install(caller, opened.to_install),
    ]
    return "\n".join(lines)


def _add(caller: Caller, text: str, read_only: bool) -> str:
    added = membership.add_repo(caller.local, text, read_only=read_only, author=caller.author)
    repo = added.repo
    lines = [f"{repo.name} is at {added.path}, commit {repo.base_sha[:10]}{', read-only' if repo.read_only else ''}"]
    return "\n".join([*lines, *_install(caller, added.to_install)])


def _install(caller: Caller, wanted: ToInstall) -> list[str]:
    def ask(question: ConsentQuestion) -> bool:
        # An agent's dialog may have room for two lines, so trust, which comes with lists to read, is not asked there.
        can_ask = (caller.shows_dialogs or caller.is_supervised) and not question.is_for_session
        return can_ask and caller.confirm(question.title, question.reason)

    outcome = install(caller.local, wanted, ask)
    return [f"Tell the person: {outcome.refusal}"] if outcome.refusal else outcome.problems


TOOLS = [Tool(start_session), Tool(add_repo)]
