"""Moving a range so that it starts at a release, in the style in which it was written."""

import re

from polyharness_graph.versions.rules import VERSION, Rules, is_stable, numbers

_COMPARATOR = re.compile(r"(===|==|~=|>=|<=|!=|[<>=^~]|)(\s*v?)(\d[\w.*+-]*)")
_WILDCARD = re.compile(r"(\.[xX*])+$")
_TAG = re.compile(rf"""(@|#|\b(?:tag|rev)\s*=\s*["'])(?:[\w/-]*[/-])?v?(?=\d+\.\d)({VERSION})(?=["'\s#;,]|$)""")


def moved_range(range: str, version: str, rules: Rules) -> str:
    """For ranges made of comparators, as `^1.2` and `>=1,<2` are. A range that names no version stays as it is."""
    if "||" in range:
        *_, newest = alternatives = [one.strip() for one in range.split("||")]
        first = next((one for one in alternatives if numbers(one.lstrip("^~>= "))[:1] == numbers(version)[:1]), newest)
        later = [one for one in alternatives if numbers(one.lstrip("^~>= "))[:1] > numbers(version)[:1]]
        return " || ".join([moved_range(first, version, rules), *(one for one in later if one != first)])
    if " - " in range:
        return f"^{version}"
    return _COMPARATOR.sub(lambda found: _moved_comparator(found[1], found[2], found[3], version, rules), range)


def moved_tag(text: str, location: str, tag: str) -> str:
    """A manifest in which each git dependency on `location` that names a version's tag names `tag`."""
    return _rest_of_line(location).sub(
        lambda line: line[1] + _TAG.sub(lambda ref: ref[1] + tag, line[2], count=1), text
    )


def tagged_versions(text: str, location: str) -> list[str]:
    """The versions whose tags a manifest's git dependencies on `location` name."""
    return [ref[2] for line in _rest_of_line(location).finditer(text) if (ref := _TAG.search(line[2]))]


def _rest_of_line(location: str) -> re.Pattern[str]:
    name = re.escape("/".join(location.rstrip("/").removesuffix(".git").replace(":", "/").split("/")[-2:]))
    return re.compile(rf"({name}(?:\.git)?)(?![\w.-])([^\n}}]*)")


def _moved_comparator(operator: str, gap: str, old: str, version: str, rules: Rules) -> str:
    if operator == "!=":
        return operator + gap + old
    if operator in ("<", "<="):
        admits = rules.compare(version, old) <= (0 if operator == "<=" else -1)
        return operator + gap + old if admits else f"<{gap}{next_breaking(version, like=old)}"
    if wildcard := _WILDCARD.search(old):
        return operator + gap + _cut(version, len(numbers(old))) + wildcard[0]
    if operator != ">" and is_stable(old) and not rules.compare(old, version):
        return operator + gap + old
    if operator == "~=" and is_stable(version):  # How many numbers it has decides how much it admits.
        return operator + gap + _cut(version, len(numbers(old)))
    return (">=" if operator == ">" else operator) + gap + version


def _cut(version: str, length: int) -> str:
    return ".".join(map(str, (numbers(version) + [0] * length)[:length]))


def next_breaking(version: str, *, like: str) -> str:
    major, minor, *_ = *numbers(version), 0
    step = f"{major + 1}" if major else f"0.{minor + 1}"
    return _cut(step, max(len(numbers(like)), len(numbers(step))))
