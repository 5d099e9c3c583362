import shutil
from pathlib import Path

import pytest

from polyharness.base.errors import PolyError
from polyharness.base.progress import sent_to
from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.handoff.publish import publish_if_due, remind_to_share, shared_repos
from polyharness.handoff.reference import (
    OtherAudienceError,
    add_reference,
    find_reference,
    open_referenced,
    referenced_diff,
)
from polyharness.handoff.references import referenced_by, references
from polyharness.handoff.share_state import keep_private
from polyharness.handoff.team_sessions import team_sessions
from polyharness.lifecycle.forget import forget, plan_forgetting
from polyharness.session.events.trace import AgentSaid
from polyharness.session.listing import session_ids
from polyharness.team.copying import copy_store
from polyharness.team.stores import check_store
from tests.handoff.people import Person
from tests.support.memory import Notices
from tests.support.org import commit, git
from tests.support.stores import ALL_AGREED

pytestmark = pytest.mark.slow


def background(person, **options):
    return person.do(publish_if_due, person.local, **options)


def erase(person, source):
    return person.do(forget, person.home, person.do(plan_forgetting, person.home, source))


def test_background_publishing_is_paced_but_not_on_exit(alice, bob):
    link = background(alice).link
    alice.write({"new.py": "1\n"})
    alice.do(take_checkpoint, alice.local)
    assert background(alice) is None
    assert alice.do(shared_repos, alice.local) == set()
    assert background(alice, final=True).link == link
    assert alice.do(shared_repos, alice.local) == {"ui"}
    assert background(alice, final=True) is None
    bob.resume(link)
    assert bob.read("new.py") == "1\n"


def test_nothing_leaves_in_the_background_without_consent(alice, bob, store):
    keep_private(alice.local, "It is private.")
    assert background(alice, final=True) is None
    assert alice.sync().sessions == []
    assert not Path(store).exists()

    with sent_to(notices := Notices()):
        bob.resume(alice.share().link)
    assert "until you run `poly share" in notices.all[-1]
    bob.note("Only followed a link")
    assert background(bob, final=True) is None
    bob.share()
    bob.note("Has shared once")
    assert background(bob, final=True)
    with sent_to(notices := Notices()):
        bob.do(remind_to_share, bob.local)
    assert notices.all == []

    alice.machine.configure(auto_share=False)
    alice.note("Not by itself")
    assert background(alice, final=True) is None


def test_offline_work_is_published_later_even_from_another_session(alice, bob, org, tmp_path):
    alice.machine.configure(store=str(tmp_path / "mount/store.git"), auto_share_seconds=0)
    offline = alice.local
    alice.write({"new.py": "1\n"})
    assert "Cannot reach the store" in background(alice, final=True).message
    assert not alice.sync().succeeded

    (tmp_path / "mount").mkdir()
    alice.start(org.url("ui"), name="next")
    background(alice)
    bob.resume(f"{tmp_path}/mount/store.git#{offline.id}")
    assert bob.read("new.py") == "1\n"


def test_a_session_goes_to_the_store_that_its_repos_are_tied_to(alice, org, store, tmp_path):
    alice.share()
    narrow = {name: {"url": str(tmp_path / f"{name}.git")} for name in ("payments", "legal")}
    alice.machine.configure(stores=narrow, repos={"ui": {"store": "payments"}, "terms": {"store": "legal"}})
    with pytest.raises(PolyError, match="cannot be shared to"):
        alice.share()
    alice.start(org.url("ui"), org.add("free"))
    assert alice.share().link.startswith(narrow["payments"]["url"])
    with pytest.raises(PolyError, match="cannot be shared to"):
        alice.share(store="default")
    alice.start(org.url("ui"), org.add("terms"))
    with pytest.raises(PolyError, match="No single store"):
        alice.share()


