"""What an experiment costs, what it leaves alone, and what happens when it cannot be run."""

import json
import shlex
import signal
import sys

import psutil
import pytest

from polyharness.indexing.api import index
from polyharness.linking import lingering
from polyharness.session.verdicts import verdict_for
from polyharness.verify.in_place import run_linked
from polyharness.verify.status import verdict_statuses
from polyharness.workspace.changes import working_tree
from tests.support.mcp import Tools
from tests.support.org import git, write
from tests.support.scripted_agent import eventually
from tests.verify.scenes import summary

pytestmark = pytest.mark.slow


def test_a_green_run_costs_one_run_a_repo_and_an_unchanged_one_none(pair, tmp_path):
    counter = tmp_path / "runs"
    pair.open()
    pair.configure("*", test=f'basename "$PWD" >> {counter}; python -m unittest')

    def runs(**options):
        counter.write_text("")
        assert {one.verdict for one in pair.verify(**options).values()} == {"pass"}
        return sorted(counter.read_text().split())

    assert runs() == ["app", "lib"]
    assert runs() == []
    pair.edit("lib", {"README.md": "One\n"})
    pair.edit("app", {"README.md": "One\n"})
    assert runs() == ["app", "app", "lib"]
    pair.edit("app", {"README.md": "Two\n"})
    assert runs() == ["app"]
    assert runs(cache=False) == ["app", "app", "lib"]


def test_the_checkouts_are_never_changed(pair):
    pair.open()
    pair.edit("lib", number=2)
    pair.edit("app", {"staged.txt": "x"})
    git(pair.path("app"), "add", "staged.txt")
    pair.configure("app", test="python -m unittest; status=$?; rm -rf app ../lib/README; echo > new; exit $status")

    def everything():
        files = (path for path in pair.local.workspace.rglob("*") if path.is_file() and "objects" not in path.parts)
        return {path: path.read_bytes() for path in files}

    before = everything()
    pair.verify()
    assert everything() == before


def test_a_verdict_is_recorded_for_its_trees_and_no_others(pair):
    pair.open()
    pair.edit("lib", {"README.md": "One\n"})
    pair.verify()
    pair.verify()
    session, tested = pair.local.state(), working_tree(pair.path("lib"))
    assert sum(event.kind == "verified" for event in session.events) == 2
    assert verdict_for(session, "app", {"lib": tested}).verdict == "pass"
    assert verdict_for(session, "app", {}) is None
    assert verdict_for(session, "app", {"lib": tested, "added-later": tested}) is None

    pair.edit("lib", number=2)
    assert pair.judge("app", arguments=["-k", "runs"]).verdict == "pass"
    session = pair.local.state()
    assert verdict_for(session, "app", {"lib": working_tree(pair.path("lib"))}) is None
    assert verdict_statuses(pair.local.home, session, pair.local.checkouts(session))["app"].current is False


def test_the_command_shows_its_evidence_and_each_experiment_can_be_reproduced(pair, machine):
    pair.open()
    pair.edit("lib", number=2)

    plan = machine.json("verify", "-s", "work", "--dry-run")
    assert plan["repos"][1]["experiments"] == [{"app": "head", "lib": "head"}]
    assert not (machine.home.cache / "verify").exists()

    text = machine.poly("verify", "-s", "work", code=1).stdout
    for evidence in (
        "app: upstream_break",
        "Total.test_total",
        "the tests imported lib from",
        "poly plan --breaking lib",
    ):
        assert evidence in text

    result = machine.json("verify", "-s", "work", "--repo", "app", "--keep", code=1)
    candidate, *_, control = result["repos"][0]["experiments"]
    assert "102 != 101" in machine.poly(*shlex.split(candidate["reproduce"])[1:], code=1).stdout
    assert "app base, lib base: passed" in machine.poly(*shlex.split(control["reproduce"])[1:]).stdout
    assert git(candidate["path"] + "/../lib", "rev-parse", "HEAD^{tree}") == working_tree(pair.path("lib"))
    assert git(control["path"] + "/../lib", "rev-parse", "HEAD") == pair.local.state().repos["lib"].base_sha
    assert "cannot be at" in machine.poly("verify", "-s", "work", "-r", "app", "--at", "app=released", code=2).stderr


def test_agents_can_verify_and_link(pair, home):
    pair.open()
    pair.edit("lib", number=2)
    tools = Tools(home, pair.local)
    assert "app: upstream_break. The change in lib causes 1 failure here. To fix in: lib." in tools("verify")
    assert "app is linked to lib" in tools("link")


def test_consumers_outside_the_session_are_tested_on_request(pair, org, home):
    pair.add("far", number=1000, needs={"app": "1.0.0"}, tests={"total": 1101})
    pair.add("unrelated")
    index(home, [str(org.remotes)])
    pair.open("lib")
    pair.edit("lib", number=2)

    assert list(pair.verify()) == ["lib"]
    found = pair.verify(downstream=True)

    assert {name: (one.verdict, one.owners, one.in_session) for name, one in found.items()} == {
        "lib": ("pass", [], True),
        "app": ("upstream_break", ["lib"], False),
        "far": ("upstream_break", ["lib"], False),
    }


def test_a_checkout_can_be_linked_in_place_with_no_session(pair, org, home):
    write(org.clones / "lib", pair.kit.files("lib", number=2))
    run = run_linked(home, "app", org.clones / "app", {"lib": org.clones / "lib"})
    assert (run.passed, run.failures, run.error) == (False, [pair.kit.test_id("app", "total")], None)
    assert [link.proven for link in run.links] == [True]


