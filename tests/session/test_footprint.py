import pytest

from polyharness.git import Git
from polyharness.session.events.memory import FootprintRecorded
from polyharness.session.footprint import record_footprints
from polyharness.workspace.hunks import hunks_of
from tests.support.org import commit, git, write
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow

RETRY = "retries = exponential_backoff(5)\n"


@pytest.fixture
def local(machine, org):
    return open_session(machine, org.add("api", {"client.py": "one\ntwo\nthree\n"}))


def recorded(local):
    record_footprints(local)
    return local.state().every(FootprintRecorded)


def test_only_what_is_new_is_recorded(local):
    assert recorded(local) == []
    sha = commit(local.workspace / "api", {"client.py": f"one\n{RETRY}two\nthree\n"})
    assert [(e.paths, e.commits, len(e.fingerprints)) for e in recorded(local)] == [(["client.py"], [sha], 1)]
    write(local.workspace / "api", {"new file.py": "x"})
    recorded(local)
    assert [(e.paths, e.commits, e.fingerprints) for e in recorded(local)[1:]] == [(["new file.py"], [], [])]


def test_a_fingerprint_is_the_same_wherever_in_the_file_the_lines_land(local, org):
    org.push("api", {"client.py": "zero\none\ntwo\nthree"})
    landed = org.push("api", {"client.py": f"zero\none\ntwo\n++ {RETRY}three"})
    write(local.workspace / "api", {"client.py": f"one\ntwo\n++ {RETRY}three\n"})
    [hunk] = hunks_of(Git(org.clones / "api"), [landed])
    assert (hunk.path, hunk.lines) == ("client.py", range(4, 5))
    assert recorded(local)[0].fingerprints == [hunk.fingerprint]


def test_work_that_came_in_from_the_default_branch_is_not_the_sessions(local, org):
    checkout = local.workspace / "api"
    own = commit(checkout, {"own.py": RETRY})
    git(checkout, "push", "--quiet", "origin", "HEAD:main")
    git(org.clones / "api", "pull", "--quiet", "origin", "main")
    org.push("api", {"theirs.py": "timeout = somebody_elses_choice()\n"})
    git(checkout, "pull", "--quiet", "origin", "main")
    assert [(e.paths, e.commits) for e in recorded(local)] == [(["own.py"], [own])]
