"""The whole product as one story: three people, three real agents on a scripted model, and a real Gitea."""

from pathlib import Path

import pytest

from polyharness.demo.story import BUG, INTENT, QUESTION
from tests.support.demo import DECISION, REPOS, add_demo_repos, teach_demo_script
from tests.support.org import git
from tests.support.outside_ci import OutsideCi
from tests.support.real_agents import install_agent

LINE = '    variant = "primary" if primary else variant'
RELEASING = {"release": 'git tag "v$POLY_VERSION" && git push origin "v$POLY_VERSION"', "released_by": "tag"}
UPSTREAMS = {"ui": [], "module-one": ["ui"], "module-two": ["ui"], "platform": ["ui", "module-one", "module-two"]}


class Person:
    """Remembers every word that they type."""

    def __init__(self, machine, agent, model, store):
        self.machine, self.typed = machine, []
        install_agent(machine, agent, model)
        machine.env["PIP_NO_INDEX"] = "1"
        machine.configure(store=store, auto_share=False, repos={"*": RELEASING})

    def runs(self, command, *arguments, **options):
        self.typed += map(str, arguments)
        return self.machine.json(command, *arguments, **options)


def short(name):
    return name and name.partition("/")[2]


def by_repo(answer, field):
    return {short(repo.get("repo") or repo["name"]): repo[field] for repo in answer["repos"]}


def against_what_has_landed(gitea, name):
    clones = "".join(f"git clone -q {gitea.url(one)} .deps/{one} && " for one in UPSTREAMS[name])
    return f"{clones}PYTHONPATH={':'.join(f'.deps/{one}' for one in UPSTREAMS[name])} python -m unittest"


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.exhaustive
def test_a_change_is_explained_once_mended_landed_by_a_coworker_and_found_again(machine, new_machine, gitea, model):
    add_demo_repos(gitea)
    gitea.add("infra", {"README.md": "Terraform for the cluster."})
    store = gitea.add_empty("sessions")
    for name in REPOS:
        gitea.protect(name, checks=["test", "poly/gate"], squash_only=name == "ui")
    ci = OutsideCi(gitea, machine, {name: against_what_has_landed(gitea, name) for name in REPOS})
    teach_demo_script(model)

    # One person says it once. poly picks the repos, and the agents change them.
    author = Person(machine, "claude", model, store)
    author.runs("index", f"gitea:{gitea.host}/{gitea.name}")
    session = author.runs("new", "variants", "--intent", INTENT, "--no-launch")
    here = session["path"]
    assert set(by_repo(session, "path")) == set(REPOS)
    turns = author.runs("run", "--approve", "edits", "Go ahead.", cwd=here)["turns"]
    assert {(short(turn["repo"]), turn["status"]) for turn in turns} == {(name, "done") for name in (None, *REPOS)}
    assert all(git(path, "status", "--short") for path in by_repo(session, "path").values())
    roles = ["You lead one change", *(f"You work in {gitea.name}/{name}," for name in REPOS)]
    assert [role for role in roles if not model.saw(role, INTENT, agent="claude")] == []

    # module-one fails against the new ui, and it is ui that has to be fixed.
    verified = author.runs("verify", cwd=here, code=1)
    verdicts = by_repo(verified, "verdict")
    assert (verdicts["ui"], verdicts["module-one"], verdicts["module-two"]) == ("pass", "upstream_break", "pass")
    assert by_repo(verified, "owners")["module-one"] == [f"{gitea.name}/ui"]
    fixed = author.runs("fix", "--approve", "edits", cwd=here)
    assert [[short(turn["repo"]) for turn in one["turns"]] for one in fixed["rounds"]] == [["ui"]]
    assert model.saw("Fix this failure", "test_paying_is_the_primary_action", "TypeError")
    assert by_repo(fixed, "verdict") == dict.fromkeys(REPOS, "pass")
    for module in ("module-one", "module-two"):
        candidate = by_repo(fixed, "experiments")[module][0]
        assert (candidate["cached"], [proof["proven"] for proof in candidate["link_proof"]]) == (False, [True])
    link = author.runs("share", cwd=here)["link"]
    author.runs("stop", cwd=here)

    # A coworker, with another agent on another machine, asks why and lands it.
    coworker = Person(new_machine("coworker"), "codex", model, store)
    gitea.sign_in(coworker.machine)
    there = coworker.runs("resume", link, "--agent", "codex", "--trust", "--no-launch")["path"]
    assert coworker.machine.poly("diff", cwd=there).stdout == machine.poly("diff", cwd=here).stdout
    (turn,) = coworker.runs("run", QUESTION, cwd=there)["turns"]
    assert (turn["agent"], turn["status"]) == ("codex", "done")
    asked = [request for request in model.requests if request.agent == "codex"]
    assert (INTENT in asked[0].text, DECISION in asked[0].text, DECISION in asked[-1].results[-1]) == (True,) * 3
    coworker.runs("pr", "--yes", cwd=there)
    ci.check_pull_requests()
    states = by_repo(coworker.runs("ci", cwd=there, code=8), "state")
    assert states == dict.fromkeys(REPOS, "passed") | dict.fromkeys(("module-one", "module-two"), "waiting_on_upstream")
    waves = ci.land(machine=coworker.machine, session="variants")["waves"]
    assert [list(map(short, wave)) for wave in waves] == [["ui"], ["module-one", "module-two"], ["platform"]]
    for name in REPOS:
        assert [pull["merged"] for pull in gitea.api("GET", name, "/pulls?state=all")] == [True]
        assert ci.passes(name, "main")
    coworker.runs("stop", cwd=there)

    # A third person has only a line of code, in a squashed commit.
    newcomer = Person(new_machine("newcomer"), "opencode", model, store)
    gitea.sign_in(newcomer.machine)
    git(newcomer.machine.root, "clone", "--quiet", gitea.url("ui"))
    line = (newcomer.machine.root / "ui/ui/__init__.py").read_text().splitlines().index(LINE) + 1
    (found,) = newcomer.runs("blame", f"ui/ui/__init__.py:{line}")["sessions"]
    assert (found["id"], found["intent"], found["decisions"]) == (session["id"], INTENT, [DECISION])
    opening = ("--ref", found["id"], "--repo", gitea.url("ui"), "--intent", BUG, "--trust", "--no-launch")
    later = newcomer.runs("new", *opening)["path"]
    (turn,) = newcomer.runs("run", "--repo", "ui", "--approve", "edits", "Fix the bug.", cwd=later)["turns"]
    assert (turn["agent"], turn["status"]) == ("opencode", "done")
    assert model.saw(BUG, INTENT, DECISION, agent="opencode")
    assert "test_a_variant_wins_over_the_flag" in Path(later, "ui/tests/test_button.py").read_text()
    assert by_repo(newcomer.runs("verify", cwd=later), "verdict") == {"ui": "pass"}
    newcomer.runs("stop", cwd=later)

    assert sum(INTENT in words for one in (author, coworker, newcomer) for words in one.typed) == 1
    assert [request.agent for request in model.requests if INTENT not in request.text] == []
    assert {request.agent for request in model.requests} == {"claude", "codex", "opencode"}
    assert [one.machine.processes() for one in (coworker, newcomer)] == [[], []]
