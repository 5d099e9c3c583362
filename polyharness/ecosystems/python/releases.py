"""pip, uv, Poetry, PDM and Pipenv."""

import re
import shlex
import sys
import tempfile
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.ecosystems.manifests import read_text, read_toml, table
from polyharness.ecosystems.python.lockers import with_locker
from polyharness.ecosystems.python.project import PythonProject
from polyharness.ecosystems.python.release_age import pdm_limit, pip_limit, pipenv_limit, poetry_limit, uv_limit
from polyharness.ecosystems.releases import AgeLimit, Published, Refresh, Releases, Requirement, SourceLinks, json_table
from polyharness.runner.running import CommandError, Runner
from polyharness_graph.versions.rules import VERSION

_INDEX_OPTION = re.compile(r"^(-i|--index-url|--extra-index-url|-f|--find-links)[ =]+(\S+)", re.MULTILINE)
_MADE_BY = re.compile(r"^#\s+((?:uv pip compile|uv export|pip-compile)\b.*)", re.MULTILINE)
_OTHER_FILE = re.compile(r"^(?:-[rc]|--requirement|--constraint)[ =]*(\S+)", re.MULTILINE)
_KEPT_OUT = {
    "--no-emit-index-url": "^--(extra-)?index-url",
    "--no-emit-find-links": "^--find-links",
    "--no-emit-trusted-host": "^--trusted-host",
}
_UV_SOURCE = re.compile(r'^name = "(.+)"\s+version = .*\s+source = \{ registry = "(.+)" \}', re.MULTILINE)
_UV_INDEXES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_SOURCE_LABEL = re.compile(r"source|repo|code|git", re.IGNORECASE)
_LOCKERS = {
    "uv.lock": ("uv", "lock", "--upgrade-package"),
    "poetry.lock": ("poetry", "update", "--lock", "--no-interaction", "--no-cache"),
    "pdm.lock": ("pdm", "update", "--no-sync"),
    "Pipfile.lock": ("pipenv", "upgrade"),
}
_AGE_LIMITS = {"uv": uv_limit, "poetry": poetry_limit, "pdm": pdm_limit, "pipenv": pipenv_limit, "pip": pip_limit}


