import os
import shlex

import pytest

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.delivery.pull_links import depends_on
from polyharness.session.events.delivery import Forked, PullRequestSet
from polyharness.session.events.work import Step
from polyharness.session.pull_requests import deliveries
from polyharness.session.writing import set_plan
from tests.support.delivery import Change, by_name, states
from tests.support.forges import FakeGitLab
from tests.support.forges.server import HANG_UP, Answer
from tests.support.gitea import wait_for
from tests.support.org import git, write
from tests.support.sessions import open_session
from tests.support.stores import ALL_AGREED

pytestmark = pytest.mark.slow


def writes(forge):
    sent = [request for request in forge.server.requests if request.method != "GET"]
    return [(one.method, one.path) for one in sent if not (one.body or {}).get("query", "").startswith("query")]


def test_each_changed_repo_gets_a_linked_draft(machine, forge):
    change = Change(machine, forge, app=["cart"], cart=["ui"], ui=[], docs=[], shop=["ui"])
    set_plan(change.local, [Step(repo="app", text="Use the new button"), Step(repo="ui", text="Add it")])
    change.edit("ui", "app")
    change.commit("shop", message="Adapt the shop")
    result = by_name(change.pr())

    assert list(result) == ["ui", "cart", "shop", "app"]
    assert result["cart"].pr is None
    assert forge.repo("cart").pulls == forge.repo("docs").pulls == []
    app = forge.pull("app")
    assert (app.draft, app.title, app.head, app.sha) == (True, "Change the button", change.branch, change.head("app"))
    assert git(change.path("app"), "status", "--porcelain") == ""
    assert f"Poly-Session: {change.local.id}" in git(change.path("app"), "log", "-1", "--format=%B")
    ui_url, shop_url = result["ui"].pr.url, result["shop"].pr.url
    assert f"1. [acme/ui]({ui_url})\n2. [acme/shop]({shop_url})" in app.body
    assert "- [ ] Use the new button\n- Change the button" in app.body
    assert "Add it" not in app.body
    assert "poly resume " in app.body
    assert depends_on(app.body) == depends_on(forge.pull("shop").body) == [ui_url]
    assert depends_on(forge.pull("ui").body) == []
    assert result["app"].pr.url in forge.pull("ui").body
    opening = next(one for one in forge.server.requests if (one.method, one.path[-9:]) == ("POST", "app/pulls"))
    assert depends_on(opening.body["body"]) == [ui_url]
    assert {one.repo: one.ci for one in deliveries(change.local.state())}["acme/ui"] == "no_checks"

    before, events = writes(forge), len(change.local.state().events)
    assert not any(change.pr().done.values())
    assert (writes(forge), len(change.local.state().events)) == (before, events)


def test_an_upstream_with_no_checkout_here_is_still_depended_on(machine, forge):
    change = Change(machine, forge, ui=[], app=["ui"])
    change.edit("ui", "app")
    url = change.pr().repos[0].pr.url
    remove_tree(change.path("ui"))
    change.report(app="passed")
    assert by_name(change.pr())["app"].gate.summary == "Waiting for 1 repo to land first"
    assert depends_on(forge.pull("app").body) == [url]


def test_the_template_and_what_people_wrote_are_kept(machine, forge):
    forge.add("ui", {".github/PULL_REQUEST_TEMPLATE.md": "## Risks\r\n- [ ] None\r\n".encode("utf-16")})
    change = Change(machine, forge, app=[])
    change.local = open_session(machine, forge.url("ui"), forge.url("app"), name="both")
    change.edit("ui")
    change.pr()
    pull = forge.pull("ui")
    assert "## Risks\n- [ ] None" in pull.body

    pull.title = "A better title"
    pull.body = pull.body.replace("[ ] None", "[x] None").replace("\n", "\r\n") + "\r\nThanks!"
    change.commit("ui", message="Second thoughts")
    change.pr()
    assert all(text in pull.body for text in ("[x] None", "Thanks!", "- Second thoughts"))

    pull.body = pull.body.replace("Change the button", "My own words", 1)
    change.commit("ui", message="Third thoughts")
    change.edit("app")
    url = by_name(change.pr())["app"].pr.url
    assert (pull.title, "My own words" in pull.body, url in pull.body) == ("A better title", True, True)
    assert "someone edited the about part" in change.notices.said[-1]


def test_a_public_pull_request_tells_nothing_private(machine, forge):
    forge.public |= {"ui", "docs"}
    change = Change(machine, forge, "Win the big deal", billing=[], ui=[], docs=["ui", "billing"], app=["docs"])
    change.edit("ui", "billing", "app")
    change.commit("docs", message="Describe Billing and the app")
    result = by_name(change.pr())

    for name in ("ui", "docs"):
        pull = forge.pull(name)
        public = f"{pull.title}\n{pull.body}".lower()
        assert not [word for word in ("billing", "app", "big deal", change.local.id, "resume") if word in public]
    assert git(change.path("ui"), "log", "-1", "--format=%B") == "Update work.txt"
    assert depends_on(forge.pull("docs").body) == [result["ui"].pr.url]
    assert all(one.pr.url in forge.pull("app").body for name, one in result.items() if name != "app")

    machine.configure(pull_requests={"details_in_public": True})
    change.pr()
    assert "big deal" in forge.pull("ui").body
    assert "billing" not in forge.pull("ui").body


