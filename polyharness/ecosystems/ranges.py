"""Moving a range so that it starts at a release, in the style in which it was written."""

import re

from polyharness_graph.versions.rules import VERSION, Rules, is_only_numbers, numbers

_COMPARATOR = re.compile(r"(===|==|~=|>=|<=|!=|[<>=^~]|)(\s*v?)(\d[\w.*+!-]*)")
_WILDCARD = re.compile(r"(\.[xX*])+$")
_BOUND = re.compile(rf"(<=?|!=|[\[(\]]\s*,)?\s*(?<![\w.])v?((?:\d+!)?{VERSION})")


def floor_of(range: str) -> str | None:
    """The version at which it starts, if it names one. Of several alternatives, at which the first does."""
    for found in _BOUND.finditer(range):
        if not found[1]:
            return _WILDCARD.sub("", found[2])
        if "," in found[1]:  # An interval that is open below.
            break
    return None


def starts_after(range: str, version: str, rules: Rules) -> bool:
    """Whether all that it admits is newer."""
    floors = [floor_of(one) for one in range.split("||")]
    return not rules.admits(range, version) and all(floor and rules.compare(floor, version) >= 0 for floor in floors)


def moved_range(range: str, version: str, rules: Rules) -> str:
    """For ranges made of comparators, as `^1.2` and `>=1,<2` are. A range that names no version stays as it is."""
    if "||" in range:
        earlier, later = _split(range, version, rules)
        nearest = next((one for one in earlier if rules.admits(one, version)), earlier[-1] if earlier else None)
        return " || ".join([moved_range(nearest, version, rules), *later]) if nearest else range
    if " - " in range:
        return f"{version} - {range.partition(' - ')[2]}" if rules.admits(range, version) else f"^{version}"
    return _COMPARATOR.sub(lambda found: _moved_comparator(found[1], found[2], found[3], version, rules), range)


def widened_range(range: str, version: str, rules: Rules) -> str:
    """It admits all that it did, and the release too."""
    earlier, later = _split(range, version, rules)
    if not earlier:
        return range

    def lifted(found: re.Match[str]) -> str:
        return _moved_comparator(found[1], found[2], found[3], version, rules) if "<" in found[1] else found[0]

    if rules.admits(higher := _COMPARATOR.sub(lifted, earlier[-1]), version):
        return " || ".join([*earlier[:-1], higher, *later])
    return " || ".join([*earlier, moved_range(earlier[-1], version, rules), *later])


def _split(range: str, version: str, rules: Rules) -> tuple[list[str], list[str]]:
    """Its alternatives that start before the release or at it, and those that start after it."""
    alternatives = [one.strip() for one in range.split("||")]
    later = [one for one in alternatives if starts_after(one, version, rules)]
    return [one for one in alternatives if one not in later], later


def _moved_comparator(operator: str, gap: str, old: str, version: str, rules: Rules) -> str:
    if operator == "!=":
        return operator + gap + old
    if operator in ("<", "<="):
        admits = rules.compare(finished(version, rules), old) <= (0 if operator == "<=" else -1)
        return operator + gap + old if admits else f"<{gap}{next_breaking(version, like=old)}"
    if wildcard := _WILDCARD.search(old):
        return operator + gap + cut(version, len(numbers(old))) + wildcard[0]
    if operator != ">" and is_only_numbers(old) and not rules.compare(old, version):
        return operator + gap + old
    if operator == "~=" and is_only_numbers(version):  # How many numbers it has decides how much it admits.
        return operator + gap + cut(version, len(numbers(old)))
    return (">=" if operator == ">" else operator) + gap + version


def finished(version: str, rules: Rules) -> str:
    """The release that a pre-release leads to. A ceiling has to leave room for that too."""
    return version if rules.is_stable(version) else cut(version, len(numbers(version)))


def cut(version: str, length: int) -> str:
    return ".".join(map(str, (numbers(version) + [0] * length)[:length]))


def is_same_line(one: str, other: str) -> bool:
    """Whether no breaking release lies between them."""
    return next_breaking(one, like="0") == next_breaking(other, like="0")


def next_breaking(version: str, *, like: str) -> str:
    major, minor, *_ = *numbers(version), 0
    step = f"{major + 1}" if major else f"0.{minor + 1}"
    return cut(step, max(len(numbers(like)), len(numbers(step))))
