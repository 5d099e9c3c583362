"""From an upstream's folder to the tarball that publishing it would upload."""

import hashlib
import io
import re
import shlex
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.files import locked, remove_tree, write_atomically
from polyharness.ecosystems.base import Approach, ProjectSite, UpstreamPackage
from polyharness.ecosystems.borrowing import Borrower, alone_in, ignore, private_folder
from polyharness.ecosystems.manifests import read_json, read_text
from polyharness.ecosystems.node.clients import NPM, client_for, installed_client, workspace_root
from polyharness.ecosystems.node.copies import missing_entry_point
from polyharness.ecosystems.node.installing import AS_INSTALLED, ENVIRONMENT, can_go_by_date, install, run_owed_scripts
from polyharness.ecosystems.node.overrides import members, requirements
from polyharness.ecosystems.node.programs import Programs
from polyharness.ecosystems.node.scripts import Scripts, scripts_of
from polyharness.ecosystems.outputs import leaving_no_change
from polyharness.ecosystems.tools import with_path
from polyharness.git import Git
from polyharness.runner.running import CommandError, Runner
from polyharness.workspace.keeping.inventory import ignored_paths

_BUILDS_DONE = "builds-done"
_PACK_HOOKS = ("prepack", "prepare")
_TO_COMPILE = re.compile(r"(^|/)src/|(?<!\.d)\.[cm]?tsx?$|\.(jsx|coffee|flow)$")
_OUTPUT = re.compile(r"\b(dist|build|out|[ce]js|esm|umd|min)\b[/.]")
_MAKES_FILES = re.compile(r"\b(tsc|tsup|babel|rollup|webpack|esbuild|\w*build|compile|bundle|gulp|grunt|make|cp|swc)\b")


def pack_all(site: ProjectSite) -> dict[str, Path]:
    """A fresh tarball for each of the site's packages, by name."""
    tarballs: dict[str, Path] = {}
    unbuilt: list[UpstreamPackage] = []
    (site.scratch / _BUILDS_DONE).unlink(missing_ok=True)
    for package in _upstreams_first(site.packages):
        tarballs[package.name] = _keep(site, package, _make_once(site, package, tarballs, unbuilt))
    return tarballs


def tarball_of(site: ProjectSite, package: UpstreamPackage) -> Path:
    """The one that was linked. Config's own `link` command leaves none, so then the folder is packed now."""
    if linked := _tarballs(site, package):
        return linked[0]
    write_atomically(site.scratch / "to-compare", _pack(site, package))
    return site.scratch / "to-compare"


def _upstreams_first(packages: Sequence[UpstreamPackage]) -> list[UpstreamPackage]:
    """A repo's packages stay together where they can, so that one build serves them all."""
    waiting, ordered = list(packages), list[UpstreamPackage]()
    while waiting:
        names = {package.name for package in waiting}
        ready = [one for one in waiting if not requirements(one.folder) & names - {one.name}] or waiting
        following = next((one for one in ready if ordered and one.checkout == ordered[-1].checkout), ready[0])
        waiting.remove(following)
        ordered.append(following)
    return ordered


def _from_other_repos(site: ProjectSite, package: UpstreamPackage, tarballs: dict[str, Path]) -> dict[str, Path]:
    siblings = {other.name for other in site.packages if other.checkout == package.checkout}
    return {name: tarball for name, tarball in tarballs.items() if name not in siblings}


def _is_built(package: UpstreamPackage) -> bool:
    """Whether it can be packed only with its own dependencies installed."""
    names_members = '"workspace:' in read_text(package.folder / "package.json")
    has_script = not {*_PACK_HOOKS, "build"}.isdisjoint(scripts_of(package.folder))
    return names_members or has_script or bool(_builds(package))


def _root(package: UpstreamPackage) -> Path:
    """Where it is installed: its workspace, or else a folder above whose script is what builds it."""
    above = (one for one in package.folder.parents if one.is_relative_to(package.checkout))
    builder = next((one for one in (package.folder, *above) if "build" in scripts_of(one)), None)
    return workspace_root(package.folder, package.checkout) or builder or package.folder


