"""References to container images, wherever they are written."""

import re
from collections.abc import Iterator, Mapping

from polyharness_graph.files import Files
from polyharness_graph.model import Consumes, Produces, Scope
from polyharness_graph.versions.platforms import ImageRules

ECOSYSTEM = "docker"
_MAX_LENGTH = 1000
_UNKNOWN = "\0"
_VARIABLE = re.compile(r"\$(?:(?P<bare>\w+)|\{(?P<name>\w+)(?:(?P<operator>:?[-+?])(?P<word>[^${}]*))?\})")
_REFERENCE = re.compile(
    r"(?P<name>(?:[\w.-]+(?::\d+)?/)?[a-z0-9][\w./-]*)(?::(?P<tag>[^@/]+))?(?:@(?P<digest>\S+))?", re.IGNORECASE
)


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Substitute `$NAME` and `${NAME:-default}`. An unset variable stays as it is written."""

    def value(found: re.Match[str]) -> str:
        given = variables.get(found["bare"] or found["name"])
        match (found["operator"] or "").lstrip(":"):
            case "-":
                return given or found["word"]
            case "+":
                return found["word"] if given else ""
        return found[0].replace("$", _UNKNOWN) if given is None else given

    for _ in range(3):  # Defaults can hold variables.
        text = _VARIABLE.sub(value, text[:_MAX_LENGTH])
    return text.replace(_UNKNOWN, "$")


def used(files: Files, path: str, line: int | None, reference: str, scope: Scope = "runtime") -> Iterator[Consumes]:
    image = _REFERENCE.fullmatch(reference.strip())
    if not image:
        files.report(path, line, f"the image {reference[:100]} cannot be worked out from this file")
    elif image["name"] != "scratch":
        tag = image["tag"] or image["digest"] or "latest"
        name = ImageRules().normalise(image["name"])
        yield Consumes(files.repo, path, line, ECOSYSTEM, name, None if "$" in tag or "{" in tag else tag, scope)


def built(files: Files, path: str, line: int | None, reference: str) -> Iterator[Produces]:
    if image := _REFERENCE.fullmatch(reference.strip()):
        # Nobody pushes to a bare name such as `app` or `postgres`.
        name = ImageRules().normalise(image["name"])
        yield Produces(files.repo, path, line, ECOSYSTEM, name, private="/" not in name)
