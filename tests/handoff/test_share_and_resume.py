import random
import shutil

import pytest

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.handoff.attachments import attach_file, read_attachment
from polyharness.handoff.checkpoint import take_checkpoint
from polyharness.handoff.team_sessions import team_sessions
from polyharness.lifecycle.checkpoints import list_checkpoints, resume_at
from polyharness.session.events.trace import AgentSaid
from polyharness.session.listing import session_ids
from tests.handoff.people import Person, everything_in
from tests.support.org import commit, git
from tests.support.repo_state import repo_state

pytestmark = pytest.mark.slow


def work_in(person):
    commit(person.path(), {"button.py": "colour = 'blue'\n"}, "Make it blue")
    person.write({"staged.txt": "staged\n", "README.md": None})
    git(person.path(), "add", "staged.txt")
    person.write({"staged.txt": "and changed\r\n", "new.bin": b"\0\xff"})


def test_a_link_is_all_that_a_coworker_needs_on_any_store(store_url, coworker, org, tmp_path):
    alice, bob = Person(coworker("alice")), Person(coworker("bob"))
    alice.machine.configure(store=store_url)
    alice.start(org.add("ui", {"button.py": "red\n", "README.md": "ui\n"}), org.add("api"))
    alice.local.record(AgentSaid(turn="a" * 8, text="Looking at the button"))
    alice.share()
    work_in(alice)
    alice.share()
    alice.write({"button.py": "colour = 'green'\n"})
    alice.note("Green, after all")
    (tmp_path / "design.png").write_bytes(b"\x89PNG")
    alice.do(attach_file, alice.local, tmp_path / "design.png")

    resumed = bob.resume(alice.share().link)

    assert (resumed.differences, resumed.skipped, resumed.diverged) == ([], [], [])
    assert [repo_state(bob.path(repo)) for repo in ("ui", "api")] == [repo_state(alice.path(r)) for r in ("ui", "api")]
    assert list(bob.local.log.trace()) == list(alice.local.log.trace()) != []
    assert [(note.text, str(note.author)) for note in bob.local.state().notes] == [("Green, after all", "alice")]
    assert bob.do(read_attachment, bob.local, "design.png") == b"\x89PNG"


def test_a_session_is_found_by_id_prefix_or_name_and_listed_after_a_sync(alice, new_machine, store):
    alice.share()
    for source in (alice.local.id[:6], "work"):
        other = Person(new_machine("carol"))
        other.machine.configure(store=store)
        assert other.resume(source).id == alice.local.id
    other.sync()
    assert [(row.name, row.intent) for row in team_sessions(other.home)] == [("work", "Change the button")]
    with pytest.raises(PolyError, match="no session abcdef on this machine or in your stores"):
        other.resume("abcdef")


def test_a_file_carries_every_writer_and_binds_nobody_to_its_store(alice, bob, new_machine, tmp_path):
    alice.note("From alice")
    bob.resume(alice.share().link)
    work_in(bob)
    bob.share(file=tmp_path / "work.session")

    carol = Person(new_machine("carol"))
    carol.machine.configure(store=str(tmp_path / "wider.git"))
    carol.resume(tmp_path / "work.session")
    assert repo_state(carol.path()) == repo_state(bob.path())
    assert carol.notes() == ["From alice"]
    with pytest.raises(PolyError, match="belongs to the store"):
        carol.share()


def test_work_on_a_branch_survives_its_squash_and_deletion(alice, bob, org):
    git(org.clones / "ui", "checkout", "--quiet", "-b", "feature")
    org.push("ui", {"feature.py": "x = 1\n"})
    alice.start(org.url("ui") + "@feature", name="feature")
    work_in(alice)
    git(alice.path(), "push", "--quiet", "origin", "HEAD")
    link = alice.share().link

    git(org.clones / "ui", "checkout", "--quiet", "main")
    org.push("ui", {"feature.py": "x = 1\n", "button.py": "colour = 'blue'\n"}, "Squashed")
    git(org.url("ui"), "branch", "-D", "feature", alice.local.state().branch)
    git(org.url("ui"), "gc", "--quiet", "--prune=now")

    bob.resume(link)
    assert repo_state(bob.path()) == repo_state(alice.path())