def _builds(package: UpstreamPackage, *, pack_runs_scripts: bool = True) -> list[tuple[Path, str]]:
    """The ways to build it, each a folder and a command, to be tried in turn."""
    if command := package.settings.build:
        return [(package.checkout, command)]
    root = _root(package)
    own, top = (Scripts(folder, client_for(root)) for folder in (package.folder, root))
    from_root = [(root, top.run("build"))] if root != package.folder and "build" in top.named else []
    if "build" in own.named:
        is_packs_job = pack_runs_scripts and set(own.parts("build")) <= set(own.parts("prepack"))
        return [(package.folder, "true" if is_packs_job else own.run("build")), *from_root]
    if not pack_runs_scripts and (hooks := [own.run(name) for name in _PACK_HOOKS if name in own.named]):
        return [(package.folder, " && ".join(hooks)), *from_root]
    before_publishing = [part for name in ("prepublish", "prepublishOnly") for part in own.building(name)]
    if makers := [part for part in before_publishing if _MAKES_FILES.search(part)]:
        programs = shlex.quote(f"{package.folder}/node_modules/.bin:{root}/node_modules/.bin")
        return [(package.folder, f'PATH={programs}:"$PATH"; {" && ".join(makers)}'), *from_root]
    return from_root


def _built(site: ProjectSite, package: UpstreamPackage, tarballs: dict[str, Path]) -> bytes:
    """Against the links made so far. In a workspace, the upstream's own set-up has seen to those."""
    root, runner = _root(package), _shell_in(site, package)
    needed = _from_other_repos(site, package, tarballs)
    if not (root / "node_modules").exists() or (site.throwaway and needed):
        ignore(package.checkout, ENVIRONMENT)
        files = Borrower(package.checkout, private_folder(package.checkout) / "borrowed-to-build.json")
        files.give_back()
        installer = replace(runner.at(root).for_install(), seconds=site.runner.seconds)
        install(there := replace(site, folder=root, runner=installer, files=files), needed)
        run_owed_scripts(there)
    *first, last = _builds(package, pack_runs_scripts=_runs_hooks(package, runner)) or [(package.folder, "true")]
    for folder, command in first:
        with suppress(CommandError):
            _build_once(site, package, runner.at(folder), command, needed)
            if not missing_entry_point(io.BytesIO(content := _pack(site, package))):
                return content
    _build_once(site, package, runner.at(last[0]), last[1], needed)
    return _pack(site, package)


def _runs_hooks(package: UpstreamPackage, runner: Runner) -> bool:
    """With `ignore-scripts` in the repo's or the person's settings, packing takes whatever an earlier build left."""
    if scripts_of(package.folder).keys().isdisjoint(_PACK_HOOKS):
        return True
    setting = runner.at(_root(package)).for_install().read(["npm", "config", "get", "ignore-scripts"])
    return "true" not in setting.split()


def _build_once(
    site: ProjectSite, package: UpstreamPackage, runner: Runner, command: str, links: Mapping[str, Path]
) -> None:
    """A monorepo's root builds all its packages, so it is not run again for the next of them.

    Live consumers share the upstream's checkout, so it is not run again for the next consumer either.
    """
    done = (package.cache if package.cache and not site.throwaway else site.scratch) / _BUILDS_DONE
    build = f"{(runner.folder, command, sorted(path.name for path in links.values()))!r}\n"
    if build not in (before := read_text(done)):
        runner.run(command)
        write_atomically(done, before + build)


def _built_somehow(site: ProjectSite, package: UpstreamPackage, tarballs: dict[str, Path]) -> bytes:
    """For an experiment. Today's compiler and types often fail on older code that has no lockfile."""
    went_by_date = package.cache and package.cache.with_name(f"{_label(package)}.by-date")
    if went_by_date and went_by_date.exists() and package.date and can_go_by_date(_root(package)):
        with suppress(CommandError):  # What it took at another commit is likely to be needed here too.
            return _built_by_date(site, package, tarballs)
        _uninstall(package)
    try:
        return _built(replace(site, approach=Approach(lenient=True)), package, tarballs)
    except CommandError as error:
        is_installed = (_root(package) / "node_modules").exists()
        if not is_installed and (content := _packed_as_it_is(site, package)):
            site.tell(
                f"The build tools of {package.name} cannot be installed. It ships its sources, which were packed as "
                "they are."
            )
            return content
        if not (package.date and can_go_by_date(_root(package))):
            raise package.unbuildable(error) from error
    _uninstall(package)
    try:
        content = _built_by_date(site, package, tarballs)
    except CommandError as error:
        raise package.unbuildable(error) from error
    if went_by_date:
        write_atomically(went_by_date, "")
    return content


def _built_by_date(site: ProjectSite, package: UpstreamPackage, tarballs: dict[str, Path]) -> bytes:
    approach = Approach(package.date() if package.date else None, lenient=True)
    content = _built(replace(site, approach=approach), package, tarballs)
    site.tell(
        f"{package.name} was built with tool versions from the date of its commit, because today's versions fail."
    )
    return content


def _uninstall(package: UpstreamPackage) -> None:
    for folder in members(_root(package)):
        remove_tree(folder / "node_modules")


