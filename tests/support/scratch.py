"""Where the tests' files go. They make and delete a million small ones, which a disk makes several times slower."""

import os
import shutil
from pathlib import Path

import psutil

_MEMORY = Path("/dev/shm")
_ROOM = 4 * 2**30


def _memory_will_do():
    """A container's /dev/shm is often tiny, or may hold no programs."""
    return (
        os.access(_MEMORY, os.W_OK)
        and not os.statvfs(_MEMORY).f_flag & os.ST_NOEXEC
        and shutil.disk_usage(_MEMORY).free > _ROOM
        and psutil.virtual_memory().available > 2 * _ROOM
    )


def _choose():
    if chosen := os.environ.get("POLY_TEST_SCRATCH"):
        return chosen
    is_test = "PYTEST_VERSION" in os.environ  # Benchmarks time the disk too.
    return str(_MEMORY) if is_test and _memory_will_do() else "/tmp"


SCRATCH = _choose()
"""Its path is short enough for sockets, and servers that run as `nobody` can enter it."""


def empty(folder):
    """The folder itself stays, or pytest would give its name to a later test, which caches in process might confuse."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
