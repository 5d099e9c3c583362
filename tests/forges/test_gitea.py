import os

import pytest

from polyharness.forges import ForgeError
from tests.forges.conftest import connect, opened

pytestmark = pytest.mark.slow


def test_a_public_repo_of_a_hidden_organisation_is_not_public(gitea, home):
    gitea.public.add("ui")
    gitea.add_empty("ui")
    gitea.server.api("PATCH", f"/orgs/{gitea.name}", {"visibility": "limited"})
    assert connect(home, gitea).remote(f"{gitea.name}/ui").describe().visibility == "internal"


def test_a_missing_scope_is_named(gitea, home):
    gitea.add_empty("ui")
    os.environ["GITEA_TOKEN"] = gitea.server.token(gitea.login, ["read:user"])
    with pytest.raises(ForgeError, match="read:repository"):
        connect(home, gitea).remote(f"{gitea.name}/ui").describe()


def test_a_member_who_is_no_administrator_learns_what_gitea_tells(gitea, home):
    remote, pull = opened(home, gitea)
    gitea.protect("ui", approval=True, dismiss=True, checks=["ci/{unit,e2e} [0-9]*"])
    gitea.api("PATCH", "ui", "/branch_protections/main", {"enable_merge_whitelist": True})
    owners = gitea.server.api("GET", f"/orgs/{gitea.name}/teams")[0]["id"]
    gitea.server.api("DELETE", f"/teams/{owners}/members/{gitea.login}")
    gitea.api("PUT", "ui", f"/collaborators/{gitea.login}", {"permission": "write"})
    rules = remote.merge_rules(pull)
    assert (rules.lacks_approval, rules.dismisses_approvals) == ("1 approval", None)
    assert rules.lacks == ("someone who may merge into main",)
    assert list(map(rules.required_checks[0].matches, ("ci/e2e 3 (push)", "ci/e2e x", "ci/lint 3"))) == [1, 0, 0]


def test_a_skipped_job_that_is_reported_as_a_success_has_not_passed(gitea, home):
    remote, pull = opened(home, gitea)
    for name, description in {"lint": "Successful in 3s", "test": "Has been skipped"}.items():
        status = {"context": name, "state": "success", "description": description}
        gitea.api("POST", "ui", f"/statuses/{pull.head_sha}", status)
    assert {check.name: check.state for check in remote.checks(pull)} == {"lint": "passed", "test": "skipped"}


def test_a_token_that_is_no_administrators_tells_who_may_write_by_the_teams(gitea, machine, home):
    gitea.public.add("ui")
    gitea.add("ui")
    me, writer, reader = gitea.sign_in(machine, member=False), *(gitea.add_account(member=False) for _ in range(2))
    for right, members in {"write": (me, writer), "read": (reader,)}.items():
        units = {"repo.code": right, "repo.pulls": "write"}
        fields = {"name": right, "includes_all_repositories": True, "permission": right, "units_map": units}
        team = gitea.server.api("POST", f"/orgs/{gitea.name}/teams", fields)
        for login in members:
            gitea.server.api("PUT", f"/teams/{team['id']}/members/{login}")
    remote = connect(home, gitea).remote(f"{gitea.name}/ui")
    assert [remote.may_write(login) for login in (writer, reader, gitea.stranger)] == [True, False, False]


def test_a_token_that_may_not_ask_whose_it_is_still_keeps_one_report(gitea, machine, home):
    _, pull = opened(home, gitea)
    login = gitea.sign_in(machine, scopes=("write:issue", "read:repository"))
    remote = connect(home, gitea).remote(f"{gitea.name}/ui")
    for text in ("Rain", "Sun"):
        remote.keep_report(pull, "weather", text)
    assert gitea.written("ui", pull.number) == [(login, "<!-- poly:report weather -->\nSun")]
