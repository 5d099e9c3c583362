"""A home folder that an earlier release left must open whole in this one. Never change a sample to make this pass."""

import json
import tarfile
from pathlib import Path

import pytest

from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.handoff.left_out import record_left_out
from polyharness.lifecycle.rewind.api import rewind
from polyharness.lifecycle.rewind.moments import list_moments
from polyharness.lifecycle.rewind.preview import plan_rewind
from polyharness.memory.lessons.advice import Adviser
from polyharness.session.events import Event, parse_event
from polyharness.session.lookup import find_session
from tests.support.org import git
from tests.support.repo_state import repo_state
from tests.support.scripted_agent import ScriptedAgent, rule

SAMPLES = Path(__file__).parents[2] / "fixtures/home"
ROOT = Path("/tmp/poly-sample")
"""Where the samples were made."""
QUESTIONS = (
    *("list", "index --list", "affected ui@2.0.0", "import --list", "lesson list", "store list", "team show"),
    *(f"{command} -s {name}" for command in ("show", "log") for name in ("open", "closed", "landed", "owners")),
    *(f"{command} -s open" for command in ("diff", "cost", "plan", "review", "file list", "file get design.txt -o -")),
    *("resume open --checkpoints",),
)


@pytest.fixture(params=sorted(SAMPLES.glob("format-*")), ids=lambda path: path.name)
def sample(request):
    return request.param


@pytest.fixture
def moved_in(sample, machine):
    with tarfile.open(sample / "home.tar.xz") as archive:
        archive.extractall(machine.root, filter="data")
    for path in (*machine.home.data.rglob("*.json"), machine.root / ".gitconfig"):
        path.write_text(path.read_text().replace(str(ROOT), str(machine.root)))
    return machine


def changed(old, new, path=""):
    """Where `new` lacks what `old` had. It may have more fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [place for key in old for place in changed(old[key], new.get(key, "(gone)"), f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [place for pair in zip(old, new, strict=True) for place in changed(*pair, f"{path}[]")]
    return [] if old == new else [f"{path}: {old!r} is now {new!r}"]


def test_an_event_of_every_kind_keeps_its_meaning(sample):
    for line in (sample / "events.jsonl").read_bytes().splitlines():
        event = parse_event(line)
        assert type(event) is not Event
        assert not event.model_extra
        assert changed(json.loads(line), event.model_dump(mode="json")) == []
        assert event.describe()


@pytest.mark.slow
def test_it_gives_the_same_answers(sample, moved_in):
    for question, answer in json.loads((sample / "answers.json").read_text()).items():
        now = json.dumps(moved_in.json(question)).replace(str(moved_in.root), str(ROOT))
        assert changed(answer, json.loads(now), question) == []


def test_the_upgrade_alone_is_no_news_in_a_session(moved_in):
    local = find_session(moved_in.home, "open")
    before = local.state().events
    take_checkpoint(local)
    record_left_out(local)
    assert local.state().events == before


@pytest.mark.slow
@pytest.mark.exhaustive
def test_its_turns_can_be_rewound_and_brought_back(moved_in):
    local = find_session(moved_in.home, "open")

    def states():
        return [repo_state(path) for path in local.checkouts(local.state()).values()]

    latest = states()
    rewind(local, plan_rewind(local, list_moments(local)[0].id))
    assert states() != latest
    rewind(local, plan_rewind(local, None))
    assert states() == latest


@pytest.mark.slow
def test_its_work_goes_on(moved_in, new_machine):
    agent = ScriptedAgent(moved_in, rule("Still here."), load_session=True)
    moved_in.poly("run", "-s", "open", "--repo", "ui", "Where were we?")
    assert "Change the button" not in agent.prompts()[0].context  # Its conversation came back, so it needs no brief.
    assert [one["verdict"] for one in moved_in.json("verify", "-s", "open")["repos"]] == ["pass", "pass"]
    assert moved_in.json("search", "flat buttons")["results"]

    coworker = new_machine("coworker")
    (coworker.root / ".gitconfig").write_text((moved_in.root / ".gitconfig").read_text())
    resumed = coworker.json("resume", moved_in.json("share", "-s", "open")["link"], "--no-setup", "--no-launch")
    shop = Path(resumed["path"], "shop")
    assert git(shop, "status", "--short") == "A  staged.txt\n?? untracked.txt"
    assert git(shop, "log", "-1", "--format=%s") == "Add a cart"

    reopened = moved_in.json("resume", "closed", "--no-launch")
    assert Path(reopened["path"], "docs/guide.md").read_text() == "A draft\n"
    assert moved_in.json("rollout", "-s", "owners", "--approve-canaries", "--yes")["counts"] == {"open": 3}


def test_its_lessons_still_reach_agents(moved_in):
    local = find_session(moved_in.home, "open")
    advice = Adviser.of(local, local.state(), None).on_task("Give the new button a label", 400)
    assert '"Buttons need a label"' in advice.text
