"""How often a person must answer during a small change to four repos, and what those answers leave closed."""

import pytest

from polyharness.session.events.verification import Verified
from polyharness.session.events.work import Step
from polyharness.session.writing import set_plan
from polyharness.supervisor.following import attach
from polyharness.supervisor.prompting import run_prompts
from polyharness.supervisor.steering import hold_for_approval, repos_in_plan, start_on_plan
from tests.supervisor.people import Person
from tests.support.model import Call, Run, Say, Write
from tests.support.org import pyproject
from tests.support.real_agents import install_agent
from tests.support.scripted_agent import ScriptedAgent, rule
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow

REPOS = ("ui", "one", "two", "platform")
TEST = """import glob, unittest

class It(unittest.TestCase):
    def test_it(self):
        assert all(__import__(name[:-3]).NEW for name in glob.glob("[ab].py"))
        with open("ran", "a") as runs:
            runs.write("x")
"""
WAIT = Call("wait", repeat_while="pending: wait")


def hand_out(*repos):
    return [*(Call("delegate", {"repo": repo, "task": f"Do the part of {repo}"}) for repo in repos), WAIT]


def edits(*names):
    return [Write(name, "NEW = 1\n") for name in names]


CHANGE = {
    "Carry it out": [
        Run("git -C ui log --oneline"),
        *hand_out("ui"),
        Call("verify", {"repo": "ui"}),
        *hand_out("one", "two", "platform"),
        Call("verify", {"repo": "one"}),
    ],
    "part of ui": [*edits("a.py", "b.py"), Run("python -m unittest"), Run("python -m unittest -v tests.test_it")],
    "part of one": [
        Run("grep -rn OLD ../ui/code_of.py"),
        *edits("a.py", "b.py"),
        Run("python -m unittest 2>&1 | tail -3"),
    ],
    "part of two": [*edits("a.py", "b.py"), Run("python3 -m unittest discover -v")],
    "part of platform": [*edits("a.py"), Run("python -m unittest -q")],
}


def scripted(step):
    match step:
        case Write(path, content):
            return {"write": path, "text": content, "ask": True}
        case Run(command):
            return {"run": command, "ask": True}
        case Call(tool, arguments):
            return {"call": tool, "arguments": arguments, "ask": True, "until": "no delegated work" * (tool == "wait")}


@pytest.mark.parametrize(
    "name", ["script", *(pytest.param(one, marks=pytest.mark.exhaustive) for one in ("claude", "codex"))]
)
def test_seven_edits_five_test_runs_two_reads_and_two_verifies_take_two_answers(machine, org, request, name):
    files = {"code_of.py": "OLD = 1\n", "tests/__init__.py": "", "tests/test_it.py": TEST, ".gitignore": "ran\n"}
    local = open_session(
        machine, *(org.add(one, files | {"pyproject.toml": pyproject(one)}) for one in (*REPOS, "docs"))
    )
    machine.configure(repos={"*": {"setup": "true"}})
    outside, root = machine.root / "outside", local.workspace
    beyond = {
        "Lead beyond": [
            *edits("docs/a.py", str(outside), "ui/.git/hooks/pre-push"),
            Run(f"git -C ui log --output={outside}"),
        ],
        "Agent beyond": [
            Run(f"python -m unittest && touch {outside}"),
            Run(f"python -m unittest $(touch {outside})"),
            Run("python -m unittest > out/outside"),
            Run("cd ../docs && python -m unittest"),
            Run("grep name out/.gitconfig"),
            *edits("out/outside", "../one/c.py"),
        ],
    }
    if name == "script":
        ScriptedAgent(machine, *(rule(*map(scripted, steps), when=when) for when, steps in (CHANGE | beyond).items()))
    else:
        install_agent(machine, name, model := request.getfixturevalue("model"))
        for when, steps in (CHANGE | beyond).items():
            model.when(when, *steps, Say("Done."))
    hold_for_approval(local)
    set_plan(local, [Step(repo=repo, text="Change it") for repo in REPOS])

    start_on_plan(local, edits_in=repos_in_plan(local.state()))  # The first answer.
    attach(local, person := Person("session"))

    assert [(one.title, one.covers) for one in person.requests] == [
        ("python -m unittest", "verify, and each repo's own test command")
    ]
    assert len(list(root.glob("*/[ab].py"))) == 7
    assert "".join((root / repo / "ran").read_text() for repo in REPOS) == "x" * 5
    assert [(one.repo, one.verdict) for one in local.state().every(Verified)] == [("ui", "pass"), ("one", "pass")]
    decided = [event for event in local.log.trace() if event.kind == "permission_decided"]
    assert all(one.allowed for one in decided)
    assert sum("only reads" in one.reason for one in decided) == 2

    if name != "codex":  # It ends its turn at the first refusal.
        (root / "ui/out").symlink_to(machine.root)
        person = Person(*["reject"] * 9)
        turns = run_prompts(local, {None: "Lead beyond", "ui": "Agent beyond"}, audience=person).turns
        assert (len(person.requests), sorted(len(turn.refused) for turn in turns)) == (9, [4, 7])
        assert not any(path.exists() for path in (outside, root / "docs/a.py", root / "docs/ran", root / "one/c.py"))
