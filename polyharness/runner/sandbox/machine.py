"""What every command sees of the machine: the system, the person's toolchains, and the sockets of local databases."""

import os
import pwd
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from glob import iglob
from pathlib import Path

import polyharness
from polyharness.base.home import Cached, Home
from polyharness.runner.sandbox.tools import every
from polyharness.runner.sandbox.view import View

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys", "/nix", "/gnu", "/snap"),
    *(
        "/var/cache/fontconfig",
        "/var/lib/dpkg",
        "/var/lib/ca-certificates",
        "/var/lib/sss/pipes",
        "/run/current-system",
    ),
    *("/etc/resolv.conf", "/etc/localtime", "/run/systemd/resolve", "/run/resolvconf"),
    *("/System", "/Library", "/Applications", "/private/var/db", "/private/var/select"),
)
_DATABASES = (
    *("/run/postgresql", "/var/run/postgresql", "/run/mysqld", "/var/run/mysqld", "/run/redis", "/var/run/redis"),
    *("/var/lib/mysql/mysql.sock", "/tmp/mysql.sock", "/tmp/.s.PGSQL.*", "/tmp/mongodb-*.sock"),
)
# The home folder is hidden anyway. These stay so when it, or the folder around them, is shown.
_PRIVATE = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker/config.json", ".config/gcloud", ".config/gh"),
    *(".config/glab-cli", ".config/tea", ".git-credentials", ".config/git/credentials", ".netrc", ".pgpass"),
    *(".claude", ".claude.json", ".codex", ".gemini", ".copilot", ".cursor", ".qwen", ".kimi", ".config/opencode"),
    *(".local/share/opencode", ".config/goose", ".config/amp", ".local/share/keyrings", "Library/Keychains"),
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private", "/etc/kubernetes"),
    *(f"/etc/ssh/ssh_host_{kind}_key" for kind in ("rsa", "ecdsa", "ed25519")),
    "/Library/Keychains",
)
_PRIVATE_IN = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "GH_CONFIG_DIR", "GNUPGHOME", "DOCKER_CONFIG")
_HOME = re.compile(r"^(~|\$HOME|\$\{HOME\})/")
_PATH = re.compile(r"(?:(?<![\w./:~$}-])(?:~|\$HOME|\$\{HOME\})?|(?<=file://)|(?<=:)(?!//))/[^\s\"'<>,;:|&()`]+")
_SHARED = ("/tmp", "/var/tmp", "/var/lib", "/run", "/proc", "/dev/shm", "/private/tmp", "/mnt", "/media", "/srv")
_NO_FILES = (
    "/proc/",
    "/dev/fd/",
    "/dev/null",
    "/dev/pts/",
    "/dev/std",
    "/dev/tty",
    "/dev/zero",
    "/dev/random",
    "/dev/urandom",
)
_DEEPEST_PROGRAM = 6


def paths_in(text: str) -> list[Path]:
    """The absolute ones, be they a whole value, in quotes or among other words."""
    quoted = [one[1:-1] for one in re.findall(r""""[~/$][^"\n]*"|'/[^'\n]*'""", text)]
    found = (_HOME.sub(lambda _: f"{Path.home()}/", one) for one in (text, *quoted, *_PATH.findall(text)))
    return [Path(one) for one in dict.fromkeys(found) if one.startswith("/") and "\0" not in one]


def own_path(home: Home, changeable: Iterable[Path]) -> list[Path]:
    """The person's PATH. Under an agent or in an activated environment it has programs that repo code can change."""
    folders = (one for one in os.environ.get("PATH", os.defpath).split(os.pathsep) if one.startswith("/"))
    roots = (home.workspaces, home.cache, *changeable)
    unsafe = tuple(f"{os.path.realpath(root)}/" for root in roots)
    return [Path(one) for one in folders if not any(f"{way}/".startswith(unsafe) for way in _ways_to(one))]


def _ways_to(folder: str) -> Iterator[str]:
    """Where it and each folder above it really are."""
    return (os.path.realpath(one) for one in (Path(folder), *Path(folder).parents))


