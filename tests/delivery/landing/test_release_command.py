"""The release command always has a version, and runs once for a merge."""

from unittest.mock import Mock

import pytest

from polyharness.ecosystems.python.version import versions_by_tag
from polyharness.lifecycle.update import update_session
from polyharness.session.local import LocalSession
from polyharness.session.writing import amend_plan
from tests.delivery.landing.conftest import TAGGING, Lander, Steps, reasons
from tests.support import killed
from tests.support.org import git
from tests.support.stores import ALL_AGREED

DYNAMIC = '[project]\nname = "ui"\ndynamic = ["version"]\n'
BY_TAG = DYNAMIC + '[tool.hatch.version]\nsource = "vcs"\n'
COUNTING = 'echo "$POLY_VERSION" >> ~/releases'


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (BY_TAG, True),
        (DYNAMIC + "[tool.setuptools_scm]\n", True),
        (DYNAMIC + '[build-system]\nrequires = ["setuptools-scm>=8"]\n', True),
        (DYNAMIC + '[tool.pdm.version]\nsource = "scm"\n', True),
        ('[tool.poetry]\nversion = "0.0.0"\n[tool.poetry-dynamic-versioning]\nenable = true\n', True),
        (DYNAMIC + '[tool.hatch.version]\npath = "ui.py"\n', False),
        ('[project]\nversion = "1.0"\n[build-system]\nrequires = ["setuptools-scm"]\n', False),
    ],
)
def test_a_version_that_comes_from_tags_is_known(manifest, expected):
    assert versions_by_tag(lambda name: manifest if name == "pyproject.toml" else "") is expected


def with_manifest(machine, org, before, after, tag=None):
    change = Lander(machine, org, ui=[], app=["ui"])
    org.push("ui", before, tag=tag)
    update_session(change.local)
    change.commit("ui", after)
    return change.green()


@pytest.mark.slow
def test_a_version_in_a_source_file_is_the_one_released(machine, org):
    manifest = DYNAMIC + '[tool.hatch.version]\npath = "ui/about.py"\n'
    before = {"pyproject.toml": manifest, "ui/about.py": '__version__ = "1.0.0"\n'}
    change = with_manifest(machine, org, before, {"ui/about.py": '__version__ = "2.0.0"\n'})
    assert (change.land().state, git(org.url("ui"), "tag")) == ("landed", "v2.0.0")


@pytest.mark.slow
def test_a_version_from_tags_is_counted_on_by_the_plans_level(machine, org):
    change = with_manifest(machine, org, {"pyproject.toml": BY_TAG}, {"work.txt": ""}, tag="v1.4.2")
    for plan, version in (({}, "1.4.3"), ({"features": ["ui"]}, "1.5.0"), ({"breaking": ["ui"]}, "2.0.0")):
        amend_plan(change.local, **plan)
        assert f"run its release command, as version {version}" in change.plan().repos[0].steps
    assert (change.land().state, git(org.url("ui"), "tag").split()) == ("landed", ["v1.4.2", "v2.0.0"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("manifest", "tag", "reason"),
    [
        pytest.param(BY_TAG, None, "ui has no version, and no tag to derive one from", marks=pytest.mark.exhaustive),
        (DYNAMIC, "v1.0.0", "its release command needs the version of ui, which poly cannot read"),
    ],
)
def test_with_no_version_nothing_merges(machine, org, manifest, tag, reason):
    change = with_manifest(machine, org, {"pyproject.toml": manifest}, {"work.txt": ""}, tag=tag)
    assert (reasons(change.land())["ui"], change.merges("ui")) == (reason, [])


@pytest.mark.slow
def test_a_command_that_ended_while_poly_was_killed_is_not_run_again(machine, org, monkeypatch):
    change = Lander(machine, org, release=COUNTING, ui=[], app=["ui"]).release("ui").green()
    with monkeypatch.context() as patch:
        patch.setattr(LocalSession, "record", killed.recording_until("release_cut ui".__eq__, Mock(side_effect=Killed)))
        with pytest.raises(Killed):
            change.land()
    assert reasons(change.land(timeout=0)) == {"ui": "still waiting for a tag for ui 2.0.0"}
    assert (machine.root / "releases").read_text() == "2.0.0\n"


@pytest.mark.slow
def test_a_command_that_was_stopped_midway_runs_again_only_on_request(machine, org):
    command = f"if mkdir ~/once; then kill -9 $$; fi; {TAGGING}"
    change = Lander(machine, org, release=command, ui=[], app=["ui"]).release("ui").green()
    assert change.land().state == "failed"
    waiting = change.land(timeout=0)
    assert reasons(waiting) == {"ui": "its release command was stopped, or is still running"}
    assert "--release-again ui" in waiting.repos[0].next_step
    assert change.land(release_again=["ui"]).state == "landed"


@pytest.mark.slow
@pytest.mark.exhaustive
def test_of_two_people_landing_at_once_only_one_releases(machine, new_machine, org):
    machine.configure(store=org.add_empty("sessions"), repos=ALL_AGREED)
    change = Lander(machine, org, release=COUNTING, ui=[], app=["ui"]).release("ui").green()
    machine.poly("share", "-s", "work")
    coworker = new_machine("coworker")
    coworker.home.config_file.parent.mkdir()
    coworker.home.config_file.write_text(machine.home.config_file.read_text())
    coworker.poly("resume", change.local.id, "--trust", "--no-launch", "--no-setup")

    theirs = Steps("Releasing", lambda: coworker.poly("land", "--yes", "--timeout", "0", "-s", "work", code=8))
    assert "has started its release" in reasons(change.land(progress=theirs, timeout=0))["ui"]
    assert [(one.root / "releases").exists() for one in (machine, coworker)] == [False, True]


@pytest.mark.slow
@pytest.mark.parametrize("takes_refs", [pytest.param(True, marks=pytest.mark.exhaustive), False])
def test_a_failed_command_leaves_no_claim_and_runs_again(machine, org, takes_refs):
    change = Lander(machine, org, release=f"! mkdir ~/once && {TAGGING}", ui=[], app=["ui"]).release("ui").green()
    if not takes_refs:
        git(org.url("ui"), "config", "receive.hideRefs", "refs/poly")
    assert (change.land().state, git(org.url("ui"), "for-each-ref", "refs/poly")) == ("failed", "")
    assert change.land().state == "landed"
    assert any("does not accept refs" in notice for notice in change.notices.said) is not takes_refs
