"""A project's tox environments, nox sessions and hatch environments, each as the commands that it comes to."""

import ast
import configparser
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import tomli

from polyharness.ecosystems.manifests import read_text, strings, table
from polyharness.ecosystems.python.project import PythonProject
from polyharness.ecosystems.recipes import Recipe, Words, commands_in, is_literal, make_recipes

_UNKNOWN = "$UNKNOWN"
_FACTORS = re.compile(r"([\w!{},.-]+):\s+(.*)")
_MOST_WORDS = 200


def own_recipes(project: PythonProject) -> list[Recipe]:
    return [*_tox_ini(project), *_tox_toml(project), *_nox(project), *_hatch(project), *make_recipes(project.folder)]


def _environment(name: str, source: str, settings: dict[str, list[str]], commands: list[Words]) -> Recipe:
    wanted = [word for line in settings.get("deps", ()) for word in (line.split(None, 1) if line[0] == "-" else [line])]
    wanted += [f".[{extra}]" for extra in settings.get("extras", ())]
    wanted += [f"--group={group}" for group in settings.get("dependency_groups", ())]
    pairs = (map(str.strip, line.split("=", 1)) for line in settings.get("setenv", ()) if "=" in line)
    variables = {key: value for key, value in pairs if key.isidentifier() and is_literal(value)}
    return Recipe(name, source, [["pip", "install", *wanted], *commands], variables)


def _tox_ini(project: PythonProject) -> Iterator[Recipe]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=("#",))
    texts = {name: read_text(project.folder / name) for name in ("tox.ini", "setup.cfg")}
    texts["pyproject.toml"] = str(project.tool("tox").get("legacy_tox_ini", ""))
    file = next((name for name, text in texts.items() if "[testenv" in text), "tox.ini")
    with suppress(configparser.Error):
        parser.read_string(re.sub(r"\\\r?\n\s+", " ", texts[file]))
    for section in (section for section in parser.sections() if section.partition(":")[0] == "testenv"):
        name = section.partition(":")[2] or "test"
        lines = {key: _tox_lines(parser, section, key) for key in ("deps", "commands")}
        lines["setenv"] = _tox_lines(parser, section, "setenv") + _tox_lines(parser, section, "set_env")
        for key in ("extras", "dependency_groups"):
            lines[key] = re.findall(r"[\w.-]+", " ".join(_tox_lines(parser, section, key)))
        commands = commands_in("\n".join(line.removeprefix("-") for line in lines["commands"]))
        yield _environment(name, f"[{section}] in {file}", lines, commands)


def _tox_lines(parser: configparser.ConfigParser, section: str, key: str) -> list[str]:
    """Those that hold for a plain run, with what can be known filled in."""
    text = parser.get(section, key, fallback=None) or parser.get("testenv", key, fallback="")
    text = re.sub(r"\{\[([^\]]+)\](\w+)\}", lambda found: parser.get(found[1], found[2], fallback=""), text)
    text = re.sub(r"\{(toxinidir|tox_root)\}", ".", re.sub(r"\{env_?python\}", "python", text))
    text = re.sub(r"\{posargs:?([^{}]*)\}|\[\]", lambda found: found[1] or "", text)
    lines = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if not (conditional := _FACTORS.fullmatch(line)):
            lines.append(line)
        elif any(re.fullmatch(r"!\w+(-!\w+)*|tests?|py3?", one) for one in conditional[1].split(",")):
            lines.append(conditional[2])
    return lines


def _tox_toml(project: PythonProject) -> Iterator[Recipe]:
    file, settings = "pyproject.toml", project.tool("tox")
    with suppress(tomli.TOMLDecodeError):
        if own := tomli.loads(read_text(project.folder / "tox.toml")):
            file, settings = "tox.toml", own
    base = table(settings, "env_run_base")
    environments = {"test": base} | {name: base | table(settings, "env", name) for name in table(settings, "env")}
    for name, one in environments.items():
        lists = {key: list(filter(None, strings(one.get(key)))) for key in ("deps", "extras", "dependency_groups")}
        commands = map(strings, one["commands"] if isinstance(one.get("commands"), list) else ())
        yield _environment(name, f"tox's settings in {file}", lists, list(filter(None, commands)))


def _hatch(project: PythonProject) -> Iterator[Recipe]:
    for name in project.tool("hatch", "envs"):
        one = project.tool("hatch", "envs", name)
        wanted = list(filter(None, strings(one.get("dependencies")) + strings(one.get("extra-dependencies"))))
        scripts = table(one, "scripts") or ({"run": "pytest"} if name == "hatch-test" else {})
        for script, lines in scripts.items():
            text = re.sub(r"\{args:?([^{}]*)\}", r"\1", lines if isinstance(lines, str) else "\n".join(strings(lines)))
            settings = {"deps": wanted, "extras": strings(one.get("features"))}
            yield _environment(f"{name} {script}", f"hatch's environment {name}", settings, commands_in(text))


def _nox(project: PythonProject) -> Iterator[Recipe]:
    try:
        module = ast.parse(read_text(project.folder / "noxfile.py"))
    except (SyntaxError, ValueError, RecursionError):
        return
    for function in (node for node in module.body if isinstance(node, ast.FunctionDef) and node.decorator_list):
        nodes = [*module.body, *ast.walk(function)]
        values = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
        calls = sorted((node for node in nodes if isinstance(node, ast.Call)), key=lambda call: call.lineno)
        commands = [
            [*(["pip", "install"] if method == "install" else ()), *_words(call.args, values)]
            for call in calls
            if (method := getattr(call.func, "attr", None)) in ("install", "run", "run_install", "run_always")
        ]
        yield Recipe(function.name, f"the session {function.name} in noxfile.py", list(filter(None, commands)))


def _words(nodes: list[ast.expr], values: dict[str, Any]) -> Words:
    """Literals, and names and lists of them."""
    words: Words = []
    waiting, rest = nodes[::-1], dict(values)
    while waiting and len(words) < _MOST_WORDS:
        match waiting.pop():
            case ast.Constant(str(text)):
                words.append(text)
            case ast.Starred(inner):
                waiting.append(inner)
            case ast.List(items) | ast.Tuple(items):
                waiting += items[::-1]
            case ast.Name(name) if name in rest:
                waiting.append(rest.pop(name))
            case ast.BoolOp(ast.Or(), [*_, default]) | ast.IfExp(orelse=default):
                waiting.append(default)
            case ast.Call(args=[_, *groups]) as call if "dependency_groups" in ast.unparse(call.func):
                words += [f"--group={one.value!s}" for one in groups if isinstance(one, ast.Constant)]
            case ast.Attribute(attr="posargs"):
                pass
            case _:
                words.append(_UNKNOWN)
    return words
