"""A session on one screen, as `new`, `show` and `resume` print it."""

from collections.abc import Mapping

from polyharness.base.text import plural, shorten
from polyharness.cli.output import Piece, say, table
from polyharness.lifecycle.view import NoteView, PlanView, RepoView, SessionView
from polyharness.session.listing import state_in_words
from polyharness.session.local import short_id

_NOTES_SHOWN = 4
_NOTE_WIDTH = 160
_NOTE_HEADINGS = {"decision": "Decisions", "failed": "Failed approaches", "handoff": "Handoff", "note": "Notes"}


def show_session(view: SessionView, columns: Mapping[str, Mapping[str, Piece]] | None = None) -> None:
    """`columns` adds to the table of repos: heading, then repo name, then cell."""
    columns = {heading: cells for heading, cells in (columns or {}).items() if cells}
    state = state_in_words(view.state, landed=view.landed)
    say((view.name, "bold"), "  ", (short_id(view.id), "cyan"), f"  {state}, by {view.author.partition(' <')[0]}")
    facts = {"Intent": view.intent, "Summary": view.summary, "Folder": view.path, "Link": view.link}
    facts["Builds on"] = ", ".join(f"{one.name} ({short_id(one.id)})" for one in view.references)
    table((), [[(label, "dim"), str(value)] for label, value in facts.items() if value])
    say()
    rows = [[*_repo_row(repo), *(cells.get(repo.name, "") for cells in columns.values())] for repo in view.repos]
    none = "No repos yet. The lead adds them as it needs them, or you can run `poly add`."
    table(["repo", "branch", "base", "changes", *columns], rows, empty=none)
    if view.plan.steps or view.plan.breaking or view.plan.features:
        say()
        steps = view.plan.steps
        say(("Plan", "bold"), f" ({sum(step.done for step in steps)} of {len(steps)} done)" if steps else "")
        show_plan(view.plan, indent="  ")
    for kind, heading in _NOTE_HEADINGS.items():
        _show_notes(heading, [note for note in view.notes if note.kind == kind])


def show_plan(plan: PlanView, *, indent: str = "") -> None:
    for number, step in enumerate(plan.steps, start=1):
        mark = ("[x]", "green") if step.done else "[ ]"
        say(f"{indent}{number}. ", mark, " ", (f"{step.repo}: " if step.repo else "", "cyan"), step.text)
    if plan.breaking:
        say(indent, ("Breaking: ", "yellow"), ", ".join(plan.breaking))
    if plan.features:
        say(indent, ("Feature: ", "green"), ", ".join(plan.features))


def _repo_row(repo: RepoView) -> list[Piece]:
    return [(repo.name, "bold"), repo.branch or "(detached)", repo.base_sha[:10], _changes(repo)]


def _changes(repo: RepoView) -> Piece:
    if repo.error:
        return (repo.error.message, "red")
    if repo.path is None:
        return ("not checked out", "dim")
    parts = [
        *(["read-only"] if repo.read_only else []),
        *([plural(repo.commits, "commit")] if repo.commits else []),
        *([plural(repo.uncommitted, "uncommitted file")] if repo.uncommitted else []),
    ]
    return ", ".join(parts) or ("none", "dim")


def _show_notes(heading: str, notes: list[NoteView]) -> None:
    if not notes:
        return
    say()
    earlier = len(notes) - _NOTES_SHOWN
    say((heading, "bold"), (f" ({earlier} earlier in `poly log`)" if earlier > 0 else "", "dim"))
    for note in notes[-_NOTES_SHOWN:]:
        say(f"  {shorten(note.text, _NOTE_WIDTH)} ", (f"({note.author})", "dim"))
