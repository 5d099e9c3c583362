"""Whether a step between two versions announces a break."""

import re


def is_breaking_step(old: str | None, new: str | None) -> bool:
    """The first number that is not zero has risen, as from 1.4 to 2.0 or from 0.3 to 0.4."""
    before, after = _numbers(old), _numbers(new)
    if not before or not after:
        return False
    significant = next((index for index, number in enumerate(before) if number), len(before) - 1) + 1
    return after[:significant] > before[:significant]


def _numbers(version: str | None) -> list[int]:
    found = re.match(r"v?([0-9]{1,18}(?:\.[0-9]{1,18})*)", version or "")
    return [int(number) for number in found[1].split(".")] if found else []
