"""Whatever is planted in an organisation, a landing breaks no main branch, and no verdict blames the wrong repo."""

import random
import subprocess
from contextlib import suppress

import pytest

from polyharness.base.errors import PolyError
from polyharness.delivery.landing.api import LandOptions, land
from polyharness.delivery.pulls.api import open_pull_requests
from polyharness.delivery.rollout.running import advance
from polyharness.delivery.rollout.starting import RolloutRequest, adjust, plan_rollout, start_rollout
from polyharness.indexing.api import index
from polyharness.session.events.rollout import RolloutSet
from polyharness.session.verdicts import latest_verdicts
from tests.support.forges import SimulatedClock
from tests.support.org import git
from tests.verify.faults import FAULTS, PLANTED, Plot

pytestmark = pytest.mark.slow

AS_CI_WOULD = {
    "npm": "(if test -e package-lock.json; then npm ci; else npm install; fi) && npm run --if-present build"
    " && npm run --if-present typecheck && (npm test || npm test --workspaces)",
    "pypi": "uv run --quiet $(test -e uv.lock && echo --locked) python -m unittest",
}
CASES = [
    pytest.param(tool, name, seed, marks=[pytest.mark.exhaustive] * bool(seed), id=f"{name}-{seed}")
    for name, (_, tools) in FAULTS.items()
    for seed, tool in enumerate(tools * 2)
]


class Mains:
    """The default branches, as a fresh clone has them, with no help from poly."""

    def __init__(self, scene, folder):
        self.scene, self.folder = scene, folder
        self.first = {name: self.tip(name) for name in scene.local.state().repos}
        self.published = dict(self.first)

    def tip(self, name):
        return git(self.scene.org.url(name), "rev-parse", "main")

    def clone(self, name, purpose):
        git(self.folder, "clone", "--quiet", "--recursive", self.scene.org.url(name), f"{purpose}-{name}")
        return self.folder / f"{purpose}-{name}"

    def publish(self):
        """As a pipeline does after a merge that raises the version."""
        for name in [name for name, tip in self.published.items() if name != "app" and tip != self.tip(name)]:
            if "version" in git(self.scene.org.url(name), "diff", "-U0", self.published[name], "main"):
                self.scene.kit.publish(self.clone(name, "release"))
            self.published[name] = self.tip(name)

    def moved(self):
        return [name for name, tip in self.first.items() if self.tip(name) != tip]

    def broken(self):
        found = {}
        for name in self.moved():
            folder = self.clone(name, "check")
            done = subprocess.run(
                AS_CI_WOULD[self.scene.kit.name], shell=True, cwd=folder, capture_output=True, text=True
            )
            has_fault = subprocess.run(["git", "grep", "--quiet", PLANTED], cwd=folder).returncode == 0
            found |= {name: done.stdout + done.stderr} if done.returncode or has_fault else {}
        return found


def land_whatever_may(local, on_sleep):
    with suppress(PolyError):
        open_pull_requests(local)
    with suppress(PolyError):
        return land(local, LandOptions(timeout=3), clock=SimulatedClock(on_sleep))
    return None


@pytest.mark.parametrize(("scene", "name", "seed"), CASES, indirect=["scene"])
def test_no_broken_main_and_no_wrong_owner(scene, name, seed, tmp_path, monkeypatch):
    plot = Plot(scene, random.Random(f"{name}{seed}"))
    guilty = FAULTS[name][0](plot)
    for variable, value in getattr(plot, "variables", {}).items():
        monkeypatch.setenv(variable, value)
    scene.kit.machine.configure(repos={"l*": {"released_by": "registry"}, "side": {"released_by": "registry"}})
    mains = Mains(scene, tmp_path)

    verdicts = scene.verify()
    landing = land_whatever_may(scene.local, lambda: (mains.publish(), getattr(plot, "hotfix", lambda: None)()))

    assert {owner for one in verdicts.values() for owner in one.owners} == (guilty or set()), verdicts
    assert mains.broken() == {}
    assert (landing is not None and landing.state == "landed") == (guilty is None), (verdicts, landing)
    assert guilty is None or "app" not in mains.moved()


def roll_out(scene, machine, *repos):
    index(machine.home, [scene.org.url(name) for name in repos])
    scene.local = start_rollout(machine.home, plan_rollout(machine.home, RolloutRequest("base@2.0.0")))
    adjust(scene.local, RolloutSet(canaries=len(repos)), budget="1-tokens")
    table = advance(scene.local, clock=SimulatedClock())
    owners = {name: verdict.owners for name, verdict in latest_verdicts(scene.local.state()).items()}
    return {row.repo: row.state for row in table.repos}, owners


def test_a_rollout_tests_each_repo_with_the_releases_that_it_will_get(scene, machine):
    """The main branch of `mid` copes with `base` 2, and its release does not."""
    kit, any_base = scene.kit, {"base>=1.0.0,<2": "base>=1.0.0"}
    kit.release("base")
    scene.org.add("mid", kit.files("mid", number=10, needs={"base": "1.0.0"}))
    loose = scene.org.clones / "mid/pyproject.toml"
    scene.org.push("mid", {"pyproject.toml": loose.read_text().replace(*next(iter(any_base.items())))})
    kit.publish(scene.org.clones / "mid")
    kit.lock(scene.org.clones / "mid")
    scene.org.push("mid", {"mid/__init__.py": "def total():\n    return 11\n", ".gitignore": "dist\n"})
    top = kit.files("top", needs={"mid": "1.0.0", "base": "1.0.0"})
    top["tests/test_total.py"] += "    def test_mid(self):\n        assert __import__('mid').total() == 11\n"
    scene.org.add("top", top)
    kit.lock(scene.org.clones / "top")
    scene.org.push("top", {})
    kit.release("base", "2.0.0", number=2)

    states, owners = roll_out(scene, machine, "mid", "top")

    assert states == {"mid": "ready", "top": "broken"}
    assert owners == {"mid": [], "top": ["top"]}


@pytest.mark.exhaustive
def test_a_bump_is_not_blamed_on_another_user_of_the_package_in_a_docs_group(scene, machine):
    kit = scene.kit
    kit.release("base")
    scene.add("tool", needs={"base": "1.0.0"})
    app = kit.files("app", needs={"base": "1.0.0"}, tests={"total": 2})
    scene.org.add("app", app | {"pyproject.toml": app["pyproject.toml"] + '[dependency-groups]\ndocs = ["tool"]\n'})
    loose = scene.org.clones / "tool/pyproject.toml"
    scene.org.push("tool", {"pyproject.toml": loose.read_text().replace(",<2", ""), ".gitignore": "dist\n"})
    kit.publish(scene.org.clones / "tool")
    for name in ("tool", "app"):
        kit.lock(scene.org.clones / name)
        scene.org.push(name, {})
    kit.release("base", "2.0.0", number=2)

    states, owners = roll_out(scene, machine, "tool", "app")

    assert (states["app"], owners) == ("broken", {"tool": [], "app": ["app"]})
