"""Stores that earlier releases wrote must open in this one. Never change a sample to make this pass."""

import shutil
from pathlib import Path

import pytest

from polyharness.base.errors import PolyError
from polyharness.handoff.attachments import read_attachment
from polyharness.handoff.layout import list_contents
from polyharness.handoff.team_sessions import team_sessions
from polyharness.stores import Location, open_store
from tests.handoff.people import Person
from tests.support.org import git
from tests.support.stores import ALL_AGREED

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parents[2] / "fixtures/stores"
HOST = "https://git.example/acme/"


def point_host_at(machine, folder):
    for setting in ((f"url.{folder}/.insteadOf", HOST), ("core.sshCommand", "false")):
        git(machine.root, "config", "--file", ".gitconfig", *setting)


@pytest.fixture(params=sorted(SAMPLES.glob("format-*")), ids=lambda path: path.name)
def sample(request):
    return request.param


@pytest.fixture(params=["git", "file", pytest.param("s3", marks=pytest.mark.slow)])
def sample_store(request, sample, tmp_path):
    if request.param == "file":
        return str(shutil.copy(sample / "file.poly", tmp_path))
    if request.param == "git":
        git(tmp_path, "clone", "--quiet", "--mirror", sample / "git.bundle", "sessions.git")
        return str(tmp_path / "sessions.git")
    from obstore.store import S3Store

    url = request.getfixturevalue("bucket")
    objects = S3Store.from_url(url, client_options={"allow_http": True})
    for path in filter(Path.is_file, (sample / "s3").rglob("*")):
        objects.put(path.relative_to(sample / "s3").as_posix(), path.read_bytes())
    return url


def test_a_sample_store_opens_and_can_be_written_to(sample, sample_store, coworker, tmp_path):
    git(tmp_path, "clone", "--quiet", "--bare", sample / "ui.bundle", "ui.git")
    reader = Person(coworker("reader"))
    point_host_at(reader.machine, tmp_path)
    reader.machine.configure(store=sample_store, repos=ALL_AGREED)

    resumed = reader.resume("button")

    assert (resumed.differences, resumed.skipped, resumed.diverged) == ([], [], [])
    status = git(reader.path(), "status", "--short").split("\n")
    assert status == ["D README.md", "UU button.py", "AM staged.txt", "?? icon.bin"]
    assert (
        git(reader.path(), "log", "--no-walk=unsorted", "--format=%s", "HEAD", "MERGE_HEAD")
        == "Make it blue\nMake it green"
    )
    assert (reader.path() / "staged.txt").read_bytes() == b"and changed\r\n"
    assert [(note.author, note.text) for note in resumed.notes] == [
        ("author", "Blue tests better"),
        ("coworker", "Or green"),
    ]
    assert [event.text for event in reader.local.log.trace()] == ["Looking at the button"]
    assert reader.do(read_attachment, reader.local, "design.txt") == b"Round corners\n"

    assert reader.sync().succeeded
    assert [(row.name, row.intent) for row in team_sessions(reader.home)] == [("button", "Change the button")]
    contents = list_contents(open_store(reader.home, Location.parse(sample_store)))
    assert len(contents.sessions[resumed.id]) == 3
    with pytest.raises(PolyError, match="was forgotten"):
        reader.resume(*contents.forgotten)
