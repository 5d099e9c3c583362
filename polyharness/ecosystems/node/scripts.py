"""What a project's scripts come to: its build, its type check, its linter and its tests, each a step of its own."""

import re
import shlex
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from polyharness.ecosystems.base import Step, StepKind
from polyharness.ecosystems.manifests import read_json, read_text, table
from polyharness.ecosystems.node.clients import Client
from polyharness.ecosystems.node.overrides import members, requirements
from polyharness.ecosystems.recipes import chained, ci_recipes, make_recipes
from polyharness.git import Git

_LINTERS = re.compile(
    r"(es|ts|ox|style|markdown|lockfile-|pub|ls-)lint|xo|(semi|ts-)?standard|prettier|biome|js[hl]int|jscs|dprint|knip"
    r"|remark|cspell|size-limit|attw|depcheck|eclint|editorconfig-checker"
)
_CHECKERS = re.compile(r"tsd|tstyche|flow|dtslint|check-dts|type-coverage|svelte-check|(vue-)?tsc .*--noEmit.*")
_BUILDERS = re.compile(r"(vue-)?tsc|rimraf|rm|del|babel|rollup|webpack|tsup|unbuild|esbuild|microbundle")
_COMPILER = re.compile(r"(^|[\s/])(vue-)?tsc(\s|$)")
_TYPES_SCRIPT = re.compile(r"((test|lint|check)[:-])?(type-?check|types|check-?types|tsc|typescript|flow|tsd)")
_LINT_SCRIPT = re.compile(r"(test[:-])?(lint|format|prettier|size)([:-][\w:-]+)?")
_RUNS_A_FILE = re.compile(
    r"(?:^|\s)(?:node|tsx|ts-node|babel-node|bun|sh|bash)\s(?:-\S+\s)*(\S*(?:test|spec|check)\S*)"
)
_FINDS_ALL_TESTS = re.compile(r"\b(jest|vitest|ava)\b|\*|node --test$")
_TESTERS = re.compile(
    r"(^|\s)(jest|vitest|mocha|karma|jasmine|ava|tape?|uvu|c8|nyc|node (.* )?\S*(test|spec)\S*)(\s|$)"
)
_BUILD_SCRIPTS: tuple[str, ...] = ("build", "compile")
_UNIT_SCRIPTS = ("test:unit", "test-unit", "unit", "tests", "spec", "test:ci", "test:node")
_ONLY_HOOKS = re.compile(r"(npx )?(husky|simple-git-hooks|lefthook)( install)?( \|\| .*)?")
_RUNS_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun)(?: run(?:-script)?| -s| --silent)* ([\w:.-]+)(?: -s| --silent)?")
_RUNS_SCRIPTS = re.compile(r"(?:run-[sp]|npm-run-all2?) (.*)")
_RUNS_MATCHING = re.compile(r"""pnpm run (?:--sequential )?["']?/(\^?[\w:-]+(?:\.\*)?)/["']?""")
_ASKS_MEMBERS = re.compile(r"\b(turbo|lerna|nx|workspaces?)\b|\s(-r|--recursive|-ws?|--filter|-F)\b")
_ASSERTS = re.compile(r"assert|expect\(|should|throw |process\.exit")
_BAIL = re.compile(r" (--bail(=\S+| \d+)?|--fail-fast)(?= |$)")
_WATCH = re.compile(r" --watch(All|-all)?(=true)?(?= -|$| (?!false))")
_WATCHES_OUTSIDE_CI = re.compile(r"\b(react-scripts|craco|react-app-rewired|rescripts|kcd-scripts)\b.* test\b")
_WHY = "its scripts in package.json"
_DEEPEST = 6


def scripts_of(folder: Path) -> dict[str, str]:
    return {name: str(text) for name, text in table(read_json(folder / "package.json"), "scripts").items()}


def linters_of(folder: Path) -> set[str]:
    """With their plug-ins. What only these need is no upstream of the project, unless its code imports them too."""
    tools = {name for one in members(folder) for name in table(read_json(one / "package.json"), "devDependencies")}
    if not (linters := [name for name in tools if _is_linter(name)]):
        return set()
    starts = (f"{quote}{name}{end}" for name in linters for quote in "'\"" for end in (quote, "/"))
    quoted = [word for start in starts for word in ("-e", start)]
    code = ("*.js", "*.[cm]js", "*.ts", "*.[cm]ts", "*.[jt]sx", ":!*.config.*", ":!.*")
    search = ("grep", "--untracked", "--only-matching", "-h", "-I", "--fixed-strings", *quoted, "--", *code)
    imported = Git(env={"GIT_CEILING_DIRECTORIES": ""}).attempt("-C", folder, *search) or ""
    return set(linters) - {line.strip("'\"/") for line in imported.splitlines()}


