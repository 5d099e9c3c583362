"""What the fake forges share: their state, routing and paging, and what other people do on them."""

import itertools
import os
import re
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlencode

from tests.support.forges.server import Answer, Server
from tests.support.org import Org, git

WRITERS = ("dev", "reviewer", "helper-bot")
TOKEN = "a-token-for-a-fake-forge"


class RefusalError(Exception):
    def __init__(self, status, message, **more):
        self.answer = Answer(status, {"message": message, **more})


@dataclass
class Repo:
    id: int
    path: str
    folder: Path
    visibility: str = "private"
    archived: bool = False
    can_push: bool = True
    fork_of: "Repo | None" = None
    squash_only: bool = False
    needs_approval: bool = False
    dismisses_approvals: bool = False
    needs_threads_resolved: bool = False
    needs_signatures: bool = False
    required_checks: tuple = ()
    has_queue: bool = False
    must_be_level: bool = False
    pulls: list = field(default_factory=list)
    statuses: list = field(default_factory=list)
    runs: list = field(default_factory=list)

    def tip(self, branch):
        ref = self.folder / "refs/heads" / branch
        return ref.read_text().strip() if ref.is_file() else None


@dataclass
class Pull:
    number: int
    repo: Repo
    source: Repo
    head: str
    base: str
    title: str
    body: str
    draft: bool = False
    state: str = "open"
    conflicts: bool = False
    reviews: dict = field(default_factory=dict)
    """By reviewer, whether they approve, and of which commit."""
    resolved: set = field(default_factory=set)
    """The texts of comments whose threads are."""
    ready_at: float | None = None
    queued: bool = False
    merge_sha: str | None = None
    last_sha: str | None = None
    reviewers: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    posted: dict = field(default_factory=dict)
    """The comments that came through the API: by id, the author and the text."""

    @property
    def sha(self):
        if self.state == "open":
            self.last_sha = self.source.tip(self.head) or self.last_sha
        return self.last_sha

    @property
    def approvers(self):
        keeps = not self.repo.dismisses_approvals
        return [name for name, (approves, sha) in self.reviews.items() if approves and (keeps or sha == self.sha)]

    @property
    def objectors(self):
        return [name for name, (approves, _) in self.reviews.items() if not approves]

    @property
    def lacks_approval(self):
        return self.repo.needs_approval and not self.approvers

    @property
    def needs_update(self):
        repo = self.repo
        return repo.must_be_level and git(repo.folder, "merge-base", self.base, self.sha) != repo.tip(self.base)

    @property
    def has_open_threads(self):
        return any(path and text not in self.resolved for text, path, _ in self.comments)


@dataclass
class Job:
    id: int
    name: str
    state: str
    log: str = ""
    allowed_to_fail: bool = False


@dataclass
class Run:
    """A workflow run, or a pipeline."""

    id: int
    sha: str
    jobs: list
    event: str = "push"
    state: str | None = None
    """By default, that of its jobs."""
    ref: str = "work"
    workflow: str = "CI"

    @property
    def outcome(self):
        states = {job.state for job in self.jobs if not job.allowed_to_fail}
        worst_first = ("pending", "waiting", "manual", "failed", "cancelled")
        return self.state or next((state for state in worst_first if state in states), "passed")


def route(method, template):
    def mark(function):
        function.route = (method, template, re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template)))
        return function

    return mark


