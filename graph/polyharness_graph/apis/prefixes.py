"""The prefixes of a router, from the mounts in all files of its repo."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath

from polyharness_graph.apis.findings import ANY_MODULE, DEFAULT_EXPORT, Findings, Mount

Router = tuple[str, str]
"""A module's path, and a name in it."""
_MAX_PREFIXES = 20
_MAX_ALIASES = 5


class Prefixes:
    def __init__(self, files: Mapping[str, Findings], as_path: Callable[[str, str], str]) -> None:
        """`as_path` fills in a prefix, given its file."""
        self._modules: dict[str, list[str]] = defaultdict(list)  # By their last part.
        self._names: dict[str, set[str]] = defaultdict(set)
        self._aliases: dict[Router, tuple[str, str]] = {}
        for path, findings in files.items():
            routers = [mention.router for mention in findings.mentions if mention.router]
            routers += [mount.parent for mount in findings.mounts] + [f"#{alias.name}" for alias in findings.aliases]
            if names := {router[1:] for router in routers if router.startswith("#")}:
                self._names[_module_of(path)] |= names
                self._aliases |= {(_module_of(path), alias.name): (path, alias.router) for alias in findings.aliases}
        for module in self._names:
            self._modules[posixpath.basename(module)].append(module)
        self._own: dict[Router, str] = {}
        self._parents: dict[Router, list[tuple[Router, Mount]]] = defaultdict(list)
        self._found: dict[Router, list[str]] = {}
        for path, findings in files.items():
            for mount in findings.mounts:
                child, prefix = self._router(path, mount.child), as_path(mount.prefix, path)
                if mount.parent:
                    self._parents[child].append((self._router(path, mount.parent), mount._replace(prefix=prefix)))
                else:
                    self._own[child] = prefix

    def of(self, path: str, router: str) -> list[str]:
        return self._of(self._router(path, router))

    def _of(self, router: Router) -> list[str]:
        if router not in self._found:
            own = self._own.get(router, "")
            self._found[router] = [own]  # Ends a cycle of mounts.
            mounted = {
                f"{outer}/{mount.prefix}/{'' if mount.replaces_own_prefix else own}"
                for parent, mount in self._parents.get(router, ())
                if parent != router
                for outer in self._of(parent)
            }
            self._found[router] = sorted(mounted)[:_MAX_PREFIXES] or [own]
        return self._found[router]

    def _router(self, path: str, reference: str) -> Router:
        router = self._named(path, reference)
        for _ in range(_MAX_ALIASES):
            if router in self._aliases:
                router = self._named(*self._aliases[router])
        return router

    def _named(self, path: str, reference: str) -> Router:
        imported, _, name = reference.rpartition("#")
        if not imported:
            return path if name.startswith("@") else _module_of(path), name
        module = _module_of(path) if imported == ANY_MODULE else self._imported(path, imported)
        if name in self._names.get(module, ()) or name == DEFAULT_EXPORT:
            return module, name
        if f"{module}/{name}" in self._names:
            return f"{module}/{name}", DEFAULT_EXPORT
        # A package often passes on a name from one of its own modules.
        within = "" if imported == ANY_MODULE else f"{module}/"
        holders = [other for other, names in self._names.items() if name in names and other.startswith(within)]
        return holders[0] if len(holders) == 1 else module, name

    def _imported(self, path: str, imported: str) -> str:
        if imported.startswith("."):
            return _without_index(posixpath.normpath(posixpath.join(posixpath.dirname(path), imported)))
        wanted = _without_index(imported.lstrip("@~/"))
        # An import leaves out the source root, or adds a Go module's name.
        candidates = [
            module
            for module in self._modules.get(posixpath.basename(wanted), ())
            if f"/{module}".endswith(f"/{wanted}") or wanted.endswith(f"/{module}")
        ]
        return max(candidates, key=lambda module: len(posixpath.commonpath([module, path])), default=wanted)


def _module_of(path: str) -> str:
    file = PurePosixPath(path)
    return str(file.parent) if file.suffix == ".go" else _without_index(str(file.with_suffix("")))


def _without_index(module: str) -> str:
    module = module.removesuffix(".js").removesuffix(".mjs").removesuffix(".cjs").removesuffix(".ts")
    folder, name = posixpath.split(module)
    return (folder or ".") if name in ("index", "__init__") else module
