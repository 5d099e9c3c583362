from polyharness.mcp.caller import Caller
from tests.support.delivery import Change
from tests.support.mcp import Tools


def test_pull_requests_are_opened_only_if_the_person_agrees(machine, forge, monkeypatch):
    change = Change(machine, forge, ui=[])
    tools = Tools(machine.home, change.local)
    assert tools("open_prs") == "No repo has changed."
    change.edit("ui")
    monkeypatch.setattr(Caller, "confirm", lambda self, title, detail: False)
    assert "did not agree" in tools("open_prs", fails=True)
    assert forge.repo("ui").tip(change.branch) is None

    asked = []
    monkeypatch.setattr(Caller, "confirm", lambda self, title, detail: not asked.append(detail))
    assert "/acme/ui/pull/1" in tools("open_prs", message="Edit the work")
    assert all(text in asked[0] for text in ("work.txt", "Edit the work"))

    forge.run("ui", change.head("ui"), {"test": "failed"}, log="E   assert 1 == 2")
    agent = Tools(machine.home, change.local, repo="acme/ui")
    assert "open_prs" not in agent.offered()
    status = agent("ci_status")
    assert (status.startswith("Result: failed\nacme/ui: failed"), status.endswith("with ci_log.")) == (True, True)
    assert agent("ci_log", repo="ui").endswith("> CI / test\n> E   assert 1 == 2")
