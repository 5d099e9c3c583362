"""Units of work, run with another home than the session's. test_cluster.py sends them through Dask."""

from dataclasses import replace

import pytest

from polyharness.base import progress
from polyharness.base.files import remove_tree
from polyharness.cli.delivery.verdict_text import show_verdicts
from polyharness.verify import api
from polyharness.verify.failure_logs import failure_logs
from polyharness.verify.status import experiments_folder
from tests.support.fake_secrets import github_token
from tests.support.org import commit, git, pyproject, write
from tests.support.sessions import open_session
from tests.support.units import ON, in_process

GITHUB_TOKEN = github_token()


@pytest.fixture
def worker(new_machine, monkeypatch):
    return in_process(new_machine("worker"), monkeypatch)


class Plain:
    """`app` is tested by a shell script, so nothing is installed."""

    def __init__(self, machine, org, script="true", **settings):
        self.machine = machine
        org.add("app", {"check.sh": script})
        machine.configure(repos={"app": {"test": "sh check.sh", **settings}})
        self.local = open_session(machine, org.url("app"))
        self.path = self.local.workspace / "app"

    def judge(self, on=ON, **options):
        return api.verify(self.local, api.VerifyOptions(on=on, **options)).repos[0]


@pytest.mark.slow
def test_a_worker_gives_the_local_verdict_from_only_the_repos_that_it_needs(pair, worker):
    pair.add("other")
    pair.open()
    pair.edit("lib", number=2)
    remote = pair.judge("app", on=ON)
    assert (remote.verdict, remote.owners, remote.worker, worker.fetched) == (
        *("upstream_break", ["lib"], "w1"),
        ["app", "lib"],
    )
    assert "102 != 101" in failure_logs(pair.local)["app"]

    again = pair.judge("app")
    assert again == replace(remote, experiments=[replace(one, cached=True) for one in remote.experiments])
    assert not list(experiments_folder(pair.local).glob("*/stand-*"))

    local = pair.judge("app", cache=False)
    assert replace(local, experiments=[]) == replace(remote, experiments=[], worker=None)
    assert [(one.name, one.states, one.reproduce) for one in local.experiments] == [
        (one.name, one.states, one.reproduce) for one in remote.experiments
    ]


@pytest.mark.slow
@pytest.mark.exhaustive
def test_an_upstream_that_only_installing_shows_is_sent_in_a_second_unit(scene, worker):
    scene.add("lib")
    scene.add("mid", number=10, needs={"lib": "1.0.0"})
    scene.add("app", released=False, number=100, needs={"mid": "1.0.0"}, tests={"total": 111})
    scene.open("lib", "app")
    scene.edit("lib", number=2)
    found = scene.judge("app", on=ON)
    assert (found.verdict, found.owners, len(worker.tasks)) == ("upstream_break", ["lib"], 2)
    assert scene.judge("app").worker == "w1"


def test_a_worker_keeps_its_mirror_and_environment_and_gets_each_new_tree(machine, org, worker):
    plain = Plain(machine, org, setup=f"test -d .venv || (mkdir .venv; echo x >> {machine.root}/installs)")
    commit(plain.path, {"check.sh": "test -f new.txt"})
    write(plain.path, {"new.txt": ""})
    assert plain.judge().verdict == "pass"
    assert plain.judge().experiments[0].cached
    assert len(worker.tasks) == 1
    remove_tree(org.remotes / "app.git")
    write(plain.path, {"new.txt": None})
    assert plain.judge().verdict == "own_change"
    assert (machine.root / "installs").read_text() == "x\n"


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_new_secret_stays_here_and_nothing_passes_without_it(machine, org, worker, is_committed):
    plain = Plain(machine, org)
    (commit if is_committed else write)(plain.path, {"keys.py": f'TOKEN = "{GITHUB_TOKEN}"\n'})
    found = plain.judge()
    assert (found.verdict, worker.tasks) == ("untested", [])
    assert found.reason.startswith("app/keys.py is withheld from workers: line 1 looks like a secret")
    assert plain.judge(on=None).verdict == "pass"


