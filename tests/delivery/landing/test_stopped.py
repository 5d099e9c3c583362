from unittest.mock import Mock

import pytest

from polyharness.session.local import LocalSession
from tests.delivery.landing.conftest import Lander, Steps
from tests.support import killed
from tests.support.org import git
from tests.support.stores import ALL_AGREED

pytestmark = pytest.mark.slow


class Killed(BaseException):
    pass


def test_stopped_dead_at_every_step_in_turn_it_ends_in_the_same_state(machine, org, monkeypatch):
    change = Lander(machine, org, ui=[], app=["ui"]).release("ui").green()
    steps = [
        "landing_started",
        *(f"{kind} ui" for kind in ("merge_started", "merged", "release_started", "release_cut", "released")),
        *(f"{kind} app" for kind in ("push_started", "pushed", "pull_request_set", "merge_started", "merged")),
    ]
    for step in steps:
        monkeypatch.setattr(LocalSession, "record", killed.recording_until(step.__eq__, Mock(side_effect=Killed)))
        with pytest.raises(Killed):
            change.land()
    monkeypatch.undo()

    landed = change.land()
    assert [[one.merge_sha] for one in landed.repos] == [change.merges("ui"), change.merges("app")]
    assert [git(change.remote(name), "rev-list", "--count", "main") for name in change.needs] == ["3", "3"]
    assert "ui>=2.0.0,<3" in change.on_main("app")
    assert (machine.root / "releases").read_text() == "ui\n"


def test_a_coworker_finishes_from_the_store_what_a_kill_left(machine, new_machine, org):
    machine.configure(store=org.add_empty("sessions"), repos=ALL_AGREED)
    change = Lander(machine, org, ui=[], app=["ui"]).release("ui", "app").green()
    machine.poly("share", "-s", "work")
    for name in change.needs:
        org.push(name, {"theirs.txt": "fine"})
    with pytest.raises(Killed):
        change.land(progress=Steps("Merging app", Mock(side_effect=Killed)))

    coworker = new_machine("coworker")
    coworker.home.config_file.parent.mkdir()
    coworker.home.config_file.write_text(machine.home.config_file.read_text())
    coworker.poly("resume", change.local.id, "--trust", "--no-launch", "--no-setup")
    landed = coworker.json("land", "--yes", "-s", "work")
    assert [[one["merge_sha"]] for one in landed["repos"]] == [change.merges("ui"), change.merges("app")]
    assert [one.merge_sha for one in change.land().repos] == [one["merge_sha"] for one in landed["repos"]]
    assert ("ui>=2.0.0,<3" in change.on_main("app"), (coworker.root / "releases").exists()) == (True, False)