class FakeForge(Org):
    """The organisation `acme`. git reaches its repos through `insteadOf`."""

    kind = prefix = pull_refs = None
    name = "acme"
    login = "dev"
    reviewer = "reviewer"
    stranger = "review"

    def __init__(self, root):
        super().__init__(root)
        self.server = Server(self._serve)
        self.host = self.server.host
        self.repos = {}
        self.public = set()
        self.authors = {}
        """Of comments, by their text. Only `dev`, `reviewer` and `helper-bot` may write."""
        self.latency = 0
        self.intercept = lambda request: None
        """Returns an Answer to give instead of the forge's own."""
        self.ids = itertools.count(100)
        self._lock = threading.Lock()
        self._routes = [getattr(self, name) for name in dir(type(self)) if hasattr(getattr(type(self), name), "route")]

    def __enter__(self):
        self.server.__enter__()
        return self

    def __exit__(self, *_):
        self.server.__exit__()

    def sign_in(self, machine):
        machine.configure(forges={self.host: {"kind": self.kind, "url": self.server.url, "token_env": "FORGE_TOKEN"}})
        machine.env["FORGE_TOKEN"] = TOKEN
        if os.environ["HOME"] == machine.env["HOME"]:
            os.environ["FORGE_TOKEN"] = TOKEN
        git(machine.root, "config", "--file", ".gitconfig", f"url.{self.remotes}/.insteadOf", f"{self.server.url}/")

    def url(self, name):
        return f"{self.server.url}/{self.name}/{name}.git"

    def add_empty(self, name, branch="main"):
        repo = self.list_repo(f"{self.name}/{name}", visibility="public" if name in self.public else "private")
        git(self.remotes, "init", "--quiet", "--bare", "--initial-branch", branch, repo.folder)
        return self.url(name)

    def list_repo(self, path, **facts):
        """A repo that only the API knows."""
        self.repos[path] = Repo(next(self.ids), path, self.remotes / f"{path}.git", **facts)
        return self.repos[path]

    def repo(self, name):
        return self.repos[f"{self.name}/{name}"]

    def pull(self, name, number=1):
        return self.repo(name).pulls[number - 1]

    def report(self, name, sha, check, state):
        """A status from a CI outside the forge."""
        self.repo(name).statuses.append((sha, Job(next(self.ids), check, state)))

    def run(self, name, sha, jobs, *, log="", **facts):
        """The forge's own CI. `jobs` maps names to states."""
        made = [Job(next(self.ids), job, state, log) for job, state in jobs.items()]
        self.repo(name).runs.append(Run(next(self.ids), sha, made, **facts))
        return self.repo(name).runs[-1]

    def comment(self, name, number, text, path=None, line=None, *, by=None):
        self.authors[text] = by or self.reviewer
        self.pull(name, number).comments.append((text, path, line))

    def written(self, name, number):
        """The author and text of all that stands under a pull request."""
        pull = self.pull(name, number)
        return [*((self.reviewer, text) for text, path, _ in pull.comments if not path), *pull.posted.values()]

    def holder_of(self, repo, id):
        """The pull request with that posted comment."""
        if not (pull := next((pull for pull in repo.pulls if int(id) in pull.posted), None)):
            raise RefusalError(403, "That comment is someone else's")
        return pull

    def close(self, name, number):
        self.pull(name, number).state = "closed"

    def merge(self, name, number, message=None):
        pull = self.pull(name, number)
        sha, folder = pull.sha, pull.repo.folder
        git(folder, "fetch", "--quiet", pull.source.folder, pull.head)
        tree = git(folder, "merge-tree", "--write-tree", pull.base, sha)
        pull.merge_sha = git(folder, "commit-tree", tree, "-p", pull.base, "-m", message or pull.title)
        pull.state = "merged"
        git(folder, "update-ref", f"refs/heads/{pull.base}", pull.merge_sha)
        return pull.merge_sha

    def protect(self, name, *, approval=False, squash_only=False, checks=(), dismiss=False, threads=False):
        repo = self.repo(name)
        repo.needs_approval, repo.squash_only, repo.required_checks = approval, squash_only, tuple(checks)
        repo.dismisses_approvals, repo.needs_threads_resolved = dismiss, threads

    def require_signatures(self, name):
        self.repo(name).needs_signatures = True

    def approve(self, name, number):
        self.pull(name, number).reviews[self.reviewer] = (True, self.pull(name, number).sha)

    def request_changes(self, name, number):
        self.pull(name, number).reviews[self.reviewer] = (False, self.pull(name, number).sha)

    def merge_at(self, pull, sha, *, squash, message=None):
        """As for an administrator, whom no rule about reviews stops."""
        if pull.state != "open" or pull.draft or pull.repo.has_queue or (pull.repo.squash_only and not squash):
            raise RefusalError(405, "Pull Request is not mergeable")
        if sha != pull.sha:
            raise RefusalError(409, "Head branch was modified.")
        return self.merge(pull.repo.path.rpartition("/")[2], pull.number, message=message)

    def asked_to_review(self, name, number):
        return self.pull(name, number).reviewers

    def find(self, path):
        if path not in self.repos:
            raise RefusalError(404, "Not Found")
        return self.repos[path]

    def find_pull(self, repo, number):
        if not 0 < int(number) <= len(repo.pulls):
            raise RefusalError(404, "Not Found")
        return repo.pulls[int(number) - 1]

    def make_fork(self, repo):
        fork = self.list_repo(f"{self.login}/{repo.path.rpartition('/')[2]}", visibility=repo.visibility, fork_of=repo)
        git(self.remotes, "clone", "--quiet", "--bare", repo.folder, fork.folder)
        return fork

    def make_pull(self, repo, source, head, base, title, body, draft):
        pull = Pull(len(repo.pulls) + 1, repo, source, head, base, title, body, draft, last_sha=source.tip(head))
        repo.pulls.append(pull)
        git(repo.folder, "fetch", "--quiet", source.folder, f"{head}:{self.pull_refs}/{pull.number}/head")
        return pull

    def is_open(self, repo, source, head):
        return any(pull.state == "open" and pull.source is source and pull.head == head for pull in repo.pulls)

    def newest_statuses(self, repo, sha):
        return list({status.name: status for at, status in repo.statuses if at == sha}.values())

    def page(self, request, items, under=None, **more):
        size, number = min(int(request.query.get("per_page", 20)), 100), int(request.query.get("page", 1))
        link = f'<{self.server.url}{request.path}?{urlencode(request.query | {"page": number + 1})}>; rel="next"'
        part = items[(number - 1) * size : number * size]
        body = {under: part, "total_count": len(items), **more} if under else part
        return Answer(200, body, {"Link": link} if number * size < len(items) else {})

    def finish(self, request, template, answer):
        return answer

    def _serve(self, request):
        time.sleep(self.latency)
        if answer := self.intercept(request):
            return answer
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return Answer(401, {"message": "Bad credentials"})
        for handler in self._routes:
            method, template, pattern = handler.route
            if method == request.method and (found := pattern.fullmatch(request.path.removeprefix(self.prefix))):
                with self._lock:
                    try:
                        result = handler(request, *map(unquote, found.groups()))
                    except RefusalError as refusal:
                        result = refusal.answer
                return self.finish(request, template, result if isinstance(result, Answer) else Answer(200, result))
        raise AssertionError("the forge has no such route")
