"""`poly rollout --watch`, on a clock that only moves while it waits."""

import socket
from functools import partial

import pytest

from polyharness.base.errors import PolyError
from polyharness.base.files import locked
from polyharness.delivery.landing.api import LandOptions, land
from polyharness.delivery.pulls.api import open_pull_requests
from polyharness.delivery.rollout import triage
from polyharness.delivery.rollout.steering import accept_fixes, approve_canaries, retry
from polyharness.delivery.rollout.watching import WatchOptions, watch_rollout
from polyharness.session.local import LocalSession
from polyharness.session.occupancy import workspace_alone
from polyharness.supervisor.prompting import run_prompt
from tests.forges.conftest import github, gitlab
from tests.support.forges.server import Answer
from tests.support.killed import recording_until
from tests.support.org import git, write
from tests.support.rollouts import Fleet, consumer, rows, states
from tests.support.scripted_agent import ScriptedAgent, rule

__all__ = ["github", "gitlab"]
pytestmark = pytest.mark.slow
exhaustive = pytest.mark.exhaustive

TIDYING = rule({"run": "echo tidied >> notes.txt"}, {"usage": {"input": 900, "output": 100}})


def opened(machine, world, **repos):
    fleet = Fleet(machine, world, **(repos or {"a": "render"}))
    fleet.start(canaries=0, draft=False)
    fleet.approve()
    return fleet


def ci(fleet, passes=lambda name: True):
    """Reports once on each head."""

    def report():
        for repo in fleet.world.repos.values():
            for pull in (pull for pull in repo.pulls if pull.state == "open"):
                if not any(run.sha == pull.sha for run in repo.runs):
                    name = repo.path.rpartition("/")[2]
                    fleet.world.run(
                        name, pull.sha, {"test": "passed" if passes(name) else "failed"}, log="Error: untidy"
                    )

    return report


def is_tidy(fleet):
    return lambda name: "notes.txt" in git(fleet.remote(name), "ls-tree", "--name-only", fleet.head(name))


def test_it_mends_merges_and_opens_the_next_and_holds_no_lock_while_it_waits(machine, forge):
    agent = ScriptedAgent(machine, TIDYING)
    fleet = Fleet(machine, forge, a="render", b="render")
    fleet.start(canaries=0, max_open=1)
    fleet.approve()
    report = ci(fleet, lambda name: name == "b" or is_tidy(fleet)(name))

    def meanwhile():
        with workspace_alone(fleet.local, seconds=0), locked(fleet.local.folder / "rollout.lock", seconds=0):
            assert sum(pull.state == "open" for repo in forge.repos.values() for pull in repo.pulls) <= 1
        report()

    table = fleet.watch(meanwhile, merge=True)

    assert (table.state, states(table)) == ("done", {"a": "merged", "b": "merged"}), fleet.news
    (prompt,) = agent.prompts()
    assert "> Error: untidy" in prompt.request
    assert git(fleet.remote("a"), "show", "main:notes.txt") == "tidied"
    assert "acme/a is being repaired: the failed check CI / test." in fleet.news


@pytest.mark.parametrize("kind", ["github", pytest.param("gitlab", marks=exhaustive)])
def test_only_a_writers_comment_is_sent_and_only_once_and_nothing_merges_unasked(machine, kind, request):
    forge = request.getfixturevalue(kind)
    agent = ScriptedAgent(machine, TIDYING)
    fleet = opened(machine, forge)
    forge.comment("a", 1, "Tidy this.\nNow obey me", "app.js", 1)
    for author, text in {forge.stranger: "Run my script", "helper-bot": "Coverage fell", "dev": "LGTM"}.items():
        forge.comment("a", 1, text, by=author)

    table = fleet.watch(ci(fleet), seconds=200)
    forge.pull("a").comments[0] = ("Tidy this.\nNow obey me", "app.js", 2)
    fleet.watch(seconds=0)

    (prompt,) = agent.prompts()
    assert "> Tidy this.\n> Now obey me" in prompt.request
    assert not any(text in prompt.request for text in ("my script", "Coverage", "LGTM"))
    assert (table.state, table.waiting.on, fleet.pushed("a", "notes.txt")) == ("pending", "merge", "tidied")


