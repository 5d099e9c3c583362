"""The sandbox through the installed command, on machines with one and without."""

from pathlib import Path

import pytest

from polyharness.runner.sandbox.seatbelt import Seatbelt
from polyharness.runner.sandbox.settings import without_secrets
from polyharness.runner.sandbox.view import View
from tests.support.org import write

TESTS = "import pathlib, unittest\nclass T(unittest.TestCase):\n    def test_ok(self): pass\n"
READING = "    def test_data(self): assert (pathlib.Path.home() / 'data').exists()\n"


@pytest.fixture
def app(machine, org):
    del machine.env["POLY_SANDBOX"]
    machine.configure(repos={"*": {"setup": "true", "test": "python3 -m unittest -v"}})
    urls = [org.add(name, {"test_it.py": TESTS + READING * (name == "app")}) for name in ("app", "ui")]
    write(machine.root, {"data": ""})
    return Path(machine.json("new", "work", "-r", urls[0], "-r", urls[1], "--no-setup")["repos"][0]["path"])


def sandbox_check(machine, code=0):
    return next(one for one in machine.json("doctor", code=code)["checks"] if one["area"] == "sandbox")


@pytest.mark.slow
def test_it_is_on_by_default_and_a_failure_that_the_control_shares_points_to_it(machine, app):
    machine.confine()
    del machine.env["POLY_SANDBOX"]
    [verdict] = machine.json("verify", "--repo", "app", cwd=app, code=1)["repos"]
    assert verdict["verdict"] == "already_broken"
    assert 'sandbox_read = ["PATH"]` under `[repos."app"]' in verdict["hint"]

    machine.poly("verify", "--repo", "app", cwd=app, env={"POLY_SANDBOX": "off"})
    machine.poly("verify", "--repo", "app", cwd=app, code=1)  # No result carries over.
    machine.configure(repos={"app": {"sandbox_read": ["~/data"]}})
    assert "sandbox" not in machine.poly("verify", "--repo", "app", cwd=app).stderr
    assert sandbox_check(machine)["state"] == "ok"


@pytest.mark.slow
def test_without_one_it_says_so_once_or_refuses(machine, app):
    said = machine.poly("verify", cwd=app).stderr
    assert said.count("without a sandbox") == 1
    assert "Install the package bubblewrap" in " ".join(said.split())

    write(machine.bin, {"bwrap": "#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2; exit 1"})
    (machine.bin / "bwrap").chmod(0o755)
    machine.configure(sandbox="required", repos={"app": {"test": f"touch {machine.root}/ran"}})
    refusal = " ".join(machine.poly("verify", cwd=app, code=1).stdout.split())
    assert "A sandbox is required, and bubblewrap does not work here (bwrap: No permissions" in refusal
    assert not (machine.root / "ran").exists()
    assert sandbox_check(machine, code=1)["state"] == "problem"


@pytest.mark.slow
def test_the_doctor_runs_no_toolchain_in_the_folder_that_it_is_started_in(machine):
    write(machine.root, {"bin/cargo": "#!/bin/sh\nsh toolchain; echo 1.0"})
    (machine.bin / "cargo").chmod(0o755)
    write(machine.root, {"repo/toolchain": f"touch {machine.root}/ran"})

    assert "cargo" in machine.poly("doctor", cwd=machine.root / "repo").stdout
    assert not (machine.root / "ran").exists()


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ("//npm.example/:_authToken=hunter\nalways-auth=true\nregistry=https://npm.example", "always-auth=true"),
        ("//npm.example/:_password='hunter'\n//other.example/:_authToken=${TOKEN}", "${TOKEN}"),
        ('npmRegistries:\n  "//npm.example":\n    npmAuthIdent: "me:hunter"\n    npmAlwaysAuth: true', "Auth: true"),
        ("[global]\r\nindex-url = https://me:hunter@pypi.example/simple\r\n", "@pypi.example/simple"),
        ("<server><id>corp</id><password>\n  hunter\n</password></server>", "<id>corp</id>"),
        ('<corp><add key="ClearTextPassword" value="hunter" /></corp>', '" /></corp>'),
        ("corpPassword=hunter\nsigning.password = hunter\norg.gradle.parallel=true", "org.gradle.parallel=true"),
        ('BUNDLE_GEMS__EXAMPLE: "me:hunter"\nBUNDLE_MIRROR__ALL: "https://gems.example"', '"https://gems.example"'),
        ('[url "https://hunter@git.example"]\ninsteadOf = x\n[commit]\ngpgSign = true', "gpgSign = false"),
        ("[http]\nextraHeader = Authorization: Bearer hunter\n[user]\nname = dev", "name = dev"),
        ('{"config": {"github-oauth": {"git.example": "hunter"}, "secure-http": false}}', '"secure-http": false'),
        ('[registries.corp]\nindex = "sparse+https://crates.example/"\ntoken = "Bearer hunter"', "crates.example/"),
    ],
)
def test_settings_lose_their_secrets_and_keep_the_rest(settings, kept):
    assert "hunter" not in without_secrets(settings)
    assert kept in without_secrets(settings)


def test_a_seatbelt_profile_goes_from_outer_paths_to_inner_ones_and_quotes_none(tmp_path):
    write(checkout := tmp_path / 'a ") (allow default', {".git/config": ""})
    view = View()
    view.set("read", checkout / ".git")
    view.set("write", checkout)

    *parameters, _, profile, _ = Seatbelt("sandbox-exec").wrap(view, tmp_path, checkout, len, ends_itself=False)

    assert parameters[1:] == ["-D", f"P0={checkout}", "-D", f"P1={checkout}/.git"]
    assert profile.index('file-write* (subpath (param "P0"))') < profile.index(
        '(deny file-write* (subpath (param "P1")'
    )
    assert checkout.name not in profile
