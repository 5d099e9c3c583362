"""Verdicts from the comparison of contracts, and all that shows or obeys them."""

import pytest

from polyharness.base.files import remove_tree
from polyharness.brief.compose import build_brief
from polyharness.contracts.api import affected_by, impact_of, skews
from polyharness.delivery.fix import fix
from polyharness.indexing.api import index
from polyharness.lifecycle.membership import add_repo
from polyharness.repos.heads import shallow_copies
from polyharness.session.events.verification import Verified
from polyharness.session.events.work import PlanSet
from polyharness.verify.api import verify
from polyharness.verify.change import Change
from polyharness.verify.contracts import judged_by_contracts
from polyharness.verify.report import RepoVerdict
from polyharness.verify.status import verdict_statuses
from polyharness.verify.subjects import session_subjects
from polyharness.verify.tasks import tasks_from
from polyharness.workspace.changes import working_trees
from tests.support.mcp import Tools
from tests.support.org import pyproject, write
from tests.support.scripted_agent import ScriptedAgent, rule
from tests.support.sessions import open_session

APP = """\
from fastapi import FastAPI
app = FastAPI()

@app.get("/orders")
def orders():
    return []

@app.get("/invoices")
def invoices():
    return {}
"""
CALL = "export const orders = () => fetch(`${ORDERS_URL}/orders`)\n"
RENAMED = {"app.py": APP.replace('"/orders"', '"/purchases"')}
ADAPTED = {"api.js": CALL.replace("/orders", "/purchases")}
REPOS = {
    "orders": {"app.py": APP},
    "web": {"api.js": CALL},
    "lib": {"pyproject.toml": pyproject("lib"), "lib.py": "old = kept = 1\n"},
    "app": {"pyproject.toml": pyproject("app", needs=["lib<2"]), "app.py": "from lib import old\n"},
}


class Work:
    """A session whose repos all pass their own tests."""

    def __init__(self, machine, org, *inside, indexed=()):
        urls = {name: org.add(name, REPOS[name]) for name in (*inside, *indexed)}
        cheap = {"setup": "true", "test": "true"}
        machine.configure(repos={"*": cheap, "app": {"link": "true", "link_proof": "true"}})
        if indexed:
            index(machine.home, [str(org.remotes)])
        self.local = open_session(machine, *(urls[name] for name in inside))

    def edit(self, **edits):
        for name, files in edits.items():
            write(self.local.workspace / name, files)

    def declare(self, name):
        self.local.record(PlanSet(breaking=[name]))

    def verify(self):
        return {one.repo: one for one in verify(self.local).repos}

    def judge(self, *verdicts):
        """As if the experiments had given these verdicts."""
        session = self.local.state()
        change = Change.read(self.local.home, session_subjects(self.local, session), session.plan.breaking)
        return judged_by_contracts(self.local, session, change, verdicts)

    def is_current(self, name):
        session = self.local.state()
        return verdict_statuses(self.local.home, session, self.local.checkouts(session))[name].current


@pytest.fixture
def work(machine, org):
    return Work(machine, org, "orders", "web")


def test_a_repo_that_joins_outdates_only_the_verdicts_that_it_could_bear_on(machine, org):
    work = Work(machine, org, "web", "app")
    trees = working_trees(work.local.checkouts(work.local.state()))
    for name, other in (("web", "app"), ("app", "web")):
        work.local.record(Verified(repo=name, verdict="pass", reason="", trees={name: trees[name]}, unrelated=[other]))

    add_repo(work.local, org.add("lib", REPOS["lib"]))
    assert (work.is_current("web"), work.is_current("app")) == (True, False)
    add_repo(work.local, org.add("orders", REPOS["orders"]))
    assert work.is_current("web") is False


def test_a_renamed_route_breaks_its_caller_until_that_adapts(work):
    assert work.verify()["web"].verdict == "pass"
    work.edit(orders=RENAMED)
    assert work.is_current("web") is False

    verification = verify(work.local)
    orders, web = verification.repos
    assert (orders.verdict, web.verdict, web.owners) == ("pass", "upstream_break", ["orders"])
    assert list(map(str, web.broken_uses)) == ["web: api.js:1: GET /orders is gone"]
    (task,) = tasks_from(work.local, work.local.state(), verification)
    assert task.repo == "orders"
    assert "> web: api.js:1: GET /orders is gone" in task.text

    work.declare("orders")
    web = work.verify()["web"]
    assert (web.verdict, web.owners, work.is_current("web")) == ("needs_adapting", ["web"], True)

    work.edit(web=ADAPTED)
    assert work.is_current("web") is False
    web = work.verify()["web"]
    assert (web.verdict, [one.path for one in web.unchecked]) == ("pass", ["api.js:1"])
    (skew,) = skews(work.local)
    assert [loss.name for loss in skew.base_uses_lost + skew.head_uses_new] == ["GET /orders", "GET /purchases"]


@pytest.mark.parametrize(
    ("edits", "verdict"),
    [
        ({"orders": {"app.py": APP.replace("[]", "[1]")}}, "untested"),
        ({"orders": {"app.py": APP.replace("{}", "{1}")}}, "pass"),
        ({"web": ADAPTED}, "own_change"),
        ({"orders": RENAMED}, "upstream_break"),
    ],
)
def test_the_comparison_decides_only_where_nothing_ran_the_two_together(work, edits, verdict):
    work.edit(**edits)
    (apart,) = work.judge(RepoVerdict("web", "pass", ""))
    assert apart.verdict == verdict
    assert apart.unchecked or apart.broken_uses
    assert ("`[services]`" in (apart.hint or "") and "`needs`" in apart.hint) == (verdict == "untested")
    (together,) = work.judge(RepoVerdict("web", "pass", "", ran_with=["orders"]))
    assert (together.verdict, together.broken_uses) == ("pass", [])


