"""A package's source repo, as its metadata names it.

The person's own package tools are asked, so their registries, mirrors and credentials apply. No package's code runs.
"""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.files import write_atomically
from polyharness.base.home import Home
from polyharness.base.text import shorten
from polyharness.ecosystems.base import Ecosystem
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.releases import SourceLinks, is_plain_word
from polyharness.repos.catalogue import index_folder
from polyharness.runner.running import CommandError, MissingProgramError, Runner, TimeLimitError

_ANSWER_SECONDS = 120
_FORGE_PAGE = re.compile(
    r"(?:[\w+]+://)?(?:[\w.-]+@)?(?:www\.)?(?P<host>github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)[:/]"
    r"(?!sponsors/|orgs/)(?P<owner>[\w.-]+)/(?P<name>[\w.-]+)(?P<subgroups>(/\w[\w.-]*)*)"
)


def source_url(home: Home, ecosystem: str, package: str, version: str | None = None) -> str | None:
    """None if the metadata names none. Raises if the tool is missing or fails."""
    if ecosystem not in ECOSYSTEMS or not all(is_plain_word(word) for word in (package, version or "0")):
        return None
    remembered = index_folder(home) / "origins" / ecosystem / package.replace("/", "%")[:200]
    if remembered.exists():
        return remembered.read_text() or None
    url = _best(*_ask(ECOSYSTEMS[ecosystem], package, version))
    write_atomically(remembered, url or "")
    return url


def _ask(ecosystem: Ecosystem, package: str, version: str | None) -> SourceLinks:
    """In an empty folder, so that no project's settings or scripts take part."""
    with tempfile.TemporaryDirectory() as scratch:
        runner = Runner(Path(scratch), Path(scratch, "log"), seconds=_ANSWER_SECONDS).for_install()
        try:
            return ecosystem.releases.source_links(package, version, runner)
        except MissingProgramError as error:
            raise PolyError(error.message, hint="Install it, or give the repo's URL instead.") from error
        except TimeLimitError as error:
            raise PolyError(
                f"{ecosystem.name} gave no answer in {_ANSWER_SECONDS} seconds.", hint="Try again."
            ) from error
        except CommandError as error:
            raise PolyError(
                f"The look-up in {ecosystem.name} failed: {_complaint(error.said)}", hint="Give the repo's URL instead."
            ) from error


def _best(named: Iterable[str], others: Iterable[str]) -> str | None:
    """Always a web address: metadata is a stranger's word, and must not lead to a path here or use an ssh key."""
    for is_named, link in [*((True, link) for link in named), *((False, link) for link in others)]:
        if page := _FORGE_PAGE.match(link):
            subgroups = page["subgroups"] if page["host"] == "gitlab.com" else ""
            return f"https://{page['host']}/{page['owner']}/{page['name']}{subgroups}".removesuffix(".git")
        if is_named and (found := re.match(r"(?:git\+)?(https?://[\w.:-]+/[\w./~-]+)", link)):
            return found[1].rstrip("/")
    return None


def _complaint(output: str) -> str:
    """The first error that says something, without colours or a URL's credentials."""
    lines = re.sub(r"\x1b\[[\d;]*m|(?<=://)[^/\s]*@", "", output).strip().splitlines()
    errors = (line for line in lines if re.match(r"\W*(\w+ )?err(or|!)(?! code)", line, re.IGNORECASE))
    return shorten(next(errors, lines[0] if lines else "no reason given"), 200)