def test_a_forgotten_session_stays_forgotten(store_url, coworker, org):
    alice, bob, carol = (Person(coworker(name)) for name in ("alice", "bob", "carol"))
    for person in (alice, bob, carol):
        person.machine.configure(store=store_url)
    alice.start(org.add("ui"))
    link = alice.share().link
    bob.resume(link)
    bob.write({"mine.py": "1\n"})
    carol.do(find_reference, carol.home, link)
    carol.sync()

    assert erase(alice, "work").may_remain

    with pytest.raises(PolyError, match="was forgotten"):
        bob.share()
    assert bob.sync().stores[0].sessions == 0
    assert bob.read("mine.py") == "1\n"
    carol.sync()
    assert session_ids(carol.home) == [] == list(team_sessions(carol.home))
    with pytest.raises(PolyError, match="was forgotten"):
        carol.resume(link)


def test_copying_a_store_moves_sessions_and_tombstones_and_can_be_repeated(alice, bob, org, store, tmp_path):
    doomed = alice.local
    alice.share()
    copy = str(tmp_path / "copy.poly")
    assert alice.do(copy_store, alice.home, "default", copy).copied == 1
    erase(alice, doomed.id)
    assert git(store, "for-each-ref", "refs/poly/sessions") == ""
    alice.start(org.url("ui"), name="kept")
    alice.share()
    alice.do(copy_store, alice.home, "default", copy)
    alice.write({"new.py": "1\n"})
    alice.share()
    again = alice.do(copy_store, alice.home, "default", copy)
    assert (again.copied, again.unchanged) == (1, 1)

    alice.do(copy_store, alice.home, copy, str(tmp_path / "back.git"))
    shutil.rmtree(store)
    bob.resume(f"{tmp_path}/back.git#{alice.local.id}")
    assert bob.read("new.py") == "1\n"
    with pytest.raises(PolyError, match="was forgotten"):
        bob.resume(f"{copy}#{doomed.id}")


def test_a_reference_brings_the_summary_now_and_the_rest_when_asked(alice, bob, org, store):
    commit(alice.path(), {"button.py": "colour = 'blue'\n"})
    alice.write({"new.py": "uncommitted\n", "README.md": None})
    alice.note("Blue tests better")
    alice.local.record(AgentSaid(turn="a" * 8, text="Thinking aloud"))
    alice.share()
    bob.machine.configure(store=store)
    bob.start(org.add("api"), name="incident")

    target = bob.do(find_reference, bob.home, alice.local.id)
    bob.do(add_reference, bob.local, target, agreed=False)

    assert "Blue tests better" in references(bob.local.state())[0].summary
    assert list(target.log.trace()) == [] == list(target.folder.glob("parts/*")) == list(bob.home.mirrors.glob("ui*"))
    assert [event.text for event in bob.do(open_referenced, bob.local, "work", traces=True).log.trace()] == [
        "Thinking aloud"
    ]
    diff = bob.do(referenced_diff, target, "ui")
    assert all(line in diff for line in ("+colour = 'blue'", "+uncommitted", "-ui"))
    bob.share()
    alice.sync()
    assert [one.name for local in (target, alice.local) for one in referenced_by(local)] == ["incident"] * 2


def test_an_agent_cannot_reference_across_stores_unasked(alice, bob, org, tmp_path):
    bob.machine.configure(store=str(tmp_path / "wider.git"))
    bob.start(org.add("api"))
    target = bob.do(find_reference, bob.home, alice.share().link)
    with pytest.raises(OtherAudienceError):
        bob.do(add_reference, bob.local, target, agreed=False)
    assert references(bob.local.state()) == []


def test_a_store_that_the_forge_calls_public_is_refused(gitea, machine, home, org):
    gitea.public.add("open")
    with pytest.raises(PolyError, match="is public"):
        check_store(home, public := gitea.add_empty("open"))
    machine.configure(store=public, repos=ALL_AGREED)
    assert "is public" in publish_if_due(Person(machine).start(org.add("ui"))).message
    assert "private" in check_store(home, gitea.add_empty("closed")).readers