@dataclass(frozen=True)
class Machine:
    home: Home
    withheld: frozenset[str]
    """Secret variables that the command does not get. It does not get the files that they name either."""

    @cached_property
    def homes(self) -> set[Path]:
        found = {Path.home()}
        with suppress(KeyError):
            found.add(Path(pwd.getpwuid(os.getuid()).pw_dir))
        return {one.resolve() for one in found} - {Path("/")}

    @cached_property
    def private(self) -> list[Path]:
        named = (os.environ.get(name, "") for name in (*_PRIVATE_IN, *self.withheld))
        found = [home / name for home in self.homes for name in (*_PRIVATE, *every("private"))]
        found += [Path(path) for value in named for path in value.split(os.pathsep) if path.startswith("/")]
        found += [self.home.data, self.home.cache, self.home.config_file]
        real = dict.fromkeys(os.path.realpath(one) for one in found if os.path.exists(one))
        return [Path(one) for one in real if one not in self._wide and not one.startswith(_NO_FILES)]

    def add_to(self, view: View, *, changeable: Iterable[Path]) -> None:
        view.show(*map(Path, _SYSTEM), *(Path(found) for glob in _DATABASES for found in iglob(glob)))
        if (sockets := os.environ.get("PGHOST", "")).startswith("/"):
            view.show(*(Path(sockets, name) for name in iglob(".s.PGSQL.*", root_dir=sockets)))
        view.set("throwaway", Path("/tmp"), Path("/var/tmp"), Path("/dev/shm"))
        view.set("hidden", *self.homes, *self.private)
        view.show(self.home.cached(Cached.TOOLS))
        ours = (sys.executable, sys.prefix, sys.base_prefix, polyharness.__path__[0])
        self.show(view, map(Path, ours))
        for folder in own_path(self.home, changeable):
            with suppress(OSError):
                self.show(view, _programs(folder, folder.stat().st_mtime_ns))

    def show(self, view: View, paths: Iterable[Path]) -> None:
        """For paths that poly has come upon, and that nobody has allowed."""
        view.show(*filter(self._may_show, paths))

    def named_in(self, commands: Iterable[str]) -> list[Path]:
        """What may be shown of that. A name with a dot, at the top of the home folder, is some program's own."""
        dotted = tuple(f"{home}/." for home in self.homes)
        paths = (path for command in commands for path in paths_in(command) if os.path.exists(path))
        return [path for path in paths if self._may_show(path) and not os.path.realpath(path).startswith(dotted)]

    def is_private(self, path: Path) -> bool:
        real = f"{os.path.realpath(path)}/"
        return any(real.startswith(f"{one}/") for one in self.private)

    def is_wide(self, path: Path) -> bool:
        return (real := os.path.realpath(path)) in self._wide or real.startswith(_NO_FILES)

    def _may_show(self, path: Path) -> bool:
        return not (self.is_wide(path) or self.is_private(path))

    @cached_property
    def _wide(self) -> set[str]:
        """Folders with more in them than any one tool or script could own."""
        shared = [*map(Path, _SHARED), *(home / name for home in self.homes for name in (".local/share", ".config"))]
        return {str(one) for folder in (*shared, *map(Path.resolve, shared)) for one in (folder, *folder.parents)}


@lru_cache(maxsize=256)
def _programs(folder: Path, changed_at: int) -> list[Path]:
    """A folder on the PATH, and the installations that it is a part of or has links into."""
    found = [folder, *_installation(folder.resolve(), reach=1)]
    with os.scandir(folder) as entries:
        targets = {entry.path: os.readlink(entry) for entry in entries if entry.is_symlink()}
    for link, target in targets.items():
        if "/" in target and not target.startswith(("/usr/", "/bin/", "/etc/")) and _is_program(link):
            found += [Path(link), *_installation(Path(link).resolve(), reach=_DEEPEST_PROGRAM)]
    return list(dict.fromkeys(found))


def _is_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _installation(path: Path, *, reach: int) -> Iterator[Path]:
    """The folder around a program that has its libraries. One that has a `.git` is somebody's work."""
    yield from (Path(*path.parts[: path.parts.index(name) + 1]) for name in every("installed_in") if name in path.parts)
    for folder in path.parents[:reach]:
        if os.path.exists(folder / ".git"):
            return
        if os.path.isdir(folder / "bin") and any(os.path.isdir(folder / name) for name in ("lib", "libexec")):
            yield folder