def test_a_title_or_a_message_for_all_repos_names_only_public_ones_in_public(machine, forge):
    forge.public |= {"docs", "theme"}
    change = Change(machine, forge, billing=[], docs=[], theme=[])
    change.edit("billing", "docs")
    change.pr(title="Follow billing and theme", message="Adapt to acme/billing and theme")
    assert forge.pull("billing").title == "Follow billing and theme"
    assert forge.pull("docs").title == "Follow a private repo and theme"
    assert git(change.path("docs"), "log", "-1", "--format=%B") == "Adapt to a private repo and theme"


@pytest.mark.parametrize(
    ("name", "public_name"), [("win-the-big-deal", "change"), ("new-billing", "change"), ("new-docs", "new-docs")]
)
def test_a_public_branch_is_not_named_after_the_intent_or_a_private_repo(machine, forge, name, public_name):
    forge.public.add("docs")
    change = Change(machine, forge, "Win the big deal", name, billing=[], docs=[])
    for text in ("first", "second"):
        change.edit("billing", "docs", text=text)
        change.pr()
    [pull] = forge.repo("docs").pulls
    assert (pull.head, pull.sha) == (change.branch.replace(name, public_name), change.head("docs"))
    assert forge.pull("billing").head == change.branch


def test_an_intent_that_fixes_an_issue_does_not_close_that_number_in_every_repo(machine, forge):
    change = Change(machine, forge, "Fix #12, closes acme/ui#7", ui=[], app=[])
    change.edit("app")
    change.pr()
    for text in (forge.pull("app").body, git(change.path("app"), "log", "-1", "--format=%B")):
        assert "Fix `#12`, closes acme/ui#7" in text


def test_the_resume_command_works_for_a_coworker(machine, new_machine, forge, org):
    machine.configure(store=org.add_empty("sessions"), repos=ALL_AGREED)
    change = Change(machine, forge, ui=[])
    change.edit("ui")
    url = change.pr().repos[0].pr.url
    coworker = new_machine("coworker")
    forge.sign_in(coworker)
    command = shlex.split(forge.pull("ui").body.split("`")[1])
    path = coworker.json(*command[1:], "--trust", "--no-launch", "--no-setup")["path"]
    write(path, {"ui/more.txt": ""})
    assert coworker.json("pr", "--yes", cwd=path)["repos"][0]["pr"]["url"] == url
    assert forge.pull("ui").sha == git(f"{path}/ui", "rev-parse", "HEAD")


def test_they_are_marked_ready_with_reviewers(machine, forge):
    change = Change(machine, forge, ui=[], app=[])
    change.edit("ui", "app")
    change.pr()
    change.pr(repos=["ui"], ready=True, reviewers=["@reviewer", "acme/design"], title="Better")
    ui, app = forge.pull("ui"), forge.pull("app")
    assert (ui.draft, ui.reviewers, ui.title) == (False, ["design", "reviewer"], "Better")
    assert (app.draft, app.reviewers, app.title) == (True, [], "Change the button")
    assert "In this repo" in app.body
    assert change.pr(reviewers=["nobody"], base="next").repos[0].reason.startswith("Cannot ask nobody to review.")
    assert "still merges into main" in change.notices.said[-1]


def test_a_pull_request_from_elsewhere_is_adopted(machine, forge):
    change = Change(machine, forge, ui=[])
    change.commit("ui")
    git(change.path("ui"), "push", "--quiet", "origin", "HEAD:by-hand")
    pull = forge.make_pull(forge.repo("ui"), forge.repo("ui"), "by-hand", "main", "Mine", "My words", False)
    change.commit("ui", message="More")
    change.pr(adopt=[f"{forge.server.url}/acme/ui/pull/1/files"])
    change.commit("ui", message="And more")
    change.pr()
    assert (forge.repo("ui").pulls, pull.sha, pull.title) == ([pull], change.head("ui"), "Mine")
    assert pull.body.startswith("My words\n\n<!-- poly:about")
    with pytest.raises(PolyError, match="not among this session's"):
        change.pr(adopt=[f"{forge.server.url}/acme/other/pull/1"])


def test_a_repo_that_cannot_be_pushed_to_is_forked(machine, forge):
    change = Change(machine, forge, ui=[])
    forge.repo("ui").can_push = False
    change.edit("ui")
    change.pr()
    change.commit("ui")
    change.pr()
    assert (forge.pull("ui").source.path, forge.pull("ui").sha) == ("dev/ui", change.head("ui"))
    assert forge.repo("ui").tip(change.branch) is None
    assert [event.fork for event in change.local.state().every(Forked)] == ["dev/ui"]


def test_an_apps_token_pushes_though_github_says_that_it_cannot(machine, forge):
    change = Change(machine, forge, ui=[])
    forge.token_kind = "app"
    change.edit("ui")
    change.pr()
    assert (forge.pull("ui").source.path, forge.pull("ui").sha) == ("acme/ui", change.head("ui"))


