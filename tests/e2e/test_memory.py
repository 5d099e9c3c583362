"""Memory through the installed command."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.memory import claude_history, record, share_a_store, write_records
from tests.support.org import git
from tests.support.scripted_agent import ScriptedAgent, rule

pytestmark = pytest.mark.slow

LESSON = "The upload gateway allows five retries at most"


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


def test_a_lesson_reaches_a_coworkers_agent_and_their_line_leads_back_to_them(machine, new_machine, org):
    bob = new_machine("bob")
    share_a_store(machine, bob)
    url = org.add("api")
    lesson = machine.json("lesson add", LESSON, "--evidence", "Incident 12")["id"]

    agent = ScriptedAgent(bob, rule({"write": "client.py", "text": "retries = exponential_backoff(5)\n"}, "Done."))
    opened = bob.json(
        "new", "--repo", url, "--intent", "Add retries for the upload gateway", "--no-setup", "--no-launch"
    )
    bob.poly("run", "-s", opened["id"], "--repo", "api", "Go on")
    assert f'> "{LESSON}"' in agent.prompts()[0].context
    assert [one["lesson"] for one in bob.json("lesson given", "-s", opened["id"])["given"]] == [lesson]
    assert bob.json("stats")["tokens"]["lessons"] > 0
    bob.poly("share", "-s", opened["id"])

    org.push("api", {"client.py": "retries = exponential_backoff(5)\n"}, "Squashed")
    machine.poly("sync")
    assert "Add retries for the upload gateway" in machine.poly("blame", "client.py:1", cwd=org.clones / "api").stdout
    corrected = machine.json("lesson correct", lesson[:6], "It allows three")
    assert [one["id"] for one in corrected["given_wrong"]] == [opened["id"]]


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


def test_a_hub_that_fails_is_asked_once_and_search_goes_on_by_keywords(machine):
    asked = []

    class Down(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(502)

    with HTTPServer(("127.0.0.1", 0), Down) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        online = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_OFFLINE": "0"}
        first = machine.poly("import", "--records", write_records(machine, record("1", "Retry uploads")), env=online)
        second = machine.poly("search", "uploads", env=online)
        hub.shutdown()
    assert "could not be downloaded" in first.stderr
    assert ("Retry uploads" in second.stdout, second.stderr) == (True, "")
    assert len(asked) == 1
