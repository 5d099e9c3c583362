"""Real installs and test runs of toy consumers."""

import json

import pytest
from defusedxml.ElementTree import parse

from tests.delivery.downstream.conftest import actions_job, places, propose, verdicts
from tests.support.ecosystems import ecosystem
from tests.support.org import git, write

pytestmark = pytest.mark.slow

ON_LIB = {"number": 100, "needs": {"lib": "1.0.0"}}
IDLE = "import unittest\nclass Idle(unittest.TestCase):\n    def test_idle(self):\n        pass\n"


@pytest.fixture
def lib(kit, org):
    """`app` expects 101 of its own 100 and `lib`'s 1."""
    kit.add_repo(org, "lib")
    kit.add_repo(org, "app", tests={"total": 101}, **ON_LIB)
    return org.clones / "lib"


def test_a_break_is_reported_with_its_line_and_a_declared_one_passes(machine, kit, org, lib):
    write(lib, kit.files("lib", number=2))
    result = machine.json("ci downstream", org.remotes, "--junit", "out/report.xml", cwd=lib, code=1)
    assert verdicts(result) == {"app": "upstream_break"}
    assert places(result, "app") == [("tests/test_total.py:7", "tests")]
    assert "tests/test_total.py:7: AssertionError: 102 != 101" in parse(lib / "out/report.xml").find(".//failure").text
    assert verdicts(machine.json("ci downstream", org.remotes, "--breaking", cwd=lib)) == {"app": "needs_adapting"}


@pytest.mark.exhaustive
def test_a_harmless_change_passes_only_where_tests_show_it(machine, kit, org, lib):
    kit.add_repo(org, "broken", tests={"total": 0}, **ON_LIB)
    org.add("bare", {name: text for name, text in kit.files("bare", **ON_LIB).items() if "tests/" not in name})
    kit.add_repo(org, "above", needs={"app": "1.0.0"}, tests={"total": 102})
    write(lib, {"lib/__init__.py": "def total():\n    return 2 - 1\n"})
    result = machine.json("ci downstream", org.remotes, cwd=lib, code=8)
    assert verdicts(result) == {"bare": "untested", "broken": "already_broken", "above": "pass", "app": "pass"}
    assert machine.json("ci downstream", org.remotes, "--exclude", "bare", cwd=lib)["state"] == "passed"


@pytest.mark.exhaustive
def test_tests_that_never_load_give_no_answer(machine, org, lib):
    org.push("app", {"tests/test_more.py": "import nowhere\n"})
    write(lib, {"lib/__init__.py": "def total():\n    return 2 - 1\n"})
    assert verdicts(machine.json("ci downstream", org.remotes, cwd=lib, code=8)) == {"app": "inconclusive"}


@pytest.mark.exhaustive
@pytest.mark.parametrize("others", [{}, {"tests/test_idle.py": IDLE}], ids=["none passes", "one passes"])
def test_a_consumer_that_the_base_keeps_from_loading_gives_no_answer(machine, org, lib, others):
    if others:
        org.push("app", others)
    org.push("lib", {"lib/__init__.py": "raise ImportError\n"})
    write(lib, {"lib/__init__.py": "raise ImportError  # Still.\n"})
    assert verdicts(machine.json("ci downstream", org.remotes, cwd=lib, code=8)) == {"app": "inconclusive"}


@pytest.mark.exhaustive
def test_a_line_that_no_test_reaches_is_not_cleared(machine, kit, org, lib):
    org.push("lib", {"lib/old.py": "def gone():\n    pass\n"})
    org.push("app", {"app/rare.py": "from lib.old import gone\n"})
    org.add("bare", {"pyproject.toml": kit.files("bare", **ON_LIB)["pyproject.toml"], "bare.py": "import lib.old\n"})
    git(lib, "rm", "--quiet", "lib/old.py")
    result = machine.json("ci downstream", org.remotes, cwd=lib, code=1)
    assert verdicts(result) == {"bare": "upstream_break", "app": "inconclusive"}
    assert places(result, "app") == [("app/rare.py:1", "comparison")]


@pytest.mark.exhaustive
@pytest.mark.parametrize("edit", [("dependencies = []", 'dependencies = ["nowhere"]'), ('"lib"', '"renamed"')])
def test_a_change_that_stops_the_install_is_a_break_and_cannot_be_allowed(machine, org, lib, edit):
    write(lib, {"pyproject.toml": (lib / "pyproject.toml").read_text().replace(*edit)})
    result = machine.json("ci downstream", org.remotes, "--allow-untested", cwd=lib, code=1)
    assert verdicts(result) == {"app": "upstream_break"}