class PythonReleases(Releases):
    absence = re.compile(
        r"there\s+(is|are)\s+no\s+versions?\s+of|not\s+found\s+in\s+the\s+(package\s+registry|provided)"  # uv
        r"|Could not find a matching version"  # Poetry
        r"|No matching distribution"  # pip
    )
    raises_indirect = "any"

    def source_links(self, package: str, version: str | None, runner: Runner) -> SourceLinks:
        pip = next(([name] for name in ("pip", "pip3") if runner.has(name)), [sys.executable, "-m", "pip"])
        # Wheels only: to learn the metadata of a source distribution, pip would run its build.
        options = ("--dry-run", "--no-deps", "--ignore-installed", "--ignore-requires-python", "--only-binary=:all:")
        wanted = f"{package}=={version}" if version else package
        output = runner.read([*pip, "install", *options, "--quiet", "--target=.", "--report=-", wanted])
        metadata = (json_table(output).get("install") or [{}])[0].get("metadata", {})
        links = [link.partition(",") for link in metadata.get("project_url", ())]
        named = [url.strip() for label, _, url in links if _SOURCE_LABEL.search(label)]
        return SourceLinks(named, [metadata.get("home_page", ""), *(url.strip() for _, _, url in links)])

    def equipped(self, use: Requirement, runner: Runner, tools: Path) -> Runner:
        if compiled := _compiled_file(use):
            outputs = {compiled: words[0]} if (words := _command_in(compiled)) else {}
        else:  # An indirect use has only its lockfile for a manifest.
            lockfiles = [use.manifest] if use.manifest.name in _LOCKERS else _lockfiles(use)
            outputs = {path: _LOCKERS[path.name][0] for path in lockfiles}
        for output, program in outputs.items():
            runner = with_locker(runner, tools, program, output, use.root)
        if (tool := _tool_of(use, runner)) in ("uv", "poetry") and not runner.has(tool):
            with suppress(PolyError):  # With no lockfile only a look-up needs it, and a range can move without one.
                runner = with_locker(runner, tools, tool, use.folder / f"{tool}.lock", use.root)
        return runner

    def find(self, use: Requirement, version: str | None, runner: Runner) -> str | None:
        name, runner = use.row.package, runner.at(use.folder)
        wanted, tool = f"{name}=={version}" if version else name, _tool_of(use, runner)
        if tool == "poetry":
            listing = runner.read(["poetry", "debug", "resolve", "--no-cache", "--no-ansi", wanted])
        elif tool == "uv" or _is_set_up_for_uv(runner):
            listing = _resolved_by_uv(use, wanted, runner)
        else:
            return use.rules.pick(_listed_by_pip(use, runner), version)
        return use.rules.pick(re.findall(rf"^{_spellings(name)}(?:==| +)({VERSION})", listing, re.M | re.I), version)

    def published(self, use: Requirement, version: str, runner: Runner) -> Published:
        runner = runner.at(use.folder)
        tool = _tool_of(use, runner)
        if tool not in ("uv", "pip") and re.search(r"(?m)^\[\[.*source\]\]", read_text(use.manifest)):
            return Published()  # Only that tool knows the project's own index.
        uses_uv = tool == "uv" or _is_set_up_for_uv(runner)
        program = ["uv", "pip", "install", "--refresh"] if uses_uv else ["python3", "-I", "-m", "pip", "install"]
        with tempfile.TemporaryDirectory() as out:
            wanted = f"{use.row.package}=={version}"
            runner.writing(Path(out)).run([*program, "--no-deps", "--only-binary=:all:", "--target", out, wanted])
            files = (file for file in Path(out).rglob("*") if file.is_file())
            return Published({file.relative_to(out).as_posix(): file.read_bytes() for file in files})

    def age_limit(self, use: Requirement, version: str, runner: Runner) -> AgeLimit | None:
        runner = runner.at(use.folder)
        return _AGE_LIMITS[_tool_of(use, runner)](use, runner)

    def refreshes(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        if compiled := _compiled_file(use):
            return [_making_again(use, compiled)]
        return [Refresh(path.parent, (*_LOCKERS[path.name], use.row.package)) for path in _lockfiles(use)]

    def step_back(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        """A ceiling and no pin, since a lockfile can hold an older version for an older Python."""
        return _through_poetry(use, version, runner) or self._asking_for(f"<={version}", use, runner)

    def insisting(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        return _through_poetry(use, version, runner) or self._asking_for(f"=={version}", use, runner)

    def raising(self, use: Requirement, version: str, runner: Runner) -> list[Refresh]:
        if use.manifest.name not in _LOCKERS:
            return self._asking_for(f"<={version}", use, runner)
        project = use.folder / "pyproject.toml"
        # Asked only to update, Poetry would take the newest version. One pin cannot stand for several copies.
        entry = rf'(?im)^name = "{_spellings(use.row.package)}"\s+version = "(.+)"'
        copies = re.findall(entry, read_text(use.manifest))
        if use.manifest.name == "poetry.lock" and project.is_file() and len(copies) == 1:
            pinning, locking = _pinning(use, version, runner)
            return [replace(pinning, command=(*pinning.command, "--no-cache"), pins_in=project), locking]
        # The ceiling binds every copy, and must not take back one that a newer Python already has.
        ceiling = f"<={max([version, *copies], key=use.rules.rank)}" if use.manifest.name == "uv.lock" else ""
        return [Refresh(use.folder, (*_LOCKERS[use.manifest.name], f"{use.row.package}{ceiling}"))]

    def registries_in(self, lockfile: str, text: str) -> Mapping[str, Collection[str]]:
        found = defaultdict(set)
        for package, registry in _UV_SOURCE.findall(text) if lockfile == "uv.lock" else ():
            found[package].add(registry.rstrip("/"))
        return found

    def _asking_for(self, range: str, use: Requirement, runner: Runner) -> list[Refresh]:
        """uv and both compilers take a requirement where they take a name."""
        able = [one for one in self.refreshes(use, "", runner) if one.command[-2] == "--upgrade-package"]
        return [replace(one, command=(*one.command[:-1], f"{use.row.package}{range}")) for one in able]


def _through_poetry(use: Requirement, version: str, runner: Runner) -> list[Refresh]:
    return _pinning(use, version, runner) if any(path.name == "poetry.lock" for path in _lockfiles(use)) else []


def _pinning(use: Requirement, version: str, runner: Runner) -> list[Refresh]:
    """Poetry takes a version only from the manifest, so a group holds the pin until the lockfile has it."""
    pinning = ("poetry", "add", "--lock", "--no-interaction", "--group=poly-pin", f"{use.row.package}=={version}")
    is_first = "version 1." in runner.at(use.folder).read(["poetry", "--version", "--no-ansi"])
    return [Refresh(use.folder, pinning), Refresh(use.folder, ("poetry", "lock", *["--no-update"] * is_first))]


def _compiled_file(use: Requirement) -> Path | None:
    if use.is_generated:
        return use.manifest
    compiled = use.manifest.with_suffix(".txt")
    return compiled if use.manifest.suffix == ".in" and compiled.exists() else None


def _lockfiles(use: Requirement) -> list[Path]:
    names = {"Pipfile": ["Pipfile.lock"], "pyproject.toml": ["uv.lock", "poetry.lock", "pdm.lock"]}
    return [
        path
        for path in use.nearby(*names.get(use.manifest.name, ()))
        if path.parent == use.folder or (path.name == "uv.lock" and PythonProject(path.parent).is_workspace)
    ]


def _tool_of(use: Requirement, runner: Runner) -> str:
    tools = table(read_toml(use.folder / "pyproject.toml"), "tool")
    if use.manifest.name == "Pipfile":
        return "pipenv"
    if (use.folder / "pdm.lock").exists():
        return "pdm"
    if "poetry" in tools or (use.folder / "poetry.lock").exists():
        return "poetry"
    is_compiled_by_uv = "uv pip compile" in read_text(use.manifest.with_suffix(".txt"))
    is_for_uv = "uv" in tools or any(use.nearby("uv.lock", "uv.toml")) or is_compiled_by_uv
    return "uv" if is_for_uv or _is_set_up_for_uv(runner) else "pip"


def _spellings(name: str) -> str:
    return "[-_.]+".join(map(re.escape, re.split(r"[-_.]+", name)))


def _is_set_up_for_uv(runner: Runner) -> bool:
    has_own_index = any(name in runner.environment for name in _UV_INDEXES)
    return runner.has("uv") and (has_own_index or runner.status(["python3", "-I", "-c", "import pip"]) != 0)


def _resolved_by_uv(use: Requirement, wanted: str, runner: Runner) -> str:
    """`uv pip` reads a project's indexes, but not the source that ties a package to one of them."""
    uv = table(read_toml(use.folder / "pyproject.toml"), "tool", "uv")
    source = table(uv, "sources", use.row.package).get("index")
    tied = [f"--index={source}={index['url']}" for index in uv.get("index", ()) if source and index["name"] == source]
    with tempfile.NamedTemporaryFile("w", suffix=".in") as request:
        print(wanted, file=request, flush=True)
        runner = runner.writing(Path(request.name))
        return runner.read(["uv", "pip", "compile", request.name, "--no-deps", "--no-header", "--refresh", *tied])


def _listed_by_pip(use: Requirement, runner: Runner) -> list[str]:
    files = sorted({use.manifest, *use.folder.glob("requirements*.txt")})
    options = [word for path in files for pair in _INDEX_OPTION.findall(read_text(path)) for word in pair]
    asking = ["python3", "-I", "-m", "pip", "index", "versions", "--pre", "--no-cache-dir", "--retries=1"]
    # A limit that is set only for `pip install` would not apply to this command.
    options += [f"--uploaded-prior-to={limit.value}"] if (limit := pip_limit(use, runner)) else []
    with tempfile.NamedTemporaryFile() as details:
        try:
            listing = runner.writing(Path(details.name)).read(
                [*asking, "--ignore-requires-python", "--log", details.name, *options, use.row.package]
            )
        except CommandError as error:
            # pip says "no matching distribution" of an index that is down too. Only its own log tells them apart.
            if faults := re.findall(r"Could not fetch URL \S+ (?!404).*", read_text(Path(details.name))):
                raise CommandError(error.message, said="\n".join(faults)) from error
            raise
    return listing.partition("Available versions: ")[2].partition("\n")[0].split(", ")


def _command_in(generated: Path) -> list[str]:
    with suppress(ValueError):
        return shlex.split(header[1]) if (header := _MADE_BY.search(read_text(generated))) else []
    return []


def _layer_of(file: Path, above: Collection[Path] = ()) -> int:
    """The length of the longest chain of other files that it is compiled from, or constrained by."""
    named = _OTHER_FILE.findall(read_text(file) + read_text(file.with_suffix(".in")))
    others = {(file.parent / name).resolve() for name in named}.difference(above)
    return max((1 + _layer_of(other, [*above, other]) for other in others), default=0)


def _from_root(word: str, root: Path) -> str:
    """A header can name the repo's files by where they were on its author's machine."""
    if not (found := re.fullmatch(r"(--[\w-]+=)?(/.+\.(?:in|txt|toml|cfg|py))", word)):
        return word
    parts = Path(found[2]).parts
    endings = (Path(*parts[start:]) for start in range(1, len(parts)) if ".." not in parts)
    return next((f"{found[1] or ''}{one}" for one in endings if (root / one).is_file()), word)


def _without_output(words: list[str]) -> tuple[list[str], str | None]:
    for at, word in enumerate(words):
        option, is_joined, value = word.partition("=")
        if option in ("-o", "--output-file") and (is_joined or words[at + 1 :]):
            return words[:at] + words[at + (1 if is_joined else 2) :], value if is_joined else words[at + 1]
    return words, None


def _is_set_to_upgrade_all(folders: Collection[Path]) -> bool:
    files = (folder / name for folder in folders for name in (".pip-tools.toml", "pyproject.toml"))
    settings = (table(read_toml(file), "tool", "pip-tools") for file in files)
    return any(one.get("upgrade") or table(one, "compile").get("upgrade") for one in settings)


def _making_again(use: Requirement, generated: Path) -> Refresh:
    """The compilers and uv's export write their own command line at the top of the file, but not where it ran."""
    name = generated.relative_to(use.root)
    if not (written := _command_in(generated)):
        raise PolyError(f"{name}:1 does not say which command generated that file, so poly cannot regenerate it.")
    words = [word for word in written if word not in ("-U", "--upgrade")]
    is_export = words[1:2] == ["export"]
    rest, output = _without_output(words)
    rest = [_from_root(word, use.root) for word in rest]
    named = [word.rpartition("=")[2] for word in rest if re.search(r"\.(in|txt|toml|cfg|py)$", word)]
    named = named or ["uv.lock"] * is_export
    folders = [use.root / folder for folder in name.parents]
    folders = [one for one in folders if all((one / path).exists() and path[0] != "/" for path in named)]
    if not folders:
        raise PolyError(f"{name}:1 says that it was generated from {', '.join(named)}, which the repo does not have.")
    folder = next((one for one in folders if output and one / output == generated), folders[0])
    variables: tuple[tuple[str, str], ...] = ()
    # The file may have been renamed since, or the header may name it by where it was on its author's machine.
    if (output and folder / output != generated) or rest != _without_output(words)[0]:
        words = [*rest, "--output-file", str(generated.relative_to(folder))]
        variables = (("UV_CUSTOM_COMPILE_COMMAND", shlex.join(written)),)
    elif words[0] == "uv" and not output:  # Its output was redirected.
        words += ["--output-file", str(generated.relative_to(folder))]
    if is_export:
        return Refresh(folder, tuple(words))
    if words[0] == "pip-compile":
        # It would write the indexes of the person's own pip into the file, passwords and all.
        words += [option for option, sign in _KEPT_OUT.items() if not re.search(sign, read_text(generated), re.M)]
        words += ["--no-upgrade"] * _is_set_to_upgrade_all([use.root / one for one in name.parents])
        variables = (("CUSTOM_COMPILE_COMMAND", shlex.join(written)),)
    return Refresh(folder, (*words, "--upgrade-package", use.row.package), variables, _layer_of(generated))