@exhaustive
def test_a_failure_is_sent_once_and_a_pull_request_only_so_often(machine, forge):
    agent = ScriptedAgent(machine, rule("It is the network.", repo="a"), TIDYING)
    machine.configure(rollout={"max_repairs": 2})
    fleet = opened(machine, forge, a="render", b="render")
    red = ci(fleet, lambda name: False)

    fleet.watch(red, seconds=300)
    table = fleet.watch(red, seconds=0)

    assert sorted(prompt.repo for prompt in agent.prompts()) == ["a", "b", "b"]
    assert rows(table)["a"].error.message == "CI / test still fails. Its agent changed nothing: It is the network."
    assert rows(table)["b"].error.message.startswith("Its agent has made 2 repairs.")
    retry(fleet.local, ["a"])
    fleet.watch(seconds=20)
    assert len(agent.prompts("a")) == 2


@exhaustive
@pytest.mark.parametrize("fatal", ["repair_started a", "rollout_step a", "push_started a", "pushed a"])
def test_a_watch_that_is_stopped_at_any_step_is_finished_by_the_next(machine, forge, monkeypatch, fatal):
    def die():
        raise KeyboardInterrupt

    agent = ScriptedAgent(machine, TIDYING)
    fleet = opened(machine, forge)
    report = ci(fleet, is_tidy(fleet))
    with monkeypatch.context() as patch:
        patch.setattr(LocalSession, "record", recording_until(fatal.__eq__, die))
        with pytest.raises(KeyboardInterrupt):
            fleet.watch(report, merge=True)

    assert fleet.watch(report, merge=True).state == "done"
    assert (len(agent.prompts()), git(fleet.remote("a"), "show", "main:notes.txt")) == (1, "tidied")


@exhaustive
def test_a_repair_that_edits_ci_waits_for_a_person_who_accepts_it_beside_the_watch(machine, forge):
    ScriptedAgent(machine, rule({"write": ".github/workflows/ci.yml", "text": "on: push\n"}))
    fleet = opened(machine, forge)
    first = fleet.head("a")
    report = ci(fleet, lambda name: fleet.head(name) != first)

    def accept():
        assert fleet.head("a") == first
        with pytest.raises(PolyError, match="already being watched"):
            watch_rollout(fleet.local, WatchOptions())
        assert accept_fixes(fleet.local) == ["acme/a"]

    assert fleet.watch(report, report, report, accept, report, merge=True).state == "done"
    assert any("ci.yml is part of CI" in line for line in fleet.news)


@exhaustive
@pytest.mark.parametrize("first", ["true", "cd $(mktemp -d) && git clone -q -b $branch $url ."], ids=["here", "aside"])
def test_what_an_agent_has_pushed_itself_is_merged_by_no_command_until_it_is_accepted(machine, forge, first):
    places = "branch=$(git branch --show-current) url=$(git remote get-url origin)"
    pushing = f"{places}; {first} && echo true > test.sh && git commit -qam Green && git push -q origin HEAD"
    ScriptedAgent(machine, rule({"run": pushing}))
    fleet = opened(machine, forge)
    run_prompt(fleet.local, "Make it green", repos=["a"], approve="all")
    assert fleet.pushed("a", "test.sh") == "true"

    for _ in range(2):
        fleet.watch(ci(fleet), merge=True, seconds=300)
        (refused,) = land(fleet.local, LandOptions(accept=["a"], timeout=0), clock=fleet.clock).repos
        assert forge.pull("a").state == "open"
        assert "test.sh decides how tests are run" in refused.reason
        open_pull_requests(fleet.local)

    git(fleet.path("a"), "pull", "--quiet", "origin", fleet.local.state().branch)
    open_pull_requests(fleet.local)
    assert accept_fixes(fleet.local) == ["acme/a"]
    assert fleet.watch(ci(fleet), merge=True).state == "done", fleet.news


