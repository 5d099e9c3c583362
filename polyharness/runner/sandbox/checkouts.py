"""Checkouts in the sandbox. poly and the person run git there afterwards, so nothing that git obeys can be changed.

Many installs set up hooks, and would fail if they could not. So they get a git folder that is thrown away.
"""

import os
import re
from pathlib import Path

from polyharness.base import progress
from polyharness.base.job import current_job
from polyharness.git import Git
from polyharness.runner.sandbox.settings import included_by
from polyharness.runner.sandbox.view import Mode, Rule, View

_COPIED = ("HEAD", "index", "packed-refs", "shallow", "commondir", "gitdir")
_SHOWN = ("refs", "reftable", "info", "lfs", "sharedindex.*")
_CREDENTIALS = re.compile(
    rb"(?im)^\s*(extraheader|helper|[\w-]*(?:password|pass|token|secret))\s*=.*|(?<=http://)[^/@\s]+@|(?<=https://)[^/@\s]+@"
)
_HOOKS_PATH = re.compile(rb'(?im)^\s*hookspath\s*=\s*"?([^"#;\r\n]*)')
_OF_SUBMODULES = [f".git/modules/{'*/' * depth}config" for depth in (1, 2, 3)]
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
        own = (common / "config", folder / "config.worktree")
        configs = [file for config in own for file in (config, *included_by(config))]
        hooks = _hooks_folder(checkout, common, b"\n".join(map(_read, configs)))
        obeyed = [*configs, *(one for one in hooks.glob("*") if one.is_symlink())]
        if gap := _cannot_be_guarded(checkout, obeyed):
            if current_job().is_first(f"read-only {checkout}"):
                progress.notice(
                    f"The sandbox keeps {checkout} read-only, because its code could otherwise change what git runs. "
                    f"{gap}"
                )
            add_checkout(view, checkout, "read", can_mount=can_mount)
            return
        _guard_hooks(view, checkout, hooks, can_mount=can_mount)
        _guard_files(view, checkout, obeyed)
    for submodule in _submodules(checkout, folder):
        if mode == "write":
            _pin(view, checkout, submodule)
        add_checkout(view, submodule, mode if (submodule / ".git").exists() else "read", can_mount=can_mount)


def hide_git_logins(view: View, checkout: Path, *, can_mount: bool) -> None:
    """For one that is shown as it is."""
    for config in (checkout / ".git/config", *(one for glob in _OF_SUBMODULES for one in checkout.glob(glob))):
        if (cleaned := _CREDENTIALS.sub(b"", content := _read(config))) != content:
            view.put(Rule(config.resolve(), "read", cleaned) if can_mount else Rule(config.resolve(), "hidden"))


def _stand_in(view: View, folder: Path) -> None:
    view.put(Rule(folder, "throwaway"))
    view.put(Rule(folder / "hooks", "throwaway"))
    view.show(*(path for glob in _SHOWN for path in folder.glob(glob)))
    files = {name: _read(folder / name) for name in _COPIED}
    files |= {name: _CREDENTIALS.sub(b"", _read(folder / name)) for name in ("config", "config.worktree")}
    if (folder / "objects").is_dir():
        view.put(Rule(folder / "objects", "throwaway"))  # Also where another checkout borrows from it.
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


def _hooks_folder(checkout: Path, common: Path, config: bytes) -> Path:
    setting = _HOOKS_PATH.findall(config)[-1:] or [current_job().answers.to("the person's hooks", _global_hooks)]
    return (checkout / (os.path.expanduser(os.fsdecode(setting[0].strip())) or common / "hooks")).resolve()


def _is_among_its_files(checkout: Path, path: Path) -> bool:
    return checkout in path.parents and ".git" not in path.relative_to(checkout).parts


def _cannot_be_guarded(checkout: Path, obeyed: list[Path]) -> str | None:
    """Nothing can be mounted on a link, or on a file that is not there."""
    if (checkout / ".git").is_symlink():
        return "Replace the link .git with a file that says `gitdir: PATH`."
    missing = (one for one in map(Path.resolve, obeyed) if _is_among_its_files(checkout, one) and not one.exists())
    return next((f"Create {one}, which git would use, or stop git from looking for it." for one in missing), None)


def _guard_files(view: View, checkout: Path, obeyed: list[Path]) -> None:
    """Those of the repo's files that git's config includes, or that a hook is a link to."""
    for file in map(Path.resolve, filter(os.path.isfile, obeyed)):
        if _is_among_its_files(checkout, file) and not view.has_rule(file):
            _pin(view, checkout, file)
            view.set("read", file)


def _guard_hooks(view: View, checkout: Path, hooks: Path, *, can_mount: bool) -> None:
    """If they are among the repo's files. husky's are in `.husky/_`, and run those above it."""
    hooks = hooks.parent if hooks.name == "_" else hooks
    if not _is_among_its_files(checkout, hooks):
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
    view.set("write", *(one for one in path.parents if checkout in one.parents and not view.has_rule(one)))


def _submodules(checkout: Path, folder: Path) -> list[Path]:
    """By the index, since the repo's code can edit `.gitmodules`."""
    if _SUBMODULE_MODE not in _read(folder / "index") and not any(folder.glob("sharedindex.*")):
        return []
    entries = Git(checkout).entries("ls-files", "-z", "--stage")
    paths = (checkout / path for path, (mode, _, _) in entries if mode == "160000")
    return [path for path in paths if path.is_dir() and path.resolve() == path]


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""
