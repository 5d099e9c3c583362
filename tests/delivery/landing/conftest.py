import pytest

from polyharness.base.progress import sent_to
from polyharness.delivery.landing.api import LandOptions, land, plan_landing
from polyharness.verify.api import verify
from tests.support.delivery import CHEAP, Change, Notices
from tests.support.forges import SimulatedClock
from tests.support.org import git, pyproject

TAGGING = 'git tag "v$POLY_VERSION" && git push origin "v$POLY_VERSION" && echo "$POLY_PACKAGE" >> ~/releases'


class Steps(Notices):
    """Lets the world move on when the landing reaches a step."""

    def __init__(self, at, happen):
        super().__init__()
        self.at, self.happen = at, happen

    def step(self, text, **_):
        if self.at and text.startswith(self.at):
            self.at = None
            self.happen()


class Lander(Change):
    """Every repo that `release`s goes to version 2.0.0."""

    def __init__(self, machine, world, *, release=TAGGING, **needs):
        machine.configure(repos={"*": CHEAP | {"released_by": "tag"} | ({"release": release} if release else {})})
        super().__init__(machine, world, **{name: [f"{up}>=1,<2" for up in ups] for name, ups in needs.items()})
        self.needs = needs

    def release(self, *names):
        for name in names:
            manifest = pyproject(name, "2.0.0", [f"{up}>=1,<2" for up in self.needs[name]])
            self.commit(name, {"pyproject.toml": manifest, "work.txt": "new"})
        return self

    def green(self):
        self.pr()
        verify(self.local)
        return self

    def plan(self, **options):
        return plan_landing(self.local, LandOptions(**options))

    def land(self, on_sleep=lambda: None, progress=None, agreed=None, **options):
        self.clock = SimulatedClock(on_sleep)
        with sent_to(progress or self.notices):
            return land(self.local, LandOptions(**options), agreed=agreed, clock=self.clock)

    def remote(self, name):
        return self.world.repo(name).folder if hasattr(self.world, "repo") else self.world.url(name)

    def on_main(self, name, file="pyproject.toml"):
        return git(self.remote(name), "show", f"main:{file}")

    def merges(self, name):
        return git(self.remote(name), "rev-list", "--first-parent", "--merges", "main").split()


def reasons(landing):
    return {one.repo.rpartition("/")[2]: one.reason for one in landing.repos if one.reason}


@pytest.fixture
def pair(machine, org):
    """`ui` 2.0.0 and its consumer `app`, both changed, pushed and verified."""
    return Lander(machine, org, ui=[], app=["ui"]).release("ui", "app").green()