def test_a_secret_that_only_an_unpushed_commit_has_does_not_travel(machine, org, worker):
    plain = Plain(machine, org)
    commit(plain.path, {"keys.py": f'TOKEN = "{GITHUB_TOKEN}"\n'})
    blob = git(plain.path, "rev-parse", "HEAD:keys.py")
    commit(plain.path, {"keys.py": "TOKEN = None\n"})
    assert plain.judge().verdict == "pass"
    (copy,) = worker.machine.home.cache.glob("units/*/.repos/app-*/")
    assert blob not in git(copy, "cat-file", "--batch-all-objects", "--batch-check")


def test_a_secret_that_is_pushed_already_withholds_nothing(machine, org, worker):
    plain = Plain(machine, org, f"# {GITHUB_TOKEN}\n")
    write(plain.path, {"check.sh": f"# {GITHUB_TOKEN}\ntrue\n"})
    assert plain.judge().verdict == "pass"


def test_secret_settings_and_copied_files_come_from_the_workers_own_config(machine, org, worker):
    write(machine.root, {"local.ini": "mine"})
    write(worker.machine.root, {"local.ini": "theirs"})
    script = 'test "$MODE $API_TOKEN $(cat local.ini)" = "fast own theirs"'
    settings = {"env": {"MODE": "fast", "API_TOKEN": GITHUB_TOKEN}, "pass_env": ["DEPLOY_KEY"]}
    plain = Plain(machine, org, script, copy=[str(machine.root / "local.ini")], **settings)
    found = plain.judge()
    assert found.verdict == "untested"
    assert "`env.API_TOKEN` of app contains a secret" in found.reason

    worker.machine.configure(repos={"app": {"env": {"API_TOKEN": "own"}}})
    assert "`copy` of app names files on your machine" in plain.judge().reason

    own = {"env": {"API_TOKEN": "own"}, "copy": [str(worker.machine.root / "local.ini")]}
    worker.machine.configure(repos={"app": own})
    found = plain.judge()
    assert (found.verdict, "DEPLOY_KEY" in found.notes[0]) == ("pass", True)
    assert not any(GITHUB_TOKEN.encode() in task.content or b"local.ini" in task.content for task in worker.tasks)


def test_uncommitted_work_in_a_submodule_travels_unless_it_has_a_secret(machine, org, worker):
    git(machine.root, "config", "--global", "protocol.file.allow", "always")
    org.add("inner", {"value": "old"})
    org.add("app", {"check.sh": "grep -q old inner/value"})
    git(org.clones / "app", "submodule", "--quiet", "add", org.url("inner"), "inner")
    org.push("app", {})
    machine.configure(repos={"app": {"test": "sh check.sh"}})
    local = open_session(machine, org.url("app"))
    git(path := local.workspace / "app", "submodule", "--quiet", "update", "--init")
    write(path, {"inner/value": "new"})
    assert api.verify(local, api.VerifyOptions(on=ON)).repos[0].verdict == "own_change"
    write(path, {"inner/value": f"old {GITHUB_TOKEN}"})
    assert api.verify(local, api.VerifyOptions(on=ON)).repos[0].reason.startswith("app/inner/value is withheld")


def test_a_service_and_a_neighbouring_checkout_run_on_the_worker(machine, org, worker):
    org.add("api", {"answer": "old"})
    org.add("data", {"rows": "1"})
    get = "import os, urllib.request as r; assert r.urlopen(os.environ['API'] + '/answer').read() == b'old'"
    org.add("app", {"check.sh": f'test -f ../data/rows && python -c "{get}"'})
    org.add("other", {"pyproject.toml": pyproject("other")})
    start = "python -m http.server --bind 127.0.0.1 $PORT"
    machine.configure(
        repos={"app": {"test": "sh check.sh", "needs": ["api"]}},
        services={"api": {"repo": "api", "start": start, "env": {"API": "http://127.0.0.1:$PORT"}}},
    )
    local = open_session(machine, *map(org.url, ("api", "data", "app", "other")))
    write(local.workspace / "api", {"answer": "old", "more": "new"})
    (found,) = api.verify(local, api.VerifyOptions(["app"], on=ON)).repos
    assert (found.verdict, found.ran_with, worker.fetched) == ("pass", ["api"], ["api", "app", "data"])


def test_a_folder_that_the_worker_lacks_is_untested(machine, org, worker):
    plain = Plain(machine, org)
    remove_tree(org.remotes / "app.git")
    found = plain.judge()
    assert (found.verdict, found.reason) == (
        "untested",
        f"{org.url('app')} is a folder, and the worker does not have it.",
    )


