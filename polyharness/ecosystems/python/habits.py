"""How a project tests, checks and builds itself, and what it installs for that, going by its own recipes."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from polyharness.ecosystems.base import Step
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.python.commands import (
    is_build,
    is_setuptools_test,
    is_test,
    is_type_check,
    pytest_arguments,
    unwrapped,
)
from polyharness.ecosystems.python.project import PythonProject
from polyharness.ecosystems.python.recipes import own_recipes
from polyharness.ecosystems.python.requirements import name_in
from polyharness.ecosystems.python.wants import Wants
from polyharness.ecosystems.recipes import Recipe, Words, ci_recipes, is_literal

# These warn that an upstream's types have become better, which breaks nobody.
_NO_WARNINGS = ("--no-warn-unused-ignores", "--no-warn-redundant-casts")
_HOOKS = ".pre-commit-config.yaml"
_MYPY_HOOK = re.compile(r"(?ms)^[ -]*repo: \S*mirrors-mypy\S*$(.*?)(?:^[ -]*repo:|\Z)")
_AS_THE_HOOK = ("--no-site-packages", "--ignore-missing-imports")
_ON_THE_SIDE = re.compile(r"\b(min|lowest|oldest|nightly|dev|latest|docs?|bench|fuzz|integration|e2e|downstream)\b")
_PYTEST_SECTION = re.compile(r"(?ms)^\[(?:tool[.:])?pytest(?:\.ini_options)?\].*?(?=^\[[\w.:\[-]+\]|\Z)")
_SETTINGS_FILES = ("pytest.ini", "tox.ini", "setup.cfg", "pyproject.toml")
_SETTINGS_ASIDE = ("config/pytest.ini", ".config/pytest.ini")
_STOPS_EARLY = re.compile(r"""[\s"'=]-\w*x|--maxfail|--exitfirst""")
_PLUGINS = {
    r"--cov\b": "pytest-cov",
    r"""[\s"'=]-n[\s"',]*(auto|\d)|--numprocesses|--dist\b""": "pytest-xdist",
    r"asyncio[-_]mode": "pytest-asyncio",
    r"--timeout|(?m:^timeout\s*=)": "pytest-timeout",
    r"--benchmark": "pytest-benchmark",
    r"DJANGO_SETTINGS_MODULE|--ds\b": "pytest-django",
}


