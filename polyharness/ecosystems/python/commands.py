"""What a command in a Python project's recipe does."""

import re
from collections.abc import Callable, Sequence
from itertools import dropwhile, pairwise
from pathlib import Path

from polyharness.ecosystems.recipes import Words, is_literal

CHECKERS = ("mypy", "pyright", "basedpyright")
MANAGERS = ("uv", "poetry", "hatch", "flit", "pdm")

_STARTER = re.compile(r"python[\d.]*|xvfb-run|\$.*(?i:python).*")
_STARTED = re.compile(rf"pytest|py\.test|unittest|coverage|django|build|python[\d.]*|.*\.py|{'|'.join(CHECKERS)}")
_BEFORE_A_NAME = ("--with", "--group", "--extra", "--source", "--include")
# Of pytest's options, those that leave tests out, and those that tests may need. The rest are about reports.
_NARROWING = ("-m", "-k", "--ignore", "--deselect")
_SETTING = ("-p", "-c", "-o", "-W", "--ds", "--import-mode", "--doctest-glob", "--asyncio-mode")
_SWITCHES = ("--doctest-modules", "--pyargs", "--strict-markers")
_BEFORE_A_PLACE = ("--cov", "--junit", "--basetemp", "--rootdir")


def unwrapped(words: Words) -> Words:
    """Less whatever only starts it, such as `uv run`, `coverage run` and `python -m`."""
    if not (words := list(dropwhile(lambda word: re.match(r"\w+=", word), words))):
        return []
    program = words[0] if words[0].endswith(".py") else Path(words[0]).name
    is_run = words[1:2] == ["run"] and program in (*MANAGERS, "pipenv", "coverage")
    if not (is_run or _STARTER.fullmatch(program)):
        return ["pytest" if program == "py.test" else program, *words[1:]]
    for at, (before, word) in enumerate(pairwise(words), start=1):
        if word in ("pip", "-c"):
            break
        if _STARTED.fullmatch(word) and before not in _BEFORE_A_NAME:
            return unwrapped(words[at:])
    return []


def is_test(words: Words) -> bool:
    is_django = re.fullmatch(r"django|(.*/)?manage\.py", words[0]) and words[1:2] == ["test"]
    return words[0] in ("pytest", "unittest") or bool(is_django or re.fullmatch(r"(.*/)?run_?tests\.py", words[0]))


def is_setuptools_test(words: Words) -> bool:
    """setuptools has dropped that command, but its recipe still tells what the tests need."""
    return words[:2] == ["setup.py", "test"]


def is_type_check(words: Words) -> bool:
    return words[0] in CHECKERS and all(map(is_literal, words))


def is_build(words: Words) -> bool:
    is_by_a_manager = words[0] in MANAGERS and words[1:2] in (["build"], ["publish"])
    return is_by_a_manager or words[0] in ("build", "pyproject-build") or "bdist_wheel" in words


def pytest_arguments(commands: Sequence[Words], exists: Callable[[str], bool]) -> Words:
    """For one run that leaves out only what all of `commands` do. The settings are those of the first."""
    if not commands:
        return []
    narrowing = [_options(words, _NARROWING) for words in commands]
    shared = [option for option in narrowing[0] if all(option in other for other in narrowing)]
    places = [_places(words, exists) for words in commands]
    switches = (word for word in commands[0] if word in _SWITCHES)
    options = (word for option in (*_options(commands[0], _SETTING), *shared) for word in option)
    return [*switches, *options, *dict.fromkeys(place for some in places for place in some if all(places))]


def _options(words: Words, names: Sequence[str]) -> list[Words]:
    joined = [[word] for word in words if "=" in word and word.partition("=")[0] in names]
    apart = [[name, value] for name, value in pairwise(words) if name in names]
    return [option for option in joined + apart if is_literal(option[-1])]


def _places(words: Words, exists: Callable[[str], bool]) -> Words:
    def takes_a_value(word: str) -> bool:
        return word in (*_NARROWING, *_SETTING) or (word.startswith(_BEFORE_A_PLACE) and "=" not in word)

    free = [word for before, word in pairwise(words) if not (word.startswith("-") or takes_a_value(before))]
    return [word for word in free if is_literal(word) and ("--pyargs" in words or exists(word))]