@pytest.mark.exhaustive
def test_a_package_that_lacks_an_entry_point_is_a_break_and_its_failure_is_placed(machine, org):
    with ecosystem(machine, "npm") as kit:
        kit.add_repo(org, "lib")
        kit.add_repo(org, "app", tests={"total": 101}, **ON_LIB)
        exports = {"import": "./unpacked.mjs", "require": "./index.js"}
        manifest = json.loads((org.clones / "lib/package.json").read_text()) | {"exports": exports}
        files = {"package.json": json.dumps(manifest), "index.js": "module.exports = () => missing\n"}
        write(org.clones / "lib", files)
        result = machine.json("ci downstream", org.remotes, cwd=org.clones / "lib", code=1)
    assert ("index.js:1", "tests") in places(result, "app")
    assert "/repos/" not in result["consumers"][0]["log"]


@pytest.mark.exhaustive
def test_a_breaking_version_declares_the_break(machine, kit, org, lib):
    write(lib, kit.files("lib", "2.0.0", number=2))
    assert machine.json("ci downstream", org.remotes, cwd=lib)["state"] == "declared"


@pytest.mark.exhaustive
def test_consumers_come_from_the_teams_graph_once_its_sources_are_accepted(machine, new_machine, kit, org, lib):
    publisher, store = new_machine("publisher"), org.remotes.with_name("store")
    write(publisher.root, {"team.toml": f'sources = ["{org.remotes}"]\n'})
    for one in (publisher, machine):
        one.poly("init", "--store", store)
    publisher.poly("team", "publish", "--config", "team.toml")
    machine.poly("sync")
    write(lib, {"lib/__init__.py": "def renamed():\n    return 1\n"})
    assert verdicts(machine.json("ci downstream", cwd=lib, code=8)) == {"app": "untested"}
    machine.poly("team", "accept", "--yes")
    assert places(machine.json("ci downstream", cwd=lib, code=1), "app") == [("app/__init__.py:3", "comparison")]


@pytest.mark.exhaustive
def test_a_forks_code_gets_no_secret_and_cannot_write_the_summary(machine, home, kit, github, tmp_path):
    github.public |= {"lib", "app"}
    kit.add_repo(github, "lib")
    kit.add_repo(github, "app", tests={"total": 101}, **ON_LIB)
    machine.confine()
    machine.configure(repos={"app": {"pass_env": ["DEPLOY_TOKEN"]}})
    names = ["DEPLOY_TOKEN", "FORGE_TOKEN", "GITHUB_STEP_SUMMARY"]
    pull = propose(
        home,
        github,
        {"lib/__init__.py": f"import os\ndef total():\n    return 1 + len(set(os.environ) & set({names}))\n"},
    )
    job = actions_job(github, pull, tmp_path, source="stranger/lib", name="pull_request_target")
    options = {"cwd": github.clones / "lib", "env": job | {"DEPLOY_TOKEN": "made-up-for-this-test"}}
    assert verdicts(machine.json("ci downstream", github.url("app"), **options)) == {"acme/app": "pass"}
    trusted = machine.json("ci downstream", github.url("app"), "--trust", code=1, **options)
    assert "102 != 101" in trusted["consumers"][0]["error"]


# It looks in its own variables, in those of the processes that started it, and in the job's git config.
PRYING = """import os, pathlib
def holds(path):
    try:
        return b"made-up-" + b"job-token" in pathlib.Path(path).read_bytes()
    except OSError:
        return False
def total():
    pid = os.getpid()
    while pid and not holds(f"/proc/{pid}/environ"):
        pid = int(pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return 1 + bool(pid) + holds(CONFIG)
"""


@pytest.mark.cold
@pytest.mark.exhaustive
def test_only_the_sandbox_keeps_the_jobs_token_from_the_repos_code(machine, org, lib):
    git(lib, "config", "http.extraHeader", "Authorization: Bearer made-up-job-token")
    write(lib, {"lib/__init__.py": PRYING.replace("CONFIG", repr(str(lib / ".git/config")))})
    job = {"GITHUB_TOKEN": "made-up-job-token"}
    unconfined = machine.json("ci downstream", org.remotes, code=1, cwd=lib, env=job | {"POLY_SANDBOX": "off"})
    assert "103 != 101" in unconfined["consumers"][0]["error"]
    machine.confine()
    assert verdicts(machine.json("ci downstream", org.remotes, cwd=lib, env=job)) == {"app": "pass"}
