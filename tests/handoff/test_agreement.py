"""A repo reaches a store only after a person has agreed to that pair."""

from pathlib import Path

import pytest

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.base.progress import sent_to
from polyharness.config import load_config
from polyharness.handoff.publish import publish_if_due
from polyharness.handoff.share_state import editing_share_state
from polyharness.lifecycle.close import close_session
from polyharness.lifecycle.membership import add_repo, remove_repos
from polyharness.lifecycle.new import new_session
from polyharness.memory.audience import PRIVATE, present_audience
from polyharness.memory.lesson_writing import LessonAuthor, add_lesson
from polyharness.team.copying import copy_store
from polyharness.team.stores import revoke_repos
from polyharness.workspace.changes import working_tree
from tests.handoff.people import Person, everything_in
from tests.support.machine import POLY
from tests.support.memory import Notices
from tests.support.org import git, write
from tests.tui.terminal import on_terminal

pytestmark = pytest.mark.slow


@pytest.fixture
def dev(machine, org, store):
    """With a store in config, and nothing said of any repo."""
    machine.configure(store=org.add_empty("../../store"))
    person = Person(machine)
    person.start(org.add("ui"))
    return person


def in_background(person):
    """What was published, and what the person was told."""
    person.note("More work")
    told = []
    return publish_if_due(person.local, final=True, tell=told.append), told


def test_background_publishing_waits_for_a_share_and_says_so_once(dev, org, store):
    published, (told,) = in_background(dev)
    assert (published, "work on ui" in told, "poly share" in told) == (None, True, True)
    assert in_background(dev) == (None, [])
    assert dev.sync().succeeded
    assert "ui" in dev.machine.json("status", "-s", "work")["sharing_failure"]
    assert present_audience(load_config(dev.home), dev.local, dev.local.state()) == PRIVATE
    close_session(dev.local)
    assert everything_in(store) == b""

    never_shared = dev.local
    dev.start(org.url("ui"), name="second")
    assert dev.share().agreed == ["ui"]
    dev.start(org.url("ui"), name="third")
    assert in_background(dev)[0].link
    dev.sync()
    assert never_shared.id not in git(store, "for-each-ref")

    revoke_repos(dev.home, ["u*"])
    assert in_background(dev)[0] is None


def test_a_repo_that_joins_later_stops_it_even_after_leaving_again(dev, org, store):
    dev.share()
    add_repo(dev.local, org.add("diary"))
    dev.note("The diary says zanzibar")
    assert "work on diary" in in_background(dev)[1][0]
    remove_repos(dev.local, ["diary"])
    assert in_background(dev)[0] is None
    assert b"diary" not in everything_in(store)

    assert dev.share().agreed == ["diary"]
    assert in_background(dev)[0].link
    dev.start(org.url("diary"), name="own")
    assert in_background(dev)[0] is None


def test_a_session_that_was_shared_before_agreements_goes_on_with_the_repos_that_it_had(dev, org):
    dev.share()
    remove_tree(dev.home.data / "stores")
    with editing_share_state(dev.local) as share_state:
        share_state.also_agreed = None
    assert in_background(dev)[0].link
    assert in_background(dev)[0].link
    add_repo(dev.local, org.add("api"))
    assert "work on api may" in in_background(dev)[1][0]
    dev.start(org.url("ui"), name="new")
    assert in_background(dev)[0] is None


@pytest.mark.parametrize("variable", ["POLY_AGENT_MARK", "CLAUDECODE"])
def test_an_agent_can_share_only_what_a_person_has_agreed_to(dev, store, variable):
    def as_agent(*arguments, code):
        return dev.machine.poly(*arguments, "--yes", cwd=dev.path(), env={variable: "1"}, code=code).stderr

    assert "Only a person can agree" in as_agent("share", code=1)
    assert everything_in(store) == b""
    dev.share()
    as_agent("share", code=0)
    for command in (
        ["share", "--include", "ui"],
        ["share", "--store", f"{store}2"],
        ["init", "--store", store, "--public"],
    ):
        assert "Only a person can" in as_agent(*command, code=1)
    assert not Path(f"{store}2").exists()


