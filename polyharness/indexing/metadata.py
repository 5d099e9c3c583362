"""A package's source repo, as its metadata names it.

The person's own package tools are asked, so their registries, mirrors and credentials apply. No package's code runs.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from polyharness.base.activity import timed
from polyharness.base.errors import PolyError
from polyharness.base.files import write_atomically
from polyharness.base.home import Home
from polyharness.base.text import shorten
from polyharness.repos.catalogue import index_folder

_ANSWER_SECONDS = 120
_SAFE_WORD = re.compile(r"[\w@][\w@./:+!~-]*")
_FORGE_PAGE = re.compile(
    r"(?:[\w+]+://)?(?:[\w.-]+@)?(?:www\.)?(?P<host>github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)[:/]"
    r"(?!sponsors/|orgs/)(?P<owner>[\w.-]+)/(?P<name>[\w.-]+)(?P<subgroups>(/\w[\w.-]*)*)"
)
_SOURCE_LABEL = re.compile(r"source|repo|code|git", re.IGNORECASE)

Links = tuple[list[str], list[str]]
"""Those that the metadata calls its source, and others, which count only if they lead to a known forge."""


def source_url(home: Home, ecosystem: str, package: str, version: str | None = None) -> str | None:
    """None if the metadata names none. Raises if the tool is missing or fails."""
    if ecosystem not in ASK or not all(_SAFE_WORD.fullmatch(word) for word in (package, version or "0")):
        return None
    remembered = index_folder(home) / "origins" / ecosystem / package.replace("/", "%")[:200]
    if remembered.exists():
        return remembered.read_text() or None
    with tempfile.TemporaryDirectory() as scratch:
        url = _best(*ASK[ecosystem](package, version, Path(scratch)))
    write_atomically(remembered, url or "")
    return url


def _npm(package: str, version: str | None, scratch: Path) -> Links:
    output = _run(scratch, ["npm"], "view", "--json", "--", f"{package}@{version or 'latest'}")
    data = _json(output)
    repository = data.get("repository")
    url = str((repository.get("url") if isinstance(repository, dict) else repository) or "")
    shorthand = re.fullmatch(r"(?:github:)?([\w.-]+/[\w.-]+)", url)
    return [f"https://github.com/{shorthand[1]}" if shorthand else url], [str(data.get("homepage"))]


def _pypi(package: str, version: str | None, scratch: Path) -> Links:
    pip = [name] if (name := shutil.which("pip") or shutil.which("pip3")) else [sys.executable, "-m", "pip"]
    # Wheels only: to learn the metadata of a source distribution, pip would run its build.
    options = ("--dry-run", "--no-deps", "--ignore-installed", "--ignore-requires-python", "--only-binary=:all:")
    wanted = f"{package}=={version}" if version else package
    output = _run(scratch, pip, "install", *options, "--quiet", "--no-input", "--target=.", "--report=-", wanted)
    metadata = (_json(output).get("install") or [{}])[0].get("metadata", {})
    links = [link.partition(",") for link in metadata.get("project_url", ())]
    named = [url.strip() for label, _, url in links if _SOURCE_LABEL.search(label)]
    return named, [metadata.get("home_page", ""), *(url.strip() for _, _, url in links)]


def _cargo(package: str, version: str | None, scratch: Path) -> Links:
    output = _run(scratch, ["cargo"], "info", "--color=never", f"{package}@{version}" if version else package)
    return re.findall(r"^repository: (\S+)", output, re.MULTILINE), re.findall(
        r"^homepage: (\S+)", output, re.MULTILINE
    )


def _go(package: str, version: str | None, scratch: Path) -> Links:
    if _FORGE_PAGE.match(package) and not package.startswith("gitlab"):
        return [], [package]
    output = _run(scratch, ["go"], "list", "-m", "-json", f"{package}@{version or 'latest'}")
    return [_json(output).get("Origin", {}).get("URL", "")], [package]


def _maven(package: str, version: str | None, scratch: Path) -> Links:
    from polyharness_graph.formats.text import UnreadableError, decode
    from polyharness_graph.formats.xml import load_xml

    # Most artifacts leave it to a parent to name the repo.
    coordinates = f"{package}:{version or 'RELEASE'}"
    for depth in range(3):
        options = (f"-Dartifact={coordinates}:pom", f"-DoutputDirectory={scratch / str(depth)}")
        _run(scratch, ["mvn"], "--batch-mode", "--quiet", "dependency:copy", *options)
        try:
            pom = load_xml(decode(next(scratch.glob(f"{depth}/*.pom")).read_bytes()))
        except (StopIteration, UnreadableError):
            break
        if pom.all("scm"):
            return [(pom.value("scm", "connection") or "").removeprefix("scm:git:")], [pom.value("scm", "url") or ""]
        coordinates = ":".join(pom.value("parent", tag) or "" for tag in ("groupId", "artifactId", "version"))
        if not _SAFE_WORD.fullmatch(coordinates):
            break
    return [], []


ASK: dict[str, Callable[[str, str | None, Path], Links]] = {
    "npm": _npm,
    "pypi": _pypi,
    "cargo": _cargo,
    "go": _go,
    "maven": _maven,
}


def _best(named: Iterable[str], others: Iterable[str]) -> str | None:
    """Always a web address: metadata is a stranger's word, and must not lead to a path here or use an ssh key."""
    for is_named, link in [*((True, link) for link in named), *((False, link) for link in others)]:
        if page := _FORGE_PAGE.match(link):
            subgroups = page["subgroups"] if page["host"] == "gitlab.com" else ""
            return f"https://{page['host']}/{page['owner']}/{page['name']}{subgroups}".removesuffix(".git")
        if is_named and (found := re.match(r"(?:git\+)?(https?://[\w.:-]+/[\w./~-]+)", link)):
            return found[1].rstrip("/")
    return None


def _json(output: str) -> dict[str, Any]:
    try:
        data = json.loads(output)
    except ValueError:
        return {}
    data = data[-1] if isinstance(data, list) and data else data
    return data if isinstance(data, dict) else {}


def _run(scratch: Path, program: list[str], *arguments: str) -> str:
    """In an empty folder, so that no project's settings or scripts take part."""
    tool = Path(program[-1]).name
    try:
        with timed(*program, *arguments) as action:
            done = subprocess.run(
                [*program, *arguments],
                cwd=scratch,
                env=os.environ | {"GIT_TERMINAL_PROMPT": "0"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_ANSWER_SECONDS,
            )
            action.exited(done.returncode)
    except FileNotFoundError:
        raise PolyError(f"{tool} is not installed.", hint=f"Install {tool}, or give the repo's URL instead.") from None
    except subprocess.TimeoutExpired:
        raise PolyError(f"{tool} gave no answer in {_ANSWER_SECONDS} seconds.", hint="Try again.") from None
    if done.returncode:
        cause = _complaint((done.stderr + b"\n" + done.stdout).decode(errors="replace"))
        raise PolyError(f"{tool} could not look it up: {cause}", hint="Give the repo's URL instead.")
    return done.stdout.decode(errors="replace")


def _complaint(output: str) -> str:
    """The first error that says something, without colours or a URL's credentials."""
    lines = re.sub(r"\x1b\[[\d;]*m|(?<=://)[^/\s]*@", "", output).strip().splitlines()
    errors = (line for line in lines if re.match(r"\W*(npm )?err(or|!)(?! code)", line, re.IGNORECASE))
    return shorten(next(errors, lines[0] if lines else "no reason given"), 200)
