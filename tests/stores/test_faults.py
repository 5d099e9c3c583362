"""Stores that refuse, vanish, change or cannot be trusted."""

import os
import shutil
from pathlib import Path

import pytest

from polyharness.base.home import Home
from polyharness.stores import Location, RefusedWriteError, StoreError, UnreachableStoreError, open_store
from tests.support.org import git
from tests.support.small_bucket import POD_KEY, POD_TOKEN

SUMMARY = {"intent": "Change the button"}


def connect(home, url):
    return open_store(home, Location.parse(str(url)))


def keys(store):
    return [entry.key for entry in store.entries("")]


@pytest.mark.parametrize("header", ["If-None-Match", "If-Match"])
def test_a_bucket_that_ignores_a_precondition_gets_no_session(machine, small_bucket, header):
    small_bucket.ignores = {header}
    assert f"ignores {header}" in machine.poly("init", "--store", small_bucket.url, code=1).stderr
    with pytest.raises(StoreError, match=f"ignores {header}"):
        connect(machine.home, small_bucket.url).put("sessions/ab/w", SUMMARY, [("a", b"work")], after=None)
    assert small_bucket.objects == {}


def test_a_bucket_that_keeps_versions_is_not_said_to_erase(machine, small_bucket):
    store = connect(machine.home, small_bucket.url)
    assert (store.probe(), store.purge().is_everything) == (None, False)
    small_bucket.keeps_versions = True
    assert store.purge().is_everything
    assert "only hides a session" in machine.poly("init", "--store", small_bucket.url).stderr


def test_a_store_that_can_only_be_read_is_taken_with_a_warning(machine, small_bucket):
    small_bucket.is_read_only = True
    assert "cannot share to it" in machine.poly("init", "--store", small_bucket.url).stderr
    (found,) = (one for one in machine.json("doctor", code=1)["checks"] if one["area"] == "stores")
    assert (found["state"], "refused a write" in found["detail"]) == ("problem", True)


def test_a_pods_identity_signs_in(home, small_bucket, tmp_path):
    del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
    (tmp_path / "token").write_text(POD_TOKEN)
    os.environ["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"{small_bucket.endpoint}/pod-credentials"
    with pytest.raises(UnreachableStoreError, match="no credentials"):
        connect(home, small_bucket.url)
    os.environ["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = str(tmp_path / "token")
    # Where the client turns next, should it ever pass the pod's identity over.
    os.environ["AWS_METADATA_ENDPOINT"] = small_bucket.endpoint
    connect(home, small_bucket.url).probe()
    assert small_bucket.keys_seen == {POD_KEY}


def test_a_host_that_takes_only_branches_is_named_as_the_cause(home, org):
    hook = Path(url := org.add_empty("store"), "hooks/update")
    hook.write_text('#!/bin/sh\ncase "$1" in refs/heads/*) ;; *) echo "only branches here"; exit 1;; esac\n')
    hook.chmod(0o755)
    with pytest.raises(RefusedWriteError, match="only branches here") as raised:
        connect(home, url).probe()
    assert "accept only branches" in raised.value.hint


def test_a_probe_leaves_no_object_of_its_own_in_a_folder(home, org):
    connect(home, url := org.add_empty("store")).probe()
    assert "commit" not in git(url, "cat-file", "--batch-all-objects", "--batch-check")


def test_a_store_can_have_either_hash_format_and_can_change_it(home, tmp_path):
    url = tmp_path / "store.git"
    for number, hash in enumerate(["sha256", "sha1", "sha256"]):
        shutil.rmtree(url, ignore_errors=True)
        git(tmp_path, "init", "--quiet", "--bare", f"--object-format={hash}", url)
        writer, reader = connect(home, url), connect(Home.at(tmp_path / "reader"), url)
        assert keys(writer) == []
        first = writer.put(f"sessions/{number}/w", SUMMARY, [("a", b"1")], after=None)
        writer.put(first.key, SUMMARY, [("b", b"2")], after=first)
        assert list(reader.read(reader.files(reader.entries("")))) == [b"1", b"2"]


@pytest.mark.parametrize("name", ["store.git", "store.poly"])
def test_a_store_that_is_gone_is_not_made_afresh_unless_asked(machine, tmp_path, name):
    url = tmp_path / name
    connect(machine.home, url).put("sessions/ab/w", SUMMARY, [], after=None)
    url.rename(tmp_path / "elsewhere")
    shutil.rmtree(machine.home.cache, ignore_errors=True)
    for use in (keys, lambda store: store.put("sessions/cd/w", SUMMARY, [], after=None)):
        with pytest.raises(UnreachableStoreError, match="is gone"):
            use(connect(machine.home, url))
    assert not url.exists()
    assert "new, empty one" in machine.poly("init", "--store", url).stderr
    assert keys(connect(machine.home, url)) == []


def test_what_is_deleted_from_a_folder_store_is_destroyed(home, tmp_path):
    store = connect(home, url := tmp_path / "store.git")
    store.put("sessions/packed/w", SUMMARY, [("a", b"doomed 1")], after=None)
    store.put("sessions/other/w", {}, [("a", b"kept")], after=None)
    git(url, "gc", "--quiet")
    store.put("sessions/loose/w", SUMMARY, [("a", b"doomed 2")], after=None)
    store.delete("sessions/packed/", "sessions/loose/")
    assert not store.purge().is_everything
    left = git(url, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()
    assert sorted(left) == sorted(git(url, "rev-list", "--all", "--objects", "--no-object-names").split())
    assert list(store.read(store.files(store.entries("")))) == [b"kept"]
