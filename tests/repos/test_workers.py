import threading

import pytest

from polyharness.base.errors import PolyError
from polyharness.base.files import locked
from polyharness.base.job import Job, Progress
from polyharness.git import Git
from polyharness.indexing.api import index
from polyharness.repos import workers
from polyharness.repos.catalogue import index_folder
from polyharness.repos.index_file import existing_index
from polyharness.repos.team_graph import load_graph
from polyharness_graph.model import Repo

pytestmark = pytest.mark.slow


def test_several_processes_fill_one_index(home, org, monkeypatch):
    org.add("ui")
    for name in ("forms", "site", "shop"):
        org.add(name, needs=["ui"])
    monkeypatch.setattr(workers, "reader_count", lambda _: 3)
    assert index(home, [str(org.remotes)]).read == ["forms", "shop", "site", "ui"]
    assert load_graph(home).waves() == [["ui"], ["forms", "shop", "site"]]


def test_a_worker_that_fails_or_dies_costs_one_repo(home, org):
    org.add("ui")
    index(home, [str(org.clones)])
    clone = Git(org.clones / "ui")
    with workers.readers(home, existing_index(home), 2) as read:  # This process and the worker take turns.
        read(Repo("first", sha="HEAD"), clone)
        with pytest.raises(PolyError, match="ls-tree failed"):
            read(Repo("lost", sha="0" * 40), clone)
        read(Repo("second", sha="HEAD"), clone)
        with pytest.raises(PolyError, match="ended early"):
            read(Repo("crashes", sha="HEAD"), None)
        read(Repo("third", sha="HEAD"), clone)
        read(Repo("fourth", sha="HEAD"), clone)
    assert [repo.name for repo in existing_index(home).repos()] == ["first", "fourth", "second", "third", "ui"]


def test_a_question_says_that_it_waits_for_a_running_index(home, org):
    org.add("ui")
    index(home, [str(org.remotes)])
    existing_index(home).set_state("linked", False)
    told, progress = threading.Event(), Progress()
    progress.notice = lambda text: "Waiting" in text and told.set()
    asking = threading.Thread(target=Job(progress).doing(load_graph), args=(home,))
    with locked(index_folder(home) / "lock"):
        asking.start()
        assert told.wait(60)
    asking.join()
