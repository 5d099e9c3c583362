import pytest
from mcp_types import ElicitResult

from polyharness.handoff.references import references
from polyharness.handoff.share_state import editing_share_state
from polyharness.reports.stats import gather_stats
from tests.support.mcp import Tools
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow


@pytest.fixture
def local(machine, org):
    return open_session(machine, org.add("ui"), org.add("web", needs=["ui"]))


def test_what_the_lead_records_reaches_a_repo_agent(home, local):
    lead = Tools(home, local)
    lead("set_plan", steps=[{"repo": "ui", "text": "Rename size"}, {"text": "Release"}], breaking=["ui"])
    lead("set_summary", text="Half way there")

    session = local.state()
    assert [(step.repo, step.text) for step in session.plan.steps] == [("ui", "Rename size"), (None, "Release")]
    assert (session.plan.breaking, str(session.plan.author)) == (["ui"], "claude (lead)")
    shown = Tools(home, local, repo="web")("show_session")
    assert "Rename size" in shown
    assert "Half way there" in shown


def test_a_plan_for_an_unknown_repo_is_refused(home, local):
    answer = Tools(home, local)("set_plan", steps=[{"repo": "uii", "text": "Rename"}], fails=True)
    assert "Did you mean ui?" in answer
    assert not local.state().plan.steps


def test_a_long_trace_is_read_page_by_page(home, local):
    tools = Tools(home, local)
    for number in range(8):
        tools("note", text=f"finding {number} " + "word " * 250)
    first = tools("read_trace", query="finding")
    rest = tools("read_trace", query="finding", offset=int(first.rpartition("offset=")[2].split()[0]))
    assert [(first + rest).count(f"finding {number}") for number in range(8)] == [1] * 8


def test_a_repo_agent_cannot_plan_delegate_or_deliver(home, local):
    offered = set(Tools(home, local, repo="ui").offered())
    assert {"note", "show_session", "read_trace"} <= offered
    assert not offered & {"set_plan", "set_summary", "add_repo", "delegate", "wait", "stop_agent", "open_prs"}


def test_a_referenced_session_gives_its_summary_then_its_diff_and_trace(machine, org, local):
    earlier = open_session(machine, org.url("ui"), name="earlier", intent="Shrink the button")
    Tools(machine.home, earlier)("note", text="Two pixels was too few", kind="failed")
    (earlier.workspace / "ui/button.py").write_text("size = 3\n")
    tools = Tools(machine.home, local)
    assert "Reference it first" in tools("read_trace", session="earlier", fails=True)

    assert "Shrink the button" in tools("reference_session", session="earlier")
    assert "+size = 3" in tools("reference_session", session=earlier.id, diff_of="ui")
    assert "Two pixels" in tools("read_trace", session="earlier", query="pixels")
    assert gather_stats(machine.home).tokens.references > 0
    assert [reference.id for reference in references(local.state())] == [earlier.id]
    assert "id or name" in tools("reference_session", session="../other.poly", fails=True)


def test_a_private_session_is_referenced_only_if_the_person_agrees(machine, org, local):
    async def person(*_):
        return ElicitResult(action="decline")

    private = open_session(machine, org.url("ui"), name="private", intent="Nobody else's business")
    with editing_share_state(private) as share_state:
        share_state.private = True
    answer = Tools(machine.home, local, elicitation_callback=person)("reference_session", session="private", fails=True)
    assert "has not agreed" in answer
    assert "business" not in answer
    assert not references(local.state())
