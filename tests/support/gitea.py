"""A real Gitea on loopback: one server for the test run, and an organisation for each test.

Use the `gitea` fixture, and mark the test slow.
"""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import httpx
import pytest

from tests.support.org import Org, git
from tests.support.scratch import SCRATCH
from tests.support.tools import conda_tool

ADMIN = "operator"
PASSWORD = "only-for-loopback-1"
SETTINGS = """
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$100$32
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[openid]
ENABLE_OPENID_SIGNIN = false
[mirror]
ENABLED = false
[repository]
DISABLE_MIGRATIONS = true
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
"""


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


class GiteaServer:
    def __init__(self, port):
        self.host = f"127.0.0.1:{port}"
        self.url = f"http://{self.host}"
        self.client = httpx.Client(base_url=f"{self.url}/api/v1", timeout=120, trust_env=False)

    def api(self, method, path, body=None, *, user=ADMIN):
        response = self.client.request(method, path, json=body, auth=(user, PASSWORD))
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def add_user(self, name):
        fields = {"username": name, "email": f"{name}@git.example", "password": PASSWORD, "must_change_password": False}
        self.api("POST", "/admin/users", fields)

    def token(self, user, scopes=("all",)):
        fields = {"name": secrets.token_hex(4), "scopes": list(scopes)}
        return self.api("POST", f"/users/{user}/tokens", fields, user=user)["sha1"]

    def is_up(self):
        try:
            return self.client.get(f"{self.url}/api/healthz").is_success
        except httpx.TransportError:
            return False