def test_without_access_to_one_repo_the_rest_resumes_and_it_can_follow(alice, bob, org):
    alice.start(org.url("ui"), org.add("vault"))
    alice.write({"new.py": "1\n"}, "vault")
    link = alice.share().link
    hidden = shutil.move(org.url("vault"), org.remotes / "hidden")
    assert [one.repo for one in bob.resume(link).skipped] == ["vault"]
    assert bob.read("README.md") == "ui\n"
    shutil.move(hidden, org.url("vault"))
    assert bob.resume().restored == ["vault"]
    assert bob.read("new.py", "vault") == "1\n"


def test_with_no_repo_in_reach_nothing_stays_behind(alice, bob, org):
    link = alice.share().link
    remove_tree(org.remotes)
    with pytest.raises(PolyError, match=r"No repo .* ui: Cannot reach"):
        bob.resume(link)
    assert session_ids(bob.home) == [] == list(bob.home.workspaces.iterdir())


def test_someone_who_has_only_https_resumes_what_was_shared_over_ssh(new_machine, org, tmp_path):
    org.add("ui", {"README.md": "ui\n"})
    org.add_empty("store")
    alice, bob = Person(new_machine("alice")), Person(new_machine("bob"))
    for person, spelling in ((alice, "git@git.example:acme/"), (bob, "https://git.example/acme/")):
        for setting in ((f"url.{org.remotes}/.insteadOf", spelling), ("core.sshCommand", "false")):
            git(person.machine.root, "config", "--file", ".gitconfig", *setting)
    alice.machine.configure(store="git@git.example:acme/store.git")
    alice.start("git@git.example:acme/ui.git")
    alice.write({"new.py": "1\n"})
    bob.resume(alice.share().link)
    assert git(bob.path(), "config", "remote.origin.url") == "https://git.example/acme/ui.git"
    bob.write({"new.py": "2\n"})
    alice.resume(bob.share().link)
    assert alice.read("new.py") == "2\n"


def test_a_checkpoint_outlives_the_workspace_and_the_cache_and_can_still_be_shared(alice, bob):
    work_in(alice)
    alice.do(take_checkpoint, alice.local)
    commit(alice.path(), {"later.py": "2\n"})
    alice.do(take_checkpoint, alice.local)
    expected = repo_state(alice.path())
    remove_tree(alice.local.workspace)
    remove_tree(alice.home.cache)
    bob.resume(alice.share().link)
    alice.resume()
    assert repo_state(alice.path()) == repo_state(bob.path()) == expected


def test_an_earlier_checkpoint_opens_beside_the_workspace(alice, bob):
    alice.write({"button.py": "local only\n"})
    first = alice.do(take_checkpoint, alice.local).id
    assert alice.do(take_checkpoint, alice.local).id == first
    alice.write({"button.py": "shared\n"})
    alice.share()
    alice.write({"button.py": "latest\n"})
    link = alice.share().link

    earlier = alice.do(resume_at, alice.home, "work", first)
    assert (earlier.repos[0].path / "button.py").read_text() == "local only\n"
    assert earlier.repos[0].branch != alice.local.state().branch
    assert alice.read("button.py") == "latest\n"

    second, _ = bob.do(list_checkpoints, bob.home, link)
    opened = bob.do(resume_at, bob.home, link, second.id)
    assert (opened.repos[0].path / "button.py").read_text() == "shared\n"
    assert opened.concerns
    with pytest.raises(PolyError, match="only alice has it"):
        bob.do(resume_at, bob.home, link, first)


def test_a_small_change_to_a_large_file_adds_little_to_the_store(alice, org, store):
    noise = random.Random(0).randbytes(400_000).hex("\n", 20)
    alice.start(org.add("data", {"big.txt": noise}))
    alice.write({"big.txt": noise + "\none more line\n"}, "data")
    alice.share()
    sizes = git(store, "cat-file", "--batch-all-objects", "--batch-check=%(objectsize)").split()
    assert sum(map(int, sizes)) < 20_000


def test_config_can_keep_traces_out_of_the_store(alice, store):
    alice.machine.configure(share_traces=False)
    alice.local.record(AgentSaid(turn="a" * 8, text="Thinking aloud"))
    alice.note("Decided")
    alice.share()
    assert b"Decided" in everything_in(store)
    assert b"Thinking aloud" not in everything_in(store)
