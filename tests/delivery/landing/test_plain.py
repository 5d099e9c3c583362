"""Landing on plain git, where `poly verify` is the only check."""

import pytest

from polyharness.base.errors import PolyError
from polyharness.delivery.landing.revert import revert
from polyharness.session.events.landing import LandingStarted
from tests.delivery.landing.conftest import Lander, Steps, reasons
from tests.support.delivery import states
from tests.support.org import git

pytestmark = pytest.mark.slow


def test_nothing_merges_while_a_later_wave_is_red_unless_it_is_accepted(machine, org):
    change = Lander(machine, org, ui=[], app=["ui"]).release("ui")
    change.commit("app", {"broken": ""})
    refused = change.green().land()
    assert (refused.state, reasons(refused)["app"]) == ("failed", "its verdict is own_change")
    assert reasons(refused)["ui"] == "its consumer app has the verdict own_change"
    assert change.merges("ui") == []

    assert states(change.land(accept=["app"])) == {"ui": "merged", "app": "merged"}
    assert change.local.state().latest(LandingStarted).accepted == ["app"]


def test_a_release_that_never_appears_is_waited_for_and_a_tag_without_the_merge_is_none(machine, org):
    change = Lander(machine, org, release=None, ui=[], app=["ui"]).release("ui").green()
    git(org.url("ui"), "tag", "v1.9.0", "main")
    stopped = change.land(timeout=3)
    assert (stopped.state, reasons(stopped)) == ("pending", {"ui": "still waiting for a tag for ui 2.0.0"})
    assert (states(stopped), change.clock.elapsed) == ({"ui": "merged", "app": "not_merged"}, 3)

    landed = change.land(on_sleep=lambda: git(org.url("ui"), "tag", "--annotate", "-m", "Out", "v2.0.0", "main"))
    assert (landed.state, landed.repos[0].releases) == ("landed", ["ui 2.0.0"])
    assert "ui>=2.0.0,<3" in change.on_main("app")


def test_a_failed_release_stops_with_its_output_and_can_be_named_by_hand(machine, org):
    change = Lander(machine, org, release="echo no right to publish; false", ui=[], app=["ui"]).release("ui").green()
    stopped = change.land()
    assert (stopped.state, states(stopped)["ui"]) == ("failed", "merged")
    assert "no right to publish" in reasons(stopped)["ui"]
    assert change.land(released={"ui": "v2.0.1"}).state == "landed"
    assert "ui>=2.0.1,<3" in change.on_main("app")


def test_a_base_that_moves_is_merged_in_and_checked_again(pair, org):
    org.push("ui", {"theirs.txt": "fine"})
    stopped = pair.land(progress=Steps("Merging ui", lambda: org.push("app", {"broken": ""})))
    assert (stopped.state, states(stopped)) == ("failed", {"ui": "merged", "app": "failed"})
    assert (pair.on_main("ui", "theirs.txt"), pair.on_main("ui", "work.txt")) == ("fine", "new")
    assert pair.merges("app") == []


def test_a_conflict_in_a_later_wave_is_found_before_anything_merges(pair, org):
    org.push("app", {"work.txt": "theirs"})
    refused = pair.land(accept=["app"])
    assert reasons(refused)["app"] == "it conflicts with main"
    assert [one.conflicts for one in refused.repos] == [False, True]
    assert pair.merges("ui") == []


def test_someone_elses_push_is_noticed_and_kept(pair):
    agreed, theirs = pair.plan(), []
    stopped = pair.land(progress=Steps("Releasing", lambda: theirs.append(pair.coworker_pushes("app"))))
    assert reasons(stopped) == {"app": f"someone pushed {theirs[0][:10]} to it in the meantime"}
    assert reasons(pair.land())["app"].startswith("Coworker pushed")
    with pytest.raises(PolyError, match="app has changed since the plan"):
        pair.land(agreed=agreed, accept=["app"])
    assert (git(pair.remote("app"), "rev-parse", pair.branch), pair.merges("app")) == (theirs[0], [])