@dataclass(frozen=True)
class Habits:
    project: PythonProject
    checkout: Path

    @cached_property
    def for_tests(self) -> Wants:
        """That of the recipe which runs the tests, of the CI job which starts it, and of pytest's own options."""
        starters = sorted(filter(_starts_tests, self._ci), key=_is_on_the_side)
        running = [recipe for recipe, _ in self._tests or self._running(is_setuptools_test)]
        wants = Wants.of([*running[:1], *starters[:1]], self.project, self._exists)
        wants.lines += self.project.tests_require()
        wants.lines += [plugin for sign, plugin in _PLUGINS.items() if re.search(sign, self._pytest_settings)]
        return wants

    @cached_property
    def for_types(self) -> Wants:
        if self._type_check is None:
            return Wants()
        recipe, words = self._type_check
        wants = Wants.of([recipe], self.project, self._exists)
        wants.lines.append(words[0])
        return wants

    @property
    def source(self) -> str | None:
        """Of the recipe which runs the tests."""
        return self._tests[0][0].source if self._tests else None

    @property
    def runs_pytest(self) -> bool:
        return any(words[0] == "pytest" for _, words in self._tests[:1]) or bool(self._pytest_settings)

    @property
    def where_it_builds(self) -> str | None:
        return next((recipe.source for recipe, _ in self._running(is_build)), None)

    def test_step(self, inner: Sequence[Path], *, has_pytest: bool) -> list[Step]:
        files = [file for file in self.project.test_files() if not any(map(file.is_relative_to, inner))]
        if own := self._own_runner():
            command = ["python", *own] if own[0].endswith(".py") else ["python", "-m", *own]
        elif self.runs_pytest or (files and (has_pytest or self.project.needs_pytest())):
            command = [*self._pytest(), *(f"--ignore={one.relative_to(self.project.folder)}" for one in inner)]
        elif files:
            command = self._discovery(files)
        else:
            return []
        return [Step("test", [shlex.join(command)], self.source or "its test files", self._test_variables())]

    def types_step(self) -> list[Step]:
        if self._type_check is None:
            return []
        recipe, words = self._type_check
        is_mypy = words[0] == "mypy"  # The others fetch their program when they first run.
        command = shlex.join(["python", "-m", *words, *(_NO_WARNINGS if is_mypy else ())])
        return [Step("types", [command], recipe.source, recipe.variables, installs=not is_mypy)]

    def _test_variables(self) -> dict[str, str]:
        """One run of pytest stands for all of a project's. A variable that some do without may leave tests out."""
        if not self._tests:
            return {}
        first, words = self._tests[0]
        others = [one for one, own in self._tests if own[0] == words[0] == "pytest" and not _is_on_the_side(one)]
        of_recipe = {name for one in self._recipes if one.source == first.source for name in one.variables}
        return {
            name: value
            for name, value in first.variables.items()
            if name in of_recipe or all(name in other.variables for other in others)
        }

    def _own_runner(self) -> Words | None:
        """One other than pytest. Where several commands share the tests, none of them stands for all."""
        commands = [words for _, words in self._tests]
        if not commands or commands[0][0] == "pytest" or not all(map(is_literal, commands[0])):
            return None
        is_shared = commands[0][0] == "unittest" and any(words != commands[0] for words in commands)
        return None if is_shared else commands[0]

    def _pytest(self) -> Words:
        arguments = pytest_arguments([words for _, words in self._tests if words[0] == "pytest"], self._exists)
        if self._settings_aside and not any(word.partition("=")[0] == "-c" for word in arguments):
            arguments += ["-c", self._settings_aside, "--rootdir=."]
        arguments += ["--maxfail=0"] if _STOPS_EARLY.search(self._pytest_settings) else []
        return ["python", "-m", "pytest", *arguments, *(["--no-cov"] if "--cov" in self._pytest_settings else ())]

    def _discovery(self, files: Sequence[Path]) -> Words:
        """It does not enter a folder that is not a package."""
        start, folder = Path(os.path.commonpath([file.parent for file in files])), self.project.folder
        is_found = start == folder or (start / "__init__.py").exists()
        return [
            "python",
            "-m",
            "unittest",
            "discover",
            "-v",
            *(() if is_found else ("-s", str(start.relative_to(folder)))),
        ]

    @cached_property
    def _type_check(self) -> tuple[Recipe, Words] | None:
        """As a recipe runs it, or else as mypy's own settings imply."""
        project = self.project
        texts = {name: read_text(project.folder / name) for name in ("mypy.ini", ".mypy.ini", "setup.cfg")}
        file = next((name for name, text in texts.items() if "[mypy]" in text), None)
        if (found := self._running(is_type_check)) or not (file or project.tool("mypy")):
            return next(iter(found), None)
        keys = set(re.findall(r"(?m)^(\w+)\s*=", texts[file]) if file else project.tool("mypy"))
        places = (project.source.joinpath(*module.split(".")) for module in project.modules())
        paths = [str((one if one.is_dir() else one.with_suffix(".py")).relative_to(project.folder)) for one in places]
        targets = [] if keys & {"files", "packages", "modules"} else paths or ["."]
        if self._hook_sees_no_dependency():
            return Recipe("mypy", f"its hook in {_HOOKS}", []), ["mypy", *targets, *_AS_THE_HOOK]
        return Recipe("mypy", f"mypy's settings in {file or 'pyproject.toml'}", []), ["mypy", *targets]

    def _hook_sees_no_dependency(self) -> bool:
        """pre-commit runs mypy in an environment of its own. What only the real one would show is nobody's check."""
        found = _MYPY_HOOK.search(read_text(self.checkout / _HOOKS))
        needed = {*map(name_in, self.project.static_requirements()), *self.project.tool("poetry", "dependencies")}
        return found is not None and needed.isdisjoint(map(name_in, re.findall(r"[\w.-]+", found[1])))

    @cached_property
    def _tests(self) -> list[tuple[Recipe, Words]]:
        return self._running(is_test)

    def _running(self, is_wanted: Callable[[Words], bool]) -> list[tuple[Recipe, Words]]:
        """Each recipe comes with the variables of that command."""
        return [
            (replace(recipe, variables=recipe.variables | variables), words)
            for recipe in self._recipes
            for command, variables in recipe.each_command()
            if (words := unwrapped(command)) and is_wanted(words)
        ]

    @cached_property
    def _recipes(self) -> list[Recipe]:
        """The most telling first. A CI job often only starts one of the others."""
        return sorted([*own_recipes(self.project), *self._ci], key=_is_on_the_side)

    @cached_property
    def _ci(self) -> list[Recipe]:
        return ci_recipes(self.checkout, self.project.folder)

    @cached_property
    def _pytest_settings(self) -> str:
        return self._settings_in([self._settings_aside] if self._settings_aside else _SETTINGS_FILES)

    @cached_property
    def _settings_aside(self) -> str | None:
        """A file of pytest's settings that it would not find by itself, if there is none that it would."""
        found = next((name for name in _SETTINGS_ASIDE if self._exists(name)), None)
        return None if found is None or self._settings_in(_SETTINGS_FILES) else found

    def _settings_in(self, names: Sequence[str]) -> str:
        files = (self.project.folder / name for name in names)
        sections = (found for file in files for found in _PYTEST_SECTION.findall(read_text(file)))
        return re.sub(r"(?m)^\s*#.*", "", "".join(sections))

    def _exists(self, name: str) -> bool:
        """In the repo."""
        path = self.project.folder / name
        is_path = bool(name) and not Path(name).is_absolute() and os.path.lexists(path)
        return is_path and path.resolve().is_relative_to(self.checkout.resolve())


def _starts_tests(recipe: Recipe) -> bool:
    commands = (" ".join(words) for words in recipe.commands if "install" not in words)
    return any(re.search(r"\btests?\b|pytest|unittest|nosetests", command) for command in commands)


def _is_on_the_side(recipe: Recipe) -> bool:
    """Such as a job that tries the oldest dependencies."""
    return _ON_THE_SIDE.search(recipe.name.lower().replace("_", " ")) is not None
