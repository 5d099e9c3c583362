"""What agents may do without asking: the few wide choices, and each grant that can be withdrawn."""

from collections.abc import Callable
from functools import partial

from polyharness.agents import grants
from polyharness.agents.records import read_records
from polyharness.session.local import LocalSession
from polyharness.supervisor import allowing
from polyharness_tui.base_app import BaseApp
from polyharness_tui.look import Piece, lines, styled
from polyharness_tui.screens.dialogs import Choose
from polyharness_tui.work import in_thread

_WIDEST = {
    None: "Ask, except about reading and what you have allowed",
    grants.EDITS: "Allow edits of source files, and ask about the rest",
    grants.EVERYTHING: "Allow everything, commands included",
}


async def review_permissions(app: BaseApp, local: LocalSession) -> None:
    """It stays open while grants are being withdrawn."""
    while True:
        records = await in_thread(read_records, local)
        held = allowing.permissions_in(records).grants
        widest = next((key for key in (grants.EVERYTHING, grants.EDITS) if key in records.grants), None)
        asks_all = records.asks_to_read and not widest
        everything = styled(_dot(asks_all), "Ask me about everything", ("  withdraws every grant" * bool(held), "dim"))
        choices: list[tuple[Piece, Callable[[], object]]] = [
            (everything, partial(allowing.ask_about_everything, local))
        ]
        for key, words in _WIDEST.items():
            choices.append(
                (styled(_dot(key == widest and not asks_all), words), partial(allowing.allow_only, local, key))
            )
        presets = len(choices)
        for grant in held:
            choices.append(
                (styled(("✗ Withdraw ", "yellow"), grant.covers), partial(allowing.withdraw, local, [grant.id]))
            )
        about = lines(
            [
                "For this session on this machine, from the next request on.",
                ("No grant lets a repo's agent edit outside its repo.", "dim"),
            ]
        )
        now = 0 if asks_all else 1 + list(_WIDEST).index(widest)
        chosen = await app.push_screen_wait(Choose("Permissions", about, [label for label, _ in choices], cursor=now))
        if chosen is None:
            return
        await in_thread(choices[chosen][1])
        if chosen < presets:
            return


def _dot(is_chosen: bool) -> Piece:
    return ("● ", "blue") if is_chosen else ("○ ", "dim")