def _is_linter(package: str) -> bool:
    """By its first word, or as in `@acme/eslint-config` and `typescript-eslint`."""
    first, *others = re.split("[-/]", package.lstrip("@"))
    return bool(_LINTERS.fullmatch(first)) or (first != "types" and not {"eslint", "stylelint"}.isdisjoint(others))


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
        hooked = filter(None, (self.named.get(one) for one in (f"pre{name}", name, f"post{name}")))
        # What follows `cd` or `export` depends on it.
        pieces = [
            one for text in hooked for one in (not re.search(r"\b(cd|export) ", text) and chained(text)) or [text]
        ]
        parts = []
        for piece in pieces:
            inner = [part for one in self._called(piece) if depth < _DEEPEST for part in self.parts(one, depth + 1)]
            parts += inner or [piece]
        return parts

    def building(self, name: str) -> list[str]:
        """Of a script that runs before publishing, what makes files."""
        skipped = self.parts("test")
        return [
            part
            for part in self.parts(name)
            if _kind_of(part) == "build" or (_kind_of(part) == "test" and part not in skipped)
        ]

    def run(self, name: str) -> str:
        return self.client.test if name == "test" else f"{self.client.program} run {shlex.quote(name)}"

    def _called(self, command: str) -> list[str]:
        if one := _RUNS_SCRIPT.fullmatch(command):
            return [one[1]] if one[1] in self.named else []
        if matching := _RUNS_MATCHING.fullmatch(command):
            return [name for name in self.named if re.search(matching[1], name)]
        several = _RUNS_SCRIPTS.fullmatch(command)
        patterns = re.findall(r"[\w:*.-]+", several[1]) if several else []
        return [name for pattern in patterns for name in self.named if fnmatchcase(name, pattern)]

    def of_kind(self, name: str, kind: StepKind) -> list[str]:
        """A program that poly does not know is taken for tests, unless a script for linting or building runs it."""
        parts = self.parts(name)
        kinds = {part: _kind_of(part) for part in parts}
        for script in self.named:
            is_lint, inner = _LINT_SCRIPT.fullmatch(script), set(self.parts(script))
            if (is_lint or script in _BUILD_SCRIPTS) and inner < set(parts):
                unknown = [part for part in inner if kinds[part] == "test" and not _TESTERS.search(part)]
                kinds |= dict.fromkeys(unknown, "lint" if is_lint else "build")
        if kind == "build" and (tests := [part for part in parts if kinds[part] == "test"]):
            # What follows the tests cleans up, or is not for them. But the compiler checks types wherever it stands.
            end = parts.index(tests[-1])
            parts = [*parts[:end], *filter(_COMPILER.search, parts[end:])]
        return [_to_the_end(part) for part in parts if kinds[part] == kind]


def steps_in(folder: Path, checkout: Path, client: Client) -> list[Step]:
    """A failing part of the test script would keep the rest from running, so each part runs by itself."""
    root, inner = Scripts(folder, client), [Scripts(member, client) for member in members(folder)[1:]]
    test = next((name for name in ("test", *_UNIT_SCRIPTS) if name in root.named), "test")
    manifest = read_json(folder / "package.json")
    variables = {f"npm_package_{key}": str(manifest[key]) for key in ("name", "version") if key in manifest}
    variables |= {"npm_config_local_prefix": str(folder), "npm_package_json": str(folder / "package.json")}
    waits = any(_WATCHES_OUTSIDE_CI.search(part) for one in (root, *inner) for part in one.parts(test))
    checks: dict[StepKind, list[str]] = {
        "build": _builds(root, inner, test),
        "types": _type_checks(root, inner, test, checkout),
        "lint": root.of_kind(test, "lint"),
    }
    steps = [Step(kind, commands, _WHY) for kind, commands in checks.items() if commands]
    steps += [replace(step, variables={"CI": "true"} if waits else {}) for step in _tests(root, inner, test)]
    # A part needs what the client would give it. The client itself must not be an old one from among the dependencies.
    return [
        step
        if step.command.startswith(client.program) and len(step.commands) == 1
        else replace(step, variables={**variables, **step.variables}, path=[folder / "node_modules/.bin"])
        for step in steps
    ]


def _builds(root: Scripts, inner: list[Scripts], test: str) -> list[str]:
    names = [name for name in _BUILD_SCRIPTS if name in root.named][:1]
    if prepares(root.folder) and not (names and set(root.parts("prepare")) <= set(root.parts(names[0]))):
        names.insert(0, "prepare")
    built = {one: "build" if "build" in one.named else "prepare" for one in inner if _is_built(one)}
    commands = list(map(root.run, names)) or ([_in_each(root, built)] if built else [])
    for_tests = root.of_kind(test, "build")
    return commands + ([] if set(for_tests) <= {part for name in names for part in root.parts(name)} else for_tests)


