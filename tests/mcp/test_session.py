import pytest

from tests.support.mcp import Tools
from tests.support.sessions import open_session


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
