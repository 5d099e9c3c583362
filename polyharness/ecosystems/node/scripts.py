"""What a project's scripts come to: its build, its type check, its linter and its tests, each a step of its own."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from polyharness.ecosystems.base import Step, StepKind
from polyharness.ecosystems.manifests import read_json, read_text, table
from polyharness.ecosystems.node.clients import Client
from polyharness.ecosystems.node.overrides import members, requirements
from polyharness.ecosystems.recipes import ci_recipes, commands_in, make_recipes

_LINTERS = re.compile(
    r"(es|ts|ox|style|markdown|lockfile-|pub|ls-)lint|xo|(semi|ts-)?standard|prettier|biome|js[hl]int|jscs|dprint|knip"
    r"|remark|cspell|size-limit|attw|depcheck|eclint|editorconfig-checker"
)
_CHECKERS = re.compile(r"tsd|tstyche|flow|dtslint|svelte-check|(vue-)?tsc .*--noEmit.*")
_TYPES_SCRIPT = re.compile(r"((test|lint|check)[:-])?(type-?check|types|check-?types|tsc|typescript|flow|tsd)")
_UNIT_SCRIPTS = ("test:unit", "test-unit", "unit", "tests", "spec", "test:ci", "test:node")
_ONLY_HOOKS = re.compile(r"(npx )?(husky|simple-git-hooks|lefthook)( install)?( \|\| .*)?")
_RUNS_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun)(?: run(?:-script)?| -s| --silent)* ([\w:.-]+)(?: -s| --silent)?")
_RUNS_SCRIPTS = re.compile(r"(?:run-[sp]|npm-run-all2?) (.*)")
_ASKS_MEMBERS = re.compile(r"\b(turbo|lerna|nx|workspaces?)\b|\s(-r|--recursive|-ws?|--filter|-F)\b")
_ASSERTS = re.compile(r"assert|expect\(|should|throw |process\.exit")
_BAIL = re.compile(r" (--bail(=\S+| \d+)?|--fail-fast)(?= |$)")
_DEEPEST = 6


def scripts_of(folder: Path) -> dict[str, str]:
    return {name: str(text) for name, text in table(read_json(folder / "package.json"), "scripts").items()}


def prepares(folder: Path) -> bool:
    """Whether its `prepare` script does more than set up git's hooks."""
    script = scripts_of(folder).get("prepare")
    return bool(script) and not _ONLY_HOOKS.fullmatch(str(script))


@dataclass(frozen=True)
class Scripts:
    """Of one package.json."""

    folder: Path
    client: Client

    @cached_property
    def named(self) -> dict[str, str]:
        return {name: text for name, text in scripts_of(self.folder).items() if "no test specified" not in text}

    def parts(self, name: str, depth: int = 0) -> list[str]:
        """The commands that it joins with `&&`, with those of its hooks and of the scripts that it runs."""
        text = " && ".join(filter(None, (self.named.get(one) for one in (f"pre{name}", name, f"post{name}"))))
        is_plain = not re.search(r"[;()]|\|\||\b(cd|export) ", re.sub(r"""'[^']*'|"[^"]*\"""", "", text))
        pieces = re.findall(r"""(?:'[^']*'|"[^"]*"|[^&'"]|&(?!&))+""", text) if is_plain else [text]
        parts = []
        for piece in filter(None, (piece.removeprefix("&").strip() for piece in pieces)):
            inner = [part for one in self._called(piece) if depth < _DEEPEST for part in self.parts(one, depth + 1)]
            parts += inner or [piece]
        return parts

    def building(self, name: str) -> list[str]:
        """Of a script that runs before publishing, what makes files."""
        skipped = self.parts("test")
        return [part for part in self.parts(name) if _kind_of(part) == "test" and part not in skipped]

    def run(self, name: str) -> str:
        return self.client.test if name == "test" else f"{self.client.program} run {shlex.quote(name)}"

    def _called(self, command: str) -> list[str]:
        if one := _RUNS_SCRIPT.fullmatch(command):
            return [one[1]] if one[1] in self.named else []
        patterns = (
            several[1].replace('"', "").replace("'", "").split()
            if (several := _RUNS_SCRIPTS.fullmatch(command))
            else []
        )
        return [name for pattern in patterns for name in self.named if fnmatchcase(name, pattern)]


def steps_in(folder: Path, checkout: Path, client: Client) -> list[Step]:
    root = Scripts(folder, client)
    inner = [Scripts(member, client) for member in members(folder)[1:]]
    tests = list(_tests(root, inner, checkout))
    in_tests = root.parts("test")
    checks = [
        step for step in _checks(root, inner, checkout) if step.kind == "build" or not _is_among(root, step, in_tests)
    ]
    return checks + tests


