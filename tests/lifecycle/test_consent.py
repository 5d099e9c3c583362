import pytest

from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.handoff.share_state import editing_share_state
from polyharness.handoff.trust import is_trusted
from polyharness.indexing.api import index
from polyharness.lifecycle.installing import install
from polyharness.lifecycle.new import new_session

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("answers", "next_step"), [([False], "--trust"), ([True, False], "poly setup -s"), ([True, True], None)]
)
def test_nothing_is_installed_until_every_question_has_a_yes(machine, home, org, answers, next_step):
    machine.configure(repos={"*": {"setup": "touch installed"}})
    index(home, [org.add("mine")])
    opened = new_session(home, ["mine", org.add("theirs")], name="work")
    local, asked = opened.session, []
    take_checkpoint(local)
    with editing_share_state(local) as state:
        state.untrusted = True

    outcome = install(local, opened.to_install, lambda question: asked.append(question) or answers[len(asked) - 1])

    assert [question.verb for question in asked] == ["Run it", "Install"][: len(answers)]
    assert is_trusted(local) == answers[0]
    installed = sorted(path.parent.name for path in local.workspace.glob("*/installed"))
    assert installed == ([] if next_step else ["mine", "theirs"])
    assert next_step in outcome.refusal if next_step else outcome.refusal is None
