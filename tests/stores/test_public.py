"""A store that answers without credentials is public. Every server here is on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from polyharness.config import Config, load_config
from polyharness.handoff.publish import publish_if_due
from polyharness.stores import Location, UnreachableStoreError
from polyharness.stores.admission import Admission, PublicStoreError
from tests.handoff.people import Person
from tests.support.org import git

GIT = (200, {"Content-Type": "application/x-git-upload-pack-advertisement"})


@pytest.fixture
def host():
    """It answers from `replies`, by a repo's name, and keeps each request's headers in `asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.headers)
            status, headers = server.replies.get(self.path.split("/")[2].removesuffix(".git"), (401, {}))
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.replies, server.url = [], {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def is_refused(home, url, **config):
    try:
        Admission(home, Config(**config), Location.parse(url)).open([])
    except PublicStoreError:
        return True
    return False


def test_a_git_store_is_asked_with_nothing_of_the_persons_and_on_no_other_host(machine, home, host):
    (machine.root / ".netrc").write_text("default login dev password only-for-loopback\n")
    git(machine.root, "config", "--global", "http.extraHeader", "Authorization: Basic eA==")
    host.replies = {
        "open": GIT,
        "renamed": (301, {"Location": "/acme/open.git/info/refs"}),
        "sign-in": (200, {"Content-Type": "text/html"}),
        "elsewhere": (302, {"Location": f"http://localhost:{host.server_port}/acme/open.git/info/refs"}),
        "busy": (503, {}),
    }
    names = ("open", "renamed", "closed", "sign-in", "elsewhere")
    assert [name for name in names if is_refused(home, f"{host.url}/acme/{name}.git")] == ["open", "renamed"]
    assert not any(headers["Authorization"] or "localhost" in headers["Host"] for headers in host.asked)
    with pytest.raises(UnreachableStoreError, match="to check that it is private"):
        is_refused(home, f"{host.url}/acme/busy.git")


def test_it_is_found_under_any_spelling(machine, home, host):
    host.replies = {"open": GIT}
    forges = {"127.0.0.1": {"kind": "gitea", "url": host.url}}
    git(machine.root, "config", "--global", f"url.{host.url}/.insteadOf", "https://short.example/")
    assert is_refused(home, "https://short.example/acme/open.git")
    assert is_refused(home, "git@127.0.0.1:acme/open.git", forges=forges)
    assert not is_refused(home, "git@127.0.0.1:acme/closed.git", forges=forges)
    assert is_refused(home, f"git://127.0.0.1:{host.server_port}/acme/any.git")


@pytest.mark.parametrize("objects", [{}, {"team/entries/sessions/ab/w": b"{}"}], ids=["empty", "used"])
def test_a_bucket_is_public_if_it_lists_or_gives_to_anyone(home, small_bucket, objects):
    small_bucket.objects |= objects
    for small_bucket.anonymous in ([], ["list"], ["get"]):
        assert is_refused(home, small_bucket.url) == bool(small_bucket.anonymous)
    assert small_bucket.objects == objects


@pytest.mark.slow
@pytest.mark.parametrize("knows_the_forge", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_a_store_that_turns_public_takes_no_more_until_config_says_so(machine, gitea, org, knows_the_forge):
    if not knows_the_forge:
        machine.home.config_file.unlink()
    machine.poly("init", "--store", url := gitea.add_empty("sessions"))
    (dev := Person(machine)).start(org.add("ui"))
    assert ("forge says is private" in dev.share().readers) == knows_the_forge
    before = git(org.remotes, "ls-remote", url)

    gitea.api("PATCH", "sessions", "", {"private": False})
    dev.note("Not for strangers")
    assert "is public" in publish_if_due(dev.local, final=True).message
    assert "is public" in machine.poly("share", "-s", "work", code=1).stderr
    assert git(org.remotes, "ls-remote", url) == before

    machine.poly("init", "--store", url, "--public")
    assert load_config(machine.home).stores["public"].public
    assert "anyone at all" in dev.share().readers
