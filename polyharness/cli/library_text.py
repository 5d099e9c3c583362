"""How a library stands, for `poly sync` and `poly lesson`."""

from typing import TYPE_CHECKING

from polyharness.base.text import plural
from polyharness.cli.output import say, show_error

if TYPE_CHECKING:
    from polyharness.libraries.following import LibraryView


def show_library(view: "LibraryView", before: str = "") -> None:
    if view.error:
        show_error(view.error)
        return
    retired = f", {view.retired:,} newly retired" if view.retired else ""
    say(before, (view.url, "bold"), f": {plural(view.accepted, 'lesson')} accepted{retired}")
    if view.fetched is None:
        say(("  It has not been fetched yet. `poly sync` does that.", "yellow"))
    elif view.waiting and view.is_pinned_by_config:
        say(f"  {plural(view.waiting, 'lesson is', 'lessons are')} new or reworded since the commit that config pins.")
    elif view.waiting:
        waiting = plural(view.waiting, "new or reworded lesson is waiting", "new or reworded lessons are waiting")
        say((f"  {waiting} for your review: `poly lesson accept`.", "yellow"))
    for problem in view.problems:
        say((f"  {problem}", "yellow"))