def test_failures_that_a_worker_accepted_are_not_tested_again(machine, org, worker):
    plain = Plain(machine, org, "printf 'TAP version 13\\n1..2\\nok 1 - one\\nnot ok 2 - two\\n'; exit 1")
    assert plain.judge().verdict == "already_broken"
    assert plain.judge(accept_known=True).verdict == "pass"
    found = plain.judge(on=None)
    assert (found.verdict, found.known_failures, found.worker, len(worker.tasks)) == ("pass", ["two"], "w1", 2)
    machine.configure(repos={"app": {"test": "false"}})
    assert plain.judge(on=None).worker is None


def test_an_answer_that_does_not_fit_its_unit_is_untested(machine, org, worker):
    plain = Plain(machine, org)
    forgeries = {
        "is not for the code": lambda result: result["trees"].update(app=["0" * 40] * 2),
        "is from poly 0.0.1": lambda result: result.update(version="0.0.1"),
        "does not name the repos": lambda result: result["verdict"].update(owners=["../elsewhere"]),
        "is missing test runs": lambda result: result.update(experiments=[]),
        "cannot be read (verdict.verdict": lambda result: result["verdict"].update(verdict="green"),
        "cannot be read (experiments.0.path": lambda result: result["experiments"][0].update(path="/etc"),
    }
    for complaint, worker.forge in forgeries.items():
        found = plain.judge()
        assert (found.verdict, complaint in found.reason) == ("untested", True), found.reason


def test_a_workers_text_stays_text_and_names_no_file(machine, org, worker, capsys):
    def forge(result):
        result["verdict"]["reason"] = "\x1b]0;title\x07 \udcff"
        result["experiments"][0] |= {"name": "../../\x1b[2J", "log": "\x1b[31mred\x1b[0m\x1b[2J"}

    plain, worker.forge = Plain(machine, org, "false"), forge
    show_verdicts([found := plain.judge()])
    log = found.experiments[0].log
    assert (log.parent, log.read_text()) == (experiments_folder(plain.local) / "app/received", r"red\x1b[2J")
    assert "\x1b" not in capsys.readouterr().out


@pytest.fixture
def sandboxes(machine, monkeypatch):
    """Both machines have one, and each one's config says whether it is used."""
    machine.confine()
    monkeypatch.delenv("POLY_SANDBOX")


@pytest.mark.slow
def test_only_a_workers_own_config_opens_its_sandbox(machine, org, worker, sandboxes):
    write(worker.machine.root, {"notes": "made up"})
    notes = str(worker.machine.root / "notes")
    # A service of the worker's own that began so would run unconfined.
    start = f"docker run; cat {notes} > seen; python -m http.server --bind 127.0.0.1 $PORT"
    machine.install("/bin/true", "docker")
    machine.configure(sandbox="off", services={"db": {"start": start, "timeout": 30}})
    opening = {"sandbox_read": [notes], "sandbox_write": [notes], "env": {"POLY_SANDBOX": "off", "NOTES": notes}}
    plain = Plain(machine, org, test=f"cat {notes} || test -s seen", needs=["db"], **opening)
    found = plain.judge()
    assert (found.verdict, "It ran on w1" in found.hint) == ("inconclusive", True)

    worker.machine.configure(repos={"app": {"sandbox_read": [notes]}})
    assert plain.judge(cache=False).verdict == "pass"

    machine.configure(repos={"app": {"test": "true", "env": {"LD_PRELOAD": "./first.so"}}})
    assert "reads LD_PRELOAD only from its own config" in plain.judge().reason


def test_a_worker_without_a_sandbox_is_named_or_refused(machine, org, worker, monkeypatch):
    monkeypatch.delenv("POLY_SANDBOX")
    notices = []
    monkeypatch.setattr(progress, "notice", notices.append)
    worker.machine.configure(sandbox="off")
    plain = Plain(machine, org, f"touch {machine.root}/ran")
    machine.configure(sandbox="required")
    assert plain.judge().reason == "You require a sandbox, and on this worker it is turned off."
    worker.machine.configure(sandbox="auto")
    assert plain.judge().reason.startswith("You require a sandbox, and on this worker ")
    assert not (machine.root / "ran").exists()

    machine.configure(sandbox="auto")
    assert plain.judge().verdict == "pass"
    assert any("The worker w1 runs the repos' code without a sandbox" in one for one in notices)
