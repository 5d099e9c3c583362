"""For whoever keeps a library: starting one, and the check that its CI runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from polyharness.base.errors import PolyError
from polyharness.base.text import decode, visible
from polyharness.git import Git, GitError, is_bare, origin_url
from polyharness.libraries.contents import FOLDER, FORMAT, MARKER, is_lesson, read_contents
from polyharness.redaction import Redactor

_README = """\
# A library of lessons

Each file in `lessons/` is one thing that somebody worked out, and that may save you or your coding agent the trouble.
They are advice, and may be wrong. You need no tool to read them.

| To | Run |
|---|---|
| Let your agents have them | `poly lesson subscribe URL`, and then `poly lesson accept` |
| Propose, confirm, correct or retire one | `poly lesson publish ID --to URL`, or edit its file in a pull request |
| Check every file, as this repo's CI should | `poly lesson check` |

## A lesson's file

It starts with the lesson, in at most 600 characters. Of its sections, only `Origin` is required.

````markdown
Version 2 renamed every `old_` function to `new_`. The arguments are the same.

## When

Moving from version 1

## Package

`ui@2`

## Error

```
TypeError: ui.old_render is not a function
```

## Evidence

The tests failed before the rename, and passed after it.

## Origin

Who learnt it, and when

## Confirmations

- 2026-03-04, who: what showed that it holds

## Corrections

- 2026-03-02, who: what it said before
````

To withdraw a lesson, add `## Retired` with the reason. Do not rename a file: its path is how subscribers know it.
"""
_LITERAL = re.compile(r"^(`{3,}+).*?^\1|\\[^\w\s]|(?<!`)(`++)[^\n]+?(?<!`)\2(?!`)", re.MULTILINE | re.DOTALL)
"""A block of code, an escaped character, or a span of code."""
_UNSEEN_MARKUP = re.compile(
    r"""<(?:[!?]|/?[A-Za-z][\w-]*[\s/>])    # A comment or a tag.
    | ^\ {0,3}\[[^\]\n]+\]:                 # A link's definition.
    | !\[ | \[\s*\]\(                       # An image, or a link with no text.
    | \]\([^\s)]*\s+["'(]                   # A link's title.
    """,
    re.MULTILINE | re.VERBOSE,
)


@dataclass(frozen=True)
class StartedLibrary:
    path: Path
    remote: str | None


@dataclass(frozen=True)
class LibraryCheck:
    lessons: int
    retired: int
    problems: list[str]


def start_library(folder: Path) -> StartedLibrary:
    """In a new folder, or in the clone of a new repo. No file that is there is changed, or committed."""
    folder = folder.expanduser().resolve()
    if folder.is_file() or is_bare(folder):
        raise PolyError(f"{folder} is a file or a bare repo.", hint="Name a new folder, or a clone of the repo.")
    if (folder / MARKER).exists():
        raise PolyError(f"{folder} is already a library.", hint="`poly lesson check` checks it.")
    files = {MARKER: f"format = {FORMAT}\n"}
    files[f"{FOLDER}/README.md" if (folder / "README.md").exists() else "README.md"] = _README
    files[f"{FOLDER}/.gitkeep"] = ""
    files = {path: text for path, text in files.items() if not (folder / path).exists()}
    (folder / FOLDER).mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        (folder / path).write_text(text, "utf-8")
    git = Git(folder)
    if not (folder / ".git").exists():
        git.run("init", "--quiet", f"--initial-branch={git.attempt('config', 'init.defaultBranch') or 'main'}")
    git.run("add", "--", *files)
    try:
        git.run("commit", "--quiet", "--message=Start a library of lessons", "--", *files)
    except GitError as error:
        hint = f"The files are written. Fix that, and run `git commit` in {folder}."
        raise PolyError(f"Cannot commit the library: {error.cause}", hint=hint) from error
    return StartedLibrary(folder, origin_url(folder))


def check_library(folder: Path) -> LibraryCheck:
    """The files as they are now. It is stricter than a subscriber: nothing may be hidden from whoever reviews them."""
    if not folder.is_dir():
        raise PolyError(f"{folder} is not a folder.", hint="Name a checkout of the library.")
    found = {path.relative_to(folder).as_posix(): path for path in (folder / MARKER, *(folder / FOLDER).rglob("*"))}
    sizes = {name: path.stat().st_size for name, path in found.items() if path.is_file() and not path.is_symlink()}
    contents = read_contents(sizes, lambda name: found[name].read_bytes(), str(folder.resolve()))
    problems = [*contents.problems]
    for name, path in sorted(found.items()):
        is_aside = name == MARKER or path.name.startswith(".") or path.name.lower() == "readme.md"
        if path.is_symlink() or not (path.is_dir() or is_aside or is_lesson(name)):
            problems.append(f"{visible(name)} is not read: a lesson is a plain file whose name ends in .md.")
    redactor = Redactor()
    for name in contents.lessons:
        problems += [f"{name} has {fault}." for fault in _faults(decode(found[name].read_bytes()), redactor)]
    return LibraryCheck(len(contents.lessons.keys() - contents.retired), len(contents.retired), problems)


def _faults(text: str, redactor: Redactor) -> Iterator[str]:
    lines = re.split(r"\r\n?|\n", text)
    if hidden := [number for number, line in enumerate(lines, start=1) if visible(line) != line]:
        yield f"a hidden character at line {hidden[0]}"
    text = "\n".join(lines)
    prose = _LITERAL.sub(lambda literal: "." + "\n" * literal[0].count("\n"), text)
    if markup := _UNSEEN_MARKUP.search(prose):
        line = prose.count("\n", 0, markup.start()) + 1
        yield f"markup at line {line} that a forge would hide. Put it between backticks"
    for secret in redactor.secrets_in(text)[:1]:
        yield f"what looks like a secret at line {secret.line}"