def _type_checks(root: Scripts, inner: list[Scripts], test: str, checkout: Path) -> list[str]:
    """By a script's name, or by what a script or CI runs."""
    in_tests, name = root.of_kind(test, "types"), _types_script(root, inner)
    if name and not set(root.parts(name)) <= set(root.parts(test)):
        return [root.run(name), *(part for part in in_tests if part not in root.parts(name))]
    if checked := {one: own for one in inner if (own := _types_script(one, [])) and not name}:
        return [_in_each(root, checked), *in_tests]
    in_scripts = (part for script in root.named if "watch" not in script for part in root.parts(script))
    lines = (shlex.join(words) for recipe in ci_recipes(checkout, root.folder) for words in recipe.commands)
    in_ci = (re.sub(r"^(npx|(pnpm|yarn)( exec)?) ", "", line) for line in lines if "$" not in line)
    checkers = (
        one for one in (*in_scripts, *in_ci) if _kind_of(one) == "types" and not re.search(r" -(w|-watch)\b", one)
    )
    plain = (part for script in ("check", "lint") for part in root.parts(script) if re.match(r"(vue-)?tsc\b", part))
    if found := in_tests or [*checkers, *plain][:1]:
        return found
    # With no type checker, a script that only checks how the types are packed is better than none.
    if packing := [name for name in _packing_checks(root, inner) if not set(root.parts(name)) <= set(root.parts(test))]:
        return [root.run(packing[0])]
    packed = {one: names[0] for one in inner if (names := _packing_checks(one, []))}
    return [_in_each(root, packed)] if packed else []


def _tests(root: Scripts, inner: list[Scripts], name: str) -> list[Step]:
    parts = root.of_kind(name, "test")
    commands = [root.run(name)] if len(parts) == 1 and parts == root.parts(name) else parts
    text, tested = " ".join(parts), {one: "test" for one in inner if "test" in one.named}
    finds_all = _FINDS_ALL_TESTS.search(text) is not None
    if tested and not (finds_all or _ASKS_MEMBERS.search(text)):
        commands = [*commands, root.client.test_members or _in_each(root, tested)]
    if not commands:
        return [Step("test", ["make test"], one.source) for one in make_recipes(root.folder) if one.name == "test"]
    asserts = _asserts(root, name) if parts else all(_asserts(one, "test") for one in tested)
    # Tests of the root's own that name no folder may well be those of its members.
    is_central = finds_all or (bool(parts) and not tested and not _ASKS_MEMBERS.search(text))
    return [Step("test", commands, _WHY, may_be_silent=asserts, leaves_out=[] if is_central else _untested(inner))]


def _to_the_end(part: str) -> str:
    """So that it neither stops at the first failure, nor waits for changes after the last test."""
    part = _WATCH.sub("", _BAIL.sub("", part))
    return f"{part} --watch=false" if re.search(r"\bng test\b(?!.* --(no-)?watch)[^&|;]*$", part) else part


def _kind_of(part: str) -> StepKind:
    command = re.sub(r"^(cross-env |npx |\w+=\S+ |(\./)?node_modules/\.bin/)*", "", part)
    program = command.partition(" ")[0] if chained(part) == [part] else ""
    if program and (_CHECKERS.fullmatch(program) or _CHECKERS.fullmatch(command)):
        return "types"
    return "lint" if _LINTERS.fullmatch(program) else "build" if _BUILDERS.fullmatch(program) else "test"


def _named_for_types(scripts: Scripts, inner: list[Scripts]) -> dict[str, list[str]]:
    """Each with what it comes to, also through a script to which it passes arguments."""

    def called(part: str) -> list[str]:
        call = _RUNS_SCRIPT.fullmatch(part.partition(" -- ")[0])
        return (scripts.parts(call[1]) if call else []) or [part]

    names = filter(_TYPES_SCRIPT.fullmatch, scripts.named)
    return {
        name: _through_members([one for part in scripts.parts(name) for one in called(part)], inner) for name in names
    }


def _packing_checks(scripts: Scripts, inner: list[Scripts]) -> list[str]:
    return [name for name, parts in _named_for_types(scripts, inner).items() if any("attw" in part for part in parts)]


def _types_script(scripts: Scripts, inner: list[Scripts]) -> str | None:
    """One that runs a type checker, or else a program that poly does not know. Never one that only lints."""
    parts = _named_for_types(scripts, inner)
    checking = (name for name in parts if any(_kind_of(one) == "types" or _COMPILER.search(one) for one in parts[name]))
    unknown = (name for name in parts if any(_kind_of(one) != "lint" for one in parts[name]))
    return next(checking, None) or next(unknown, None)


def _through_members(parts: list[str], inner: list[Scripts]) -> list[str]:
    """With what the members run in place of each command that asks them to."""
    found = []
    for part in parts:
        names = part.split() if _ASKS_MEMBERS.search(part) else []
        found += [own for member in inner for name in names for own in member.parts(name)] or [part]
    return found


def _is_built(scripts: Scripts) -> bool:
    return "build" in scripts.named or prepares(scripts.folder)


def _asserts(scripts: Scripts, name: str) -> bool:
    """Whether the script runs a file of assertions, which prints nothing when they hold."""
    names = (file for part in scripts.parts(name) for file in _RUNS_A_FILE.findall(part) if not file.startswith("/"))
    files = (scripts.folder / f"{file[:200]}{ending}" for file in names for ending in ("", ".js", "/index.js"))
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