def test_a_refused_push_leads_to_a_fork_where_the_forge_does_not_say_who_may_push(machine, tmp_path):
    with FakeGitLab(tmp_path / "gitlab") as gitlab:
        gitlab.sign_in(machine)
        change = Change(machine, gitlab, ui=[])
        gitlab.repo("ui").can_push = None
        hook = gitlab.repo("ui").folder / "hooks/pre-receive"
        hook.write_text("#!/bin/sh\necho You are not allowed to push code to this project.; exit 1")
        hook.chmod(0o755)
        change.edit("ui")
        change.pr()
        assert (gitlab.pull("ui").source.path, gitlab.pull("ui").title) == ("dev/ui", "Draft: Change the button")


def test_work_on_a_release_branch_goes_back_to_it(machine, forge):
    url = forge.add("ui")
    git(forge.clones / "ui", "switch", "--quiet", "--create", "release-1")
    forge.push("ui", {"backport.txt": ""})
    change = Change(machine, forge, other=[])
    change.local = open_session(machine, f"{url}@release-1", name="hotfix")
    change.edit("ui")
    change.pr()
    assert forge.pull("ui").base == "release-1"
    assert change.local.state().latest(PullRequestSet).commits == [change.head("ui")]


def test_a_lost_answer_makes_no_duplicate(machine, forge):
    change = Change(machine, forge, ui=[])

    def open_and_go_down(request):
        if request.method == "POST":
            forge.make_pull(forge.repo("ui"), forge.repo("ui"), change.branch, "main", "", request.body["body"], True)
        return forge.repo("ui").pulls and HANG_UP

    forge.intercept = open_and_go_down
    change.edit("ui")
    assert change.pr().state == "failed"
    forge.intercept = lambda request: None
    assert by_name(change.pr())["ui"].pr.number == len(forge.repo("ui").pulls) == 1


@pytest.mark.parametrize(
    ("answer", "told"),
    [(Answer(503), "is failing"), (Answer(401), "has expired"), (Answer(403, {"message": "No scope"}), "No scope")],
)
def test_one_repo_failing_stops_no_other_and_a_second_run_finishes(machine, forge, answer, told):
    change = Change(machine, forge, ui=[], app=["ui"])
    forge.intercept = lambda request: "/ui" in request.path and answer
    change.edit("ui", "app")
    result = change.pr()
    assert states(result) == {"ui": "failed", "app": "no_checks"}
    assert told in result.repos[0].error.message
    assert result.repos[0].next_step
    assert "acme/ui (not opened yet)" in forge.pull("app").body

    forge.intercept = lambda request: None
    url = by_name(change.pr())["ui"].pr.url
    assert depends_on(forge.pull("app").body) == [url]


def test_a_missing_token_is_named(machine, forge):
    change = Change(machine, forge, ui=[])
    del os.environ["FORGE_TOKEN"]
    change.edit("ui")
    assert change.pr().repos[0].next_step.startswith("Set FORGE_TOKEN")


def test_a_closed_pull_request_is_replaced_only_on_request(machine, forge):
    change = Change(machine, forge, ui=[])
    change.edit("ui")
    change.pr()
    forge.close("ui", 1)
    [result] = change.pr().repos
    assert (result.state, len(forge.repo("ui").pulls)) == ("failed", 1)
    assert "poly pr --new" in result.next_step
    assert change.pr(new=True).repos[0].pr.number == change.pr(new=True).repos[0].pr.number == 2


@pytest.mark.exhaustive
def test_a_branch_that_was_deleted_on_gitea_is_reported_and_proposed_anew(machine, gitea):
    change = Change(machine, gitea, ui=[])
    change.edit("ui")
    change.pr()
    change.report(ui="passed")
    git(gitea.clones / "ui", "push", "--quiet", "--delete", "origin", change.branch)
    wait_for(lambda: "deleted" in (change.ci().repos[0].reason or ""), "Gitea to notice")
    assert change.pr().state == "failed"
    assert (change.pr(new=True).repos[0].pr.number, change.ci().state) == (2, "passed")


def test_names_that_are_not_utf8_do_no_harm(machine, forge):
    forge.public.add("ui")
    change = Change(machine, forge, ui=[])
    write(change.path("ui"), {os.fsdecode(b"caf\xe9\n.txt"): ""})
    change.pr()
    assert forge.pull("ui").title == "Update caf\\udce9 .txt"
    change.pr(title=os.fsdecode(b"\xff\x1b\ntitle"))
    assert forge.pull("ui").title == "\\udcff\\x1b title"


def test_a_merged_pull_request_is_done_unless_there_is_newer_work(machine, forge):
    change = Change(machine, forge, ui=[])
    change.edit("ui")
    change.pr()
    merge_sha = forge.merge("ui", 1)
    assert change.pr().state == "passed"
    assert deliveries(change.local.state())[0].merge_sha == merge_sha
    change.commit("ui")
    assert "was merged, and there is newer work" in change.pr().repos[0].reason
