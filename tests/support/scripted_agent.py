"""The product's scripted ACP agent, set up on a test's machine. CONTRIBUTING.md lists the steps."""

import json
import sys
import time
from types import SimpleNamespace

from polyharness.base.files import write_atomically


def rule(*steps, when="", repo=None):
    """`when` is text in the request, and `repo` a checkout's folder or "lead". A step that is a string is said."""
    steps = [{"say": step} if isinstance(step, str) else step for step in steps]
    return {"when": when, "steps": steps} | ({"repo": repo} if repo else {})


class ScriptedAgent:
    """Configures itself as the agent `name`, and by default as the machine's default agent."""

    def __init__(self, machine, *rules, name="script", default=True, **script):
        self.name = name
        self.file = machine.root / f"{name}.json"
        self._record = machine.root / f"{name}-prompts.jsonl"
        self.script(*rules, **script)
        command = [sys.executable, "-P", "-m", "polyharness.agents.scripted", str(self.file)]
        machine.configure(agents={name: {"command": command}}, **({"default_agent": name} if default else {}))

    def script(self, *rules, **script):
        """The first rule that matches is played. A running agent follows the new script from its next turn."""
        write_atomically(self.file, json.dumps({"record": str(self._record), "rules": rules, **script}))

    def prompts(self, repo=None):
        """What it was sent: each has `repo`, `request`, `context` (the brief), `session`, `model` and `pid`."""
        lines = self._record.read_text().splitlines() if self._record.exists() else []
        prompts = [SimpleNamespace(**json.loads(line)) for line in lines]
        return [prompt for prompt in prompts if repo in (None, prompt.repo)]


def eventually(condition, seconds=90):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value
