import pytest

from polyharness.indexing.api import index
from polyharness.memory.blame import blame
from polyharness.memory.importing import import_sources
from polyharness.memory.search import find_entry, search
from tests.support.memory import found
from tests.support.org import commit, git


def test_the_commits_of_indexed_repos(home, org):
    org.add("api")
    clone = org.clones / "api"
    sha = org.push("api", {"net/\u00e9 x.py": "x"}, "Retry uploads\n\nThe gateway drops some.\n\nSigned-off-by: dev")
    for branch, message in {
        "one": "Merge pull request #4 from acme/one\n\nCache tax rates",
        "two": "Merge two",
    }.items():
        git(clone, "checkout", "--quiet", "-b", branch, "main")
        commit(clone, {branch: "x"}, "wip")
        git(clone, "checkout", "--quiet", "main")
        git(clone, "merge", "--quiet", "--no-ff", "--message", message, branch)
    git(clone, "push", "--quiet", "origin", "main")
    index(home, [str(org.remotes)])

    [report] = import_sources(home, commits=True).imported
    assert (report.source, report.added) == ("commits:api", 5)
    assert [(one.reason, one.count) for one in report.skipped] == [("no message of its own", 1)]
    document = find_entry(home, sha[:8]).document
    assert (document.text, document.paths) == ("The gateway drops some.", ["net/\u00e9 x.py"])
    assert [hit.title for hit in search(home, "tax rates").results] == ["Cache tax rates"]

    [again] = import_sources(home, commits=True, limit=2).imported
    assert (again.added, again.skipped[0].reason, found(home, "gateway")) == (0, "past --limit", [sha])


def test_a_repo_on_no_forge_has_no_pull_requests_and_says_so(home, org):
    [report] = import_sources(home, pull_requests=True, repos=[org.add("api")]).imported
    assert report.skipped[0].names == ["api"]


@pytest.mark.slow
def test_merged_pull_requests_from_a_real_forge(home, gitea):
    url, clone = gitea.add("api"), gitea.clones / "api"
    for branch in ("merged", "open"):
        git(clone, "checkout", "--quiet", "-b", branch, "main")
        commit(clone, {f"{branch}/backoff.py": "x"})
        git(clone, "push", "--quiet", "origin", branch)
        body = "<!-- Describe your change -->The gateway drops some."
        gitea.api("POST", "api", "/pulls", {"head": branch, "base": "main", "title": "Retry uploads", "body": body})
    gitea.merge("api", 1, "squash")

    assert import_sources(home, pull_requests=True, repos=[url]).imported[0].added == 1
    assert import_sources(home, pull_requests=True, repos=[url]).imported[0].unchanged == 1
    [hit] = search(home, "backoff").results
    assert (hit.kind, hit.title, hit.state) == ("pull_request", "Retry uploads", "merged")
    assert [work.intent for work in blame(home, hit.location, clone).imports] == ["The gateway drops some."]
