"""The commands of the tutorial and the guides, typed into the demo's shell. Each prints the lines that its page shows.

A guide sets its scene with commands in an HTML comment.
"""

import re

import pytest

from tests.support.demo import CHECKOUT
from tests.support.org import git

TUTORIAL = CHECKOUT / "docs/tutorial.md"


def lines(text):
    """Without the ids, which differ each time, and the mark for lines that a page leaves out."""
    return {" ".join(re.sub(r"\b[0-9a-f]{6,}\b", "ID", line).split()) for line in text.splitlines()} - {"", "..."}


def follow(page, machine):
    """Returns the commands that did not exit with 0."""
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ |```|-->).*\n)*)", page.read_text(), re.MULTILINE)
    assert steps
    machine.warm_the_shell()
    typed = "".join(f'{command} </dev/null 2>&1; echo "--- $?"\n' for command, _ in steps)

    said = machine.poly("demo", "--shell", "--folder", machine.root / "demo", stdin=typed).stdout

    results = re.findall(r"(?s)(.*?)--- (\d+)\n", said.replace(str(machine.root / "demo"), "/tmp/demo"))
    failed, wrong = [], []
    for (command, shown), (printed, status) in zip(steps, results, strict=True):
        failed += [command] * (status != "0")
        if (missing := lines(shown) - lines(printed)) or (status != "0" and not shown.strip()):
            wrong.append("\n".join([f"$ {command}", *(f"not printed: {line}" for line in sorted(missing)), printed]))
    assert not wrong, "\n".join(wrong)
    return failed


@pytest.mark.slow
def test_the_tutorial_ends_in_a_landed_change(machine):
    assert "\npoly demo --shell\n" in TUTORIAL.read_text()

    assert follow(TUTORIAL, machine) == ["poly verify"]

    assert "variant" in git(machine.root / "demo/acme/ui.git", "show", "v1.5.0:ui/__init__.py")


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.parametrize("guide", sorted(CHECKOUT.glob("docs/guides/*.md")), ids=lambda guide: guide.stem)
def test_a_guide_shows_real_output(guide, machine):
    machine.confine()
    follow(guide, machine)
