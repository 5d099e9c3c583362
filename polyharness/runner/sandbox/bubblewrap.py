"""The sandbox on Linux: a mount namespace that holds only the view, and no sight of other processes."""

import os
import pwd
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from glob import iglob
from pathlib import Path
from typing import ClassVar

from polyharness.runner.sandbox.view import Rule, View

_APART = ("--unshare-pid", "--unshare-ipc", "--new-session", "--cap-drop", "ALL", "--dev", "/dev", "--proc", "/proc")
# Root unpacks other users' files and starts databases as another user. None of these lets it mount or trace.
_OF_ROOT = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID", "KILL", "NET_BIND_SERVICE")
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_PASSWD = Path("/etc/passwd")
_SSH_INCLUDES = "/etc/ssh/ssh_config.d/*"

HandOver = Callable[[bytes], int]
"""Gives the number of a file with that content, which the command inherits."""


@dataclass(frozen=True)
class Bubblewrap:
    program: str
    options: Sequence[str]

    name: ClassVar[str] = "bubblewrap"
    command: ClassVar[str] = "bwrap"
    can_mount: ClassVar[bool] = True
    how_to_get: ClassVar[str] = "Install the package bubblewrap."

    @classmethod
    def variants(cls, program: str) -> list["Bubblewrap"]:
        """To be tried in turn. In a container, root too may need a user namespace."""
        as_root = cls(program, [word for name in _OF_ROOT for word in ("--cap-add", f"CAP_{name}")])
        return [as_root] * (os.geteuid() == 0) + [cls(program, ["--unshare-user"])]

    @staticmethod
    def how_to_mend() -> str:
        with suppress(OSError):
            if _APPARMOR.read_text().strip() == "1":
                return "Load the AppArmor profile bwrap-userns-restrict, from the package apparmor-profiles."
        return "It needs user namespaces, which a container or another sandbox around poly may forbid."

    def probe(self) -> list[str]:
        """A command that passes only if it is really confined."""
        hiding = ["--ro-bind", "/", "/", *_APART, *self.options, "--perms", "0755", "--tmpfs", "/etc"]
        return [self.program, *hiding, "--", "/bin/sh", "-c", "test ! -e /etc/passwd && echo confined"]

    def variables(self, home: Path) -> dict[str, str]:
        return {}

    def wrap(self, view: View, home: Path, folder: Path, hand_over: HandOver, *, ends_itself: bool) -> list[str]:
        """The words to put before a command. One that `ends_itself` when poly is gone gets the time to do so."""
        view.put(Rule(_PASSWD.resolve(), "read", _passwd(home)))
        # In a user namespace root's files seem to be nobody's, and ssh refuses to include such a one.
        for file in (Path(one).resolve() for one in iglob(_SSH_INCLUDES) if os.geteuid()):
            if file.is_file() and os.access(file, os.R_OK):
                view.put(Rule(file, "read", file.read_bytes()))
        rules = view.rules()
        mounts = [word for rule in rules for word in _mount(rule, hand_over)]
        links = [word for path, target in view.links(rules) for word in ("--symlink", target, str(path))]
        closed = [rule.path for rule in rules if rule.mode == "hidden" and rule.path.is_dir()]
        sealing = [word for path in (*closed, "/") for word in ("--remount-ro", str(path))]
        ending = [] if ends_itself else ["--die-with-parent"]
        return [self.program, *_APART, *self.options, *ending, *mounts, *links, *sealing, "--chdir", str(folder), "--"]


def _mount(rule: Rule, hand_over: HandOver) -> Iterator[str]:
    path = str(rule.path)
    yield from ("--dir", str(rule.path.parent))  # Or those that it lacks are closed to other users.
    if rule.content is not None:
        mode = "0755" if os.access(path, os.X_OK) else "0644"
        option = "--file" if rule.mode == "write" else "--ro-bind-data"
        yield from ("--perms", mode, option, str(hand_over(rule.content)), path)
    elif rule.mode == "write" and path.startswith("/dev/") and not path.startswith("/dev/shm/"):
        yield from ("--dev-bind-try", path, path)
    elif rule.mode in ("read", "write"):
        yield from ("--bind-try" if rule.mode == "write" else "--ro-bind-try", str(rule.source or path), path)
    elif rule.mode == "throwaway":
        yield from ("--perms", "1777" if path.endswith(("/tmp", "/shm")) else "0755", "--tmpfs", path)
    else:
        yield from ("--tmpfs", path) if rule.path.is_dir() else ("--ro-bind", os.devnull, path)


def _passwd(home: Path) -> bytes:
    """The JVM and ssh find the home folder here, and not in HOME. The first entry for a user wins."""
    with suppress(KeyError):
        user = pwd.getpwuid(os.getuid())
        own = f"{user.pw_name}:x:{user.pw_uid}:{user.pw_gid}::{home}:{user.pw_shell}\n"
        return (b"" if ":" in str(home) else os.fsencode(own)) + _PASSWD.read_bytes()
    return _PASSWD.read_bytes()
