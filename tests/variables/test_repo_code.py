"""Every way in which the installed command runs a repo's code, with secrets in the person's environment."""

import stat
from pathlib import Path

import pytest

from polyharness.config.repos import RepoSettings
from polyharness.linking.installation import Installation
from polyharness.linking.testing import run_tests
from tests.support.ecosystems import ecosystem
from tests.support.org import git, pyproject, write

pytestmark = pytest.mark.slow

SECRETS = {
    "GH_TOKEN": "forge-7f3a91c2",
    "WORK": "named-as-token-env-51",
    "ANTHROPIC_API_KEY": "model-0b8e44d1",
    "DATABASE_URL": "postgres://app:db-93c1e7aa@db.example/app",
    "NPM_TOKEN": "registry-5d2c8e10",
    "TWINE_PASSWORD": "publish-e61f0a37",
    "STRIPE_KEY": "passed-2a9d6b74",
}


def dump(step):
    return f"env > ~/{step}.env; env"


def seen_by(machine, step):
    lines = (machine.root / f"{step}.env").read_text().splitlines()
    return {name for name, value in SECRETS.items() if f"{name}={value}" in lines}


@pytest.fixture
def app(machine, org):
    machine.env |= SECRETS
    machine.configure(forges={"git.example": {"kind": "gitea", "token_env": "WORK"}})
    files = {"check.sh": 'test -n "$STRIPE_KEY"', "pyproject.toml": pyproject("app", needs=["ui>=1,<2"])}
    machine.poly("index", org.add("ui"), org.add("app", files))
    opened = machine.json("new", "work", "-r", "app", "--no-setup")
    return Path(opened["repos"][0]["path"])


def test_a_failure_names_what_was_withheld_and_pass_env_lets_it_through(machine, app):
    machine.configure(repos={"app": {"setup": "true", "test": "sh check.sh"}})
    [verdict] = machine.json("verify", cwd=app, code=1)["repos"]
    assert "withheld STRIPE_KEY from it" in verdict["hint"]
    assert 'pass_env = ["STRIPE_KEY"]` under `[repos."app"]' in verdict["hint"]

    machine.configure(repos={"app": {"setup": "sh check.sh"}})
    assert "withheld STRIPE_KEY" in machine.poly("setup", cwd=app, code=1).stdout

    machine.configure(repos={"app": {"setup": "true", "test": "sh check.sh", "pass_env": ["STRIPE_KEY"]}})
    machine.poly("verify", cwd=app)


def test_set_up_tests_and_scripts_get_no_secrets_and_their_logs_show_none(machine, app):
    # The value comes in two pieces, with the log written in between.
    late = "printf passed-2a9; sleep 1.3; echo d6b74; cat ~/setup.env; false"
    settings = {"setup": dump("setup"), "test": f"{dump('test')}; {late}", "pass_env": ["STRIPE_*"]}
    machine.configure(repos={"app": settings})

    shown = [
        machine.poly("setup", cwd=app),
        machine.poly("verify", "--repo", "app", "--at", "app=head", cwd=app, code=1),
        machine.poly("rollout", "--script", f"{dump('script')}; false", "--repo", "app", "--yes", code=1),
    ]

    assert seen_by(machine, "setup") == {"NPM_TOKEN", "STRIPE_KEY"}
    assert seen_by(machine, "test") == seen_by(machine, "script") == {"STRIPE_KEY"}
    logs = list(machine.home.data.rglob("*.log"))
    texts = [done.stdout + done.stderr for done in shown] + [log.read_text() for log in logs]
    assert "STRIPE_KEY=[redacted]" in shown[1].stdout
    assert not [value for value in SECRETS.values() for text in texts if f"={value}" in text or f"\n{value}" in text]
    assert {(stat.S_IMODE(log.stat().st_mode), stat.S_IMODE(log.parent.stat().st_mode)) for log in logs} == {
        (0o600, 0o700)
    }

    machine.poly("exec", "--", dump("exec"), cwd=app)
    assert seen_by(machine, "exec") == SECRETS.keys()


def test_hooks_and_the_release_command(machine, org, app):
    cheap = {"setup": "true", "link": "true", "link_proof": "true", "test": "true", "released_by": "tag"}
    release = f"{dump('release')}; git tag v2.0.0 && git push origin v2.0.0"
    machine.configure(repos={"*": cheap, "ui": {"release": release}, "app": {"pass_env": ["STRIPE_KEY"]}})
    machine.poly("add", "ui", "--no-setup", cwd=app)
    write(app.with_name("ui"), {"pyproject.toml": pyproject("ui", "2.0.0")})
    # As husky sets them up.
    hooks = ("pre-commit", "pre-push", "post-merge")
    write(app, {f".husky/{hook}": f"{dump(hook)}; git config core.hooksPath > ~/hooks-path" for hook in hooks})
    for hook in hooks:
        (app / ".husky" / hook).chmod(0o755)
    git(app, "config", "core.hooksPath", ".husky")

    for command in (["verify"], ["pr", "--yes"], ["land", "--yes"]):
        machine.poly(*command, cwd=app)

    assert [seen_by(machine, hook) for hook in hooks] == [{"STRIPE_KEY"}] * 3
    assert (machine.root / "hooks-path").read_text() == ".husky\n"
    assert seen_by(machine, "release") == {"NPM_TOKEN", "TWINE_PASSWORD"}


@pytest.mark.contract
@pytest.mark.parametrize("tool", ["yarn", "berry"])
def test_yarn_runs_tests_though_its_settings_name_a_withheld_variable(tool, machine, org, monkeypatch, tmp_path):
    with ecosystem(machine, tool) as world:
        world.release("lib")
        world.add_repo(org, "app", needs={"lib": "1.0.0"})
        org.push("app", {"test.js": "process.exit(process.env.ACME_TOKEN ? 1 : 0)"})
        monkeypatch.setenv("ACME_TOKEN", SECRETS["NPM_TOKEN"])
        write(machine.root, {".npmrc": "//npm.example/:_authToken=${ACME_TOKEN}\n"})
        write(machine.root, {".yarnrc.yml": "npmScopes: {acme: {npmAuthToken: '${ACME_TOKEN}'}}\n"})
        installation = Installation("app", org.clones / "app", RepoSettings(), tmp_path / "log")
        installation.install()
        assert [suite.passed for suite in run_tests(installation).suites] == [True], installation.log.read_text()
