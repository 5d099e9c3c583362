"""One prompt to the lead changes a backend's API and its frontend, with three real agents."""

import subprocess
import sys

import pytest

from tests.support.model import Call, Read, Say, Write
from tests.support.real_agents import install_agent

API = 'def get_user():\n    return {"name": "Ada"}\n'
PAGE = 'from api import get_user\n\nprint("Hello,", get_user()["name"])\n'


@pytest.mark.slow
def test_one_prompt_to_the_lead_changes_an_api_and_its_frontend(machine, model, org):
    for agent in ("claude", "codex"):
        install_agent(machine, agent, model)
    machine.configure(default_agent="claude", repos={"frontend": {"agent": "codex"}})
    backend, frontend = org.add("backend"), org.add("frontend", needs=["backend"])
    org.push("backend", {"api.py": API})
    org.push("frontend", {"page.py": PAGE})
    session = machine.json("new", "--repo", backend, "--repo", frontend, "--no-setup", "--no-launch")
    steps = [{"repo": "backend", "text": "Rename the field"}, {"repo": "frontend", "text": "Follow the rename"}]
    model.when(
        "Users have a display name",
        Read("backend/api.py"),
        Call("set_plan", {"steps": steps, "breaking": ["backend"]}),
        Call("delegate", {"repo": "backend", "task": "Do your step of the API"}),
        Call("wait", repeat_while="pending"),
        Call("delegate", {"repo": "frontend", "task": "Do your step of the page"}),
        Call("wait", repeat_while="pending"),
        Call("set_summary", {"text": "The field is display_name everywhere."}),
        Say("Both repos are changed."),
    )
    model.when(
        "your step of the API",
        Read("../frontend/page.py"),
        Write("api.py", API.replace("name", "display_name")),
        Say("It is display_name."),
    )
    model.when(
        "your step of the page", Write("page.py", PAGE.replace("name", "display_name")), Say("The page follows.")
    )

    run = machine.json("run", "Users have a display name now", "-s", session["id"], "--approve", "edits")

    assert {(turn["repo"], turn["agent"], turn["status"], turn["answer"]) for turn in run["turns"]} == {
        (None, "claude", "done", "Both repos are changed."),
        ("backend", "claude", "done", "It is display_name."),
        ("frontend", "codex", "done", "The page follows."),
    }
    assert not any(turn["refused"] for turn in run["turns"])
    api_folder, page_folder = (repo["path"] for repo in session["repos"])
    page = subprocess.run(
        [sys.executable, "page.py"], cwd=page_folder, env={"PYTHONPATH": api_folder}, capture_output=True
    )
    assert page.stdout == b"Hello, Ada\n"
    assert machine.poly("diff", "-s", session["id"]).stdout.count('"display_name"') == 2

    # Nobody explained twice: the frontend's agent was told the intent, the plan and what had changed upstream.
    told = model.saw("Users have a display name now", "Follow the rename", "api.py", agent="codex")
    assert "delegate" not in told.poly_tools
    assert "note" in told.poly_tools
    assert {"It is display_name.", "The page follows."} <= set("\n".join(model.requests[-1].results).splitlines())
    assert machine.json("show", session["id"])["summary"] == "The field is display_name everywhere."