def test_pytest_ids_survive_a_module_that_cannot_be_imported(pair):
    cases = "import app, pytest\n@pytest.mark.parametrize('n', [101], ids=['a - b'])\n"
    cases += "def test_it(n):\n    assert app.total() == n\n"
    pair.push("app", {"tests/test_total.py": cases, "tests/test_old.py": "import gone\ndef test_it(): pass\n"})
    pair.open()
    pair.edit("lib", number=2)
    found = pair.judge("app")
    assert (found.verdict, found.new_failures) == ("upstream_break", ["tests/test_total.py::test_it[a - b]"])


def test_pytest_collects_none_of_polys_files_where_it_looks_into_hidden_folders(pair):
    pair.push("app", {"pytest.ini": "[pytest]\nnorecursedirs = build\naddopts = --doctest-modules\n"})
    pair.open()
    pair.edit("lib", {"lib/sample.py": '"""\n>>> 1\n2\n"""\n'})
    assert pair.judge("app").verdict == "pass"


def test_configs_own_commands_link_and_prove_what_no_toolchain_knows(scene, machine):
    scene.org.add("schema", {"value": "1\n"})
    scene.org.add("service", {"check": 'test "$(cat deps/value)" = 1\n'})
    scene.open("schema", "service")
    scene.edit("schema", {"value": "2\n"})
    machine.configure(graph={"add": [{"consumer": "service", "producer": "schema"}]})
    commands = {"setup": "mkdir -p deps", "link": 'cp "$POLY_UPSTREAM/value" deps/', "test": "sh check"}

    scene.configure("service", **commands)
    unproven = scene.judge("service")
    assert (unproven.verdict, "link_proof" in unproven.hint) == ("untested", True)

    scene.configure("service", **commands, link_proof='cmp "$POLY_UPSTREAM/value" deps/value')
    assert summary(scene.judge("service")) == ("upstream_break", ["schema"], False)


@pytest.mark.parametrize(
    ("files", "cause", "key"),
    [
        ({"go.mod": "module go.example/app\n"}, "go is not installed", "setup"),
        ({"requirements.txt": "never-published\n"}, "failed with exit status", "setup"),
        ({"README.md": ""}, "found no tests", "test"),
        ({"pyproject.toml": "", "test_none.py": "from unittest import TestCase\n"}, "ran no tests", "test"),
    ],
)
def test_what_cannot_be_tested_says_why_and_names_the_setting(scene, machine, files, cause, key):
    scene.org.add("app", files)
    scene.open("app")
    scene.configure("app", env={"PATH": str(machine.bin)} if "go.mod" in files else {})
    found = scene.judge("app")
    assert (found.verdict, cause in found.reason) == ("untested", True), found
    assert f'`{key} = "COMMAND"` under `[repos."app"]`' in found.hint
    assert ("go: not found" in found.experiments[0].log.read_text()) == ("go.mod" in files)


def test_a_broken_manifest_upstream_is_not_taken_for_nothing_to_link(pair):
    pair.open()
    pair.edit("lib", {"pyproject.toml": "[project"})
    assert {one.verdict for one in pair.verify().values()} == {"untested"}


def hanging(record):
    """A test command whose child leaves the process group."""
    child = (
        f"import os, time; os.setsid(); open({json.dumps(str(record))}, 'w').write(str(os.getpid())); time.sleep(600)"
    )
    return f"{shlex.join([sys.executable, '-c', child])} & wait"


def is_running(record):
    """Known by its command line, since the sandbox numbers its processes anew."""
    assert record.exists()
    return any(str(record) in " ".join(one.info["cmdline"] or ()) for one in psutil.process_iter(["cmdline"]))


def test_a_test_that_hangs_is_ended_at_the_time_limit(scene, tmp_path):
    scene.org.add("app", {"README.md": ""})
    scene.open("app")
    scene.configure("app", test=hanging(tmp_path / "pid"), timeout=3)

    found = scene.judge("app")

    assert (found.verdict, "within 3 seconds" in found.reason, "timeout = SECONDS" in found.hint) == (
        "untested",
        True,
        True,
    )
    eventually(lambda: not is_running(tmp_path / "pid"))


def test_a_runner_that_reports_failures_and_never_exits_has_failed(scene, tmp_path, monkeypatch):
    monkeypatch.setattr(lingering, "_QUIET_SECONDS", 0.1)
    scene.org.add("app", {"report": "  1 passing (1ms)\n", "test.sh": "cat report"})
    scene.open("app")
    scene.configure("app", test="sh test.sh")
    report = "  0 passing (1ms)\n  1 failing\n\n  1) server answers:\n     TypeError\n"
    write(
        scene.path("app"),
        {"report": report, "test.sh": f"touch {tmp_path}/pid; cat report; exec tail -f {tmp_path}/pid"},
    )

    found = scene.judge("app")

    assert (found.verdict, found.new_failures) == ("own_change", ["server answers"])
    assert "did not exit" in found.experiments[0].log.read_text()
    eventually(lambda: not is_running(tmp_path / "pid"))


def test_an_interrupt_ends_the_tests(scene, machine, tmp_path):
    scene.org.add("app", {"README.md": ""})
    scene.open("app")
    scene.configure("app", test=hanging(tmp_path / "pid"))
    with machine.start("verify", "-s", "work") as poly:
        eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        poly.send_signal(signal.SIGTERM)
        assert poly.wait() == 130
    eventually(lambda: not is_running(tmp_path / "pid"))