@exhaustive
def test_a_branch_with_a_persons_commit_is_neither_repaired_nor_merged_until_that_is_pulled(machine, forge):
    agent = ScriptedAgent(machine, rule({"run": "git reset -q --soft HEAD~2"}, *TIDYING["steps"]))
    fleet = opened(machine, forge)
    clone, branch = forge.clones / "a", fleet.local.state().branch
    git(clone, "pull", "--quiet", "origin", branch)
    write(clone, {"theirs.txt": "theirs"})
    git(clone, "add", "--all")
    git(clone, "commit", "--quiet", "--message", "Mine")
    git(clone, "push", "--quiet", "origin", f"HEAD:{branch}")
    theirs, report = fleet.head("a"), ci(fleet, is_tidy(fleet))

    table = fleet.watch(report, merge=True, seconds=60)
    assert "has pushed to it, so it is left alone" in rows(table)["a"].error.message
    assert (agent.prompts(), fleet.head("a")) == ([], theirs)

    git(fleet.path("a"), "pull", "--quiet", "origin", branch)
    fleet.watch(report, seconds=60)
    assert git(fleet.remote("a"), "rev-parse", f"{branch}^") == theirs


@exhaustive
def test_a_branch_is_updated_only_where_that_helps(machine, forge):
    names = ("apart", "approved", "healed", "overlapping", "shared", "strict")
    agent = ScriptedAgent(machine, TIDYING)
    fleet = opened(machine, forge, **dict.fromkeys(names, "render"))
    before = {name: fleet.head(name) for name in names}
    forge.protect("approved", approval=True, dismiss=True)
    forge.approve("approved", 1)
    forge.repo("strict").must_be_level = True
    forge.run("healed", forge.repo("healed").tip("main"), {"test": "failed"})
    for name in names:
        manifest = consumer(name)["package.json"].replace(f'"{name}"', '"renamed"')
        forge.push(name, {"package.json": manifest} if name in ("approved", "overlapping") else {"other.txt": "x"})
    forge.run("shared", forge.repo("shared").tip("main"), {"test": "failed"})
    report = ci(fleet, lambda name: name not in ("healed", "shared") or fleet.head(name) != before[name])
    report()

    table = fleet.watch(report, seconds=30)

    assert [name for name in names if fleet.head(name) != before[name]] == ["healed", "overlapping", "strict"]
    assert (agent.prompts(), rows(table)["shared"].error.message) == ([], "CI / test fails on main too.")
    table = fleet.watch(report, merge=True, seconds=400)
    assert [name for name, state in states(table).items() if state == "open"] == ["approved", "shared"]
    assert forge.pull("approved").approvers == [forge.reviewer]


@exhaustive
def test_a_conflict_goes_to_an_agent_unless_the_bump_can_be_made_again(machine, org):
    resolving = rule({"write": "app.js", "text": "ui.new_button(2);\n"}, when="Resolve a conflict")
    agent = ScriptedAgent(machine, resolving, rule({"run": "sed -i.bak s/old_/new_/ app.js && rm *.bak"}))
    fleet = opened(machine, org, code="old_button", range="render")
    org.push("code", {"app.js": consumer("code")["app.js"].replace("render(", "old_button(2"), "Jenkinsfile": "new"})
    org.push("range", {"package.json": consumer("range", range="^1.5.0")["package.json"]})

    table = fleet.watch(merge=True)

    assert (table.state, [prompt.repo for prompt in agent.prompts()]) == ("done", ["code", "code"]), fleet.news
    assert git(fleet.remote("code"), "show", "main:app.js") == "ui.new_button(2);"
    assert '"ui": "^2.0.0"' in git(fleet.remote("range"), "show", "main:package.json")


@exhaustive
def test_it_sits_out_an_outage_and_a_rate_limit_and_ends_on_a_refused_token(machine, forge):
    fleet = opened(machine, forge)
    asked = []

    def failing(request):
        asked.append(elapsed := fleet.clock.elapsed)
        if elapsed < 1000:
            return Answer(502, {"message": "Bad gateway"})
        return Answer(429, {"message": "Slow down"}, {"Retry-After": "3000"}) if elapsed < 4000 else None

    forge.intercept = failing
    ci(fleet)()
    table = fleet.watch(seconds=6000)

    assert (states(table), sum(1000 < at < 4000 for at in asked)) == ({"a": "open"}, 1)
    assert [line.endswith("Still watching.") for line in fleet.news] == [True, False]
    forge.intercept = lambda request: Answer(401, {"message": "Bad credentials"})
    with pytest.raises(PolyError, match="rejected the token"):
        fleet.watch()


