"""What poly's own commit leaves out, and what stops a person's."""

import io
import zipfile

import pytest

from polyharness.verify.api import verify
from tests.delivery.landing.conftest import Lander
from tests.support.delivery import Change
from tests.support.fake_secrets import github_token
from tests.support.org import git, write

TOKEN = github_token()
KEY_STORE = b"\x30\x82\x09\x00\x02\x01\x03\x30"
STRAYS = {
    ".env": "DB_PASS=hunter2\n",
    "api/.env.production": "REGION=north\n",
    "certs/server.p12": KEY_STORE,
    "web/node_modules/left-pad/index.js": "",
    "tools/env/pyvenv.cfg": "",
    "docs/.DS_Store": "",
    f"notes-{TOKEN}.txt": "",
}


def zipped(name, text):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, text)
    return content.getvalue()


@pytest.mark.slow
def test_strays_are_named_and_left_out_and_hold_up_no_landing(machine, org):
    change = Lander(machine, org, ui=[])
    write(change.path("ui"), STRAYS | {"work.txt": "", ".env.example": "DB_PASS=\n", "vendor/own.js": ""})
    write(change.path("ui"), {".git/info/exclude": "api/\n"})
    git(change.path("ui"), "add", "--force", ".env", "api/.env.production")
    verify(change.local)

    proposed = change.pr(message="Work")

    named = [entry.partition(" (")[0] for entry in proposed.left_out["ui"]]
    folders, files = ["tools/env/", "web/node_modules/"], ["certs/server.p12", "docs/.DS_Store", "notes-[redacted].txt"]
    assert named == [".env", "api/.env.production", *files, *folders]
    assert all(name in change.notices.said[0] for name in named)
    assert (proposed.state, change.land().state) == ("passed", "landed")
    on_main = git(org.url("ui"), "ls-tree", "-r", "--name-only", "main").split()
    assert on_main == [".env.example", "pyproject.toml", "vendor/own.js", "work.txt"]
    assert all((change.path("ui") / name).exists() for name in STRAYS)


@pytest.mark.slow
def test_the_command_names_a_stray_once(machine, org):
    change = Lander(machine, org, ui=[])
    write(change.path("ui"), {"work.txt": "", "docs/.DS_Store": ""})
    for flags in (["--dry-run"], ["-m", "Work"]):
        done = machine.poly("pr", *flags, cwd=change.path("ui"))
        assert (done.stdout + done.stderr).count("docs/.DS_Store") == 1


def test_what_the_repo_already_keeps_is_no_stray(machine, org):
    change = Change(machine, org, ui=[])
    change.commit("ui", {"node_modules/a.js": "", ".env": "PORT=1\n", "old/.env.test": "PORT=2\n"})
    write(change.path("ui"), {"node_modules/b.js": "", ".env": "PORT=3\n", "old/.env.test": None, "new/.env.test": ""})
    assert change.pr().left_out == {}
    assert git(change.path("ui"), "status", "--short") == ""
    assert git(org.url("ui"), "rev-parse", change.branch) == change.head("ui")


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ({".env": "DB_PASS=hunter2\n"}, ".env:1"),
        ({"server.p12": KEY_STORE}, "server.p12"),
        ({f"{TOKEN}.txt": ""}, "[redacted].txt"),
        ({"backup.zip": zipped("settings.py", f"key = '{TOKEN}'")}, "backup.zip"),
        ({"pod.yaml": "- name: DB_PASSWORD\n  value: Summer2024!x\n"}, "pod.yaml:2"),
    ],
)
def test_a_secret_in_a_persons_own_commit_stops_the_push_until_they_vouch_for_it(machine, org, files, place):
    change = Change(machine, org, ui=[])
    change.commit("ui", {"pod.yaml": "- name: DB_PASSWORD\n  value: changeme\n"})
    change.commit("ui", files)
    [result] = change.pr().repos
    assert f"secret in {place} of" in result.reason
    assert git(org.url("ui"), "branch", "--list", change.branch) == ""
    assert change.pr(allow_secrets=[result.next_step.split("'")[1]]).repos[0].error is None
