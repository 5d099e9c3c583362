"""The images that a compose file runs and builds, and the other repos that it builds them from."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from polyharness_graph.files import Files, folder_from_root
from polyharness_graph.formats.text import line_of, string, table
from polyharness_graph.formats.yaml import load_yaml
from polyharness_graph.layout import is_development
from polyharness_graph.model import Consumes, Produces
from polyharness_graph.platforms import images
from polyharness_graph.platforms.remotes import is_remote, remote_name, without_login

ECOSYSTEM = images.ECOSYSTEM
_NAMES = ("compose.y*ml", "compose[.-]*.y*ml", "docker-compose*.y*ml")
_SETTING = re.compile(r"""^\s*(?:export\s+)?(\w+)\s*=\s*["']?([^\s"']*)""", re.MULTILINE)


def read(files: Files) -> Iterator[Consumes | Produces]:
    for path in files.named(*_NAMES):
        settings = files.beside(path, ".env")
        variables = (files.parse(settings, parse_settings, quiet=True) if settings else None) or {}
        services = files.parse(path, parse) or ()
        # One that builds its own repo from source is how people run that service on their machines.
        is_dev = is_development(path) or any(
            context and folder_from_root(path, context) == "." for _, context in services
        )
        for image, context in services:
            for fact in _service(files, path, image, context, variables):
                yield replace(fact, scope="dev") if is_dev and isinstance(fact, Consumes) else fact


def parse(text: str) -> list[tuple[str | None, str | None]]:
    """Each service's image and build context."""
    services = table(load_yaml(text), "services")
    return [(string(services, name, "image"), _context(table(services, name))) for name in services]


def parse_settings(text: str) -> dict[str, str]:
    """Only what could be part of an image's name is kept, since the result is cached and the file may hold secrets."""
    variables: dict[str, str] = {}
    for name, value in _SETTING.findall(text):
        if re.search("IMAGE|TAG|VERSION|REGISTRY|REPO", name.upper()) and not re.search(
            "PASS|TOKEN|_KEY|SECRET", name.upper()
        ):
            variables[name] = images.expand(value, variables)
    return variables


def _context(service: dict[str, Any]) -> str | None:
    if isinstance(service.get("build"), dict):
        return string(service, "build", "context") or "."
    return string(service, "build")


def _service(
    files: Files, path: str, image: str | None, context: str | None, variables: Mapping[str, str]
) -> Iterator[Consumes | Produces]:
    if context is None:
        if image:
            yield from images.used(files, path, line_of(image), images.expand(image, variables))
        return
    place, line = images.expand(context, variables), line_of(context)
    if is_remote(place):
        url, _, fragment = without_login(place).partition("#")
        ref = fragment.partition(":")[0]
        yield Consumes(files.repo, path, line, ECOSYSTEM, remote_name(url), ref, origin="git", location=url)
    elif (folder := folder_from_root(path, place)).startswith("../"):
        yield Consumes(
            files.repo, path, line, ECOSYSTEM, posixpath.basename(folder), "", origin="path", location=folder
        )
    elif image:
        yield from images.built(files, path, line_of(image), images.expand(image, variables))
