import subprocess
import sys

import pytest

import polyharness
from tests.support.org import write
from tests.support.scripted_agent import ScriptedAgent, rule

pytestmark = pytest.mark.slow


def test_the_api_does_the_main_job_and_answers_as_the_commands_do(machine, org, new_machine, monkeypatch):
    org.add("ui")
    org.add("web", needs=["ui<2"])
    machine.configure(store=org.add_empty("../sessions"))
    ScriptedAgent(machine, rule({"write": "by-agent", "text": "yes"}, "Done."))

    assert polyharness.index(str(org.remotes))["repos"] == 2
    assert list(polyharness.graph().to_networkx().edges) == [("web", "ui")]
    assert polyharness.affected("ui@2.0.0")["direct"] == machine.json("affected", "ui@2.0.0")["direct"]
    session = polyharness.new("blue", affected=["ui@2.0.0"], intent="Make it blue")
    assert [turn["answer"] for turn in polyharness.run("blue", "Go", repos=["ui"])["turns"]] == ["Done."]
    write(session["path"], {"web/by-hand": "yes"})
    link = polyharness.share("blue")["link"]
    assert polyharness.show("blue")["link"] == link

    elsewhere = new_machine("coworker").home.data
    monkeypatch.setenv("POLY_HOME", str(elsewhere))
    assert [repo["uncommitted"] for repo in polyharness.resume(link)["repos"]] == [1, 1]
    with pytest.raises(polyharness.PolyError, match="no session nope"):
        polyharness.run("nope", "Go")


def test_importing_the_package_loads_nothing_slow():
    script = "import sys, polyharness.cli.root, polyharness.cli.sessions.listing; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"pydantic", "networkx", "git", "textual", "acp", "mcp", "httpx"}


def test_only_a_process_that_talks_to_an_agent_loads_the_acp_library():
    modules = ("mcp.server", "supervisor.prompting", "delivery.fix", "delivery.landing.api", "delivery.pulls.api")
    script = f"import sys, {', '.join(f'polyharness.{name}' for name in modules)}; print(*sys.modules)"
    assert "acp" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()
