"""How a rollout's repos are drawn."""

from rich.text import Text

from polyharness.base.text import plural, shorten
from polyharness.delivery.rollout.table import RolloutRow, RolloutTable
from polyharness_tui.look import Piece, badge, failure, key_name, lines, styled
from polyharness_tui.widgets.table import Column

_MARKED_AS = {"agent": "working", "open": "done", "changed": "pending", "assigned": "pending", "removed": "closed"}
_MARKED_AS |= {"queued": "idle", "closed": "stale"}


def _state(row: RolloutRow) -> Text:
    return badge(_MARKED_AS.get(row.state, row.state), row.state)


def _pull(row: RolloutRow) -> Piece:
    end = (row.pr or "").rpartition("/")[2]
    return f"#{end}" if end.isdecimal() else "pushed" if row.pr else ""


def _note(row: RolloutRow) -> Piece:
    if row.error:
        return row.error.message.partition("\n")[0]
    return "; ".join(filter(None, [row.fixed_by and f"fixed by {row.fixed_by}", row.note])), "dim"


COLUMNS: list[Column[RolloutRow]] = [
    Column("repo", lambda row: styled((row.repo, "bold"), (" canary" * row.canary, "dim")), least=20),
    Column("state", _state),
    Column("diff", lambda row: row.group or ""),
    Column("PR", _pull),
    Column("CI", lambda row: badge(row.ci) if row.ci else ""),
    Column("note", _note, least=10),
]


def draw_counts(table: RolloutTable) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in table.counts.items())


def draw_target(table: RolloutTable, row: RolloutRow, *, is_running: bool) -> Text:
    """What the whole rollout waits for, and then this repo."""
    rows: list[Piece] = []
    if is_running:
        rows.append(badge("running", "The rollout is under way."))
    elif (waiting := table.waiting) and waiting.on == "approval":
        how = ("Nothing is pushed yet. ", key_name("^r"), " shows the diffs, and ", key_name("a"), " approves them.")
        rows += [(waiting.reason, "bold yellow"), styled(*how)]
    elif waiting:
        rows += [(waiting.reason, "bold yellow"), (waiting.hint or "", "dim")]
    rows += [failure(row.error)] if row.error else [row.note] if row.note else []
    rows += [(row.pr, "cyan")] if row.pr else []
    for group in (group for group in table.groups if group.name == row.group):
        rows.append(f"Diff {group.name}, in {plural(len(group.repos), 'repo')}: {', '.join(group.files)}")
    return lines(rows)


def draw_approval(table: RolloutTable) -> Text:
    canaries = [styled(_state(row), "  ", (row.repo, "bold")) for row in table.repos if row.canary]
    rest = plural(table.counts.get("queued", 0), "more repo")
    ending = f"Those that are ready are pushed now. Then {rest} get the same change, with no further question."
    return lines([(shorten(table.change, 200), "bold"), "", *canaries, "", ending])
