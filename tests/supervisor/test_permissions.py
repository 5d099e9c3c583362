import sys
from pathlib import Path

import pytest

from polyharness.lifecycle.membership import add_repo
from polyharness.supervisor.following import attach
from polyharness.supervisor.prompting import agent_status, answer_request, run_prompt, stop_agents
from tests.supervisor.people import Person
from tests.support.scripted_agent import ScriptedAgent, eventually, rule

pytestmark = pytest.mark.slow


def edit(path, *, ask=True):
    return {"write": path, "text": "new\n", "ask": ask}


def test_the_person_allows_once_allows_for_the_session_and_rejects(machine, local):
    once, always, never = ({"run": f"echo x >> {name}", "ask": True} for name in ("once", "always", "never"))
    ScriptedAgent(machine, rule(edit("api.py"), once, always, never, edit("second.py")))
    api = local.workspace / "api"

    person = Person("session", "allow", "session", "reject")
    [turn] = run_prompt(local, "Go", repos=["api"], audience=person).turns

    assert person.requests[0].detail.endswith("-GREETING = 'hi'\n+new")
    assert [request.title for request in person.requests[1:]] == [once["run"], always["run"], never["run"]]
    assert turn.refused == ["echo x >> never: the person rejected it"]
    assert (api / "second.py").exists()

    stop_agents(local)
    run_prompt(local, "Again, unattended", repos=["api"])
    assert ((api / "once").read_text(), (api / "always").read_text()) == ("x\n", "x\nx\n")
    assert not (api / "never").exists()


def test_requests_wait_and_one_grant_answers_all_that_it_covers(machine, local):
    ScriptedAgent(machine, rule(edit("new.py")))
    assert run_prompt(local, "Go", each=True, approve="ask").is_pending
    eventually(lambda: [agent.state for agent in agent_status(local).agents] == ["asking", "asking"])

    assert answer_request(local, agent_status(local).requests[0].id, "session").requests == []

    attach(local, Person())
    assert all((local.workspace / repo / "new.py").exists() for repo in ("api", "web"))


def test_stopping_an_agent_withdraws_its_request(machine, local):
    ScriptedAgent(machine, rule(edit("new.py")))
    run_prompt(local, "Go", repos=["api"], approve="ask")

    assert stop_agents(local, ["api"])

    assert agent_status(local).requests == []
    assert [turn.ended.status for turn in local.state().turns.values()] == ["cancelled"]
    assert not (local.workspace / "api/new.py").exists()


def test_writes_over_the_write_scope_are_refused_if_asked_and_otherwise_reported(machine, org, local):
    add_repo(local, org.add("standards"), read_only=True)
    ScriptedAgent(
        machine,
        rule(edit("standards/a.md"), edit("web/by-lead.py"), repo="lead"),
        rule({"run": "touch c.md"}, repo="standards"),
        rule(edit("../web/asked.py"), edit("../web/unasked.py", ask=False), {"run": "touch ../standards/b.md own.py"}),
    )

    [api] = run_prompt(local, "Go", repos=["api"], approve="all").turns
    [lead] = run_prompt(local, "Go", approve="all").turns

    assert api.refused == ["Edit ../web/asked.py: web/asked.py is outside api"]
    assert api.stray_writes == ["standards/b.md", "web/unasked.py"]
    assert (lead.refused, lead.stray_writes) == (["Edit standards/a.md: standards is read-only"], [])
    assert not (local.workspace / "web/asked.py").exists()
    assert (local.workspace / "web/by-lead.py").exists()
    assert run_prompt(local, "Go", repos=["standards"]).turns[0].stray_writes == ["standards/c.md"]


def test_a_users_own_agent_reads_and_writes_through_poly_inside_its_write_scope(machine, local):
    machine.configure(agents={"mine": {"command": [sys.executable, str(Path(__file__).with_name("own_agent.py"))]}})
    api = local.workspace / "api"
    (api / "lines").write_bytes("one\x0c\r\ntwö\r\nthree".encode())
    (api / "shortcut").symlink_to("../web")

    assert run_prompt(local, "lines new/copy", repos=["api"]).succeeded
    [turn] = run_prompt(local, "lines shortcut/copy", repos=["api"], approve="all").turns

    assert (api / "new/copy").read_bytes() == "twö\r\n".encode()
    assert turn.refused == ["Write web/copy: web/copy is outside api"]
    assert not (local.workspace / "web/copy").exists()
