"""Consumers of a library `ui`, some of which its version 2.0.0 breaks, and a rollout over them, driven in process."""

from polyharness.delivery.rollout.running import advance
from polyharness.delivery.rollout.starting import RolloutRequest, adjust, plan_rollout, start_rollout
from polyharness.delivery.rollout.steering import approve_canaries
from polyharness.delivery.rollout.watching import WatchOptions, watch_rollout
from polyharness.indexing.api import index
from polyharness.session.events.rollout import RolloutSet
from tests.support.forges import SimulatedClock
from tests.support.org import git
from tests.support.scripted_agent import rule

# Version 2 has dropped every function whose name begins with `old_`.
TEST = """\
if grep -q '"ui": "^2' package.json && call=$(grep -oh 'old_[a-z]*' *.js); then
  echo "TypeError: ui.$call is not a function"; exit 1
fi
test ! -e broken
"""
SETTINGS = {"setup": "true", "link": "true", "link_proof": "true", "test": "sh test.sh"}
MENDING = rule(
    {"run": "sed -i.bak s/old_/new_/ *.js && rm *.bak"}, {"usage": {"input": 900, "output": 100}}, "Use the new_ names."
)


def consumer(name, call="render", *, range="^1.0.0", source="app.js", needs=(), **more):
    dependencies = "".join(f',\n\t\t"{other}": "^1.0.0"' for other in needs)
    manifest = f'{{\n\t"name": "{name}",\n\t"version": "1.0.0",\n\t"dependencies": {{\n\t\t"ui": "{range}"'
    return {
        "package.json": f"{manifest}{dependencies}\n\t}}\n}}\n",
        source: f"// {name}\nconst ui = require('ui');\n\nui.{call}();\n",
        "test.sh": TEST,
        **more,
    }


def refuse_pushes(org, name):
    hook = org.remotes / f"{name}.git/hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)


def states(table):
    return {row.repo.rpartition("/")[2]: row.state for row in table.repos}


def rows(table):
    return {row.repo.rpartition("/")[2]: row for row in table.repos}


class Fleet:
    """`world` is an Org or a forge. Each of `repos` is the function that it calls, or all its files."""

    def __init__(self, machine, world, **repos):
        self.machine, self.world = machine, world
        machine.configure(repos={"*": SETTINGS})
        (machine.root / ".npmrc").write_text("offline=true\n")
        urls = [world.add(name, consumer(name, one) if isinstance(one, str) else one) for name, one in repos.items()]
        index(machine.home, urls)

    def start(self, package="ui@2.0.0", *, script=None, prompt=None, repos=None, budget=None, **settings):
        plan = plan_rollout(self.machine.home, RolloutRequest(package, script, prompt, repos))
        self.local = start_rollout(self.machine.home, plan)
        return self.go(budget=budget, **settings)

    def go(self, *, budget=None, approve="all", **settings):
        adjust(self.local, RolloutSet(**settings), budget=budget)
        return advance(self.local, approve=approve, clock=SimulatedClock())

    def approve(self, **options):
        approve_canaries(self.local)
        return self.go(**options)

    def watch(self, *happenings, merge=False, seconds=1500, approve="all"):
        """One of `happenings` takes place in each pause between two looks, and the last in all that follow."""
        waiting, self.news = list(happenings), []

        def move_on():
            if waiting and self.clock.sleeps[-1] >= 15:
                (waiting.pop(0) if waiting[1:] else waiting[0])()

        self.clock = SimulatedClock(move_on)
        options = WatchOptions(merge, seconds, self.news.append)
        return watch_rollout(self.local, options, approve=approve, clock=self.clock)

    def head(self, name):
        return git(self.remote(name), "rev-parse", self.local.state().branch)

    def path(self, name):
        return self.local.workspace / name

    def remote(self, name):
        return self.world.repo(name).folder if hasattr(self.world, "repo") else self.world.url(name)

    def pushed(self, name, file=None):
        """Whether the repo has the rollout's branch, or else a file as it is there."""
        branch = self.local.state().branch
        if file:
            return git(self.remote(name), "show", f"{branch}:{file}")
        return bool(git(self.remote(name), "branch", "--list", branch))
