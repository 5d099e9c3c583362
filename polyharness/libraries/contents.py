"""All the lessons of one state of a library. A bad file costs only its own lesson."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import tomli

from polyharness.base.errors import PolyError
from polyharness.base.text import decode, plural, shorten, size, visible
from polyharness.git import Git
from polyharness.libraries.lesson_file import BrokenLessonError, LessonFile, parse, says_retired
from polyharness.repos.git_tree import GitTree

FORMAT = 1
MARKER = "library.toml"
FOLDER = "lessons"
MOST_LESSONS = 20_000
LARGEST_FILE = 64_000
_MOST_BYTES = 64_000_000
_PLAIN_PATH = re.compile(r"[\w ./()+@,-]{1,200}")


@dataclass
class Contents:
    paths: set[str]
    """Of every lesson, read or not."""
    lessons: dict[str, LessonFile] = field(default_factory=dict)
    retired: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)


def is_lesson(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    return path.startswith(f"{FOLDER}/") and name.endswith(".md") and name != "readme.md" and not name.startswith(".")


def contents_at(git: Git, commit: str, label: str, *, first: Collection[str] = ()) -> Contents:
    with GitTree(git, commit) as tree:
        return read_contents({path: blob.size for path, blob in tree.blobs.items()}, tree.read, label, first=first)


def read_contents(
    sizes: Mapping[str, int], read: Callable[[str], bytes], label: str, *, first: Collection[str] = ()
) -> Contents:
    """Of a library that is too large to read whole, the files in `first` are sure to be read."""
    require_format(sizes, read, label)
    contents, budget = Contents(set(filter(is_lesson, sizes))), _MOST_BYTES
    for number, path in enumerate(sorted(contents.paths, key=lambda path: (path not in first, path))):
        if path not in first and (number >= MOST_LESSONS or budget <= 0):
            left = plural(len(contents.paths) - number, "lesson")
            limits = f"{MOST_LESSONS:,} lessons or {size(_MOST_BYTES)}"
            contents.problems.insert(0, f"It is too large: poly reads {limits} of a library, which leaves out {left}.")
            break
        if not _PLAIN_PATH.fullmatch(path) or visible(path) != path:
            contents.problems.append(f"{shorten(visible(path), 80)} needs a short name of letters, digits and dashes.")
        elif sizes[path] > LARGEST_FILE:
            contents.problems.append(f"{path} is {size(sizes[path])}, and the limit is {size(LARGEST_FILE)}.")
        else:
            budget -= sizes[path]
            _add(contents, path, read(path))
    return contents


def require_format(sizes: Mapping[str, int], read: Callable[[str], bytes], label: str) -> None:
    if MARKER not in sizes:
        raise PolyError(f"{label} is not a library: it has no {MARKER}.", hint="`poly lesson init FOLDER` starts one.")
    try:
        format = tomli.loads(decode(read(MARKER))).get("format") if sizes[MARKER] <= LARGEST_FILE else None
    except (tomli.TOMLDecodeError, RecursionError):
        format = None
    if type(format) is int and format > FORMAT:
        raise PolyError(
            f"The library {label} has format {format}, and this version of poly reads {FORMAT}.", hint="Upgrade poly."
        )
    if format != FORMAT:
        raise PolyError(f"{MARKER} of {label} is damaged.", hint=f"It needs the line `format = {FORMAT}`.")


def _add(contents: Contents, path: str, content: bytes) -> None:
    try:
        lesson = contents.lessons[path] = parse(content)
        is_retired = lesson.retired is not None
    except BrokenLessonError as error:
        contents.problems.append(f"{path} {error}.")
        is_retired = says_retired(content)
    if is_retired:
        contents.retired.add(path)
