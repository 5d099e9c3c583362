import pytest

from polyharness.handoff.restore_points import keep_before_turns
from polyharness_tui.screens.review import ReviewScreen
from polyharness_tui.screens.rewind import RewindScreen
from polyharness_tui.screens.session import SessionScreen
from tests.support.org import commit, write
from tests.support.repo_state import repo_state
from tests.tui.conftest import BUTTON, record_turn
from tests.tui.driver import running

pytestmark = pytest.mark.slow


async def test_a_turn_is_rewound_after_a_preview_and_its_prompt_comes_back(local):
    keep_before_turns(local, [record_turn(local, "ui", "Add a variant")])
    commit(ui := local.workspace / "ui", {"button.py": BUTTON.replace("primary", "variant")}, "Variant")
    write(local.workspace / "web", {"new.py": "x = 1\n"})
    async with running(local.home, lambda: SessionScreen(local)) as person:
        await person.sees("+1 -1")
        await person.command("rewind")
        await person.sees("It undoes 1 turn and changes 2 files in 2 repos.", "commit undone", "deleted       new.py")
        await person.press("d")
        await person.sees("ui/button.py", "1 + def button(label, primary=False):")
        await person.press("enter")
        await person.agrees_to("Rewind all repos?")
        await person.sees("To ui", "│ Add a variant", "↶ dev rewound web and ui")
    assert ((ui / "button.py").read_text(), (local.workspace / "web/new.py").exists()) == (BUTTON, False)


async def test_review_shows_a_reply_searches_and_discards_a_file_which_a_rewind_brings_back(local):
    commit(ui := local.workspace / "ui", {"button.py": BUTTON.replace("primary", "variant")})
    write(local.workspace / "web", {"new.py": "needle = 1\n"})
    record_turn(
        local, "web", "A review comment on new.py, line 1:\n> needle = 1\n\nWhy one?", answer="It is the least."
    )
    earlier = repo_state(ui)
    async with running(local.home, lambda: ReviewScreen(local)) as person:
        await person.sees("┃1")
        await person.press("slash")
        await person.sees("Searches the diffs")
        await person.type("NEEDLE\n")
        await person.sees("1 + needle = 1", "┃ Why one?", "┃ It is the least.")
        await person.press("n")
        await person.sees("ui · button.py")
        await person.press("x")
        await person.agrees_to("Discard this file's changes?")
        await person.sees("0 of 1 file reviewed")
        assert (ui / "button.py").read_text() == BUTTON

        person.app.push_screen(RewindScreen(local))
        await person.sees("discarded the changes to button.py in ui", "restored")
        await person.press("enter")
        await person.agrees_to("Undo that rewind?")
        await person.is_told("Rewound.")
    assert repo_state(ui) == earlier