def test_on_a_terminal_share_names_the_readers_and_takes_no_for_an_answer(dev, store):
    with on_terminal([POLY, "share", "-s", "work"], dev.machine) as terminal:
        terminal.wait_for("Go ahead?")
        assert b"everyone who can read" in b" ".join(terminal.output.split())
        terminal.send("n\n")
        assert terminal.process.wait() == 1
    assert in_background(dev)[0] is None
    assert everything_in(store) == b""


def test_a_clone_goes_to_the_store_that_its_origin_is_tied_to_and_is_not_copied_out(machine, org, store, tmp_path):
    narrow, origin = str(tmp_path / "payments.git"), "https://git.example/acme/payments-api.git"
    git(machine.root, "config", "--global", f"url.{org.add('work')}.insteadOf", origin)
    git(org.clones / "work", "remote", "set-url", "origin", origin)
    machine.configure(store=store, stores={"payments": {"url": narrow}})
    machine.configure(repos={"acme/payments-*": {"store": "payments"}, "*": {"share_to": ["default"]}})
    machine.poly("index", org.clones)
    (dev := Person(machine)).start("work")
    assert in_background(dev)[0].link.startswith(narrow)

    copied = copy_store(dev.home, "payments", "default")
    assert (copied.copied, len(copied.skipped)) == (0, 1)
    with pytest.raises(PolyError, match="cannot be shared to"):
        dev.share(store="default")
    assert not Path(store).exists()


def test_a_lesson_waits_for_its_sessions_repos_and_for_those_that_it_names(dev, org, store):
    with sent_to(notices := Notices()):
        add_lesson(LessonAuthor(dev.home, dev.local), "Learned in zanzibar")
    named = add_lesson(LessonAuthor(dev.home), "True of timbuktu", repos=["diary"])
    add_lesson(LessonAuthor(dev.home), "True anywhere")
    assert "poly lesson share" in notices.all[0]

    def stored():
        dev.sync()
        return [word for word in ("zanzibar", "timbuktu", "anywhere") if word.encode() in everything_in(store)]

    assert stored() == ["anywhere"]
    dev.share()
    assert stored() == ["zanzibar", "anywhere"]
    assert "Work on diary will go" in dev.machine.poly("lesson", "share", named.id).stderr
    assert stored() == ["zanzibar", "timbuktu", "anywhere"]


def test_what_a_clone_held_before_the_session_stays_there_until_it_is_asked_for(alice, bob, org, store):
    alice.share()
    own = org.clones / "ui"
    write(own, {"salary-notes.txt": "far too little\n", "draft.py": "d = 1\n", "sketch.py": "s = 1\n"})
    write(own, {".git/info/exclude": "diary/\n", "plans.txt": "far too bold\n", "diary/monday.txt": "far too tired\n"})
    alice.local = alice.do(new_session, alice.home, name="here", in_place=own).session
    write(own, {"button.py": "new\n", "salary-notes.txt": "far too little, still\n", ".git/info/exclude": ""})
    git(own, "add", "--intent-to-add", "draft.py")
    (own / "plans.txt").rename(own / "salary-plans.txt")
    assert alice.sync().succeeded
    assert alice.local.id.encode() not in everything_in(store)

    shared = alice.share(include=["ui/sketch.py"])

    assert [one.path for one in shared.withheld] == ["diary/monday.txt", "salary-notes.txt", "salary-plans.txt"]
    assert "3 untracked files" in str(bob.resume(shared.link).differences)
    assert [bob.read(name) for name in ("button.py", "draft.py", "sketch.py")] == ["new\n", "d = 1\n", "s = 1\n"]
    assert [word for word in (b"far too", b"salary", b"diary") if word in everything_in(store)] == []
    assert "salary" not in git(own, "ls-tree", "-r", working_tree(own))


def test_edits_that_a_clone_had_before_the_session_wait_for_a_share(alice, org, store):
    alice.share()
    write(own := org.clones / "ui", {"button.py": "# far too private\n"})
    alice.local = alice.do(new_session, alice.home, name="here", in_place=own).session
    assert alice.sync().succeeded
    assert b"far too" not in everything_in(store)
    assert alice.share().withheld == []
    assert b"far too" in everything_in(store)
