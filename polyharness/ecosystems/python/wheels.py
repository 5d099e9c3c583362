"""From an upstream's folder to the wheel that publishing it would upload."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from configparser import ConfigParser
from pathlib import Path

from packaging.utils import canonicalize_name

from polyharness.base.errors import PolyError
from polyharness.base.files import locked, remove_tree
from polyharness.ecosystems.base import ProjectSite, UpstreamPackage
from polyharness.ecosystems.python.project import PythonProject
from polyharness.ecosystems.python.venv import Venv
from polyharness.runner.running import CommandError, Runner


def is_shipped(site: ProjectSite, package: UpstreamPackage) -> bool:
    """Whether the consumer gets its wheel. Where people work, the link is live."""
    return site.throwaway and not PythonProject(package.folder).needs_no_build


def unpacked(site: ProjectSite, package: UpstreamPackage) -> Path:
    """What the wheel that was last built for this project holds."""
    return site.scratch / "wheels" / canonicalize_name(package.name)


def wheel_of(site: ProjectSite, package: UpstreamPackage, venv: Venv) -> Path:
    """All the consumers of these sources share one build for each Python."""
    name = canonicalize_name(package.name)
    if package.cache is None:
        remove_tree(site.scratch / "built")
    kind = f"{venv.markers.get('python_version')}{'-lenient' if site.approach.lenient else ''}"
    folder = (package.cache or site.scratch / "built") / f"{name}-{kind}"
    with locked(folder.with_name(f"{folder.name}.lock"), quiet=True):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as out:
                _build(site, package, venv, Path(out))
                shutil.move(out, folder)
    wheel = next(folder.glob("*.whl"))
    if canonicalize_name(made := wheel.name.partition("-")[0]) != name:
        raise PolyError(f"{package.repo} builds {made}, not {package.name}.", hint="Give its name in its manifest.")
    remove_tree(unpacked(site, package))
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(unpacked(site, package))
    return wheel


def build_command(runner: Runner, python: str | Path, out: str | Path) -> list[str]:
    """uv builds the source archive first, and the wheel from that, as a release does."""
    if runner.has("uv"):
        return ["uv", "build", "--no-sources", "--python", str(python), "--out-dir", str(out), "."]
    return [str(python), "-m", "pip", "wheel", "--no-deps", "--wheel-dir", str(out), "."]


def missing_entry_point(content: Path, is_provided: Callable[[str], bool]) -> str | None:
    """A module that an unpacked wheel names in its entry points, and that should be in it but is not."""
    parser = ConfigParser(delimiters="=", interpolation=None, strict=False)
    parser.read(content.glob("*.dist-info/entry_points.txt"))
    for section in parser.sections():
        for module in (re.split(r"[:\s\[]", target)[0] for target in parser[section].values()):
            path, is_script = content.joinpath(*module.split(".")), section.endswith("_scripts")
            top = module.partition(".")[0]  # A script may start the code of a dependency.
            is_own = (content / top).exists() or (is_script and not is_provided(top))
            if is_own and not (path.is_dir() or any(path.parent.glob(f"{path.name}.*"))):
                return module
    return None


def _build(site: ProjectSite, package: UpstreamPackage, venv: Venv, out: Path) -> None:
    runner = package.builder(site.runner, is_limited=True).for_install().writing(out)
    command = build_command(runner, venv.python, out)
    try:
        if package.settings.build:
            runner.at(package.checkout).with_access(package.access).run(package.settings.build)
        runner.run(command)
    except CommandError as error:
        # Today's backend may refuse an old commit. And some projects have only ever built straight from the checkout.
        dated = [f"--exclude-newer={package.date().isoformat()}"] if package.date else []
        others = [dated, *([["--wheel"], ["--wheel", *dated]] if site.approach.lenient else ())]
        if not runner.has("uv") or all(runner.status([*command, *options]) for options in others):
            raise package.unbuildable(error) from error
        site.tell(
            f"`uv build` fails for {package.name}, so its wheel was built with fallback options, such as older build "
            "tools."
        )
    if not any(out.glob("*.whl")):
        raise package.unbuildable(CommandError("the build produced no wheel."))
