"""The home folder that a checkout's commands get: links to the person's tools and settings, and caches of poly's.

Its paths are the same outside the sandbox, so what an install leaves works for agents too.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from polyharness.base.files import locked, remove_tree, write_atomically
from polyharness.base.text import decode
from polyharness.runner.sandbox.machine import Machine
from polyharness.runner.sandbox.settings import included_by, needed_by, read_settings, without_secrets
from polyharness.runner.sandbox.tools import Kind, Tool, assignments_of, every, existing, movers, persons, tools
from polyharness.runner.sandbox.view import Rule, View

_KINDS: tuple[Kind, ...] = ("programs", "settings", "credentials")


@dataclass(frozen=True)
class StandInHome:
    folder: Path
    shared: Path
    """Has the caches, each at its usual place in a home folder."""
    machine: Machine

    def add_to(self, view: View, environment: Mapping[str, str], *, installs: bool, can_mount: bool) -> None:
        """It also makes the links."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self.shared.mkdir(parents=True, exist_ok=True, mode=0o700)
        view.set("write", self.folder, self.shared)
        inside_one = tuple(f"{cache}/" for cache in every("caches"))
        for cache in every("caches"):
            _link(self.shared, f"{cache}/", None)
            if not cache.startswith(inside_one):
                _link(self.folder, cache, self.shared / cache)
        for name, kind, entry, path in _found(environment):
            if kind == "programs":
                self.machine.show(view, [path])
            elif installs:
                view.set("read", path)
            elif kind == "settings":
                path = self._without_secrets(view, path, can_mount=can_mount)
            if kind == "settings":
                self._show_needs(view, _about_files(name, read_settings(path)), installs=installs)
            if not entry.startswith("/"):
                _link(self.shared if _is_cache(entry) else self.folder, entry, path)
        self._show_needs(view, "\n".join(assignments_of("paths_in", environment)), installs=installs)
        if "XDG_RUNTIME_DIR" in environment:  # Programs expect it to exist.
            _link(self.folder, f"{movers()['XDG_RUNTIME_DIR']}/", None)
        self.machine.show(view, (persons(tool.caches[0]) for tool in tools().values() if _reads_persons(tool)))

    def offer(self, path: Path) -> None:
        """Have `~` lead to it, if it is in the person's home folder."""
        if not path.is_relative_to(Path.home()) or not os.path.exists(path):
            return
        own = self.folder / (entry := path.relative_to(Path.home()))
        if not _is_plain_folder(own):
            _link(self.folder, entry.as_posix(), path)
            return
        with suppress(OSError):  # It has a folder of that name already, which gets what it lacks.
            for child in path.iterdir():
                if not os.path.lexists(own / child.name) or _is_plain_folder(own / child.name):
                    self.offer(child)

    def store_of(self, entry: str) -> Path:
        """For a cache that is mounted by itself. It lies where repo code cannot put a link in its place."""
        (store := self.shared.with_name("mounted") / entry).mkdir(parents=True, exist_ok=True)
        return store

    def variables(self, environment: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
        """Those to change in `environment`. Config and the ecosystems have `given` some, and those win."""
        pinned = {name for tool in tools().values() for name in tool.pinned}
        moved = {name: entry for name, entry in movers().items() if name in pinned or name in environment}
        changed = {name: str(self.place_of(entry)) for name, entry in moved.items() if name not in given}
        for tool in tools().values():
            places = {"own": self.place_of(tool.caches[0]), "persons": persons(tool.caches[0])} if tool.options else {}
            for name, text in tool.options.items():
                if name not in environment or text.startswith("-"):
                    changed[name] = _before(environment.get(name, ""), text.format(**places), wins=name not in given)
        return changed | {"HOME": given.get("HOME", str(self.folder))}

    def place_of(self, entry: str) -> Path:
        return (self.shared if _is_cache(entry) else self.folder) / entry

    def borrow_caches(self, command: str, mounted: Mapping[str, Path]) -> bool:
        """Copy in what the person's caches have for the tools in `command`. False if they have nothing new.

        `mounted` has the person's place of each cache that is mounted by itself.
        """
        words, copied = set(re.findall(r"[\w-]+", command)), list[str]()

        def copy(source: str, target: str) -> None:
            if not os.path.lexists(target):
                copied.append(shutil.copy2(source, target))

        for tool in (tool for tool in tools().values() if words.intersection(tool.starts_with)):
            for cache in (one for one in tool.caches if not any(other.startswith(f"{one}/") for other in tool.caches)):
                own = self.store_of(cache) if cache in mounted else self.shared / cache
                if own.resolve() == own and not _leads_out(own, own if cache in mounted else self.shared):
                    with suppress(OSError):
                        source = mounted.get(cache) or persons(cache)
                        shutil.copytree(source, own, True, copy_function=copy, dirs_exist_ok=True)
        return bool(copied)

    def _show_needs(self, view: View, settings: str, *, installs: bool) -> None:
        paths = {path for path in needed_by(settings, installs=installs) if os.path.exists(path)}
        paths -= set(map(persons, every("caches"))) if paths else set()
        self.machine.show(view, paths)
        for file in filter(os.path.isfile, paths):
            self.offer(file)

    def _without_secrets(self, view: View, file: Path, *, can_mount: bool) -> Path:
        """What to link to. Redaction is slow to load, so each copy is kept."""
        if not (file.is_file() and os.access(file, os.R_OK)):
            return file
        content = file.read_bytes()
        copy = self.shared.with_name("settings") / hashlib.sha256(content).hexdigest()
        if not copy.exists():
            write_atomically(copy, without_secrets(decode(content)))
        if can_mount:
            view.show(file)
            view.put(Rule(file.resolve(), "read", copy.read_bytes()))
            return file
        view.set("hidden", file) if copy.read_bytes() != content else view.show(file)
        view.show(copy)
        return copy


def home_of(checkout: Path, homes: Path) -> Path:
    """Not inside it, where a test runner might collect from the caches. A new one clears away the orphaned ones."""
    owner = homes / hashlib.sha256(os.fsencode(checkout := checkout.resolve())).hexdigest()[:16] / "checkout"
    if not owner.is_symlink():
        with locked(homes.with_suffix(".lock"), quiet=True):
            for other in (one for one in homes.glob("*") if not (one / "checkout").exists()):
                remove_tree(other)
            owner.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with suppress(FileExistsError):
                owner.symlink_to(checkout)
    return owner.with_name("home")


def _found(environment: Mapping[str, str]) -> Iterator[tuple[str, Kind, str, Path]]:
    """All that the person has: its tool, its kind, its usual place and its path."""
    for name, kind, entry, path in _in_the_table(environment):
        yield name, kind, entry, path
        for file in filter(os.path.isfile, included_by(path)) if name == "git" else ():
            yield name, kind, str(file).removeprefix(f"{Path.home()}/"), file


def _in_the_table(environment: Mapping[str, str]) -> Iterator[tuple[str, Kind, str, Path]]:
    for name, tool in tools().items():
        for kind in _KINDS:
            yield from ((name, kind, entry, path) for entry, path in existing(tool, kind))
        named = (value for variable, value in environment.items() if variable.upper() in tool.files_in)
        yield from ((name, "settings", one, Path(one)) for one in named if one.startswith("/") and os.path.isfile(one))


def _about_files(tool: str, settings: str) -> str:
    """Of git's, only those for TLS. The others name whole trees of checkouts."""
    return "\n".join(re.findall(r"(?im)^\s*ssl(?:ca|cert|key).*", settings)) if tool == "git" else settings


def _is_plain_folder(path: Path) -> bool:
    return os.path.isdir(path) and os.path.realpath(path) == str(path)


def _leads_out(folder: Path, bounds: Path) -> bool:
    return any(one.is_symlink() and not one.resolve().is_relative_to(bounds) for one in folder.rglob("*"))


def _is_cache(entry: str) -> bool:
    return any(f"{entry}/".startswith(f"{cache}/") for cache in every("caches"))


def _reads_persons(tool: Tool) -> bool:
    return any("{persons}" in text for text in tool.options.values())


def _before(present: str, added: str, *, wins: bool) -> str:
    """Of two options, the later one wins."""
    return " ".join(filter(None, (present, added) if wins else (added, present)))


def _link(root: Path, entry: str, target: Path | None) -> None:
    """With no `target`, only the folders. Repo code writes below `root`, so no link that lies there is followed."""
    *folders, name = entry.split("/")
    path = f"{root}/{entry}"
    if (os.path.islink(path) and os.readlink(path) == str(target)) if target else os.path.isdir(path):
        return
    with suppress(OSError), ExitStack() as opened:
        opened.callback(os.close, place := os.open(root, os.O_DIRECTORY))
        for folder in folders:
            with suppress(FileExistsError):
                os.mkdir(folder, dir_fd=place)
            opened.callback(os.close, place := os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=place))
        if target:
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=place)
            os.symlink(target, name, dir_fd=place)
