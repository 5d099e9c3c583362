"""Writes one session into a sample of each kind of store, for the current format.

Run `pytest tests/handoff/make_sample_stores.py` once when a format is introduced. Released samples never change.
"""

from obstore.store import S3Store

from polyharness.handoff.attachments import attach_file
from polyharness.lifecycle.forget import forget, plan_forgetting
from polyharness.session.events.trace import AgentSaid
from polyharness.stores.interface import FORMAT
from polyharness.team.copying import copy_store
from tests.handoff.people import Person
from tests.handoff.test_sample_stores import HOST, SAMPLES, point_host_at
from tests.support.org import commit, git, write
from tests.support.repo_state import raw_git


def test_make_the_samples(org, coworker, bucket, tmp_path):
    folder = SAMPLES / f"format-{FORMAT}"
    folder.mkdir(parents=True)
    org.add("ui", {"button.py": "colour = 'red'\n", "README.md": "ui\n"})
    store = org.add_empty("sessions")
    author, reviewer = Person(coworker("author")), Person(coworker("coworker"))
    for person in (author, reviewer):
        point_host_at(person.machine, org.remotes)
        person.machine.configure(store=f"{HOST}sessions.git")

    author.start(f"{HOST}ui.git", name="mistake")
    author.share()
    author.do(forget, author.home, author.do(plan_forgetting, author.home, "mistake"))

    author.start(f"{HOST}ui.git", name="button")
    commit(author.path(), {"button.py": "colour = 'blue'\n"}, "Make it blue")
    author.note("Blue tests better")
    author.local.record(AgentSaid(turn="a" * 8, text="Looking at the button"))
    write(tmp_path, {"design.txt": "Round corners\n"})
    author.do(attach_file, author.local, tmp_path / "design.txt")
    reviewer.resume(author.share().link)

    git(reviewer.path(), "checkout", "--quiet", "-b", "green", "HEAD~1")
    commit(reviewer.path(), {"button.py": "colour = 'green'\n"}, "Make it green")
    git(reviewer.path(), "checkout", "--quiet", "-")
    reviewer.write({"icon.bin": b"\0\xff"})
    reviewer.share()
    raw_git(reviewer.path(), "merge", "green")
    reviewer.write({"staged.txt": "staged\n", "README.md": None})
    git(reviewer.path(), "add", "staged.txt")
    reviewer.write({"staged.txt": "and changed\r\n"})
    reviewer.note("Or green")
    reviewer.share()

    git(org.url("ui"), "bundle", "create", folder / "ui.bundle", "HEAD", "main")
    git(store, "bundle", "create", folder / "git.bundle", "--all")
    for target in (str(folder / "file.poly"), bucket):
        author.do(copy_store, author.home, "default", target)
    objects = S3Store.from_url(bucket, client_options={"allow_http": True})
    write(folder / "s3", {one["path"]: bytes(objects.get(one["path"]).bytes()) for one in objects.list().collect()})