@pytest.mark.slow
def test_fix_gives_the_callers_agent_the_lines_of_a_declared_break(work, machine):
    work.edit(orders=RENAMED)
    work.declare("orders")
    agent = ScriptedAgent(machine, rule({"write": "api.js", "text": ADAPTED["api.js"]}, "Done.", repo="web"))
    assert fix(work.local, approve="edits").ending == "green"
    (prompt,) = agent.prompts()
    assert "> web: api.js:1: GET /orders is gone" in prompt.request


def test_a_repo_whose_tree_cannot_be_read_is_named(work):
    session = work.local.state()
    impact = impact_of(work.local.home, session, work.local.checkouts(session), {"orders": "1" * 40})
    assert (impact.repos, sorted(one.repo for one in impact.unsearched)) == ([], ["orders", "web"])


def test_the_provider_carries_the_verdict_of_a_caller_outside_the_session(machine, org):
    work = Work(machine, org, "orders", indexed=["web"])
    work.edit(orders=RENAMED)
    found = work.verify()["orders"]
    assert (found.verdict, list(map(str, found.broken_uses))) == (
        "upstream_break",
        ["web: api.js:1: GET /orders is gone"],
    )

    work.declare("orders")
    found = work.verify()["orders"]
    assert (found.verdict, found.owners) == ("needs_adapting", ["web"])
    assert "poly add web" in found.hint

    org.push("web", {"api.js": ""})
    index(machine.home, [str(org.remotes)])
    assert work.is_current("orders") is False
    assert work.verify()["orders"].verdict == "pass"


@pytest.mark.parametrize("how", ["plan", "version"])
def test_a_lost_name_is_not_green_until_its_outside_users_can_stay_behind(machine, org, how):
    work = Work(machine, org, "lib", indexed=["app"])
    work.edit(lib={"lib.py": "kept = 1\n"})
    (found,) = work.judge(RepoVerdict("lib", "pass", ""))
    assert (found.verdict, list(map(str, found.broken_uses))) == ("upstream_break", ["app: app.py:1: lib.old is gone"])

    work.declare("lib") if how == "plan" else work.edit(lib={"pyproject.toml": pyproject("lib", "2.0.0")})
    (found,) = work.judge(RepoVerdict("lib", "pass", ""))
    assert (found.verdict, [one.path for one in found.unchecked]) == ("pass", ["app:app.py:1"])


def test_an_experiment_that_linked_a_library_outranks_the_comparison(machine, org):
    work = Work(machine, org, "lib", "app")
    work.edit(lib={"lib.py": "kept = 1\n"})
    found = work.verify()["app"]
    assert (found.verdict, [one.reason for one in found.unchecked]) == ("pass", ["in lib, lib.old is gone"])
    (never_linked,) = work.judge(RepoVerdict("app", "untested", "It has no tests."))
    assert never_linked.verdict == "upstream_break"


def test_a_consumer_that_cannot_be_searched_is_named_and_is_not_green(machine, org):
    work = Work(machine, org, "lib", indexed=["app"])
    remove_tree(org.remotes / "app.git")
    remove_tree(shallow_copies(machine.home))
    work.edit(lib={"lib.py": "kept = 1\n"})
    assert [one.repo for one in affected_by(work.local).unsearched] == ["app"]
    assert work.judge(RepoVerdict("lib", "pass", ""))[0].verdict == "untested"


def test_config_removes_a_wrong_edge_and_adds_one_to_search(machine, org):
    org.add("tool", {"run.py": "ask(verb, '/orders')\n"})
    work = Work(machine, org, "orders", indexed=["web"])
    work.edit(orders=RENAMED)
    edges = {"remove": [{"consumer": "web", "producer": "orders"}], "add": [{"consumer": "tool", "producer": "orders"}]}
    machine.configure(graph=edges)
    (found,) = work.judge(RepoVerdict("orders", "pass", ""))
    assert (found.verdict, found.broken_uses, found.unchecked[0].path) == ("untested", [], "tool:run.py:1")


def test_people_and_agents_are_shown_the_lines(work, machine):
    work.edit(orders={"README.md": "Orders\n"})
    empty = machine.poly("affected", "-s", "work").stdout
    assert "Compared: 2 routes. Nothing there was removed or broken." in empty
    assert "safe" not in empty

    work.edit(orders=RENAMED)
    assert "GET /orders is gone  app.py:4\n    web  api.js:1" in machine.poly("affected", "-s", "work").stdout
    (loss,) = machine.json("affected", "-s", "work")["repos"][0]["losses"]
    assert loss["uses"] == [{"repo": "web", "file": "api.js", "line": 1, "doubt": None}]
    line = "web: api.js:1: in orders, GET /orders is gone"
    assert line in Tools(machine.home, work.local, repo="web")("affected")
    assert line in build_brief(work.local, "web")
    assert "-s cannot be combined" in machine.poly("affected", "lib", "-s", "work", code=2).stderr


def test_a_call_with_a_concern_comes_first_and_the_others_take_one_line(work):
    work.edit(web={"a.js": "fetch(`${ORDERS_URL}/invoices`)\n" * 9}, orders={"app.py": APP.replace("[]", "[1]")})
    first, rest = work.verify()["web"].unchecked
    assert (first.path, rest.path) == ("api.js:1", "a.js:1")
    assert rest.reason == "calls orders here and in 8 other places, and no test ran the two together"


def test_a_caller_of_a_route_that_nobody_serves_is_not_safe_to_deploy(work):
    work.edit(web=ADAPTED, orders={"app.py": APP.replace("{}", "{1}")})
    web = work.verify()["web"]
    assert (web.verdict, [pair.consumer_first for pair in web.pairs]) == ("own_change", [False])
