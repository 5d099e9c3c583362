"""Each upstream as a gem in a folder of poly's, and the proof that the tests loaded it from there."""

import re
import shutil
from pathlib import Path

from polyharness.base.files import remove_tree
from polyharness.ecosystems.base import INCOMPLETE, ProjectSite, Proof, UpstreamPackage
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.ranges import floor_of
from polyharness.runner.running import CommandError
from polyharness_graph.versions.rules import numbers

OVERLAY = "Gemfile.poly"
SCRIPTS = Path(__file__).parent
LOCKFILES = {"gems.rb": "gems.locked", "Gemfile": "Gemfile.lock"}
"""By manifest, in the order in which Bundler looks for one."""


def locked_in(lockfile: Path) -> dict[str, str]:
    return dict(re.findall(r"(?m)^ {4}(\S+) \(([^\s)-]+)", read_text(lockfile)))


def variables(folder: Path, scratch: Path) -> dict[str, str]:
    """The gems go into a folder of their own, since a link's executables must not reach the person's."""
    return {"BUNDLE_GEMFILE": str(folder / OVERLAY), "BUNDLE_PATH": str(scratch / "gems"), "BUNDLE_FROZEN": "false"}


def install(site: ProjectSite) -> None:
    """A link has its own version if every range admits that, and else passes for one that they do."""
    manifest = next((name for name in LOCKFILES if (site.folder / name).is_file()), "Gemfile")
    overlay, lockfile = site.folder / OVERLAY, site.folder / f"{OVERLAY}.lock"
    site.files.borrow(overlay, lockfile)
    places = ", ".join(f"{_literal(one.name)} => {_literal(str(_folder(site, one)))}" for one in site.packages)
    links = f"require {_literal(str(SCRIPTS / 'overlay.rb'))}\nPoly.link(self, {places})\n"
    overlay.write_text(f'eval_gemfile "{manifest}"\n{links if places else ""}')
    earlier = [site.folder / LOCKFILES[manifest], lockfile, *([site.twin.folder / lockfile.name] if site.twin else ())]
    locked = next((read_text(path) for path in earlier if path.exists()), "")
    if site.twin and (site.twin.scratch / "gems").is_dir() and not (site.scratch / "gems").exists():
        shutil.copytree(site.twin.scratch / "gems", site.scratch / "gems", symlinks=True)
    is_frozen = site.approach.exact and not places and earlier[0].exists()
    runner = site.runner.with_variables(
        variables(site.folder, site.scratch) | {"BUNDLE_FROZEN": str(is_frozen).lower()}
    )

    def attempt(versions: dict[str, str]) -> None:
        for package in site.packages:
            _place(site, package, versions.get(package.name, ""))
        lockfile.write_text(locked)
        runner.run(["bundle", "install", "--no-cache"])  # Or it would bring a committed vendor/cache up to date.

    names = [package.name for package in site.packages]
    released = {name: version for name, version in locked_in(earlier[0]).items() if name in names}
    tried: list[dict[str, str]] = [{}]
    while True:
        try:
            return attempt(tried[-1])
        except CommandError as error:
            options = (released, tried[-1] | _asked_for(error.said, names))
            if not (untried := [versions for versions in options if versions not in tried]):
                raise
            tried.append(untried[0])


def watch(site: ProjectSite) -> dict[str, str]:
    (report := site.scratch / "loaded").unlink(missing_ok=True)
    options = f"{site.runner.environment.get('RUBYOPT', '')} -rpoly_watch".strip()
    library = ":".join(filter(None, (site.runner.environment.get("RUBYLIB"), str(SCRIPTS / "watch"))))
    return {"RUBYOPT": options, "RUBYLIB": library, "POLY_LOADED_GEMS": str(report)}


def proofs(site: ProjectSite, *, tested: bool) -> list[Proof]:
    rows = [line.split("\t") for line in read_text(site.scratch / "loaded").splitlines()]
    lockfile = read_text(site.folder / f"{OVERLAY}.lock")

    def proof(package: UpstreamPackage) -> Proof:
        folder = _folder(site, package)
        if not re.search(rf"(?m)^  remote: .*/links/{re.escape(package.name)}$", lockfile):
            return Proof.of(package, False, "Bundler does not load it from the upstream")
        if (package.folder / (entry := f"lib/{package.name}.rb")).exists() and not (folder / entry).exists():
            return Proof.of(package, False, f"{INCOMPLETE} {entry}")
        places = {Path(row[1]).resolve() for row in rows if row[0] == package.name}
        if tested and places != {folder.resolve()}:
            others = sorted(places - {folder.resolve()})
            return Proof.of(
                package, False, f"the tests loaded it from {others[0]}" if others else "the tests ran without it"
            )
        return Proof.of(
            package, True, "the tests used its gem" if tested else f"Bundler loads it from {package.folder}"
        )

    return list(map(proof, site.packages))


def _asked_for(complaint: str, names: list[str]) -> dict[str, str]:
    """For each of these gems, the highest version at which a range in Bundler's account of a conflict starts."""
    text, floors = " ".join(complaint.split()), {}
    for name in names:
        ranges = re.findall(rf"(?<![\w.-]){re.escape(name)} \(?((?:~>|>=|=) \d(?:[\w.]*\w)?)", text)
        if found := [floor for range in ranges if (floor := floor_of(range))]:
            floors[name] = max(found, key=numbers)
    return floors


def _place(site: ProjectSite, package: UpstreamPackage, version: str) -> None:
    """In an experiment, the files of its built gem. Where people work, links to its own."""
    remove_tree(folder := _folder(site, package))
    others = ",".join(other.name for other in site.packages)
    how = "built" if site.throwaway else "live"
    builder = package.builder(site.runner, is_limited=site.throwaway).with_variables({"BUNDLE_GEMFILE": ""})
    try:
        if site.throwaway and package.settings.build:
            builder.at(package.checkout).run(package.settings.build)
        builder.run(["ruby", SCRIPTS / "place.rb", package.name, folder, how, version, others])
    except CommandError as error:
        raise package.unbuildable(error) from error


def _folder(site: ProjectSite, package: UpstreamPackage) -> Path:
    return site.scratch / "links" / package.name


def _literal(text: str) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"
