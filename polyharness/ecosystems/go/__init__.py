"""Go modules, linked by `replace` lines in a go.work file. That leaves go.mod and vendor/ alone."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from shlex import quote

from polyharness.base.arguments import Syntax
from polyharness.ecosystems.base import Choice, Ecosystem, ProjectSite, Proof, Step, UpstreamPackage
from polyharness.ecosystems.go.releases import GoReleases
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.tally import Tally, find_all
from polyharness.ecosystems.usual_tests import UsualTests

_HEADING = "// Written by poly to link upstreams. `poly unlink` removes it."
_OLDEST_WITH_WORKSPACES = "1.18"
_MODULES_IN_USE = ("go", "list", "-e", "-deps", "-test", "-f", "{{with .Module}}{{.Path}} {{.Dir}}{{end}}", "./...")


class Go(Ecosystem):
    name = "go"
    releases = GoReleases()
    manifests = ("go.mod",)
    inputs = ("go.work",)
    lockfiles = ("go.sum",)
    languages = (".go", ".s")
    usual_tests = (UsualTests(["go test"], Syntax("-v -race -short -cover -failfast", "-run -count -timeout", False)),)
    compiles = True
    version_command = ("go", "version")

    def versions_by_tag(self, read: Callable[[str], str]) -> bool:
        return True

    def built_in(self, folder: Path, checkout: Path) -> Path:
        """Go loads every module of a go.work, so one that cannot do without a link would stop them all."""
        own = _own_workspace(folder, checkout)
        return own.parent if own else folder

    def variables(self, folder: Path, scratch: Path) -> dict[str, str]:
        return {"GOWORK": str(scratch / "go.work")} if (scratch / "go.work").exists() else {}

    def install(self, site: ProjectSite) -> None:
        runner = site.runner
        if _needs_workspace(site):
            runner = runner.with_variables({"GOWORK": str(_write_workspace(site))})
        if not (site.own_setup or (site.folder / "vendor").is_dir()):
            with site.sparing(site.folder / "go.mod", site.folder / "go.sum"):
                runner.run(["go", "mod", "download"])
        self.refresh(site)

    def refresh(self, site: ProjectSite) -> None:
        if site.throwaway and _needs_workspace(site):
            _write_workspace(site)
            if site.packages and not (site.folder / "vendor").is_dir():
                # A test command that sets GOWORK for itself must still get the links.
                site.runner.run(["go", "mod", "edit", *(f"-replace={one.name}={one.folder}" for one in site.packages)])

    def start(self, folder: Path, *, surely: bool) -> Choice | None:
        mains = [*folder.glob("main.go"), *folder.glob("cmd/*/main.go")]
        place = mains[0].parent.relative_to(folder) if len(mains) == 1 and not surely else None
        return Choice(f"go run {quote(f'./{place}'.removesuffix('/.'))}", "main.go") if place else None

    def steps(self, site: ProjectSite, inner: Sequence[Path]) -> list[Step]:
        return [Step("test", ["go test -count=1 -v ./..."], "go.mod")]

    def link_marks(self, site: ProjectSite, package: UpstreamPackage) -> list[Path]:
        return [*site.folder.glob("go.work"), *site.scratch.glob("go.work")]

    def read_results(self, output: str) -> Iterable[Tally | None]:
        return [_tally(output)]

    def prove(self, site: ProjectSite, *, tested: bool) -> list[Proof]:
        rows = (line.partition(" ") for line in site.runner.read(_MODULES_IN_USE).splitlines())
        folders = {module: folder for module, _, folder in rows}
        return [_proof(package, folders) for package in site.packages]


def _tally(text: str) -> Tally | None:
    names: set[str] = set()
    tests: list[str] = []
    for test, package, why in re.findall(r"^ *--- FAIL: (\S+)|^FAIL\t(\S+)( \[.*\])?", text, re.MULTILINE):
        if test:
            tests.append(test)
        else:
            # A test fails with any of its subtests, which are the ones to compare.
            parents = {name[:at] for name in tests for at, character in enumerate(name) if character == "/"}
            names |= {f"{package}.{name}" for name in tests if name not in parents} or {package + why}
            tests = []
    passes, skips = (len(find_all(rf"^ *--- {word}: ", text)) for word in ("PASS", "SKIP"))
    has_ended = find_all(r"^(?:ok {2}|FAIL|\? {3})\t", text)
    if has_ended and not find_all(r"^=== RUN ", text):  # Without -v it names only the packages that passed.
        passes = len(find_all(r"^ok {2}\t(?!.*no tests to run)", text))
    unloaded = frozenset(name for name in names if name.endswith((" [build failed]", " [setup failed]")))
    return Tally(frozenset(names), passes, skips, unloaded) if has_ended else None


def _proof(package: UpstreamPackage, folders: dict[str, str]) -> Proof:
    if (declared := _directive(package.folder / "go.mod", "module")) != package.name:
        return Proof.of(package, False, f"{package.repo} now declares the module {declared}")
    if package.name not in folders:
        return Proof.of(package, True, "no package or test imports it")
    folder = folders[package.name]
    is_linked = bool(folder) and Path(folder).resolve() == package.folder.resolve()
    return Proof.of(package, is_linked, f"go builds it from {folder or 'vendor/'}")


def _needs_workspace(site: ProjectSite) -> bool:
    """A module with no links needs one too, if it would otherwise fall under that of the module around it."""
    around = _workspaces_around(site.folder, site.files.checkout)
    return bool(site.packages) or (site.scratch / "go.work").exists() or any(map(_is_ours, around))


def _workspaces_around(folder: Path, checkout: Path) -> list[Path]:
    folders = (above for above in (folder, *folder.parents) if above.is_relative_to(checkout))
    return [above / "go.work" for above in folders if (above / "go.work").is_file()]


def _own_workspace(folder: Path, checkout: Path) -> Path | None:
    return next((file for file in _workspaces_around(folder, checkout) if not _is_ours(file)), None)


def _is_ours(workspace: Path) -> bool:
    return read_text(workspace).startswith(_HEADING)


def _write_workspace(site: ProjectSite) -> Path:
    """Beside go.mod, where any go command finds it. A repo's own go.work is copied instead, and named by GOWORK."""
    site.files.give_back()
    own = _own_workspace(site.folder, site.files.checkout)
    path = (site.scratch if own or (site.scratch / "go.work").exists() else site.folder) / "go.work"
    used, replaced = _entries_of(own, site) if own else ([], {})
    linked = {package.name: json.dumps(str(package.folder)) for package in site.packages}
    replaced = {old: new for old, new in replaced.items() if old.partition(" ")[0] not in linked} | linked
    used = [folder for folder in {*used, site.folder} if _directive(folder / "go.mod", "module") not in linked]
    modules = [*used, *(package.folder for package in site.packages)]
    versions = [_directive(folder / "go.mod", "go") or _OLDEST_WITH_WORKSPACES for folder in modules]
    lines = [
        _HEADING,
        f"go {max(_OLDEST_WITH_WORKSPACES, *versions, key=lambda text: [int(n) for n in re.findall('[0-9]+', text)])}",
        *(f"use {json.dumps(str(folder))}" for folder in sorted(used)),
        *(f"replace {old} => {new}" for old, new in replaced.items()),
    ]
    if path.parent == site.folder:
        site.files.borrow(path, path.with_name("go.work.sum"))
    path.write_text("\n".join(lines) + "\n")
    return path


def _entries_of(workspace: Path, site: ProjectSite) -> tuple[list[Path], dict[str, str]]:
    """The folders that a go.work uses and its replacements, with every path made absolute."""
    parsed = json.loads(site.runner.read(["go", "work", "edit", "-json", workspace]))
    used = [(workspace.parent / use["DiskPath"]).resolve() for use in parsed.get("Use") or ()]
    replaced = {}
    for entry in parsed.get("Replace") or ():
        old, new = (" ".join(entry[side].values()) for side in ("Old", "New"))
        replaced[old] = new if "Version" in entry["New"] else json.dumps(str((workspace.parent / new).resolve()))
    return used, replaced


def _directive(go_mod: Path, name: str) -> str | None:
    found = re.search(rf'^\s*{name}\s+"?([^\s"]+)', read_text(go_mod), re.MULTILINE)
    return found[1] if found else None
