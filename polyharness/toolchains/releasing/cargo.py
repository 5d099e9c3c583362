"""Cargo."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import tomlkit

from polyharness.toolchains.manifests import read_text, read_toml
from polyharness.toolchains.releasing.base import Refresh, Use
from polyharness.toolchains.releasing.ranges import moved_range
from polyharness.toolchains.releasing.versions import pick, rank
from polyharness.toolchains.shell import Shell

_TABLE = re.compile(r"^(?=[ \t]*\[)", re.MULTILINE)
_VERSION = r"""\bversion\s*=\s*["']"""


class Cargo:
    def find(self, use: Use, version: str | None, shell: Shell) -> str | None:
        """By resolving an empty crate that lies in the consumer's folder, and so has its .cargo/config.toml."""
        name, texts = use.row.package, "\n".join(map(read_text, self.files(use)))
        own = re.search(rf'(?<![\w-]){re.escape(name)}\b[^}}\[]*?\bregistry\s*=\s*"([^"]+)"', texts)
        wanted = {"version": f"={version}" if version else "*"} | ({"registry": own[1]} if own else {})
        probe = {"package": {"name": "poly-probe", "version": "0.0.0"}, "lib": {"path": "lib.rs"}, "workspace": {}}
        with tempfile.TemporaryDirectory(dir=use.folder) as folder:
            Path(folder, "Cargo.toml").write_text(tomlkit.dumps({**probe, "dependencies": {name: wanted}}))
            shell.at(Path(folder)).run(["cargo", "generate-lockfile"])
            locked = read_toml(Path(folder, "Cargo.lock")).get("package", [])
        return pick((crate["version"] for crate in locked if crate["name"] == name), version)

    def files(self, use: Use) -> Sequence[Path]:
        above = (path for path in use.nearby("Cargo.toml") if "workspace" in read_toml(path))
        return list(dict.fromkeys([use.manifest, next(above, use.manifest)]))

    def rewrite(self, text: str, path: Path, use: Use, version: str) -> str:
        return "".join(_rewrite_table(part, use.row.package, version) for part in _TABLE.split(text))

    def refreshes(self, use: Use, version: str) -> list[Refresh]:
        lockfile = next(use.nearby("Cargo.lock"), None)
        if lockfile is None:
            return []
        locked = f"@{use.row.locked[0]}" if use.row.locked else ""
        # `--workspace` settles a range that has left the locked version behind, and touches nothing else.
        if moved_range(use.row.range or "", version) != use.row.range or not locked:
            return [Refresh(lockfile.parent, ("cargo", "update", "--workspace"))]
        return [Refresh(lockfile.parent, ("cargo", "update", "--package", use.row.package + locked))]

    def step_back(self, use: Use, version: str) -> list[Refresh]:
        crate = f"{use.row.package}@{max(use.row.locked, key=rank)}"
        return [Refresh(use.folder, ("cargo", "update", "--package", crate, "--precise", version))]


def _rewrite_table(text: str, crate: str, version: str) -> str:
    name, heading = re.escape(crate), text.partition("\n")[0]
    renamed = rf"""\bpackage\s*=\s*["']{name}["']"""
    if re.search(r"dependencies\s*\]", heading):
        own_key = rf"""^[ \t]*"?{name}"?(?:\.version)?\s*=\s*(?:["']|\{{(?![^}}]*\bpackage\s*=)[^}}]*?{_VERSION})"""
        start = rf"{own_key}|\{{(?=[^}}]*{renamed})[^}}]*?{_VERSION}"
    elif re.search(rf'dependencies\."?{name}"?\s*\]', heading) or (
        "dependencies." in heading and re.search(renamed, text)
    ):
        start = rf"^[ \t]*{_VERSION}"
    else:
        return text
    return re.sub(rf"""({start})([^"'\n]*)""", lambda one: one[1] + moved_range(one[2], version), text, flags=re.M)
