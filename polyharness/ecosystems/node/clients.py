"""The package managers, which one a project uses, and asking its registry through it."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from polyharness.base.errors import PolyError
from polyharness.ecosystems.manifests import read_json, read_text, read_yaml, table
from polyharness.runner.running import CommandError, MissingProgramError, Runner


@dataclass(frozen=True)
class Client:
    program: str
    lockfiles: tuple[str, ...]
    install: tuple[str, ...]
    install_exactly: tuple[str, ...]
    """It refuses a lockfile that does not match package.json."""
    pack: tuple[str, ...]
    """`{out}` stands for the folder that gets the tarball."""
    how_to_get: str
    test: str
    test_members: str | None = None
    """None if it has no command that goes on after a member fails, and leaves their output as it is."""
    settings_file: str | None = None
    """One that it may edit by itself as it installs."""
    variables: Mapping[str, str] = field(default_factory=dict, compare=False)

    def version(self, runner: Runner) -> tuple[int, ...]:
        """As it runs in the shell's folder, where it may switch to the version that the project names."""
        found = re.findall(r"^(\d+)\.(\d+)\.", runner.read([self.program, "--version"]), re.MULTILINE)
        return tuple(map(int, found[-1])) if found else ()


NPM = Client(
    "npm",
    lockfiles=("package-lock.json", "npm-shrinkwrap.json"),
    install=("npm", "install", "--no-audit", "--no-fund", "--include=dev"),
    install_exactly=("npm", "ci", "--no-audit", "--no-fund", "--include=dev"),
    pack=("npm", "pack", "--pack-destination", "{out}"),
    how_to_get="Install Node.js, which comes with it",
    test="npm test",
    test_members="npm test --workspaces --if-present",
)
PNPM = Client(
    "pnpm",
    lockfiles=("pnpm-lock.yaml",),
    install=("pnpm", "install", "--no-frozen-lockfile", "--config.confirmModulesPurge=false"),
    install_exactly=("pnpm", "install", "--frozen-lockfile"),
    pack=("pnpm", "pack", "--pack-destination", "{out}"),
    how_to_get="Install it, as with `npm install --global pnpm`",
    test="pnpm test",
    test_members="pnpm --recursive --no-bail --workspace-concurrency=1 test",
    settings_file="pnpm-workspace.yaml",
)
YARN_CLASSIC = Client(
    "yarn",
    lockfiles=("yarn.lock",),
    install=("yarn", "install", "--non-interactive", "--ignore-engines"),
    install_exactly=("yarn", "install", "--non-interactive", "--ignore-engines", "--frozen-lockfile"),
    pack=("yarn", "pack", "--filename", "{out}/package.tgz"),
    how_to_get="Install Yarn 1, as with `npm install --global yarn`",
    test="yarn test",
)
YARN_BERRY = Client(
    "yarn",
    lockfiles=("yarn.lock",),
    install=("yarn", "install"),
    install_exactly=("yarn", "install", "--immutable"),
    pack=("yarn", "pack", "--out", "{out}/package.tgz"),
    how_to_get="Get the project's Yarn, as with `npm install --global corepack && corepack enable`",
    test="yarn test",
    settings_file=".yarnrc.yml",
    variables={"YARN_ENABLE_IMMUTABLE_INSTALLS": "false"},
)
BUN = Client(
    "bun",
    lockfiles=("bun.lock", "bun.lockb"),
    install=("bun", "install"),
    install_exactly=("bun", "install", "--frozen-lockfile"),
    pack=("bun", "pm", "pack", "--destination", "{out}"),
    how_to_get="Install it, as with `npm install --global bun`",
    test="bun run test",  # `bun test` is Bun's own runner, whatever the script says.
)

# Of several lockfiles the first wins: Bun can write a yarn.lock too, and a package-lock.json is often a stray one.
_CLIENTS = (PNPM, BUN, YARN_CLASSIC, NPM)
_OTHER_LOCKFILES = {"deno.lock": "deno", "vlt-lock.json": "vlt"}
LOCKFILES = tuple(name for client in _CLIENTS for name in client.lockfiles)