def _checks(root: Scripts, inner: list[Scripts], checkout: Path) -> Iterator[Step]:
    builds = ["build"] if "build" in root.named else []
    if prepares(root.folder) and not (builds and set(root.parts("prepare")) <= set(root.parts("build"))):
        builds.insert(0, "prepare")
    if builds:
        yield Step("build", " && ".join(map(root.run, builds)), "its scripts in package.json")
    elif built := {one: "build" if "build" in one.named else "prepare" for one in inner if _is_built(one)}:
        yield Step("build", _in_each(root, built), "its members' scripts")
    in_ci = (words for recipe in ci_recipes(checkout, root.folder) for words in recipe.commands)
    if name := _types_script(root):
        yield Step("types", root.run(name), "its scripts in package.json")
    elif checked := {one: name for one in inner if (name := _types_script(one))}:
        yield Step("types", _in_each(root, checked), "its members' scripts")
    elif words := next((words for words in in_ci if "tsc" in words[:3] and "$" not in "".join(words)), None):
        yield Step("types", shlex.join(words[words.index("tsc") :]), "its CI")


def _tests(root: Scripts, inner: list[Scripts], checkout: Path) -> Iterator[Step]:
    """A linter in front of the tests would keep them from running, so each kind of part runs by itself."""
    name = next((name for name in ("test", *_UNIT_SCRIPTS) if name in root.named), None)
    untested = _untested(inner)
    if name is None and (tested := {one: "test" for one in inner if "test" in one.named}):
        is_silent = all(_asserts(one.folder, one.parts("test")) for one in tested)
        command = root.client.test_members or _in_each(root, tested)
        yield Step("test", command, "its members' scripts", may_be_silent=is_silent, leaves_out=untested)
    elif name is None:
        for recipe in (recipe for recipe in make_recipes(root.folder) if recipe.name == "test"):
            yield Step("test", "make test", recipe.source)
    else:
        parts, why = root.parts(name), f"its {name} script in package.json"
        kinds: tuple[StepKind, ...] = ("types", "lint", "test")
        own = {kind: [_BAIL.sub("", part) for part in parts if _kind_of(part) == kind] for kind in kinds}
        yield from (Step(kind, " && ".join(own[kind]), why) for kind in kinds[:2] if own[kind])
        command, text = root.run(name) if own["test"] == parts else " && ".join(own["test"]), " ".join(own["test"])
        variables = {"CI": "true"} if "react-scripts" in text else {}  # Or it would wait for changes.
        left_out = untested if _ASKS_MEMBERS.search(text) else []
        if own["test"]:
            yield Step("test", command, why, variables, _asserts(root.folder, own["test"]), left_out)


def _kind_of(part: str) -> StepKind:
    command = re.sub(r"^(cross-env |npx |\w+=\S+ |(\./)?node_modules/\.bin/)*", "", part)
    program = command.partition(" ")[0]
    if _CHECKERS.fullmatch(program) or _CHECKERS.fullmatch(command):
        return "types"
    return "lint" if _LINTERS.fullmatch(program) else "test"


def _types_script(scripts: Scripts) -> str | None:
    return next((name for name in scripts.named if _TYPES_SCRIPT.fullmatch(name)), None)


def _is_built(scripts: Scripts) -> bool:
    return "build" in scripts.named or prepares(scripts.folder)


def _is_among(scripts: Scripts, step: Step, parts: list[str]) -> bool:
    name = _types_script(scripts)
    return name is not None and set(scripts.parts(name)) <= set(parts)


def _asserts(folder: Path, parts: list[str]) -> bool:
    """Whether the commands run a file of assertions, which prints nothing when they hold."""
    words = {word for part in parts for words in commands_in(part) for word in words if not word.startswith(("-", "/"))}
    files = (folder / f"{word[:200]}{ending}" for word in words for ending in ("", ".js", "/index.js"))
    return any(_ASSERTS.search(read_text(file)) for file in files)


def _untested(inner: list[Scripts]) -> list[Path]:
    """The members that have no tests, and that no tested member uses."""
    reached = [one for one in inner if "test" in one.named]
    for user in reached:
        needed = requirements(user.folder)
        reached += [one for one in inner if one not in reached and _name(one) in needed]
    return [one.folder for one in inner if one not in reached]


def _in_each(root: Scripts, scripts: dict[Scripts, str]) -> str:
    """Those that others use go first. A function, so that arguments can follow. Each output gets a heading."""
    waiting, ordered = list(scripts), []
    while waiting:
        names = set(map(_name, waiting))
        ordered.append(next((one for one in waiting if not requirements(one.folder) & names), waiting[0]))
        waiting.remove(ordered[-1])
    places = ((shlex.quote(f"./{one.folder.relative_to(root.folder)}"), one.run(scripts[one])) for one in ordered)
    runs = "".join(f'echo "> "{place}; (cd {place} && {command} "$@") || s=1; ' for place, command in places)
    return f"each() {{ s=0; {runs}return $s; }}; each"


def _name(scripts: Scripts) -> str:
    return str(read_json(scripts.folder / "package.json").get("name"))
