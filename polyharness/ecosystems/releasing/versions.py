"""The little that all ecosystems' versions have in common."""

import re
from collections.abc import Iterable

VERSION = r"\d{1,18}(?:\.\d{1,18})*(?:[-+.]?[0-9A-Za-z][0-9A-Za-z.+-]{0,60})?"


def is_version(text: str) -> bool:
    return re.fullmatch(VERSION, text, re.ASCII) is not None


def is_stable(version: str) -> bool:
    return re.fullmatch(r"v?\d+(\.\d+)*", version) is not None


def numbers(version: str) -> list[int]:
    found = re.match(r"v?(\d{1,18}(?:\.\d{1,18})*)", version)
    return [int(number) for number in found[1].split(".")] if found else []


def rank(version: str) -> tuple[list[int], bool, list[int]]:
    """A key to sort by. 1.2 equals 1.2.0, and a pre-release comes before its release."""
    parts = numbers(version)
    suffix = [int(number) for number in re.findall(r"\d{1,18}", version)[len(parts) :]]
    while parts and not parts[-1]:
        parts.pop()
    return parts, is_stable(version) or ".post" in version, suffix


def pick(offered: Iterable[str], wanted: str | None) -> str | None:
    """`wanted` if it is offered. With nothing wanted, the newest stable version."""
    if wanted:
        return next((one for one in offered if one == wanted or (is_stable(one) and rank(one) == rank(wanted))), None)
    return max(filter(is_stable, offered), key=rank, default=None)
