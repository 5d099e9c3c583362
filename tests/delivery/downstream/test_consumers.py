"""Who is tested, and who is named. Nothing is installed here."""

import json

import pytest

from tests.delivery.downstream.conftest import actions_job, places, propose, verdicts
from tests.support.forges.server import Answer
from tests.support.org import commit, git, pyproject, write

ROUTES = 'from flask import Flask\napp = Flask(__name__)\n@app.get("/orders/open")\ndef a():\n    return 1\n'
ROUTES += '@app.get("/orders/closed")\ndef b():\n    return 2\n'


def planned(machine, checkout, *arguments, **options):
    plan = machine.json("ci downstream", "--dry-run", *arguments, cwd=checkout, **options)
    return [one["repo"] for one in plan["consumers"]]


def test_consumers_are_found_through_other_packages_but_not_through_their_tests(machine, org):
    for name, needs in {"lib": [], "app": ["lib"], "web": ["app"], "other": [], "uses-tool": ["tool"]}.items():
        org.add(name, needs=needs)
    org.add("tool", {"pyproject.toml": pyproject("tool") + '[dependency-groups]\ndev = ["lib"]\n'})
    org.add("computed", {"setup.py": "from setuptools import setup\nsetup(name='c', install_requires=find())\n"})
    write(lib := org.clones / "lib", {"pyproject.toml": pyproject("lib", "1.0.1")})
    assert "No other repo is indexed" in machine.poly("ci", "downstream", cwd=lib, code=1).stderr
    assert planned(machine, lib, org.remotes) == ["app", "computed", "tool", "web"]
    assert planned(machine, lib, org.url("app"), org.url("web"), "--exclude", "w*") == ["app"]
    assert machine.json("index", "--list") == {"sources": []}

    nobody = machine.json("ci downstream", org.url("other"), cwd=lib)
    assert (nobody["state"], nobody["notes"]) == ("passed", ["Searched 1 other repo."])
    assert machine.json("ci downstream", org.url("other"), org.remotes / "typo", cwd=lib, code=8)["gaps"]


def test_a_monorepo_has_the_users_of_its_changed_packages_tested(machine, org):
    packages = {"core": [], "extra": ["core"], "apart": []}
    org.add("lib", {f"packages/{name}/pyproject.toml": pyproject(name, needs=on) for name, on in packages.items()})
    for name in packages:
        org.add(f"on-{name}", needs=[name])
    machine.poly("index", org.remotes)
    git(lib := org.clones / "lib", "checkout", "--quiet", "-b", "work")
    commit(lib, {"packages/core/core.py": ""})
    assert planned(machine, lib) == ["on-core", "on-extra"]
    assert len(planned(machine, lib, "--all-packages")) == 3
    commit(lib, {"build.sh": ""})
    assert len(planned(machine, lib)) == 3


def test_the_callers_of_a_service_are_compared_line_by_line(machine, org):
    org.add("orders", {"app.py": ROUTES})
    for name in ("open", "closed"):
        org.add(name, {"call.py": f'import requests\nrequests.get("http://orders/orders/{name}")\n'})
    machine.poly("index", org.remotes)
    org.push("open", {"call.py": '\nimport requests\nrequests.get("http://orders/orders/open")\n'})  # After indexing.
    write(orders := org.clones / "orders", {"app.py": ROUTES.replace("/open", "/new")})
    result = machine.json("ci downstream", cwd=orders, code=1)
    assert verdicts(result) == {"open": "upstream_break", "closed": "compared"}
    assert places(result, "open") == [("call.py:3", "comparison")]
    assert machine.json("ci downstream", "--breaking", cwd=orders)["state"] == "declared"

    (org.remotes / "closed.git").rename(org.remotes / "moved")
    assert verdicts(machine.json("ci downstream", "--breaking", cwd=orders, code=8))["closed"] == "untested"


@pytest.mark.exhaustive
def test_the_order_of_the_log_is_no_clue_to_a_private_name(machine, home, github, tmp_path):
    github.public |= {"lib", "open"}
    github.add("lib", {"app.py": ROUTES})
    for name in ("hidden", "open"):
        github.add(name, {"call.py": 'import requests\nrequests.get("http://lib/orders/open")\n'})
    job = actions_job(github, propose(home, github, {"lib.py": ""}), tmp_path)
    done = machine.poly("ci", "downstream", f"github:{github.host}/acme", "-j1", cwd=github.clones / "lib", env=job)
    assert done.stderr.index("acme/open: ") < done.stderr.index("A private repo: ")


