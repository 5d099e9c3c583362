"""Sessions over toy repos, for the tests of verifying."""

import pytest

from polyharness.session.events.work import PlanSet
from polyharness.verify.api import VerifyOptions, verify
from tests.support.org import git, write
from tests.support.sessions import open_session


class Scene:
    """Each repo is a package of `kit`. See tests/support/ecosystems.py for `number`, `needs` and `tests`."""

    def __init__(self, kit, org):
        self.kit, self.org, self.specs, self.local = kit, org, {}, None

    def add(self, name, *, released=True, **spec):
        self.specs[name] = spec
        self.kit.add_repo(self.org, name, released=released, **spec)

    def push(self, name, files=None, **changes):
        """A change on the default branch that is not released."""
        self.specs[name] |= changes
        self.org.push(name, files or self.kit.files(name, **self.specs[name]))

    def open(self, *names):
        self.local = open_session(self.kit.machine, *map(self.org.url, names or self.specs))

    def path(self, name):
        return self.local.workspace / name

    def edit(self, name, files=None, **changes):
        """Uncommitted work in the session."""
        write(self.path(name), files or self.kit.files(name, **self.specs[name] | changes))

    def undo(self, *names):
        for name in names:
            git(self.path(name), "reset", "--quiet", "--hard")
            git(self.path(name), "clean", "-fdq")

    def declare_breaking(self, *names):
        self.local.record(PlanSet(breaking=list(names)))

    def configure(self, name, **settings):
        self.kit.machine.configure(repos={name: settings})

    def verify(self, **options):
        return {one.repo: one for one in verify(self.local, VerifyOptions(**options)).repos}

    def judge(self, name, **options):
        return self.verify(repos=[name], **options)[name]


def summary(found):
    return found.verdict, found.owners, found.breaks_base


def with_heavy_tools(*names):
    """Runs a test in `make test-full` alone, with a scene for each tool."""
    scenes = pytest.mark.parametrize("scene", names, indirect=True)
    return lambda test: pytest.mark.slow(pytest.mark.exhaustive(scenes(test)))