def client_for(folder: Path) -> Client:
    """The one that package.json names, or else the one whose lockfile is there."""
    name, version, source = client_choice(folder)
    if name == "yarn":
        major, lockfile = re.search(r"\d+", version), read_text(folder / "yarn.lock")
        is_berry = int(major[0]) > 1 if major else "\n__metadata:" in lockfile or _is_new_to_berry(folder, lockfile)
        return YARN_BERRY if is_berry else YARN_CLASSIC
    if client := next((client for client in _CLIENTS if client.program == name), None):
        return client
    raise PolyError(f"{source} asks for {name}, and poly supports only npm, pnpm, Yarn and Bun.")


def installed_client(runner: Runner) -> Client:
    """The client of the shell's folder. No other may stand in, since it would not keep to the lockfile."""
    client, source = client_for(runner.folder), client_choice(runner.folder)[2]
    hint = f"{client.how_to_get}, and run the command again."
    if not runner.has(client.program):
        raise MissingProgramError(client.program, needed_for=source, hint=hint)
    if client.program == "yarn" and (client.version(runner) >= (2,)) != (client is YARN_BERRY):
        wanted, found = ("2 or newer", "1") if client is YARN_BERRY else ("1", "2 or newer")
        raise PolyError(f"{source} is for Yarn {wanted}, but `yarn` is Yarn {found} here.", hint=hint)
    return client


def workspace_root(folder: Path, checkout: Path) -> Path | None:
    """The nearest folder, from `folder` up to `checkout`, that declares a workspace."""
    for candidate in (folder, *folder.parents):
        if not candidate.is_relative_to(checkout):
            break
        if pnpm_settings(candidate).get("packages") or read_json(candidate / "package.json").get("workspaces"):
            return candidate
    return None


def pnpm_settings(root: Path) -> dict[str, Any]:
    return read_yaml(root / "pnpm-workspace.yaml")


def client_choice(folder: Path) -> tuple[str, str, str]:
    """A client's name, the version that is asked for if any, and the file that says so."""
    manifest = read_json(folder / "package.json")
    if declared := manifest.get("packageManager"):
        name, _, version = str(declared).strip().removeprefix("^").partition("@")
        return name, version, "package.json"
    if (engine := table(manifest, "devEngines", "packageManager")).get("name"):
        return str(engine["name"]), str(engine.get("version", "")), "package.json"
    signs = {name: client.program for client in _CLIENTS for name in client.lockfiles}
    signs |= {"pnpm-workspace.yaml": "pnpm", ".yarnrc.yml": "yarn", **_OTHER_LOCKFILES}
    file = next((file for file in signs if (folder / file).exists()), None)
    return (signs[file], "", file) if file else ("npm", "", "package.json")


def _is_new_to_berry(folder: Path, lockfile: str) -> bool:
    return not lockfile.strip() and (folder / ".yarnrc.yml").exists()


def registry_field(client: Client, runner: Runner, package: str, field: str) -> Any:
    """One field of the registry's record of the package, such as `versions` or `time`. None if it has no such field."""
    if client is YARN_BERRY:
        return json_from(runner, ["yarn", "npm", "info", package, "--fields", field, "--json"]).get(field)
    if client is YARN_CLASSIC:
        return _from_yarn_classic(runner, package, field)
    fresh = ["--prefer-online", "--no-workspaces"] if client is NPM else []
    found = json_from(runner, [client.program, "info" if client is BUN else "view", package, field, "--json", *fresh])
    # npm 12 puts a table in a list, and older ones take a single version out of its list.
    return found[0] if isinstance(found, list) and found and isinstance(found[0], dict) else found


def json_from(runner: Runner, command: Sequence[str]) -> Any:
    """Clients print their warnings around it."""
    output = runner.read(command)
    for line in re.finditer(r"^(?=\S)", output, re.MULTILINE):
        with suppress(ValueError):
            return json.JSONDecoder().raw_decode(output, line.start())[0]
    raise CommandError(f"`{' '.join(command)}` printed no JSON.", said=runner.redactor.redact(output))


def _from_yarn_classic(runner: Runner, package: str, field: str) -> Any:
    """It exits with 0 when it fails, and gives the registry's status only among its verbose lines."""
    output = runner.read(["yarn", "info", package, field, "--json", "--verbose"])
    events = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    for event in events:
        if event["type"] == "inspect":
            return event.get("data")
    said = [str(event["data"]) for event in events if re.match("Request |Error", str(event.get("data")))]
    raise CommandError(f"`yarn info {package}` got no answer from the registry.", said="\n".join(said))
