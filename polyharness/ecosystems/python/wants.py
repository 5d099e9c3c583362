"""What a Python project's recipes install."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Self

from polyharness.ecosystems.python.commands import MANAGERS
from polyharness.ecosystems.python.project import PythonProject
from polyharness.ecosystems.recipes import Recipe, Words, is_literal

_ONLY_FOR_CI = {*MANAGERS, "pip", "wheel", "tox", "nox", "pipenv", "coveralls", "codecov", "twine"}
_WITH_A_VALUE = re.compile(r"-[rceEG]|--(requirement|constraint|extras?|(only-)?group|python|[\w-]*(strategy|binary))")
_ANOTHER_INDEX = re.compile(r"-[if]$|--[\w-]*(index|find-links)")


@dataclass
class Wants:
    lines: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, recipes: Iterable[Recipe], project: PythonProject, exists: Callable[[str], bool]) -> Self:
        wants = cls()
        for words in (words for recipe in recipes for words in recipe.commands):
            is_pip = "install" in words and any(re.fullmatch(r"pip[\d.]*", word) for word in words)
            # In the usual registry, a name that is meant for another could be a stranger's package.
            takes_names = is_pip and not any(map(_ANOTHER_INDEX.match, words))
            if not (is_pip or words[0] in MANAGERS):
                continue
            wants.extras += project.extras if "--all-extras" in words else []
            for option, value in _values(words[words.index("install") + 1 :] if is_pip else words):
                if option in ("-r", "--requirement") and exists(value):
                    wants.files.append(project.folder / value)
                elif option in ("-E", "--extra", "--extras"):
                    wants.extras += value.split()
                elif option in ("--group", "--only-group", "-G") and value in project.groups:
                    wants.groups.append(value)
                elif extras := re.fullmatch(r"\./?\[(.*)\]", value):
                    wants.extras += re.findall(r"[\w.-]+", extras[1])
                elif takes_names and not option and not exists(value) and _is_from_the_registry(value):
                    wants.lines.append(value)
        return wants

    def __bool__(self) -> bool:
        return bool(self.lines or self.files or self.extras or self.groups)

    def describe(self, folder: Path) -> str:
        named = [*(str(file.relative_to(folder)) for file in self.files), *self.lines]
        named += [*(f"the extra {one}" for one in self.extras), *(f"the group {one}" for one in self.groups)]
        return ", ".join(dict.fromkeys(named))


def _values(words: Words) -> Iterator[tuple[str, str]]:
    """Each literal one, with the option that it belongs to, if any."""
    for before, word in pairwise(["", *words]):
        joined = re.fullmatch(r"(--[\w-]+)=(.*)|(-[re])(.+)", word)
        if is_literal(word) and joined:
            yield joined[1] or joined[3], joined[2] or joined[4] or ""
        elif is_literal(word) and not word.startswith("-"):
            yield before if _WITH_A_VALUE.fullmatch(before) else "", word


def _is_from_the_registry(text: str) -> bool:
    """One from a URL is for trying somebody's main branch."""
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return False
    is_file = requirement.name.endswith((".txt", ".whl", ".gz"))
    return not (requirement.url or is_file or requirement.name.lower().partition("-")[0] in _ONLY_FOR_CI)
