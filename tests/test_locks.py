import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from polyharness.base import files
from polyharness.base.errors import PolyError
from polyharness.base.files import BusyError, locked
from polyharness.base.job import Job, Progress
from polyharness.lifecycle import close
from polyharness.lifecycle.update import update_session
from polyharness.session.events.work import Step
from polyharness.session.occupancy import needs_still_checkouts, workspace_in_use
from polyharness.session.writing import amend_plan
from tests.support.sessions import open_session


def test_a_shared_lock_excludes_only_the_exclusive(tmp_path):
    lock = tmp_path / "lock"

    def is_free(*, shared):
        with suppress(BusyError), locked(lock, shared=shared, seconds=0):
            return True
        return False

    with locked(lock, shared=True):
        assert (is_free(shared=True), is_free(shared=False)) == (True, False)
    with locked(lock, seconds=0):
        assert (is_free(shared=True), is_free(shared=False)) == (False, False)


@pytest.mark.parametrize("quiet", [False, True])
def test_a_wait_is_shown_unless_it_is_a_commands_own_affair(tmp_path, monkeypatch, quiet):
    steps, progress = [], Progress()
    progress.step = lambda text, **_: steps.append(text)
    monkeypatch.setattr(files, "_NOTICEABLE_SECONDS", -1)
    with Job(progress).running(), ExitStack() as holder:
        holder.enter_context(locked(tmp_path / "lock"))
        monkeypatch.setattr(files.activity, "log", lambda text: holder.close())
        with locked(tmp_path / "lock", quiet=quiet):
            assert len(steps) == (0 if quiet else 1)


def test_no_step_is_lost_when_the_plan_is_amended_at_once(machine, org):
    local = open_session(machine, org.add("ui"))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda text: amend_plan(local, add=[Step(text=text)]), "abcdefgh"))
    assert sorted(step.text for step in local.state().plan.steps) == list("abcdefgh")


def test_a_workspace_in_use_is_not_closed(machine, org, monkeypatch):
    monkeypatch.setattr(close, "_PATIENCE_SECONDS", 0)
    local = open_session(machine, org.add("ui"))
    with workspace_in_use(local), pytest.raises(PolyError, match="still using"):
        close.close_session(local, force=True)
    assert local.workspace
    assert not local.state().closed


def test_an_update_waits_for_checkouts_that_must_hold_still_and_says_so(machine, org, monkeypatch):
    monkeypatch.setattr(files, "_NOTICEABLE_SECONDS", 0)
    local = open_session(machine, org.add("ui"))
    base, latest = local.state().repo("ui").base_sha, org.push("ui", {"new.py": ""})
    told, progress = threading.Event(), Progress()
    progress.step = lambda text, **_: text.startswith("Waiting") and told.set()

    @needs_still_checkouts
    def meanwhile(local):
        updating = pool.submit(Job(progress).doing(update_session), local)
        assert told.wait(120)
        assert local.state().repo("ui").base_sha == base
        return updating

    with ThreadPoolExecutor() as pool:
        assert meanwhile(local).result()[0].base_sha == latest
