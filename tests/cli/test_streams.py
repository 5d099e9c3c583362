"""Output that nobody reads, or that cannot be written."""

import os
import subprocess

import pytest

from tests.support.machine import POLY
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow


def into_a_closed_pipe(machine, *arguments, both=False):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        done = subprocess.run(
            [POLY, *arguments], env=machine.env, stdout=pipe, stderr=pipe if both else subprocess.PIPE, text=True
        )
    return done.returncode, done.stderr


def test_a_closed_pipe_is_no_error(machine, org):
    local = open_session(machine, org.add("ui"))
    (local.workspace / "ui/big.txt").write_text("line\n" * 50_000)
    for arguments in (["--help"], ["diff", "-s", "work"], ["log", "-s", "work"], ["log", "-s", "work", "--json"]):
        assert into_a_closed_pipe(machine, *arguments) == (0, ""), arguments


def test_a_closed_pipe_changes_neither_the_work_nor_the_exit_code(machine, org):
    local = open_session(machine, org.add("ui"), org.add("web"))
    assert into_a_closed_pipe(machine, "exec", "-s", "work", "touch ran; false", both=True)[0] == 1
    assert len(list(local.workspace.glob("*/ran"))) == 2
    assert into_a_closed_pipe(machine, "nonsense", "--json", both=True)[0] == 2


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110
def test_output_that_does_not_fit_is_an_error(machine):
    done = subprocess.run(f"{POLY} list --json > /dev/full", shell=True, capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[0]) == (1, "error: The disk is full.")
    assert "Exception" not in done.stderr
