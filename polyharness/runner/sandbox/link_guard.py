"""Keeping poly itself from doing for a repo's code what the sandbox refuses it.

poly reads and writes in a checkout between that checkout's commands, and is not confined. A symlink there, committed or
planted, would send it to any file of the person's. An audit hook sees every such use, so none can forget to check.
"""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from polyharness.base.errors import PolyError
from polyharness.runner.sandbox.confinement import Confinement, allowing

# Each with the places of the paths that it changes. These act on a link itself, and follow only those above it.
_CHANGES = {"os.remove": [0], "os.rename": [0, 1], "os.symlink": [1], "os.link": [0, 1], "shutil.rmtree": [0]}
_WRITING = os.O_WRONLY | os.O_RDWR


@dataclass(frozen=True)
class _Guarded:
    confinement: Confinement
    real: str
    writable: frozenset[str]

    @cached_property
    def secrets(self) -> list[str]:
        from polyharness.runner.sandbox.machine import Machine
        from polyharness.runner.sandbox.tools import existing, tools

        home = self.confinement.machine.home
        found = [one for one in Machine(home, frozenset()).private if not home.data.is_relative_to(one)]
        found += [path for tool in tools().values() for _, path in existing(tool, "settings")]
        found += [path for tool in tools().values() for _, path in existing(tool, "credentials")]
        allowed = _real(home.cache, *self.confinement.settings.sandbox_read)
        return list(_real(*found, home.sessions) - allowed)


_guarded: dict[str, _Guarded] = {}


def guard_links(confinement: Confinement) -> None:
    """From now on, a link in the checkout leads poly to change only what its code could, and to read no secret."""
    if confinement.machine.sandbox == "off":
        return
    _listen()
    real, more = os.path.realpath(confinement.checkout), confinement.settings.sandbox_write
    writable = _real(real, confinement.caches, *confinement.upstreams, *confinement.writable, *more)
    writable |= _guarded[real].writable if real in _guarded else set()
    _guarded[real] = _guarded[os.fspath(confinement.checkout)] = _Guarded(confinement, real, writable)


@cache
def _listen() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        _check(arguments[0], changes=bool(arguments[2] & _WRITING), follows=True)
    elif event == "os.chmod":
        # The event does not say whether the link itself is meant, which only some systems allow.
        _check(arguments[0], changes=True, follows=os.chmod not in os.supports_follow_symlinks)
    elif event in _CHANGES:
        for place in _CHANGES[event]:
            _check(arguments[place], changes=True, follows=False)


def _check(file: int | str | bytes | os.PathLike[str], *, changes: bool, follows: bool) -> None:
    checkout = path = "" if isinstance(file, int) else os.fsdecode(file)
    while checkout and checkout not in _guarded:
        checkout = checkout.rpartition("/")[0]
    if not checkout or checkout == path:
        return
    if _is_out_of_reach(path.removeprefix(checkout)):
        return
    guarded, (folder, name) = _guarded[checkout], os.path.split(path)
    real = os.path.realpath(path) if follows else os.path.join(os.path.realpath(folder), name)
    if real == guarded.real + path.removeprefix(checkout):
        return
    is_gits = "/.git/" in f"{real}/".replace("/.git/poly/", "/")
    if is_gits or (not _is_in(real, guarded.writable) and (changes or _is_in(real, guarded.secrets))):
        setting = allowing(guarded.confinement.repo, "sandbox_write" if changes else "sandbox_read", real)
        hint = "Remove the link." if is_gits else f"If you trust the repo with that, {setting}."
        raise PolyError(f"{path} leads out of the sandbox, to {real}.", hint=hint)


def _is_out_of_reach(path: str) -> bool:
    """Of the repo's code, so that a link there is the person's own."""
    return path.startswith("/.git/") and not path.startswith("/.git/poly/") and "/../" not in path


def _real(*paths: str | Path) -> frozenset[str]:
    return frozenset(os.path.realpath(os.path.expanduser(path)) for path in paths)


def _is_in(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)