def _packed_as_it_is(site: ProjectSite, package: UpstreamPackage) -> bytes | None:
    """Only where no build can have a say in what it exports: it has nothing to compile, and its way in is no output."""
    manifest = read_json(package.folder / "package.json")
    sources = Git(package.checkout).fields("ls-files", "-z")
    compiles = any(_TO_COMPILE.search(path) for path in sources)
    if (
        compiles
        or _OUTPUT.search(f"{manifest.get('main')} {manifest.get('exports')}")
        or client_for(_root(package)) is not NPM
    ):
        return None
    with suppress(CommandError):
        content = _pack(site, package, "--ignore-scripts")
        return None if missing_entry_point(io.BytesIO(content)) else content
    return None


def _make_once(
    site: ProjectSite, package: UpstreamPackage, tarballs: dict[str, Path], unbuilt: list[UpstreamPackage]
) -> bytes:
    """A build can take minutes, so all the consumers of these sources share one.

    `unbuilt` collects the packages that came from the cache, and so left no output in a throwaway checkout.
    """
    if package.cache is None:
        return _make(site, package, tarballs)
    is_built = _is_built(package)
    built_with = sorted(path.name for path in _from_other_repos(site, package, tarballs).values())
    digest = hashlib.sha256(repr(built_with if is_built else None).encode()).hexdigest()[:16]
    cached = package.cache / f"{_label(package)}.{digest}.tgz"
    with locked(cached.with_suffix(".lock"), quiet=True):
        if cached.exists():
            unbuilt += [package] * (is_built and site.throwaway)
        else:
            for sibling in [one for one in unbuilt if one.checkout == package.checkout]:  # It may read their output.
                unbuilt.remove(sibling)
                _make(site, sibling, tarballs)
            write_atomically(cached, _make(site, package, tarballs))
        return cached.read_bytes()


def _make(site: ProjectSite, package: UpstreamPackage, tarballs: dict[str, Path]) -> bytes:
    with alone_in(package.checkout):
        if not _is_built(package):
            return _pack(site, package)
        if site.throwaway:
            return _built_somehow(site, package, tarballs)
        with leaving_no_change([package.checkout], partial(_build_again, site, package, tarballs), lock=nullcontext):
            try:
                return _built(site, package, tarballs)
            except CommandError as error:
                raise package.unbuildable(error) from error


def _build_again(
    site: ProjectSite, package: UpstreamPackage, tarballs: dict[str, Path], copies: Mapping[Path, Path]
) -> None:
    """With a copy of what is installed, whose links to other folders of the repo are relative."""
    copy = copies[package.checkout]
    for name in (name for name in ignored_paths(package.checkout) if name.endswith("node_modules/")):
        shutil.copytree(package.checkout / name, copy / name, symlinks=True, dirs_exist_ok=True)
    twin = package.within(copy)
    (scratch := private_folder(copy) / "again").mkdir(parents=True, exist_ok=True)
    site = replace(site, runner=replace(site.runner, log=copy / ".git/log"), scratch=scratch)
    _built(site, twin, tarballs)


def _pack(site: ProjectSite, package: UpstreamPackage, *options: str) -> bytes:
    with tempfile.TemporaryDirectory(dir=site.scratch) as out:
        # With nothing installed there yet, the client may have to fetch the version of itself that is asked for.
        runner = _shell_in(site, package) if _is_built(package) else _shell_in(site, package).for_install()
        runner.run([word.format(out=out) for word in installed_client(runner.at(_root(package))).pack] + list(options))
        for tarball in Path(out).glob("*.tgz"):
            return tarball.read_bytes()
    raise PolyError(f"Packing {package.name} produced no tarball.")


def _shell_in(site: ProjectSite, package: UpstreamPackage) -> Runner:
    """With the upstream's own programs, which may not be the consumer's."""
    runner = package.builder(site.runner.with_variables(AS_INSTALLED), is_limited=site.throwaway and _is_built(package))
    return with_path(runner, Programs(runner.at(_root(package)).for_install(), package.checkout).folders(site))


def _keep(site: ProjectSite, package: UpstreamPackage, content: bytes) -> Path:
    """Named by its content: clients take a new tarball at an old path for up to date."""
    for old in _tarballs(site, package):
        old.unlink()
    path = site.scratch / f"{_label(package)}.{hashlib.sha256(content).hexdigest()[:16]}.tgz"
    path.write_bytes(content)
    return path


def _label(package: UpstreamPackage) -> str:
    return re.sub(r"[^\w-]", "_", package.name)


def _tarballs(site: ProjectSite, package: UpstreamPackage) -> list[Path]:
    return list(site.scratch.glob(f"{_label(package)}.*.tgz"))
