import shutil
from unittest import mock

import pytest

from polyharness.lifecycle.new import new_session
from polyharness.lifecycle.update import update_session
from polyharness.session.lookup import local_session
from polyharness.workspace.snapshot import restore
from tests.handoff.people import Person
from tests.support.fake_secrets import github_token
from tests.support.org import commit, git
from tests.support.repo_state import repo_state

pytestmark = pytest.mark.slow


@pytest.fixture
def both(alice, bob):
    alice.write({"button.py": "first\n"})
    bob.resume(alice.share().link)


@pytest.mark.usefixtures("both")
def test_work_passes_back_and_forth_without_a_question(alice, bob):
    for writer, reader, text in ((bob, alice, "second\n"), (alice, bob, "third\n"), (alice, bob, "fourth\n")):
        commit(writer.path(), {"button.py": text})
        writer.write({f"{text.strip()}.py": text})
        writer.note(text.strip())
        writer.share()
        assert reader.resume().diverged == []
        assert repo_state(reader.path()) == repo_state(writer.path())
    assert alice.notes() == bob.notes() == ["fourth", "second", "third"]


@pytest.mark.usefixtures("both")
@pytest.mark.parametrize("alice_shares", [False, True])
def test_diverged_code_is_kept_on_both_sides_until_someone_chooses(alice, bob, alice_shares):
    alice.write({"button.py": "alice's\n"})
    if alice_shares:
        alice.share()
    bob.write({"button.py": "bob's\n"})
    bob.share()

    [version] = alice.resume().diverged
    assert (version.repo, version.author, alice.read("button.py")) == ("ui", "bob", "alice's\n")

    assert alice.resume(take="mine").diverged == []
    alice.share()
    assert bob.resume().diverged == []
    assert bob.read("button.py") == "alice's\n"

    alice.resume(take=version.checkpoint)
    assert alice.read("button.py") == "bob's\n"


@pytest.mark.usefixtures("both")
def test_a_newcomer_gets_the_latest_of_two_versions_and_can_take_the_other(alice, bob, new_machine):
    for person in (alice, bob):
        person.write({"button.py": person.machine.root.name})
        link = person.share().link
    carol = Person(new_machine("carol"))
    assert [version.author for version in carol.resume(link).diverged] == ["alice"]
    assert carol.read("button.py") == bob.read("button.py")
    assert [version.author for version in carol.resume().diverged] == ["alice"]
    assert carol.read("button.py") == bob.read("button.py")
    assert carol.resume(take="theirs").diverged == []
    assert carol.read("button.py") == alice.read("button.py")


@pytest.mark.usefixtures("both")
def test_a_withheld_file_stays_when_a_coworkers_version_arrives(alice, bob):
    alice.write({"token.txt": github_token()})
    alice.share()
    bob.resume()
    bob.write({"button.py": "bob's\n"})
    bob.share()
    assert alice.resume().diverged == []
    assert (alice.read("button.py"), alice.read("token.txt")) == ("bob's\n", github_token())
    bob.write({"button.py": "bob's again\n"})
    bob.share()
    alice.resume()
    assert alice.read("token.txt") == github_token()


@pytest.mark.usefixtures("both")
def test_a_coworkers_update_arrives_with_its_new_base(alice, bob, org):
    newer = org.push("ui", {"upstream.py": "1\n"})
    bob.do(update_session, bob.local)
    bob.share()
    assert alice.sync().succeeded
    assert alice.resume().repos[0].base_sha == newer
    assert repo_state(alice.path()) == repo_state(bob.path())


@pytest.mark.usefixtures("both")
@pytest.mark.parametrize("works_on", [False, True])
def test_a_resume_that_died_half_way_is_finished_unless_someone_has_worked_since(alice, bob, works_on):
    alice.write({"token.txt": github_token()})
    alice.share()
    bob.resume()
    commit(bob.path(), {"button.py": "bob's\n"})
    bob.share()
    with mock.patch.object(restore, "write_files", side_effect=SystemExit), pytest.raises(SystemExit):
        alice.resume()
    assert "interrupted" in alice.share().withheld[0].reason
    if works_on:
        alice.write({"button.py": "since\n"})
        assert alice.resume().diverged
        assert alice.read("button.py") == "since\n"
    else:
        assert alice.resume().diverged == []
        assert (alice.read("button.py"), alice.read("token.txt")) == ("bob's\n", github_token())


def test_a_persons_own_checkout_is_never_reset(alice, bob, org):
    own = org.clones / "ui"
    alice.local = alice.do(new_session, alice.home, name="here", in_place=own).session
    (own / "button.py").write_text("alice's\n")
    bob.resume(alice.share().link)
    assert bob.read("button.py") == "alice's\n"
    bob.write({"button.py": "bob's\n"})
    bob.share()
    assert alice.resume(take="theirs").diverged
    assert (own / "button.py").read_text() == "alice's\n"
    assert git(own, "for-each-ref", "refs/poly") == ""


@pytest.mark.parametrize("copy_writes_first", [False, True])
def test_a_copied_home_folder_loses_and_doubles_nothing(alice, bob, new_machine, copy_writes_first):
    link = alice.share().link
    copy = Person(new_machine("laptop"))
    shutil.copytree(alice.home.data, copy.home.data, symlinks=True)
    copy.local = local_session(copy.home, alice.local.id)
    if copy_writes_first:
        copy.note("copy 1")
        copy.write({"button.py": "copy's\n"})
    alice.note("original 1")
    alice.share()
    copy.share()
    for person, text in ((alice, "original 2"), (copy, "copy 2")):
        person.note(text)
        person.share()

    bob.resume(link)
    assert copy.local.writer != alice.local.writer
    assert bob.notes() == ["copy 1"] * copy_writes_first + ["copy 2", "original 1", "original 2"]
    assert bob.read("button.py") == copy.read("button.py")
    assert copy.resume().diverged == []