@contextmanager
def running_gitea():
    programs = conda_tool("gitea=1.25.5")
    # Gitea refuses to run as root, and `nobody` cannot enter pytest's own folders.
    folder = Path(tempfile.mkdtemp(prefix="poly-gitea-", dir=SCRATCH))
    identity = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "app.ini").write_text(SETTINGS.format(folder=folder, port=port))
    for path in (folder, folder / "app.ini") if identity else ():
        os.chown(path, identity["user"], identity["group"])
    gitea = [programs / "gitea", "--config", folder / "app.ini"]
    env = {"HOME": str(folder), "USER": "gitea", "PATH": f"{programs}:/usr/bin:/bin"}
    admin = ["--admin", "--username", ADMIN, "--password", PASSWORD, "--email", "operator@git.example"]
    with (folder / "log").open("w") as log:
        options = {"env": env, "cwd": folder, "stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **identity}
        for step in (["migrate"], ["admin", "user", "create", *admin, "--must-change-password=false"]):
            assert subprocess.run([*gitea, *step], **options).returncode == 0, (folder / "log").read_text()
        process = subprocess.Popen([*gitea, "web"], **options)
    server = GiteaServer(port)
    try:
        wait_for(lambda: process.poll() is not None or server.is_up(), "Gitea to start")
        assert process.poll() is None, (folder / "log").read_text()
        yield server
    finally:
        server.client.close()
        process.kill()
        process.wait()
        shutil.rmtree(folder, ignore_errors=True)


class GiteaOrg(Org):
    """An `Org` whose remotes are on Gitea. `sign_in` a machine before it adds or reads a repo."""

    def __init__(self, root, server):
        super().__init__(root)
        self.server = server
        self.host = server.host
        self.name = f"acme-{secrets.token_hex(3)}"
        self.public = set()
        """Names to put here before `add`. Other repos are private."""
        server.api("POST", "/orgs", {"username": self.name})

    def url(self, name):
        return f"{self.server.url}/{self.name}/{name}.git"

    def api(self, method, repo, path="", body=None, **options):
        return self.server.api(method, f"/repos/{self.name}/{repo}{path}", body, **options)

    def sign_in(self, machine, *, member=True, scopes=("all",)):
        """Give `machine` a new account, with its config, $GITEA_TOKEN and git credentials. Returns the login."""
        login = self.add_account(member=member)
        machine.configure(forges={self.host: {"kind": "gitea", "url": self.server.url, "token_env": "GITEA_TOKEN"}})
        machine.env["GITEA_TOKEN"] = self.server.token(login, scopes)
        if os.environ["HOME"] == machine.env["HOME"]:  # The test's own machine, which code in process runs on.
            os.environ["GITEA_TOKEN"] = machine.env["GITEA_TOKEN"]
        (machine.root / ".git-credentials").write_text(f"http://{login}:{PASSWORD}@{self.host}\n")
        git(machine.root, "config", "--file", ".gitconfig", "credential.helper", "store")
        return login

    def add_empty(self, name, branch="main"):
        fields = {"name": name, "default_branch": branch, "private": name not in self.public}
        self.server.api("POST", f"/orgs/{self.name}/repos", fields)
        return self.url(name)

    def add(self, name, files=None, **options):
        url = super().add(name, files, **options)
        wait_for(lambda: not self.api("GET", name)["empty"], "the first push to be recorded")
        return url

    @cached_property
    def reviewer(self):
        return self.add_account(member=True)

    @cached_property
    def stranger(self):
        return self.add_account(member=False)

    def report(self, name, sha, check, state, description=""):
        """A status from a CI outside the forge."""
        word = {"passed": "success", "failed": "failure"}.get(state, state)
        self.api("POST", name, f"/statuses/{sha}", {"context": check, "state": word, "description": description})

    def comment(self, name, number, text, path=None, line=None, *, by=None):
        if path is None:
            self.api("POST", name, f"/issues/{number}/comments", {"body": text}, user=by or self.reviewer)
        else:
            review = {"event": "COMMENT", "comments": [{"body": text, "path": path, "new_position": line}]}
            self.api("POST", name, f"/pulls/{number}/reviews", review, user=self.reviewer)

    def written(self, name, number):
        return [(one["user"]["login"], one["body"]) for one in self.api("GET", name, f"/issues/{number}/comments")]

    def asked_to_review(self, name, number):
        return [user["login"] for user in self.api("GET", name, f"/pulls/{number}")["requested_reviewers"] or ()]

    def protect(self, name, *, approval=False, squash_only=False, checks=(), dismiss=False):
        rule = {"rule_name": "main", "required_approvals": int(approval), "block_admin_merge_override": True}
        required = {"enable_status_check": bool(checks), "status_check_contexts": list(checks)}
        self.api("POST", name, "/branch_protections", rule | required | {"dismiss_stale_approvals": dismiss})
        if squash_only:
            others = ("merge_commits", "rebase", "rebase_explicit", "fast_forward_only_merge")
            self.api("PATCH", name, "", {"has_pull_requests": True} | {f"allow_{style}": False for style in others})

    def require_signatures(self, name):
        self.api("POST", name, "/branch_protections", {"rule_name": "main", "require_signed_commits": True})

    def approve(self, name, number):
        self.api("POST", name, f"/pulls/{number}/reviews", {"event": "APPROVED"}, user=self.reviewer)

    def request_changes(self, name, number):
        review = {"event": "REQUEST_CHANGES", "body": "Do not merge"}
        self.api("POST", name, f"/pulls/{number}/reviews", review, user=self.reviewer)

    def close(self, name, number):
        self.api("PATCH", name, f"/pulls/{number}", {"state": "closed"})

    def merge(self, name, number, how="merge"):
        """Returns the merge's SHA. Gitea says "try again" while it still looks for conflicts."""
        path = f"/repos/{self.name}/{name}/pulls/{number}/merge"
        wait_for(lambda: self.server.client.post(path, json={"Do": how}, auth=(ADMIN, PASSWORD)).is_success, "a merge")
        return self.api("GET", name, f"/pulls/{number}")["merge_commit_sha"]

    def add_account(self, *, member):
        login = f"user-{secrets.token_hex(3)}"
        self.server.add_user(login)
        if member:
            owners = self.server.api("GET", f"/orgs/{self.name}/teams")[0]["id"]
            self.server.api("PUT", f"/teams/{owners}/members/{login}")
        return login


@pytest.fixture(scope="session")
def gitea_server():
    with running_gitea() as server:
        yield server


@pytest.fixture
def gitea(gitea_server, machine, tmp_path):
    """An organisation that the test's own machine is signed in to, as `gitea.login`."""
    org = GiteaOrg(tmp_path / "gitea", gitea_server)
    org.login = org.sign_in(machine)
    return org
