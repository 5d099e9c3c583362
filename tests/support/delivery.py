"""A session whose repos are on a fake GitHub, driven in process."""

from polyharness.base.job import Progress
from polyharness.base.progress import sent_to
from polyharness.delivery.ci.api import read_ci
from polyharness.delivery.pulls.api import open_pull_requests
from polyharness.delivery.pulls.options import PullOptions
from polyharness.session.events.verification import Verified
from polyharness.workspace.changes import working_tree
from tests.support.forges import SimulatedClock
from tests.support.org import commit, git, write
from tests.support.sessions import open_session

# A repo passes unless it has a file named `broken`, or one named `adapted` and no upstream linked or at version 2.
CHEAP = {
    "setup": "true",
    "link": "touch linked",
    "link_proof": "true",
    "test": "test ! -e broken && { test ! -e adapted -o -e linked || grep -q '>=2' pyproject.toml; }",
}


class Notices(Progress):
    def __init__(self):
        self.said = []

    def notice(self, text):
        self.said.append(text)


def by_name(vector):
    return {result.repo.rpartition("/")[2]: result for result in vector.repos}


def states(vector):
    return {name: result.state for name, result in by_name(vector).items()}


class Change:
    """`needs` maps each repo to add to the repos that it depends on."""

    def __init__(self, machine, world, intent="Change the button", name="work", **needs):
        self.world = world
        urls = [world.add(repo, needs=upstreams) for repo, upstreams in needs.items()]
        self.local = open_session(machine, *urls, name=name, intent=intent)
        self.branch = self.local.state().branch
        self.notices = Notices()

    def path(self, name):
        return self.local.workspace / name

    def head(self, name):
        return git(self.path(name), "rev-parse", "HEAD")

    def edit(self, *names, text="edited\n"):
        for name in names:
            write(self.path(name), {"work.txt": text})

    def commit(self, name, files=None, message="Change it"):
        return commit(self.path(name), files or {"work.txt": message}, message)

    def coworker_pushes(self, name):
        clone = self.world.clones / name
        git(clone, "fetch", "--quiet", "origin", self.branch)
        git(clone, "switch", "--quiet", "--detach", "FETCH_HEAD")
        write(clone, {"theirs.txt": "theirs"})
        git(clone, "add", "--all")
        git(clone, "commit", "--quiet", "--author", "Coworker <coworker@git.example>", "--message", "Their fix")
        git(clone, "push", "--quiet", "origin", f"HEAD:{self.branch}")
        return git(clone, "rev-parse", "HEAD")

    def pr(self, **options):
        with sent_to(self.notices):
            return open_pull_requests(self.local, PullOptions(**options), clock=SimulatedClock())

    def ci(self, clock=None, **options):
        with sent_to(self.notices):
            return read_ci(self.local, clock=clock or SimulatedClock(), **options)

    def report(self, **checks):
        """The state of a check named `test` at each repo's head."""
        for name, state in checks.items():
            self.world.report(name, self.head(name), "test", state)

    def verified(self, name, verdict="pass", owners=()):
        """Record a verdict for the trees as they are now."""
        session = self.local.state()
        trees = {repo: working_tree(path) for repo, path in self.local.checkouts(session).items()}
        blamed = [session.repo(owner).name for owner in owners]
        self.local.record(
            Verified(repo=session.repo(name).name, verdict=verdict, reason="", owners=blamed, trees=trees)
        )
