import pytest

from polyharness.base.errors import PolyError, UsageError
from polyharness.lifecycle.close import close_session
from polyharness.lifecycle.share import share
from polyharness.memory.blame import blame
from polyharness.memory.importing import import_sources
from polyharness.session.events.delivery import PullRequestSet
from polyharness.session.events.work import NoteAdded
from polyharness.session.footprint import record_footprints
from tests.support.memory import found, share_a_store
from tests.support.org import commit, git, write
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow

BEFORE = "".join(f"line_number_{number} = 'as it always was'\n" for number in range(1, 21))
RETRY = "retries = exponential_backoff(5)\n"
INTENT = "Retry failed uploads"


@pytest.fixture
def local(machine, org):
    local = open_session(machine, org.add("api", {"client.py": BEFORE}), intent=INTENT)
    local.record(NoteAdded(note_kind="decision", text="Five tries, as the gateway allows no more."))
    return local


def work_in(local):
    commit(local.workspace / "api", {"client.py": BEFORE + "retries = 1  # A first attempt.\n"}, "Try")
    return commit(local.workspace / "api", {"client.py": BEFORE + RETRY}, "Back off")


def land(org, local, how):
    """Somebody else changes the top of the file first. Returns the clone in which it all landed."""
    clone = org.clones / "api"
    org.push("api", {"client.py": "import somebody_elses_module\n" + BEFORE})
    git(clone, "fetch", "--quiet", local.workspace / "api", "HEAD")
    if how == "squash":
        git(clone, "merge", "--quiet", "--squash", "FETCH_HEAD")
        git(clone, "commit", "--quiet", "--message", "Anything")
    elif how == "rebase":
        git(clone, "cherry-pick", "HEAD..FETCH_HEAD")
    else:
        git(clone, "merge", "--quiet", "--no-edit", "FETCH_HEAD")
    return clone


def sessions(home, target, folder):
    return [work.id for work in blame(home, target, folder).sessions]


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_a_coworker_finds_the_session_behind_a_line_however_it_landed(machine, new_machine, org, local, how):
    bob = new_machine("bob")
    share_a_store(machine, bob)
    work_in(local)
    share(local)
    clone = land(org, local, how)
    org.push("api", {"client.py": "# Moved down.\n" + (clone / "client.py").read_text().replace(RETRY, f"  {RETRY}")})

    [work] = blame(bob.home, "client.py:23", clone).sessions
    assert (work.id, work.intent, work.decisions) == (local.id, INTENT, ["Five tries, as the gateway allows no more."])
    assert sessions(bob.home, git(clone, "rev-parse", "HEAD~1"), clone) == [local.id]
    assert [sessions(bob.home, f"client.py:{line}", clone) for line in (1, 2, 3)] == [[]] * 3


@pytest.mark.parametrize(("edited", "is_found"), [(1, True), (2, True), (7, False)])
def test_a_hunk_that_was_touched_up_before_it_landed_is_still_the_sessions(home, org, local, edited, is_found):
    lines = [f"delay_of_attempt_{number} = backoff({number})\n" for number in range(8)]
    commit(local.workspace / "api", {"client.py": BEFORE + "".join(lines)})
    lines[:edited] = [line.replace("backoff", "jitter") for line in lines[:edited]]
    sha = org.push("api", {"client.py": BEFORE + "".join(lines)}, "Squashed after review")
    for target in ("client.py:28", sha):
        works = blame(home, target, org.clones / "api").sessions
        assert [(work.id, work.evidence) for work in works] == [(local.id, "it made a very similar change")] * is_found


def test_a_closed_session_is_still_found_after_a_squash(home, org, local):
    work_in(local)
    clone = land(org, local, "squash")
    close_session(local, force=True)
    assert sessions(home, f"{clone}/client.py:22", org.remotes) == [local.id]


def test_work_in_a_workspace_is_found_before_anything_is_recorded(home, local):
    assert found(home, INTENT) == [local.id]
    write(local.workspace / "api", {"client.py": RETRY + BEFORE, "new:file.py": "x\n"})
    assert sessions(home, "api/client.py:1", local.workspace) == [local.id]
    assert sessions(home, "api/new:file.py:1", local.workspace) == [local.id]
    sha = work_in(local)
    assert sessions(home, sha[:8], home.data) == [local.id]


def test_the_same_lines_in_another_repo_are_not_the_sessions(home, org, local):
    work_in(local)
    record_footprints(local)
    org.add("web", {"client.py": BEFORE})
    org.push("web", {"client.py": BEFORE + RETRY})
    assert sessions(home, "client.py:21", org.clones / "web") == []


def test_a_pull_request_or_a_message_names_the_session_when_the_lines_were_rewritten(home, org, local):
    url = "https://git.example/acme/api/pull/7"
    local.record(PullRequestSet(repo="api", number=7, url=url, branch="b", base="main", head_sha="a" * 40))
    clone = org.clones / "api"
    git(clone, "remote", "set-url", "origin", "git@git.example:acme/api.git")
    assert sessions(home, f"{url}/files#diff-1", clone) == [local.id]
    assert sessions(home, url + "7", clone) == []
    messages = ("Retry (#7)", f"Retry\n\nPoly-Session: {local.id}", f"Merge branch '{local.state().branch}'")
    for message in messages:
        assert sessions(home, commit(clone, {}, message), clone) == [local.id], message
    stranger = commit(clone, {}, f"Retry\n\nPoly-Session: {'f' * 16}")
    assert blame(home, stranger, clone).unknown_sessions == ["f" * 16]


def test_with_no_session_an_imported_commit_still_says_why(home, org):
    url = org.add("api")
    org.push("api", {"client.py": RETRY}, "Retry uploads\n\nThe gateway drops one in ten.")
    import_sources(home, commits=True, repos=[url])
    [work] = blame(home, "client.py:1", org.clones / "api").imports
    assert work.intent == "The gateway drops one in ten."


@pytest.mark.parametrize(
    ("target", "error"),
    [
        ("client.py", UsageError),
        ("", UsageError),
        ("--output=x", UsageError),
        ("https://git.example/acme/api", UsageError),
        ("https://[", UsageError),
        ("client.py:0", PolyError),
        ("client.py:999", PolyError),
        ("absent.py:1", PolyError),
    ],
)
def test_a_bad_target_gets_a_hint(home, org, target, error):
    org.add("api", {"client.py": BEFORE})
    with pytest.raises(error) as caught:
        blame(home, target, org.clones / "api")
    assert caught.value.hint
