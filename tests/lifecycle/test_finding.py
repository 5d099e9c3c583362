import json

import pytest

from polyharness.base.errors import PolyError
from polyharness.indexing.api import index
from polyharness.lifecycle.membership import add_repo
from tests.support.org import git
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow


def app_locking(version):
    lock = {"lockfileVersion": 3, "packages": {"": {}, "node_modules/tester": {"version": version}}}
    manifest = {"name": "app", "dependencies": {"tester": "^1.0.0"}}
    return {"package.json": json.dumps(manifest), "package-lock.json": json.dumps(lock)}


@pytest.mark.parametrize(("locked", "revision"), [("1.1.0", "v1.1.0"), ("1.0.5", "main")])
def test_a_package_joins_read_only_at_the_tag_of_its_locked_version(machine, org, locked, revision):
    url = org.add("test-tools", {"package.json": json.dumps({"name": "tester", "version": "1.0.0"})})
    org.push("test-tools", {"a": "1"}, tag="v1.1.0")
    org.push("test-tools", {"a": "2"})
    index(machine.home, [url])
    added = add_repo(open_session(machine, org.add("app", app_locking(locked))), "tester")
    assert (added.repo.name, added.repo.read_only, added.to_install.repos) == ("test-tools", True, [])
    assert git(added.path, "rev-parse", "HEAD") == git(url, "rev-parse", revision)


def test_owner_and_name_are_looked_for_on_the_sessions_own_host(machine, org):
    org.add("ui")
    org.add("web")
    for host in ("https://git.example/acme/", "https://github.com/acme/"):
        git(machine.root, "config", "--global", "--add", f"url.{org.remotes}/.insteadOf", host)
    local = open_session(machine, "https://git.example/acme/ui.git")
    added = add_repo(local, "acme/web")
    assert (added.repo.name, added.repo.url) == ("acme/web", "https://git.example/acme/web.git")
    assert added.to_install.foreign == ["acme/web"]
    with pytest.raises(PolyError, match="no repo acme/gone"):
        add_repo(local, "acme/gone")
    with pytest.raises(PolyError, match="neither a known repo nor a package"):
        add_repo(local, "left-pad")
