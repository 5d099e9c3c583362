"""Memory through the installed command."""

import pytest

from tests.support.memory import claude_history, record, write_records
from tests.support.org import git
from tests.support.scripted_agent import ScriptedAgent, rule

pytestmark = pytest.mark.slow


def test_imported_records_are_searched_by_their_own_ids(machine):
    records = write_records(machine, record("PAY-12", "Retry \x1b[2Juploads", "The gateway drops some."))
    first = machine.poly("import", "--records", records)
    assert (first.stdout, first.stderr.count("keywords only")) == ("records: 1 added\n", 1)

    [hit] = machine.json("search", "--limit", "5", "--", '-gateway "uploads" AND*')["results"]
    assert {"id", "kind", "title", "repos", "score", "snippet"} <= hit.keys()
    assert (hit["id"], hit["repos"], hit["snippet"]) == ("PAY-12", ["acme/api"], "The gateway drops some.")
    piped = machine.poly("search", stdin="gateway drops")
    assert ("\\x1b[2Juploads" in piped.stdout, "--show PAY-12" in piped.stdout, piped.stderr) == (True, True, "")
    assert machine.poly("search", "sourdough").stdout.startswith("Nothing found in 1 document.")
    assert machine.json("search", "-")["results"] == []
    assert machine.json("repos", "gateway uploads")["repos"][0]["name"] == "acme/api"
    assert "not a date" in machine.json("search", "x", "--since", "tuesday", code=2)["error"]["message"]


def test_an_imported_conversation_goes_on_with_another_agent_in_the_same_checkout(machine, org):
    org.add("api")
    claude_history(machine, org.clones / "api", [("Why is the queue slow?", "Its index is missing.")])
    agent = ScriptedAgent(machine, rule("Added."))
    assert machine.poly("import").stdout.splitlines()[:2] == ["claude: 1 added", "codex: nothing found"]
    [hit] = machine.json("search", "slow queue")["results"]
    opened = machine.json("import", "--continue", hit["id"], "--agent", agent.name)
    machine.poly("run", "-s", opened["id"], "Add it")
    assert "Its index is missing." in agent.prompts()[0].context
    assert git(opened["repos"][0]["path"], "rev-parse", "--show-toplevel") == str(org.clones / "api")