def test_a_cycle_is_named_and_lands_only_on_request(machine, org):
    change = Lander(machine, org, hen=["egg"], egg=["hen"]).release("hen", "egg").green()
    refused = change.land()
    assert (refused.cycles, reasons(refused)["egg"]) == ([["egg", "hen"]], "egg and hen depend on each other")
    landed = change.land(allow_cycle=True)
    assert (landed.waves, landed.state) == ([["egg", "hen"]], "landed")


def test_an_edge_that_needs_no_release_only_orders_the_merges(machine, org):
    machine.configure(graph={"add": [{"consumer": "app", "producer": "service"}]})
    change = Lander(machine, org, app=[], service=[]).release("app", "service").green()
    landed = change.land()
    assert (landed.waves, landed.state) == ([["service"], ["app"]], "landed")
    assert not (machine.root / "releases").exists()


def test_a_revert_keeps_later_work_and_leaves_a_conflict_to_be_resolved(pair, org):
    with pytest.raises(PolyError, match="No part of work has landed"):
        revert(pair.local)
    pair.land()
    for name, file in (("ui", "later.txt"), ("app", "work.txt")):
        git(org.clones / name, "pull", "--quiet", "origin", "main")
        org.push(name, {file: "later"})
    undoing = revert(pair.local)
    assert [(one.repo, one.conflicts) for one in undoing.repos] == [("app", ["work.txt"]), ("ui", [])]
    checkout = undoing.opened.session.workspace / "ui"
    assert git(checkout, "ls-tree", "--name-only", "HEAD").split() == ["later.txt", "pyproject.toml"]
    assert git(checkout, "status", "--short") == ""
    git(checkout.with_name("app"), "rm", "--quiet", "work.txt")
    git(checkout.with_name("app"), "-c", "core.editor=true", "revert", "--continue")
    assert git(checkout.with_name("app"), "log", "-1", "--format=%s") == "Revert work"


def test_a_revert_undoes_a_follow_up_too(machine, org):
    change = Lander(machine, org, ui=[])
    for file in ("first.txt", "second.txt"):
        change.commit("ui", {file: "new"})
        assert change.green().land().state == "landed"
    checkout = revert(change.local).opened.session.workspace / "ui"
    assert git(checkout, "ls-tree", "--name-only", "HEAD") == "pyproject.toml"


@pytest.fixture
def chain(machine, org):
    """`platform` has not changed, so the landing must make its branch."""
    return Lander(machine, org, ui=[], module=["ui"], platform=["module"]).release("ui", "module").green()


def assert_landed_once(chain, *machines):
    assert [len(chain.merges(name)) for name in chain.needs] == [1, 1, 1]
    assert "ui>=2.0.0,<3" in chain.on_main("module")
    assert "module>=2.0.0,<3" in chain.on_main("platform")
    assert [git(chain.remote(name), "rev-list", "--count", "main") for name in chain.needs] == ["3", "4", "3"]
    logs = [machine.root / "releases" for machine in machines]
    assert {name for log in logs if log.exists() for name in log.read_text().split()} == {"ui", "module"}
    assert all(git(chain.remote(name), "rev-parse", "v2.0.0") == chain.merges(name)[0] for name in ("ui", "module"))


def test_two_people_land_at_once(chain, machine, new_machine, tmp_path):
    coworker = new_machine("coworker")
    coworker.home.config_file.parent.mkdir()
    coworker.home.config_file.write_text(machine.home.config_file.read_text())
    machine.poly("share", "--file", tmp_path / "work.poly", "-s", "work")
    coworker.poly("resume", tmp_path / "work.poly", "--trust", "--no-launch", "--no-setup")

    running = [one.start("land", "--yes", "-s", "work") for one in (machine, coworker)]
    said = [process.communicate() for process in running]
    assert [process.returncode for process in running] == [0, 0], said
    assert_landed_once(chain, machine, coworker)


def test_the_plan_names_the_ranges_that_poly_cannot_move(machine, org):
    change = Lander(machine, org, ui=[], app=[])
    change.commit("ui", {"pubspec.yaml": "name: widgets\nversion: 2.0.0\n"})
    change.commit("app", {"pubspec.yaml": "name: shop\ndependencies:\n  widgets: ^1.0.0\n"})
    steps = {one.repo: one.steps for one in change.green().plan().repos}
    assert (
        steps["app"][0] == "leave the range of widgets in pubspec.yaml unchanged, and do not wait for its pub release"
    )