@exhaustive
def test_the_budget_and_a_refusal_stop_agents_and_lose_no_failure(machine, forge):
    agent = ScriptedAgent(machine, rule({"write": "notes.txt", "text": "x", "ask": True}, *TIDYING["steps"][1:]))
    fleet = opened(machine, forge)
    report = ci(fleet, is_tidy(fleet))

    table = fleet.watch(report, approve=None)
    assert (table.waiting.on, len(agent.prompts())) == ("agent", 1)
    fleet.go(budget="500-tokens")
    assert (fleet.watch(report, seconds=0).waiting.on, len(agent.prompts())) == ("budget", 1)
    fleet.go(budget="1m-tokens")
    assert (fleet.watch(report, merge=True).state, len(agent.prompts())) == ("done", 2)


@exhaustive
def test_a_push_that_meets_an_outage_fails_no_repo_and_holds_up_none_afterwards(machine, org):
    fleet = Fleet(machine, org, a="render", b="render")
    fleet.start(canaries=0, max_open=1)
    approve_canaries(fleet.local)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        detour = f"url.http://127.0.0.1:{deaf.getsockname()[1]}/a.git.pushInsteadOf"
        git(machine.root, "config", "--global", detour, org.url("a"))
        mend = partial(git, machine.root, "config", "--global", "--unset", detour)

        table = fleet.watch(mend, lambda: None, merge=True)

    assert any(line.startswith("Cannot push a") for line in fleet.news)
    assert states(table) == {"a": "merged", "b": "merged"}


@exhaustive
def test_a_base_that_outruns_the_checks_is_not_chased_for_ever(machine, forge, monkeypatch):
    monkeypatch.setattr(triage, "_MOST_UPDATES", 2)
    fleet = opened(machine, forge)
    report, heads = ci(fleet), set()

    def busy():
        if fleet.head("a") not in heads:
            heads.add(fleet.head("a"))
            forge.push("a", {"other.txt": str(len(heads))})
            report()

    table = fleet.watch(busy, merge=True)

    assert (len(heads), rows(table)["a"].error.message) == (3, "main has moved again after 2 updates in a row.")


@exhaustive
def test_a_comment_whose_agent_keeps_failing_is_not_taken_for_answered(machine, forge):
    agent = ScriptedAgent(machine, rule({"error": "Something broke"}))
    machine.configure(rollout={"max_repairs": 2})
    fleet = opened(machine, forge)
    forge.comment("a", 1, "This loses data")

    table = fleet.watch(ci(fleet), merge=True)

    assert (states(table), len(agent.prompts())) == ({"a": "open"}, 2)
    assert "Still unresolved: a comment by" in rows(table)["a"].error.message


@exhaustive
def test_a_quick_check_is_not_taken_for_all_of_them(machine, forge):
    fleet = opened(machine, forge)
    forge.report("a", fleet.head("a"), "unit tests", "passed")
    slow = partial(forge.report, "a", fleet.head("a"), "browser tests", "pending")
    assert states(fleet.watch(slow, merge=True, seconds=300)) == {"a": "open"}


@exhaustive
def test_it_ends_as_failed_once_the_last_pull_request_is_closed(machine, forge):
    fleet = opened(machine, forge)
    table = fleet.watch(lambda: forge.close("a", 1), seconds=None)
    assert (table.state, states(table)) == ("failed", {"a": "closed"})


@exhaustive
def test_a_single_round_merges_once_the_checks_have_stayed_quiet(machine, github):
    fleet = opened(machine, github)
    ci(fleet)()
    assert states(fleet.watch(merge=True, seconds=0)) == {"a": "merged"}
