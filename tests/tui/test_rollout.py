import pytest

from polyharness_tui.screens.session import SessionScreen
from tests.support.org import write
from tests.support.rollouts import Fleet
from tests.tui.driver import running


@pytest.mark.slow
async def test_canaries_are_pushed_only_once_approved_and_a_failed_repo_is_retried(machine, org, tmp_path):
    fleet = Fleet(machine, org, a="render", b="render")
    script = f'test "$(basename "$PWD")" = a -o -e {tmp_path}/fixed && echo new > note.txt'
    fleet.start(None, script=script, repos=["a", "b"], canaries=1, test=False)
    async with running(machine.home, lambda: SessionScreen(fleet.local)) as person:
        await person.sees(
            "/ rollout", "a canary", "✓ ready", "○ queued", "1 canary is waiting for approval", "a Approve"
        )
        await person.press("a")
        await person.sees("Approve the canaries?", "Then 1 more repo")
        await person.press("enter", "n")
        assert not fleet.pushed("a")

        await person.press("a")
        await person.agrees_to("Approve the canaries?")
        await person.is_told("1 open, 1 failed")
        assert (fleet.pushed("a"), fleet.pushed("b")) == (True, False)

        write(tmp_path, {"fixed": ""})
        await person.press("down")
        await person.sees("t Retry")
        await person.press("t")
        await person.agrees_to("Retry b?")
        await person.is_told("2 open")
        await person.press("escape")
        await person.sees("To lead", "^t Rollout")
    assert fleet.pushed("b", "note.txt") == "new"
