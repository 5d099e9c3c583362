"""The images that a Dockerfile starts from or copies from."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from polyharness_graph.files import Files
from polyharness_graph.model import Consumes
from polyharness_graph.platforms import images

ECOSYSTEM = images.ECOSYSTEM
_NOT_A_DOCKERFILE = re.compile(r"\.(?:dockerignore|md|j2|tm?pl|template|in|py|go|[jt]s|rb|rs|json|ya?ml|snap)$")
_HEREDOC = re.compile(r"""(?:^|\s)<<-?["']?([A-Za-z_]\w*)""")
_ARGUMENT = re.compile(r"""(\w+)=("[^"]*"|'[^']*'|\S*)""")
_SOURCE_FLAG = re.compile(r"(?:--from=|--mount=\S*?\bfrom=)([^\s,]+)")


class Base(NamedTuple):
    reference: str
    line: int
    is_shipped: bool
    """Whether the last stage is built on it."""


def read(files: Files) -> Iterator[Consumes]:
    for path in dockerfiles(files):
        for base in files.parse(path, parse) or ():
            yield from images.used(files, path, base.line, base.reference, "runtime" if base.is_shipped else "build")


def dockerfiles(files: Files) -> list[str]:
    named = files.named("dockerfile", "dockerfile[.-]*", "*.dockerfile", "containerfile", "containerfile.*")
    return [path for path in named if not _NOT_A_DOCKERFILE.search(path)]


def parse(text: str) -> list[Base]:
    arguments: dict[str, str] = {}
    stages: dict[str, tuple[str, int]] = {}
    found: list[tuple[str, int]] = []
    last = None
    for line, keyword, rest in _instructions(text):
        if keyword == "ARG" and last is None:  # Only those before the first stage apply to FROM.
            for name, value in _ARGUMENT.findall(rest):
                arguments[name] = images.expand(value.strip("\"'"), arguments)
        elif keyword == "FROM" and (words := [word for word in rest.split() if not word.startswith("--")]):
            reference = images.expand(words[0].strip("\"'"), arguments)
            last = stages.get(reference.lower(), (reference, line))
            found.append(last)
            if len(words) > 2:
                stages[words[2].lower()] = last
        elif keyword in ("COPY", "RUN"):
            # A bare word is a stage or a named build context.
            sources = (images.expand(source, arguments) for source in _SOURCE_FLAG.findall(rest))
            found += [(source, line) for source in sources if "/" in source or ":" in source]
    return [Base(*image, image == last) for image in dict.fromkeys(found)]


def _instructions(text: str) -> Iterator[tuple[int, str, str]]:
    escape = "`" if re.search(r"(?im)^#\s*escape\s*=\s*`", text[:200]) else "\\"
    lines = ((number, line.strip()) for number, line in enumerate(text.split("\n"), start=1))
    code = ((number, line) for number, line in lines if line and not line.startswith("#"))
    for number, line in code:
        while line.endswith(escape):
            line = f"{line[:-1]} {next(code, (0, ''))[1]}"
        for terminator in _HEREDOC.findall(line):
            next((end for _, end in code if end == terminator), None)
        keyword, *rest = line.split(maxsplit=1) or [""]
        yield number, keyword.upper(), "".join(rest)
