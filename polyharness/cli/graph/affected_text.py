"""The answer of `poly affected`, for people."""

import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime

from polyharness.base.text import age, plural, shorten
from polyharness.cli.output import Piece, say, section, table
from polyharness_graph.answers import Affected, Direct
from polyharness_graph.model import Problem

_PROBLEMS_SHOWN = 5
_HEADINGS = {
    "excludes": ("Needs a bump", "bold red"),
    "admits": ("Allows it", "bold green"),
    "past": ("Already past it", "bold"),
    "unknown": ("Cannot tell from the range", "bold yellow"),
    None: ("Depends on it", "bold"),
    "own": ("In its own repo", "bold"),
}


def show_affected(answer: Affected) -> None:
    title = " ".join(filter(None, (answer.package, answer.version)))
    if answer.kind is None:
        has = "is known to produce or use" if answer.possible else "produces or uses"
        say(f"No indexed repo {has} {answer.package}.")
        if answer.suggestions:
            say(f"Did you mean {' or '.join(answer.suggestions)}?")
    else:
        source = f", from {', '.join(answer.producers)}" if answer.producers and answer.kind != "repo" else ""
        say((title, "bold"), source)
        _show_users(answer)
    possible = ([user.repo, place(user.file, user.line), user.ecosystem] for user in answer.possible)
    _section("May use it (named in a file that poly cannot parse)", possible, style="bold yellow")
    if answer.problems:
        say()
        show_problems(" may make this answer incomplete", answer.problems)
    if answer.indexed_at:
        say()
        say((f"Indexed {age(time.time() - datetime.fromisoformat(answer.indexed_at).timestamp())}.", "dim"))


def show_problems(consequence: str, problems: Sequence[Problem]) -> None:
    """Gaps one by one, and the rest in a line each."""
    gaps, unread, notes = ([one for one in problems if one.kind == kind] for kind in ("gap", "unread", "note"))
    if gaps:
        say((f"{plural(len(gaps), 'problem')}{consequence}:", "yellow"))
        rows = ([row.repo, place(row.path, row.line) if row.path else "", row.reason] for row in gaps[:_PROBLEMS_SHOWN])
        table((), rows, indent="  ")
    if len(gaps) > _PROBLEMS_SHOWN:
        say((f"  and {len(gaps) - _PROBLEMS_SHOWN:,} more, which --json lists", "dim"))
    if unread:
        repos = Counter(ecosystem for ecosystem, _ in {(one.ecosystem or "", one.repo) for one in unread})
        say(
            ("Not read: ", "yellow"),
            ", ".join(f"{name} in {plural(repos[name], 'repo')}" for name in sorted(repos)),
            ".",
        )
    if notes:
        say((f"{plural(len(notes), 'note')} about versions that are uncertain. --json lists them.", "dim"))


def place(file: str | None, line: int | None) -> str:
    return "config.toml" if file is None else f"{file}:{line}" if line else file


def _show_users(answer: Affected) -> None:
    is_one_release = answer.kind == "package" and re.fullmatch(r"\d+\.\d+\.\d+", answer.version or "")
    if not answer.direct and answer.kind == "api":
        say("No use was found in an indexed repo. poly cannot see one whose address is put together at run time.")
    elif answer.may_have_callers:
        say("No caller was found in an indexed repo. Calls to its routes are inferred, and can be missed.")
    elif not answer.direct and not answer.indirect:
        which = "that version" if is_one_release else "it"
        say(f"No indexed repo {'is known to use' if answer.possible else 'uses'} {which}.")
    is_mixed = len({(user.ecosystem, user.package) for user in answer.direct}) > 1
    groups = [(_group(user, answer.version or "", answer.producers), user) for user in answer.direct]
    for wanted, (heading, style) in _HEADINGS.items():
        _section(heading, (_direct(user, is_mixed) for group, user in groups if group == wanted), style=style)
    _section(
        "Only in a lockfile",
        (
            [
                user.repo,
                user.package if answer.kind == "repo" else "",
                ", ".join(user.locked),
                user.lockfile,
                _owners(user.owners),
            ]
            for user in answer.indirect
        ),
    )
    _section(
        "Depends on it through other repos",
        ([user.repo, f"via {' → '.join(user.via)}", _owners(user.owners)] for user in answer.transitive),
    )
    _section("Waves", ([(str(number), "dim"), ", ".join(wave)] for number, wave in enumerate(answer.waves, 1)))
    _section("Cycles", ([f"{', '.join(cycle)} depend on each other"] for cycle in answer.cycles), style="bold yellow")
    if answer.cycles:
        say(
            (
                "  A dev, API or runtime edge in a cycle does not affect the order. `poly why A B` shows the edges.",
                "dim",
            )
        )
    if is_one_release and not answer.producers:
        older = f"`poly affected '{answer.package}@<{answer.version}'`"
        say()
        say(f"Repos that lock an older version only through other packages are not shown. {older} lists them.")


def _group(user: Direct, asked: str, producers: Sequence[str]) -> str | None:
    """Someone who asks about an old version should not read that those on newer ones need a bump."""
    if user.verdict == "unknown" and user.repo in producers:  # A workspace's link has no range to be unsure of.
        return "own"
    is_newer = asked.startswith("<") or _lowest(user.range or "") > _lowest(asked)
    return "past" if user.verdict == "excludes" and is_newer else user.verdict


def _lowest(range: str) -> list[int]:
    numbers = re.findall(r"(?<![\w.+-])v?(\d{1,18}(?:\.\d{1,18})*)", range)
    return min(([*map(int, number.split(".")), 0, 0][:3] for number in numbers), default=[])


def _direct(user: Direct, is_mixed: bool) -> list[Piece]:
    locked = f"locked {', '.join(user.locked)}" if user.locked and user.locked != (user.range,) else ""
    return [
        user.repo,
        (f"{user.ecosystem or 'manual'} {user.package}" if is_mixed else "", "cyan"),
        "" if user.range is None else shorten(user.range or "any", 60),
        ("" if user.scope == "runtime" else user.scope, "dim"),
        locked,
        ("in use" if user.in_use else "", "bold magenta"),
        (f"confidence {user.confidence:.0%}" if user.confidence < 1 else "", "yellow"),
        place(user.manifest, user.line),
        _owners(user.owners),
    ]


def _owners(owners: Sequence[str]) -> Piece:
    return " ".join(owners), "dim"


def _section(heading: str, rows: Iterable[Sequence[Piece]], *, style: str = "bold") -> None:
    """Nothing if there are no rows, and no column that is empty in all of them."""
    columns = [
        column
        for column in zip(*rows, strict=True)
        if any(cell if isinstance(cell, str) else cell[0] for cell in column)
    ]
    section(heading, list(zip(*columns, strict=True)), style=style)
