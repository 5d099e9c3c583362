"""Cargo. It ignores a patch that is outside the requirement or the lockfile, so links take more than `[patch]`."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from polyharness.base.arguments import Syntax
from polyharness.ecosystems.base import NATIVE, Choice, Ecosystem, ProjectSite, Proof, Step, UpstreamPackage
from polyharness.ecosystems.cargo.releases import CargoReleases
from polyharness.ecosystems.manifests import read_text, read_toml, strings, table
from polyharness.ecosystems.tally import Tally, add_up, find_all
from polyharness.ecosystems.usual_tests import UsualTests
from polyharness.git import Git
from polyharness.runner.running import CommandError

_SOURCE_KEYS = ("version", "git", "branch", "tag", "rev", "registry", "path")
_DEPENDENCY_TABLES = ("dependencies", "dev-dependencies", "build-dependencies")


class Cargo(Ecosystem):
    name = "cargo"
    releases = CargoReleases()
    manifests = ("Cargo.toml",)
    inputs = ("rust-toolchain*", ".cargo/config*")
    lockfiles = ("Cargo.lock",)
    scripts = ("build.rs", ".cargo/*")
    environment = ("/target/",)
    languages = (".rs",)
    usual_tests = (
        UsualTests(
            ["cargo test"], Syntax("-q --workspace --lib --doc --no-fail-fast", "-p --test"), takes_patterns=True
        ),
    )
    compiles = True
    version_command = ("cargo", "--version")

    def has_members(self, folder: Path) -> bool:
        return "workspace" in read_toml(folder / "Cargo.toml")

    def install(self, site: ProjectSite) -> None:
        if not (site.folder / "Cargo.lock").exists() and not site.throwaway:
            site.files.borrow(site.folder / "Cargo.lock")  # A library that commits none must not gain one.
        if site.packages and site.throwaway:
            self.refresh(site)
        elif site.packages:
            _link_through_config(site)
        elif not site.own_setup:
            site.runner.run(["cargo", "fetch"])

    def refresh(self, site: ProjectSite) -> None:
        if site.packages and site.throwaway:
            _link_through_manifests(site)

    def installed(self, site: ProjectSite) -> set[str]:
        return {crate["name"] for crate in read_toml(site.folder / "Cargo.lock").get("package", ())}

    def start(self, folder: Path, *, surely: bool) -> Choice | None:
        return Choice("cargo run", "src/main.rs") if (folder / "src/main.rs").exists() and not surely else None

    def steps(self, site: ProjectSite, inner: Sequence[Path]) -> list[Step]:
        return [Step("test", ["cargo test --workspace --no-fail-fast"], "Cargo.toml")]

    def runs(self, folder: Path) -> Collection[str]:
        return (*self.languages, *(NATIVE if (folder / "build.rs").exists() else ()))

    def link_marks(self, site: ProjectSite, package: UpstreamPackage) -> list[Path]:
        return list(site.folder.glob(".cargo/config*"))

    def read_results(self, output: str) -> Iterable[Tally | None]:
        return [_tally(output)]

    def prove(self, site: ProjectSite, *, tested: bool) -> list[Proof]:
        crates = _crates(site)
        return [_proof(package, crates) for package in site.packages]


def _tally(text: str) -> Tally | None:
    endings = find_all(r"^test result: (.*)$", text)
    pattern = (
        r"^ +(?:Running .*[/(]([\w-]+)-[0-9a-f]{16}\)?|Doc-tests (\S+))$|^test (.+?)(?: \(line \d+\))? \.\.\. FAILED$"
    )
    names, target = set(), ""
    for binary, documented, test in re.findall(pattern, text, re.MULTILINE):
        target = binary or documented or target
        if test:
            names.add(f"{target}::{test}".removeprefix("::"))
    counts = add_up(r"(\d+) passed", endings), add_up(r"(\d+) ignored", endings)
    return Tally(frozenset(names), *counts) if endings else None


def _crates(site: ProjectSite) -> list[dict[str, Any]]:
    return list(json.loads(site.runner.read(["cargo", "metadata", "--format-version=1", "--all-features"]))["packages"])


def _other_copies(package: UpstreamPackage, crates: list[dict[str, Any]]) -> list[dict[str, Any]]:
    copies = [crate for crate in crates if _same_name(crate["name"], package.name)]
    return [crate for crate in copies if Path(crate["manifest_path"]).parent.resolve() != package.folder.resolve()]


def _proof(package: UpstreamPackage, crates: list[dict[str, Any]]) -> Proof:
    if others := _other_copies(package, crates):
        return Proof.of(
            package, False, f"cargo still builds {package.name} {others[0]['version']}, the released version"
        )
    if not any(_same_name(crate["name"], package.name) for crate in crates):
        return Proof.of(package, True, "no crate depends on it")
    return Proof.of(package, True, f"cargo builds it from {package.folder}")


def _same_name(one: str, other: str) -> bool:
    return one.lower().replace("_", "-") == other.lower().replace("_", "-")


def _patches(site: ProjectSite) -> dict[str, dict[str, str]]:
    names = (table(read_toml(package.folder / "Cargo.toml"), "package").get("name") for package in site.packages)
    return {name or one.name: {"path": str(one.folder)} for name, one in zip(names, site.packages, strict=True)}


def _adopt_patches(site: ProjectSite) -> None:
    """A locked release wins over a patch until that crate is updated."""
    crates = _crates(site)
    for package in site.packages:
        for crate in _other_copies(package, crates):
            site.runner.status(["cargo", "update", "--package", crate["id"]])


def _link_through_config(site: ProjectSite) -> None:
    """A path override leaves Cargo.lock alone, but only works while every requirement has a release."""
    import tomlkit

    # Cargo prefers `config` to `config.toml`, so the repo's own file can stay as it is.
    own = site.folder / ".cargo/config.toml"
    path = own.with_suffix("") if own.exists() or own.with_suffix("").exists() else own
    settings = read_toml(path) or read_toml(own)
    site.files.borrow(path)
    path.parent.mkdir(exist_ok=True)
    folders = [*(str(package.folder) for package in site.packages), *strings(settings.get("paths"))]
    path.write_text(tomlkit.dumps(settings | {"paths": folders}))
    with suppress(CommandError):
        crates = _crates(site)
        if not any(_other_copies(package, crates) for package in site.packages):
            return
    site.files.borrow(site.folder / "Cargo.lock")
    patches = table(settings, "patch") | {"crates-io": table(settings, "patch", "crates-io") | _patches(site)}
    path.write_text(tomlkit.dumps(settings | {"patch": patches}))
    _adopt_patches(site)


def _link_through_manifests(site: ProjectSite) -> None:
    """Point each requirement at the folder, whatever its range or registry. The patch is for released crates."""
    import tomlkit

    for checkout in {site.files.checkout, *(package.checkout for package in site.packages)}:
        for name in Git(checkout).fields("ls-files", "-z", "--", ":(glob)**/Cargo.toml", ":(exclude,glob)**/vendor/**"):
            _point_at_folders(checkout / name, [one for one in site.packages if one.checkout != checkout])
    root = read_toml(site.folder / "Cargo.toml")
    root.setdefault("patch", {}).setdefault("crates-io", {}).update(_patches(site))
    (site.folder / "Cargo.toml").write_text(tomlkit.dumps(root))
    _adopt_patches(site)


def _point_at_folders(manifest: Path, packages: list[UpstreamPackage]) -> None:
    import tomlkit

    if not any(package.name.replace("_", "-") in read_text(manifest).lower().replace("_", "-") for package in packages):
        return
    document = read_toml(manifest)
    for dependencies in _dependency_tables(document):
        for key, entry in dependencies.items():
            details = entry if isinstance(entry, dict) else {}
            package = next((one for one in packages if _same_name(details.get("package", key), one.name)), None)
            if package and not details.get("workspace"):
                kept = {name: value for name, value in details.items() if name not in _SOURCE_KEYS}
                dependencies[key] = kept | {"path": str(package.folder)}
    manifest.write_text(tomlkit.dumps(document))


def _dependency_tables(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    targets = (table(document, "target", name) for name in table(document, "target"))
    for owner in (document, table(document, "workspace"), *targets):
        yield from (table(owner, name) for name in _DEPENDENCY_TABLES)
