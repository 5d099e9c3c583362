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
from polyharness.redaction import Redactor
from polyharness.runner.sandbox.machine import Machine, paths_in
from polyharness.runner.sandbox.tools import Kind, Tool, every, existing, movers, persons, tools, values_of
from polyharness.runner.sandbox.view import Rule, View

_KINDS: tuple[Kind, ...] = ("programs", "settings", "credentials")
_SECRET_KEY = r"[\w.-]*(?:passw(?:or)?d|passphrase|token|secret|_auth|ident|api_?key|signing_?key)[\w.-]*"
# Each keeps its first group. Redaction, which comes after them, lets a plain word pass for a password.
_SECRETS = (
    rf"(?i)(<{_SECRET_KEY}>)[^<]+",
    rf"""(?i)(key="{_SECRET_KEY}"\s+value=")[^"]+""",
    r"(?i)(extraheader\s*=\s*).+",
    rf"""(?i)({_SECRET_KEY}["']?[ \t]*[=:][ \t]*["']?)(?![ \t"']|\$\{{|true\b|false\b|[{{\[])[^\r\n"']+""",
    r"""(?i)("[\w-]*(?:oauth|token|bearer)"\s*:\s*\{)[^{}]*(?=\})""",
    r"(?i)(https?://)[^/@\s]+(?=@)",
    r"""(?m)^(BUNDLE_\w+__\w+: ["']?)(?!https?:|/)[^\s"']*:[^\s"']+""",
)
_WITHHELD = "withheld"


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
        for cache in every("caches"):
            _link(self.shared, f"{cache}/", None)
            if not any(cache.startswith(f"{other}/") for other in every("caches")):
                _link(self.folder, cache, self.shared / cache)
        for name, kind, entry, path in _found(environment):
            if kind == "programs":
                self.machine.show(view, [path])
            elif installs:
                view.set("read", path)
            elif kind == "settings":
                path = self._without_secrets(view, path, can_mount=can_mount)
            if kind == "settings" and name != "git" and path.is_file():  # git's name whole trees of checkouts.
                self.machine.show(view, filter(self._is_no_cache, paths_in(decode(path.read_bytes()))))
            if not entry.startswith("/"):
                _link(self.shared if _is_cache(entry) else self.folder, entry, path)
        values = values_of("paths_in", environment)
        self.machine.show(view, (path for value in values for path in paths_in(value)))
        self.machine.show(view, (persons(tool.caches[0]) for tool in tools().values() if _reads_persons(tool)))

    def offer(self, path: Path) -> None:
        """Have `~` lead to it, if it is in the person's home folder."""
        if Path.home() in path.parents and path.exists():
            _link(self.folder, path.relative_to(Path.home()).as_posix(), path)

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

    def borrow_caches(self, command: str) -> bool:
        """Copy in what the person's caches have for the tools in `command`. False if they have nothing new."""
        words, copied = set(re.findall(r"[\w-]+", command)), list[str]()

        def copy(source: str, target: str) -> None:
            if not os.path.lexists(target):
                copied.append(shutil.copy2(source, target))

        for tool in (tool for tool in tools().values() if words.intersection(tool.starts_with)):
            for cache in (one for one in tool.caches if not any(other.startswith(f"{one}/") for other in tool.caches)):
                own = self.shared / cache
                if own.resolve() == own and not any(map(self._leads_out, own.rglob("*"))):
                    with suppress(OSError):
                        shutil.copytree(persons(cache), own, True, copy_function=copy, dirs_exist_ok=True)
        return bool(copied)

    def _leads_out(self, path: Path) -> bool:
        return path.is_symlink() and not path.resolve().is_relative_to(self.shared)

    def _is_no_cache(self, path: Path) -> bool:
        return path not in map(persons, every("caches"))

    def _without_secrets(self, view: View, file: Path, *, can_mount: bool) -> Path:
        """What to link to. Redaction is slow to load, so each copy is kept."""
        if not file.is_file():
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


def without_secrets(settings: str) -> str:
    """Still in its format. Signing is turned off, since there is no key to sign with."""
    for pattern in _SECRETS:
        settings = re.sub(pattern, lambda found: found[1] + _WITHHELD * (not found[1].endswith("{")), settings)
    settings = re.sub(r"(?i)(gpgsign\s*=\s*)\w+", r"\1false", settings)
    return Redactor().redact(settings).replace("[redacted]", _WITHHELD)


def _found(environment: Mapping[str, str]) -> Iterator[tuple[str, Kind, str, Path]]:
    for name, tool in tools().items():
        for kind in _KINDS:
            yield from ((name, kind, entry, path) for entry, path in existing(tool, kind))
        named = (value for variable, value in environment.items() if variable.upper() in tool.files_in)
        yield from ((name, "settings", one, Path(one)) for one in named if one.startswith("/") and Path(one).is_file())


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