@pytest.fixture
def mixed(github, home):
    """A public `lib`, with a pull request. `open` is public too, and so is `above`, which builds on `secret`."""
    github.public |= {"lib", "open", "above"}
    for name, needs in {"lib": [], "open": ["lib"], "secret": ["lib"], "above": ["secret"]}.items():
        github.add(name, needs=needs)
    github.source, github.checkout = f"github:{github.host}/acme", github.clones / "lib"
    github.proposed = propose(home, github, {"lib.py": ""})
    return github


def test_only_what_the_jobs_readers_can_see_is_named(machine, mixed, tmp_path):
    job = actions_job(mixed, mixed.proposed, tmp_path)
    assert planned(machine, mixed.checkout, mixed.source, env=job) == ["acme/open", None, None]
    refusal = machine.poly("ci", "downstream", mixed.source, "--show-private", cwd=mixed.checkout, env=job, code=2)
    assert "public place" in refusal.stderr
    assert None not in planned(machine, mixed.checkout, mixed.source, "--show-private")

    mixed.repo("lib").visibility = mixed.repo("secret").visibility = "internal"
    assert None not in planned(machine, mixed.checkout, mixed.source)
    mixed.intercept = lambda request: Answer(404, {}) if request.path.endswith(("/lib", "/open")) else None
    assert planned(machine, mixed.checkout, mixed.url("open"), mixed.url("secret")) == [None, None]


def test_a_private_repo_that_cannot_be_fetched_is_untested_and_unnamed(machine, mixed, tmp_path):
    mixed.repo("secret").folder.rename(tmp_path / "moved")
    job = actions_job(mixed, mixed.proposed, tmp_path)
    done = machine.poly("-v", "ci", "downstream", mixed.url("secret"), "--json", cwd=mixed.checkout, env=job, code=8)
    assert verdicts(json.loads(done.stdout)) == {None: "untested"}
    assert "secret" not in done.stdout + done.stderr + (tmp_path / "summary.md").read_text()


def test_a_fork_cannot_post_and_has_no_private_repo_fetched(machine, mixed, tmp_path):
    job = actions_job(mixed, mixed.proposed, tmp_path, source="stranger/lib")
    options = {"cwd": mixed.checkout, "env": job}
    assert "can post" in machine.poly("ci", "downstream", mixed.source, "--post", code=2, **options).stderr
    result = machine.json("ci downstream", mixed.source, "--exclude", "open", "--save", "r.json", code=8, **options)
    assert verdicts(result) == {None: "untested"}
    assert list(machine.home.cache.rglob("open-*"))
    assert not list(machine.home.cache.rglob("secret-*"))


def test_a_missing_sandbox_is_told_of_in_a_public_job_too(machine, mixed, tmp_path):
    job = actions_job(mixed, mixed.proposed, tmp_path, source="stranger/lib", name="pull_request_target")
    refusal = machine.poly("ci", "downstream", mixed.source, "--allow-untested", cwd=mixed.checkout, env=job, code=1)
    assert "A sandbox is required, and bubblewrap is not installed" in refusal.stderr


def test_a_comment_is_for_the_commit_that_was_tested_and_for_its_own_readers(machine, mixed, tmp_path):
    options = {"cwd": mixed.checkout, "env": actions_job(mixed, mixed.proposed, tmp_path)}
    machine.poly("ci", "downstream", mixed.source, "--exclude", "*", "--save", saved := tmp_path / "r.json", **options)
    forged = tmp_path / "forged.json"
    forged.write_text(saved.read_text().replace('"audience": "public"', '"audience": "private"'))
    assert (
        "may name private" in machine.poly("ci", "downstream", "--combine", forged, "--post", code=1, **options).stderr
    )

    mixed.push("lib", {"lib.py": "later"})
    assert (
        "not at the commit that was tested"
        in machine.poly("ci", "downstream", "--combine", saved, "--post", **options).stderr
    )
    assert mixed.written("lib", 1) == []
