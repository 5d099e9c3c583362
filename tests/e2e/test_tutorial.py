"""The tutorial's commands, typed into the shell that it opens. Each prints the lines that the page shows."""

import re

import pytest

from tests.support.demo import CHECKOUT
from tests.support.org import git

PAGE = (CHECKOUT / "docs/tutorial.md").read_text()
STEPS = re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", PAGE, re.MULTILINE)


def lines(text):
    """Without the ids, which differ each time."""
    return {" ".join(re.sub(r"\b[0-9a-f]{6,}\b", "ID", line).split()) for line in text.splitlines()} - {""}


@pytest.mark.slow
def test_the_tutorial_ends_in_a_landed_change(machine):
    machine.warm_the_shell()
    typed = "".join(f'{command} </dev/null; echo "--- $?"\n' for command, _ in STEPS)
    assert "\npoly demo --shell\n" in PAGE

    said = machine.poly("demo", "--shell", "--folder", machine.root / "demo", stdin=typed).stdout

    for (command, shown), (printed, status) in zip(STEPS, re.findall(r"(?s)(.*?)--- (\d+)\n", said), strict=True):
        assert (status, lines(shown) - lines(printed)) == (str(int(command == "poly verify")), set()), printed
    assert "variant" in git(machine.root / "demo/acme/ui.git", "show", "v1.5.0:ui/__init__.py")
