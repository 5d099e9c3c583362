"""A review's levels, in its outline and as pages."""

from rich.console import Group, RenderableType
from rich.text import Text

from polyharness.base.text import plural
from polyharness.review.progress import ChangedFile, Review
from polyharness_tui.look import Piece, cell, change_size, lines, spread, styled
from polyharness_tui.widgets.entries import Prose

SUMMARY, DECISIONS, OPINIONS = "Summary", "Decisions", "Second opinion"
Level = str | tuple[str] | ChangedFile
"""A page of text, a repo, or a file."""


def draw_level(level: Level, width: int, review: Review | None) -> Text:
    if isinstance(level, str):
        count = len(review.notes) if review and level == DECISIONS else 0
        return spread(level, (str(count or ""), "dim"), width)
    if isinstance(level, tuple):
        return cell((level[0], "bold"), width)
    size = styled() if width < 34 else _size_of(level)
    room = width - size.cell_len - 4
    path = level.path if len(level.path) <= room else f"…{level.path[1 - room :]}"
    return spread(styled(" ", _tick(level), path), size, width)


def progress(review: Review) -> Piece:
    if review.unchecked:
        return f"nobody has checked {review.unchecked:,} of {plural(len(review.files), 'file')}", "yellow"
    return ("✓ every file is checked", "green") if review.files else ("nothing has changed", "dim")


def page(level: str | tuple[str], review: Review) -> RenderableType:
    if level == SUMMARY:
        summary = Prose(review.summary) if review.summary else lines([("The lead has written no summary yet.", "dim")])
        repos = dict.fromkeys(file.repo for file in review.files)
        sizes = [styled((repo, "bold"), "  ", _size(review, repo)) for repo in repos]
        return Group(lines([(review.intent or "No intent was given.", "bold"), ""]), summary, lines(["", *sizes]))
    if level == DECISIONS:
        notes = (styled((note.kind, "cyan"), (f"  {note.author}\n", "dim"), note.text, "\n") for note in review.notes)
        return lines(notes) or styled(("No decision or failed approach was written down.", "dim"))
    if isinstance(level, tuple):
        files = (file for file in review.files if file.repo == level[0])
        return lines(
            [_size(review, level[0]), "", *(styled(_tick(one), one.path, "  ", _size_of(one)) for one in files)]
        )
    parts: list[RenderableType] = []
    for one in reversed(review.opinions):
        head = styled((one.agent, "bold"), (f"  {one.time.astimezone():%Y-%m-%d %H:%M}", "dim"))
        parts += [lines([head]), Prose(one.text), ""]
    return Group(*parts)


def _tick(file: ChangedFile) -> Piece:
    return ("✓ ", "green") if file.reviewed_by else ("○ ", "dim")


def _size_of(file: ChangedFile) -> Text:
    return styled() if file.added is None else change_size(file.added, file.removed or 0)


def _size(review: Review, repo: str) -> Text:
    files = [file for file in review.files if file.repo == repo]
    size = change_size(sum(file.added or 0 for file in files), sum(file.removed or 0 for file in files))
    checked = sum(file.reviewed_by is not None for file in files)
    return styled(size, f" in {plural(len(files), 'file')}", (f", {checked:,} checked", "dim"))
