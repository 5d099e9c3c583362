"""The Node.js and the package manager that a project asks for, where those on the PATH are others."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.ecosystems.base import Choice, ProjectSite
from polyharness.ecosystems.manifests import read_json, read_text, table
from polyharness.ecosystems.node.clients import NPM, PNPM, YARN_BERRY, Client, client_choice, client_for
from polyharness.ecosystems.recipes import ci_files
from polyharness.ecosystems.tools import fetched, in_version_managers, with_path
from polyharness.runner.running import Runner
from polyharness_graph.ecosystems.registry import rules_for

_MANAGERS = {
    "versions/node/*": [("NVM_DIR", ".nvm")],
    "node-versions/*/installation": [("FNM_DIR", ".local/share/fnm")],
    "tools/image/node/*": [("VOLTA_HOME", ".volta")],
    "installs/node*/*": [("MISE_DATA_DIR", ".local/share/mise"), ("ASDF_DATA_DIR", ".asdf")],
}
_PNPM_FOR_LOCKFILE = {"5.1": "7", "5.2": "7", "5.3": "7", "5.4": "7", "6.0": "8", "6.1": "8"}
_USUAL = {"pnpm": "10", "yarn": "1", "bun": "1"}
_OLDEST_NPM = 8
"""Of those that can be told which format of lockfile to write."""
_NPM_KEEPS_LIBC = (11, 11)
_VERSION_IN_PATH = re.compile(r"(\d+\.\d+\.\d+)(/installation)?/bin/")
_NODE_IN_CI = re.compile(r"\bnode(?:[-_](?:version|js))?:((?:\s*-? *[\[\"'\d][^\n:]*)+)")
_RULES = rules_for("npm")


def other_nodes() -> list[Path]:
    return in_version_managers(_MANAGERS, "node")


def _others_by_version() -> dict[str, Path]:
    return {found[1]: node.parent for node in other_nodes() if (found := _VERSION_IN_PATH.search(str(node)))}


def _major(version: str) -> str:
    return version.partition(".")[0]


@dataclass(frozen=True)
class _Runtime:
    folder: Path | None
    """None for the one on the PATH."""
    why: str
    is_a_stand_in: bool = False
    is_too_old: bool = False


@dataclass(frozen=True)
class Programs:
    runner: Runner
    """In the project's folder."""
    checkout: Path
    runtimes_skipped: int = 0

    def choices(self) -> list[Choice]:
        node, client = self._node(), client_for(self.runner.folder)
        source, version = client_choice(self.runner.folder)[2], self._wanted(client)
        fetching = "" if self.runner.has(client.program) else ", fetched by poly"
        name = f"{client.program} {version}" if version else client.program
        return [
            Choice(f"Node.js in {node.folder}" if node.folder else "this machine's Node.js", node.why),
            Choice(f"install with {name}{fetching}", source),
        ]

    def folders(self, site: ProjectSite) -> list[Path]:
        """What must go first on the PATH. A client that is missing or too far off is fetched."""
        node, client = self._node(), client_for(self.runner.folder)
        found = [node.folder] if node.folder else []
        if node.is_a_stand_in:
            is_in_doubt = node.is_too_old and self.checkout == site.files.checkout
            site.tell(f"It ran on a substitute Node.js version: {node.why}.", "doubts" if is_in_doubt else "notes")
        runner = with_path(self.runner, found)
        if site.tools is None or client is NPM or not runner.has("npm") or self._serves(client, runner):
            return found
        wanted = self._package(client)
        place = self._fetched(site.tools, wanted, found)
        site.tell(f"It needs {wanted}, which poly fetched into {place}.")
        return [place / "node_modules/.bin", *found]

    def for_locking(self, tools: Path) -> Runner:
        """Any npm installs from a lockfile, but each writes it in its own way."""
        node, client = self._node(), client_for(self.runner.folder)
        runner = with_path(self.runner, found := [node.folder] if node.folder else [])
        if not runner.has("npm"):
            return runner
        if client is NPM:
            wanted = self._other_npm(runner)
        else:
            wanted = None if self._serves(client, runner) else self._package(client)
        return with_path(runner, [self._fetched(tools, wanted, found) / "node_modules/.bin"] if wanted else [])

    def _fetched(self, tools: Path, wanted: str, node: list[Path]) -> Path:
        def fetch(there: Runner) -> None:
            with_path(there, node).run(["npm", "install", "--prefix", ".", "--no-audit", "--no-fund", wanted])

        return fetched(tools, wanted, with_path(self.runner, node), fetch)

    def _other_npm(self, runner: Runner) -> str | None:
        lockfile = "".join(read_text(runner.folder / name) for name in NPM.lockfiles)
        named = self._wanted(NPM) if lockfile else None
        major = int(named.partition(".")[0]) if named else 0
        if major >= _OLDEST_NPM and NPM.version(runner)[:1] != (major,):
            return f"npm@{named}"
        is_lossy = '"libc": [' in lockfile and NPM.version(runner) < _NPM_KEEPS_LIBC
        return f"npm@{_NPM_KEEPS_LIBC[0]}" if is_lossy else None

    def _node(self) -> _Runtime:
        if self.runtimes_skipped and self.runner.has("node") and (other := self._another_node()):
            return other
        if not (asked := list(self._ranges())) or not self.runner.has("node"):
            return _Runtime(None, "it does not ask for another version")
        own, others = self._own_version(), _others_by_version()
        newest_first = sorted(others, key=_RULES.rank, reverse=True)
        lacking = f"this machine lacks {asked[0][0]}, which {asked[0][1]} asks for"
        for number, (range, source) in enumerate(asked):
            for version in (version for version in (own, *newest_first) if _RULES.admits(range, version)):
                folder, why = None if version == own else others[version], f"{source} allows {version}"
                return _Runtime(folder, f"{lacking}, and {why}" if number else why, is_a_stand_in=number > 0)
        oldest = min(map(int, re.findall(r"(?<![\d.])\d+", asked[-1][0])), default=0)
        return _Runtime(None, lacking, is_a_stand_in=True, is_too_old=int(own.partition(".")[0]) <= oldest)

    def _another_node(self) -> _Runtime | None:
        """For code that does not start on the usual one: a major version that its CI names, or else the oldest."""
        first, others = replace(self, runtimes_skipped=0)._node().folder, _others_by_version()
        used = next((version for version in others if others[version] == first), None) or self._own_version()
        allowed = next((range for range, source in self._ranges() if source == "package.json"), "*")
        left = [one for one in others if _major(one) != _major(used) and _RULES.admits(allowed, one)]
        lines = (line for file in ci_files(self.checkout) for line in _NODE_IN_CI.findall(read_text(file)))
        in_ci = {major for line in lines for major in re.findall(r"(?<![\d.])\d+", line)}
        if version := min(left, key=lambda one: (_major(one) not in in_ci, _RULES.rank(one)), default=None):
            why = "its CI uses that version" if _major(version) in in_ci else "it allows that version"
            return _Runtime(others[version], f"no test passes on {used}, so {version} was used: {why}", True)
        return None

    def _own_version(self) -> str:
        return self.runner.at(Path("/")).read(["node", "--version"]).strip().removeprefix("v")

    def _ranges(self) -> Iterator[tuple[str, str]]:
        folders = (
            one for one in (self.runner.folder, *self.runner.folder.parents) if one.is_relative_to(self.checkout)
        )
        for file in (folder / name for folder in folders for name in (".nvmrc", ".node-version")):
            if major := re.match(r"\s*v?(\d+)", read_text(file)):
                yield f"{major[1]}.x", file.name
        if allowed := table(read_json(self.runner.folder / "package.json"), "engines").get("node"):
            yield str(allowed), "package.json"

    def _wanted(self, client: Client) -> str | None:
        """The version that it names, or the only major version that reads its lockfile."""
        if named := re.match(r"[\^~]?((\d+)(\.\d+\.\d+(-[\w.]+)?)?)", client_choice(self.runner.folder)[1]):
            # Before the last of pnpm 7, none can reach a registry from Node 20. Before 9, none minds being another.
            return str(max(int(named[2]), 7)) if client is PNPM and int(named[2]) < 9 else named[1]
        lockfile = read_text(self.runner.folder / "pnpm-lock.yaml")[:40] if client is PNPM else ""
        return _PNPM_FOR_LOCKFILE.get("".join(re.findall(r"lockfileVersion: '?([\d.]+)", lockfile)))

    def _serves(self, client: Client, runner: Runner) -> bool:
        wanted = self._wanted(client)
        if not runner.has(client.program) or (wanted is None and client.program != "yarn"):
            return runner.has(client.program)
        with suppress(PolyError):
            if client is PNPM and "." in str(wanted):  # It refuses to run as any other.
                return wanted in runner.read(["pnpm", "--version"]).split()
            major = client.version(runner)[:1]
            return major == (int(wanted.partition(".")[0]),) if wanted else (major >= (2,)) == (client is YARN_BERRY)
        return False

    def _package(self, client: Client) -> str:
        if client is not YARN_BERRY:
            return f"{client.program}@{self._wanted(client) or _USUAL[client.program]}"
        has_its_own = "yarnPath" in read_text(self.runner.folder / ".yarnrc.yml")  # Any Yarn hands over to that.
        return "yarn@1" if has_its_own else f"@yarnpkg/cli-dist@{self._wanted(client) or 4}"
