"""Reading many objects from one git process."""

import os
import tempfile
from collections.abc import Iterable, Iterator

from polyharness.base.errors import PolyError
from polyharness.git import Git

GITLINK = "160000"
_FEW = 50
"""Up to here, reading git's files is quicker than starting it."""


def read_objects(git: Git, ids: Iterable[str]) -> Iterator[bytes]:
    """Each object's content, in order. Only one is in memory at a time."""
    ids = list(ids)
    while 0 < len(ids) <= _FEW and (content := git.loose("blob", ids[0])) is not None:
        yield content
        del ids[0]
    if not ids:
        return
    with tempfile.TemporaryFile() as request:  # Through a pipe, a long request would wait for its own answer.
        request.write(as_lines(ids))
        request.seek(0)
        with git.process("cat-file", "--batch", stdin=request) as process:
            assert process.stdout
            for id in ids:
                size = process.stdout.readline().rpartition(b" ")[2].strip()
                content = process.stdout.read(int(size)) if size.isdigit() else None
                if content is None or process.stdout.read(1) != b"\n":
                    raise PolyError(f"The git object {id[:10]} is missing or damaged.")
                yield content


def as_lines(words: Iterable[str]) -> bytes:
    """What a git command with `--stdin` reads."""
    return "".join(f"{word}\n" for word in words).encode(errors="surrogateescape")


def nul_separated(rows: Iterable[str]) -> bytes:
    """What it reads with `-z`."""
    return b"".join(os.fsencode(row) + b"\0" for row in rows)


def object_sizes(git: Git, ids: Iterable[str]) -> dict[str, int]:
    """Of those that exist. No content is read."""
    if not (request := as_lines(ids)):
        return {}
    rows = map(str.split, git.run("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=request).splitlines())
    return {id: int(size) for id, size in rows if size.isdigit()}
