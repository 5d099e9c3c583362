"""What every ecosystem must do, tried with the real tools."""

from dataclasses import replace

import pytest

from polyharness.config.repos import RepoSettings
from polyharness.ecosystems.base import UpstreamPackage
from polyharness.ecosystems.projects import ROOT
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.linking.installation import Installation, Link
from polyharness.linking.testing import run_tests
from tests.support.ecosystems import NODE_CLIENTS, TOOLS, cases, ecosystem
from tests.support.org import git, write

pytestmark = [pytest.mark.slow, pytest.mark.contract]


@pytest.fixture(params=cases())
def kit(request, machine):
    with ecosystem(machine, request.param) as kit:
        yield kit


APP = {"number": 100, "needs": {"mid": "1.0.0", "lib": "1.0.0"}, "tests": {"released": 112, "two": 114, "three": 116}}


@pytest.fixture
def app(kit, org, tmp_path):
    """It uses `lib` directly and through `mid`. Only `lib` is linked, and `mid` stays a release."""
    kit.add_repo(org, "lib")
    kit.release("mid", number=10, needs={"lib": "1.0.0"})
    org.add("app", kit.files("app", **APP))
    kit.lock(org.clones / "app")
    org.push("app", {})
    if kit.name == "npm":  # Only the lockfile keeps this one out.
        kit.release("mid", "1.5.0", number=50, needs={"lib": "1.0.0"})
    git(tmp_path, "clone", "--quiet", org.url("app"))
    lib = UpstreamPackage("lib", kit.name, kit.package_name("lib"), org.clones / "lib", org.clones / "lib")
    return Installation("app", tmp_path / "app", RepoSettings(), tmp_path / "log", [Link(ROOT, lib)])


def assert_only_passes(kit, installation, test):
    run = run_tests(installation)
    failing = sorted(kit.test_id("app", other) for other in APP["tests"] if other != test)
    assert [suite.failures for suite in run.suites if suite.step == "test"] == [failing], installation.log.read_text()
    assert [proof.proven for proof in run.proofs] == [True] * len(installation.links), run.proofs


def test_a_live_link_is_made_refreshed_and_undone_without_a_trace_in_git(kit, app, org):
    released = replace(app, links=())
    released.install()
    write(org.clones / "lib", kit.files("lib", "1.1.0", number=2))
    assert [proof.proven for proof in app.prove()] == [False]

    app.install()
    assert_only_passes(kit, app, "two")
    assert git(app.checkout, "status", "--porcelain") == ""

    write(org.clones / "lib", kit.files("lib", "1.1.0", number=3))
    for cached in (org.clones / "lib").glob("lib/__pycache__/*"):
        cached.unlink()  # Python takes an edit of the same size within a second for no edit.
    app.refresh()
    assert_only_passes(kit, app, "three")

    released.install()
    assert_only_passes(kit, released, "released")
    assert git(app.checkout, "status", "--porcelain") == ""
    assert "S" not in {row[0] for row in git(app.checkout, "ls-files", "-t").splitlines()}


@pytest.mark.parametrize(
    ("kit", "throwaway"),
    [pytest.param(*one.values, one.values[0] in ("pip", "pnpm", "berry"), marks=one.marks) for one in cases()],
    indirect=["kit"],
)
def test_a_consumer_may_ask_for_a_version_that_is_not_released(kit, app, org, throwaway):
    write(org.clones / "lib", kit.files("lib", "1.1.0", number=2))
    write(app.checkout, kit.files("app", **APP | {"needs": {"mid": "1.0.0", "lib": "1.1.0"}}))
    edits = git(app.checkout, "diff")

    installation = replace(app, throwaway=throwaway)
    installation.install()

    assert_only_passes(kit, installation, "two")
    assert throwaway or git(app.checkout, "diff") == edits


@pytest.mark.parametrize("kit", cases(*NODE_CLIENTS), indirect=True)
def test_a_release_keeps_its_own_copy_where_the_link_has_left_its_range(kit, app, org):
    write(org.clones / "lib", kit.files("lib", "2.0.0", number=3))
    app.install()
    assert_only_passes(kit, app, "two")  # 3 from the link and 1 from mid's release come to the same as 2 from each.
    assert git(app.checkout, "status", "--porcelain") == ""


@pytest.mark.parametrize("kit", ["pnpm"], indirect=True)
def test_an_edit_to_the_clients_settings_while_they_are_borrowed_is_saved(kit, app):
    replace(app, settings=RepoSettings(setup="echo 'savePrefix: mine' > pnpm-workspace.yaml")).install()
    saved = (app.checkout / ".git").rglob("pnpm-workspace.yaml")
    assert [file.read_text() for file in saved] == ["savePrefix: mine\n"]


@pytest.mark.parametrize("kit", ["npm"], indirect=True)
def test_a_lockfile_that_is_changed_with_a_manifest_during_an_install_is_saved(kit, app, tmp_path):
    edit = "npm pkg set license=ISC && echo mine > package-lock.json"
    once = f"test -e {tmp_path}/done || (touch {tmp_path}/done && {edit})"
    replace(app, settings=RepoSettings(setup=once, sandbox_write=[str(tmp_path)])).install()
    assert "ISC" in (app.checkout / "package.json").read_text()
    assert [file.read_text() for file in (app.checkout / ".git").rglob("package-lock.json")] == ["mine\n"]


def test_every_toolchain_that_links_is_under_this_contract():
    assert {tool.name for tool in TOOLS.values()} == {ecosystem.name for ecosystem in ECOSYSTEMS.values()}
