"""Building upstreams into artifacts, which either tool can then use, and the proof that the tests did."""

import filecmp
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from polyharness.base.files import locked, remove_tree, replacing_folder
from polyharness.ecosystems.base import ProjectSite, Proof, UpstreamPackage
from polyharness.ecosystems.borrowing import private_folder
from polyharness.ecosystems.jvm.artifacts import Artifact, artifacts_in
from polyharness.ecosystems.jvm.build import Build
from polyharness.ecosystems.jvm.gradle import Gradle, root_of
from polyharness.ecosystems.jvm.maven import Maven, reactor_of
from polyharness.repos.checkout_graph import CheckoutTree
from polyharness.runner.running import CommandError, Runner
from polyharness_graph.model import Repo
from polyharness_graph.reading import read_claims


def build_at(folder: Path, scratch: Path) -> Build:
    return (Maven if (folder / "pom.xml").is_file() else Gradle)(folder, scratch)


def unlinked(site: ProjectSite) -> Runner:
    """Its runner, less the variables that lead to the links."""
    variables = {name: value for name, value in site.runner.variables.items() if str(site.scratch) not in value}
    return replace(site.runner, variables=variables)


def link(site: ProjectSite) -> Build:
    """Each upstream is built with the links to those that it needs itself."""
    builds: dict[Path, list[UpstreamPackage]] = defaultdict(list)
    for package in site.packages:
        is_maven = (package.folder / "pom.xml").is_file()
        builds[reactor_of(package.folder, package.checkout) if is_maven else root_of(package.folder)].append(package)
    needs, made = _needs(builds), dict[Path, list[Artifact]]()
    order = list(builds)
    with suppress(CycleError):
        order = list(TopologicalSorter(needs).static_order())
    for root in order:
        earlier = [artifact for artifacts in made.values() for artifact in artifacts] if needs[root] else []
        made[root] = _make(site, root, builds[root], earlier)
    build = build_at(site.folder, site.scratch)
    _set_links(build, (artifact for artifacts in made.values() for artifact in artifacts))
    build.use_links(unlinked(site))
    return build


def proofs(site: ProjectSite, *, tested: bool) -> list[Proof]:
    build = build_at(site.folder, site.scratch)
    linked, used = {one.name: one for one in build.linked}, build.class_paths() if tested else ()

    def proof(package: UpstreamPackage) -> Proof:
        if (artifact := linked.get(package.name)) is None:
            made = "its build does not produce that artifact" if build.links.exists() else "no build of it is linked"
            return Proof.of(package, False, made)
        if used is None:
            return Proof.of(package, False, f"the tests did not run {build.program} with the links")
        copies = sorted({entry for entry in used if _is_copy_of(artifact, entry)})
        if strange := [copy for copy in copies if not _has_content_of(artifact, copy)]:
            return Proof.of(package, False, f"the tests used {strange[0]}, which is not the upstream's build")
        if gap := build.gap(artifact):
            return Proof.of(package, False, gap)
        evidence = (
            "the tests used its jar"
            if copies
            else f"{build.program} uses the upstream's build, whichever version is requested"
        )
        return Proof.of(package, True, evidence)

    return list(map(proof, site.packages))


def _needs(builds: dict[Path, list[UpstreamPackage]]) -> dict[Path, list[Path]]:
    def asked_for(root: Path, checkout: Path) -> set[str]:
        rows = (one.row for one in read_claims(Repo("upstream"), CheckoutTree(checkout), "maven").claims)
        return {row.package for row in rows if (checkout / row.manifest).is_relative_to(root)}

    asked = {
        root: asked_for(root, packages[0].checkout) if len(builds) > 1 else () for root, packages in builds.items()
    }
    return {
        root: [other for other in builds if other != root and any(one.name in asked[root] for one in builds[other])]
        for root in builds
    }


def _make(site: ProjectSite, root: Path, packages: Sequence[UpstreamPackage], links: list[Artifact]) -> list[Artifact]:
    first, names = packages[0], sorted(one.name for one in packages)
    build = build_at(root, private_folder(first.checkout) / f"jvm-{_digest([str(root.relative_to(first.checkout))])}")
    inputs = [*names, *(str(one.repository) for one in links)]
    made = (first.cache or site.scratch / "upstreams") / f"jvm-{_digest(inputs)}"
    build.scratch.mkdir(parents=True, exist_ok=True)
    with locked(build.scratch / "lock"), locked(Path(f"{made}.lock")):
        if not (first.cache and made.exists()):
            runner = first.builder(unlinked(site), is_limited=site.throwaway).at(root).for_install()
            _set_links(build, links)
            try:
                if site.throwaway and first.settings.build:
                    runner.at(first.checkout).run(first.settings.build)
                artifacts = build.make(runner, {one.name: one.folder for one in packages})
            except CommandError as error:
                raise first.unbuildable(error) from error
            remove_tree(made)
            with replacing_folder(made) as draft:
                draft.mkdir(parents=True, exist_ok=True)
                for artifact in artifacts:
                    artifact.copy_to(draft)
    return artifacts_in(made)


def _set_links(build: Build, artifacts: Iterable[Artifact]) -> None:
    remove_tree(build.links)
    for artifact in artifacts:
        artifact.copy_to(build.links)


def _is_copy_of(artifact: Artifact, file: Path) -> bool:
    """In a repository or in Gradle's cache, the path tells it from another group's. Elsewhere only the name can."""
    versions = "|".join([r"\d.*", "unspecified", *map(re.escape, file.parts[-3:-1])])  # Such as `main-SNAPSHOT`.
    if not re.fullmatch(rf"{re.escape(artifact.id)}-({versions})\.jar", file.name):
        return False
    places = (f"/{artifact.group}/{artifact.id}/", f"/{artifact.group.replace('.', '/')}/{artifact.id}/")
    return artifact.id not in file.parts[-4:-2] or any(place in file.as_posix() for place in places)


def _has_content_of(artifact: Artifact, file: Path) -> bool:
    return file.is_file() and any(filecmp.cmp(file, own, shallow=False) for own in artifact.files.values())


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256(repr(list(texts)).encode()).hexdigest()[:12]
