"""One command in the sandbox: all that it sees, and the words and variables that start it there."""

import re
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from polyharness.runner.sandbox.checkouts import add_checkout, hide_git_logins
from polyharness.runner.sandbox.choosing import Sandbox
from polyharness.runner.sandbox.confinement import Confinement
from polyharness.runner.sandbox.home import StandInHome, home_of
from polyharness.runner.sandbox.link_guard import guard_links
from polyharness.runner.sandbox.machine import Machine
from polyharness.runner.sandbox.recorded_caches import RecordedCache, recorded_caches
from polyharness.runner.sandbox.tools import every
from polyharness.runner.sandbox.view import View
from polyharness.variables.access import Access
from polyharness.variables.secret import secret_names

_TEMPORARY = ("TMPDIR", "TMP", "TEMP")
# Set only inside, or the sandbox's own program could load a library from the checkout before it confines anything.
_FOR_THE_LOADER = re.compile("LD_|DYLD_|GCONV_PATH")


@dataclass(frozen=True)
class Confined:
    sandbox: Sandbox
    confinement: Confinement
    access: Access
    environment: Mapping[str, str]
    given: Mapping[str, str]
    """The variables in it that do not come from the person's shell."""
    runs_tests: bool
    folder: Path

    @cached_property
    def home(self) -> StandInHome:
        machine, caches = (
            Machine(self.confinement.machine.home, frozenset(self.access.withheld())),
            self.confinement.caches,
        )
        return StandInHome(home_of(self.confinement.checkout, caches.with_name("homes")), caches, machine)

    @cached_property
    def view(self) -> View:
        view, what, home, can_mount = View(), self.confinement, self.home, self.sandbox.can_mount
        inherited = {name: value for name, value in self.environment.items() if name not in self.given}
        guard_links(what)
        home.machine.add_to(view, changeable=what.changeable)
        home.add_to(view, inherited, installs=self.access.installs, can_mount=can_mount)
        # Such as the SSH agent's socket for an install, or a key file whose variable config passes.
        passed = (inherited[name] for name in secret_names(inherited) - self.access.withheld())
        view.set("read", *(Path(value) for value in passed if value.startswith("/")))
        named = home.machine.named_in(what.commands)
        view.show(*what.readable, *named)
        view.set("write", *what.writable, *([] if can_mount else [self._temporary]))
        view.set("read", *(readable := [Path(one).expanduser() for one in what.settings.sandbox_read]))
        view.set("write", *(writable := [Path(one).expanduser() for one in what.settings.sandbox_write]))
        for path in (*readable, *writable, *named):
            home.offer(path)
        for cache in self._recorded:
            view.lend(home.store_of(cache.entry), cache.place)
        for other in set(what.readable) - {what.checkout, *what.upstreams}:
            hide_git_logins(view, other, can_mount=can_mount)
        for upstream in what.upstreams:
            add_checkout(view, upstream, "read" if self.runs_tests else "write", can_mount=can_mount)
        add_checkout(view, what.checkout, "write", can_mount=can_mount)
        return view

    def words(self, held: ExitStack, *, ends_itself: bool) -> tuple[list[str], list[int]]:
        """What goes before the command, and the files that it must inherit. They are closed with `held`."""
        files: list[int] = []

        def hand_over(content: bytes) -> int:
            (file := held.enter_context(tempfile.TemporaryFile())).write(content)  # noqa: SIM115
            file.seek(0)
            files.append(file.fileno())
            return file.fileno()

        around = self.sandbox.wrap(self.view, self.home.folder, self.folder, hand_over, ends_itself=ends_itself)
        inside = [f"{name}={value}" for name, value in self.environment.items() if _FOR_THE_LOADER.match(name)]
        return [*around, *(["/usr/bin/env", *inside] if inside else [])], files

    def place_of(self, entry: str) -> Path:
        self.view  # noqa: B018 - it makes the links
        return self.home.place_of(entry)

    def borrow_caches(self, command: str, said: str) -> bool:
        """After a failed install that may have relied on the person's warm cache. True if it is worth another try."""
        is_offline = any(re.search(sign, said, re.IGNORECASE) for sign in every("offline"))
        mounted = {cache.entry: cache.place for cache in self._recorded}
        return self.access.installs and is_offline and self.home.borrow_caches(command, mounted)

    def variables(self) -> dict[str, str]:
        temporary = {name: str(self._temporary) for name in _TEMPORARY if name not in self.given}
        moved = self.home.variables(self.environment, self.given) | self.sandbox.variables(self.home.folder)
        for cache in self._recorded:
            moved |= {name: value for name, value in cache.variables.items() if name not in self.given}
        outside = {name: value for name, value in self.environment.items() if not _FOR_THE_LOADER.match(name)}
        return outside | temporary | moved

    @cached_property
    def _recorded(self) -> list[RecordedCache]:
        return list(recorded_caches(self.folder)) if self.sandbox.can_mount else []

    @property
    def _temporary(self) -> Path:
        if self.sandbox.can_mount:
            return Path("/tmp")
        (folder := self.home.folder / ".tmp").mkdir(exist_ok=True)
        return folder
