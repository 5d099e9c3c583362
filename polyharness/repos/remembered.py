"""What was read from git trees or from config, kept so that the same is not read again."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

from polyharness._version import __version__
from polyharness.base.files import write_atomically
from polyharness.repos.index_file import code_version

Read = TypeVar("Read")


def remembered(file: Path, about: object, read: Callable[[], Read]) -> Read:
    """`file` holds the latest answer only. The `repr` of `about` must show all that the answer depends on."""
    key = f"{__version__} {code_version()} {about!r}\n".encode()
    with suppress(OSError, pickle.PickleError, EOFError):
        if (saved := file.read_bytes()).startswith(key):
            return cast(Read, pickle.loads(saved[len(key) :]))
    write_atomically(file, key + pickle.dumps(answer := read()))
    return answer
