"""Checkouts in the sandbox. poly and the person run git there afterwards, so nothing that git obeys can be changed.

Many installs set up hooks, and would fail if they could not. So they get a git folder that is thrown away.
"""

import os
import re
from pathlib import Path

from polyharness.base.job import current_job
from polyharness.git import Git
from polyharness.runner.sandbox.view import Mode, Rule, View

_COPIED = ("HEAD", "index", "packed-refs", "shallow", "commondir", "gitdir")
_SHOWN = ("refs", "reftable", "info", "lfs", "sharedindex.*")
_CREDENTIALS = re.compile(rb"(?im)^\s*(extraheader|password|helper)\s*=.*|(?<=http://)[^/@\s]+@|(?<=https://)[^/@\s]+@")
_HOOKS_PATH = re.compile(rb'(?im)^\s*hookspath\s*=\s*"?([^"\r\n]*)')
_SUBMODULE_MODE = (0o160000).to_bytes(4)
_LENT = "lent-objects"
_NOT_FOR_TOOLS = "kept"


def git_folder(checkout: Path) -> Path | None:
    if (usual := checkout / ".git").is_dir():
        return usual.resolve()
    return (
        (checkout / os.fsdecode(text.removeprefix(b"gitdir: ").strip())).resolve() if (text := _read(usual)) else None
    )


def add_checkout(view: View, checkout: Path, mode: Mode, *, can_mount: bool) -> None:
    view.set(mode, checkout)
    if (folder := git_folder(checkout := checkout.resolve())) is None:
        return
    view.set("read", checkout / ".git")
    common = (folder / os.fsdecode(_read(folder / "commondir").strip())).resolve()
    for one in {folder, common}:
        _stand_in(view, one) if can_mount else view.set("read", one)
    _show_lenders(view, common / "objects")
    # The ecosystems' own folders. poly's records lie beside them.
    view.set(mode, *(one for one in (folder / "poly").glob("*/") if one.is_dir() and one.name != _NOT_FOR_TOOLS))
    if mode == "write":
        _guard_hooks(view, checkout, _read(common / "config"), can_mount=can_mount)
    for submodule in _submodules(checkout, folder):
        if mode == "write":
            _pin(view, checkout, submodule)
        add_checkout(view, submodule, mode if (submodule / ".git").exists() else "read", can_mount=can_mount)


def _stand_in(view: View, folder: Path) -> None:
    view.put(Rule(folder, "throwaway"))
    view.put(Rule(folder / "hooks", "throwaway"))
    view.show(*(path for glob in _SHOWN for path in folder.glob(glob)))
    files = {name: _read(folder / name) for name in _COPIED}
    files |= {name: _CREDENTIALS.sub(b"", _read(folder / name)) for name in ("config", "config.worktree")}
    if (folder / "objects").is_dir():
        view.put(Rule(folder / _LENT, "read", source=(folder / "objects").resolve()))
        files["objects/info/alternates"] = os.fsencode(f"{folder / _LENT}\n")
    for name, content in files.items():
        if content:
            view.put(Rule(folder / name, "write", content))


def _show_lenders(view: View, objects: Path) -> None:
    for line in _read(objects / "info/alternates").splitlines():
        if line and (lender := objects / os.fsdecode(line)).resolve() != objects.resolve():
            view.show(lender)
            _show_lenders(view, lender)


def _guard_hooks(view: View, checkout: Path, config: bytes, *, can_mount: bool) -> None:
    """Those that `core.hooksPath` keeps among the repo's files. husky's are in `.husky/_`, and run those above it."""
    setting = _HOOKS_PATH.findall(config)[-1:] or [current_job().answers.to("the person's hooks", _global_hooks)]
    hooks = (checkout / os.fsdecode(setting[0].strip())).resolve()
    hooks = hooks.parent if hooks.name == "_" else hooks
    if checkout not in hooks.parents or ".git" in hooks.relative_to(checkout).parts:
        return
    hooks.mkdir(parents=True, exist_ok=True)
    _pin(view, checkout, hooks)
    view.put(Rule(hooks, "throwaway" if can_mount else "read"))
    for file in (one for one in hooks.rglob("*") if can_mount and one.is_file() and one.resolve() == one):
        view.put(Rule(file, "write", _read(file)))


def _global_hooks() -> bytes:
    return os.fsencode(Git().attempt("config", "--global", "--includes", "--type=path", "core.hooksPath") or "")


def _pin(view: View, checkout: Path, path: Path) -> None:
    """A folder that is a mount cannot be renamed, so no other can take the place of `path`."""
    view.set("write", *(one for one in path.parents if checkout in one.parents))


def _submodules(checkout: Path, folder: Path) -> list[Path]:
    """By the index, since the repo's code can edit `.gitmodules`."""
    if _SUBMODULE_MODE not in _read(folder / "index") and not any(folder.glob("sharedindex.*")):
        return []
    entries = Git(checkout).entries("ls-files", "-z", "--stage")
    paths = (checkout / path for path, (mode, _, _) in entries if mode == "160000")
    return [path for path in paths if path.is_dir() and path.resolve() == path]


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""
