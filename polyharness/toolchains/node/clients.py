"""The package managers, and which one a project uses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from polyharness.toolchains.manifests import read_json, read_text

LOCKFILES = ("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock")


@dataclass(frozen=True)
class Client:
    program: str
    install: tuple[str, ...]
    test_members: str
    pack_option: str
    variables: Mapping[str, str] = field(default_factory=dict)

    def pack(self, out: Path) -> list[str]:
        destination = out if self.pack_option == "--pack-destination" else out / "package.tgz"
        return [self.program, "pack", self.pack_option, str(destination)]


NPM = Client(
    "npm",
    ("npm", "install", "--no-audit", "--no-fund", "--include=dev"),
    "npm test --workspaces --if-present",
    "--pack-destination",
)
PNPM = Client(
    "pnpm",
    ("pnpm", "install", "--no-frozen-lockfile", "--config.confirmModulesPurge=false"),
    "pnpm --recursive --no-bail test",
    "--pack-destination",
)
YARN_CLASSIC = Client("yarn", ("yarn", "install", "--non-interactive"), "yarn workspaces run test", "--filename")
YARN_BERRY = Client(
    "yarn",
    ("yarn", "install"),
    "yarn workspaces foreach --all run test",
    "--out",
    {"YARN_ENABLE_IMMUTABLE_INSTALLS": "false"},
)


def client_for(folder: Path) -> Client:
    name, _, version = str(read_json(folder / "package.json").get("packageManager", "")).partition("@")
    if name == "pnpm" or (not name and any(folder.glob("pnpm-*.yaml"))):
        return PNPM
    if name == "yarn":
        return YARN_CLASSIC if version.startswith("1.") else YARN_BERRY
    if not name and (folder / "yarn.lock").exists():
        return YARN_BERRY if "\n__metadata:" in read_text(folder / "yarn.lock") else YARN_CLASSIC
    return NPM


def workspace_root(folder: Path, checkout: Path) -> Path | None:
    """The nearest folder, from `folder` up to `checkout`, that declares a workspace."""
    for candidate in (folder, *folder.parents):
        if not candidate.is_relative_to(checkout):
            break
        if (candidate / "pnpm-workspace.yaml").exists() or read_json(candidate / "package.json").get("workspaces"):
            return candidate
    return None
