"""setup.cfg, and setup.py as far as it can be understood without running it."""

import ast
import configparser
import re
import warnings
from typing import Any

from polyharness_graph.ecosystems.python.declared import Declared
from polyharness_graph.formats.text import Lines, Located, UnreadableError, part_of, string
from polyharness_graph.model import Scope

_SCOPES: dict[str, Scope] = {
    "install_requires": "runtime",
    "extras_require": "optional",
    "tests_require": "dev",
    "setup_requires": "build",
}
_REQUIREMENTS_FILE = re.compile(r"[\w./-]*requirements[\w./-]*\.(txt|in)")
_EXTRAS = "options.extras_require"
_MOST_STEPS = 20_000
_OPENING_QUOTES = re.compile(r"""[rRuU]?(?:(?:"{3}|'{3})(?:\\\n)?|["'])""")
_FILE_NAME = "<someone's setup.py>"

warnings.filterwarnings("ignore", module=_FILE_NAME[:-4])


def parse_setup_cfg(text: str) -> Declared:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        line = getattr(error, "lineno", None) or getattr(error, "errors", [[None]])[0][0]
        raise UnreadableError("not a valid INI file", line) from None
    lines = _CfgLines(text)
    sections = {name.lower(): dict(parser[name]) for name in parser.sections()}
    name, version = string(sections, "metadata", "name"), string(sections, "metadata", "version")
    declared = Declared(name and lines.locate(name, "metadata", "name"), None if ":" in (version or "") else version)
    lists = [
        (("options", key), value, _SCOPES.get(key.replace("-", "_")))
        for key, value in sections.get("options", {}).items()
    ]
    lists += [((_EXTRAS, key), value, "optional") for key, value in sections.get(_EXTRAS, {}).items()]
    for option, value, scope in lists:
        if scope and value.startswith("file:"):
            declared.includes += [(lines.locate(path.strip(), *option), scope) for path in value[5:].split(",")]
        elif scope:
            # On a single line, a semicolon separates requirements unless a marker follows it.
            entries = _requirement_lines(value if "\n" in value else re.sub(r";(?![^;]*['\"])", "\n", value))
            declared.require((lines.locate(entry, *option) for entry in entries if "%(" not in entry), scope)
    return declared


class _CfgLines:
    def __init__(self, text: str) -> None:
        self._text = text
        self._reached: dict[tuple[str, ...], int] = {}

    def locate(self, value: str, *key: str) -> str:
        """The values of one key are asked for in their order, so each search goes on where the last one ended."""
        if key not in self._reached:
            heading = re.search(rf"^\[{re.escape(key[0])}\]", self._text, re.MULTILINE | re.IGNORECASE)
            option = re.compile(rf"^[ \t]*{re.escape(key[1])}\s*[=:]", re.MULTILINE | re.IGNORECASE)
            start = option.search(self._text, heading.end() if heading else 0)
            self._reached[key] = start.end() if start else 0
        pattern = re.compile(rf"(?:^[ \t]*;|#).*|(?<![\w.-])({re.escape(value)})(?![\w.-])", re.MULTILINE)
        found = next((one for one in pattern.finditer(self._text, self._reached[key]) if one[1]), None)
        if not found:
            return value
        self._reached[key] = found.end()
        return Located.at(value, self._text.count("\n", 0, found.end()) + 1, found.end() - len(value))


def parse_setup_py(text: str) -> Declared:
    try:
        module = ast.parse(text, _FILE_NAME)
    except SyntaxError as error:
        raise UnreadableError(f"not valid Python: {error.msg}", error.lineno) from None
    calls = (node for node in ast.walk(module) if isinstance(node, ast.Call) and _name_of(node.func) == "setup")
    call = next((call for call in calls if call.keywords), None)
    if call is None:
        return Declared()
    values = _Values(module, text)
    arguments = values.keywords(call)
    declared = Declared(string(arguments, "name"), string(arguments, "version"))
    for key, scope in _SCOPES.items():
        entries = _flatten(arguments.get(key, []))
        declared.require((entry for entry in entries if entry is not None), scope)
        if None in entries and scope == "runtime":
            _note_computed(declared, module, call)
    return declared


def _note_computed(declared: Declared, module: ast.Module, call: ast.Call) -> None:
    """A computed list nearly always comes from a requirements file that the script names."""
    constants = (node for node in ast.walk(module) if isinstance(node, ast.Constant))
    paths = [
        node.value for node in constants if isinstance(node.value, str) and _REQUIREMENTS_FILE.fullmatch(node.value)
    ]
    declared.includes = [(path, None) for path in paths]
    if not paths:
        line = next((keyword.lineno for keyword in call.keywords if keyword.arg == "install_requires"), call.lineno)
        declared.faults.append((line, "install_requires is computed, and setup.py is never run"))


class _Values:
    """Literals, and names, sums and dicts of them. Anything else is None."""

    def __init__(self, module: ast.Module, text: str) -> None:
        self._text = text
        self._lines = Lines(text)
        self._steps = 0
        self._names: dict[str, Any] = {}
        statements = (node for node in ast.walk(module) if isinstance(node, ast.stmt))
        for statement in sorted(statements, key=lambda node: node.lineno):
            self._follow(statement)

    def keywords(self, call: ast.Call) -> dict[str, Any]:
        return self._merge([(keyword.arg, self.of(keyword.value)) for keyword in call.keywords])

    def of(self, node: ast.expr | None) -> Any:
        match node:
            case ast.Constant(value=str(text)):
                return Located.at(text, node.lineno, self._start(node))
            case ast.Name(id=name):
                return self._names.get(name)
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                return self._list([self.of(item) for item in items])
            case ast.Starred(value=inner):
                return self.of(inner)
            case ast.BinOp(left, ast.Add(), right) | ast.IfExp(_, left, right):
                parts = [self.of(left), self.of(right)]
                return self._list(parts) if any(isinstance(part, list) for part in parts) else None
            case ast.Dict(keys, values):
                return self._merge([(self.of(key), self.of(value)) for key, value in zip(keys, values, strict=True)])
            case ast.Call(func=ast.Name(id="dict")):
                return self.keywords(node)
            case ast.Subscript(value=holder, slice=ast.Constant(value=str(key))):
                return found.get(key) if isinstance(found := self.of(holder), dict) else None
        return None

    def _start(self, node: ast.expr) -> int | None:
        """Of a string's content. The parser counts columns in bytes."""
        line = self._lines.start_of(node.lineno)
        before = self._text[line : line + node.col_offset].encode()[: node.col_offset].decode(errors="ignore")
        quotes = _OPENING_QUOTES.match(self._text, line + len(before))
        return quotes.end() if quotes else None

    def _follow(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                self._names[name] = self.of(value)
            case ast.Assign([ast.Subscript(ast.Name(name), ast.Constant(str(key)))], value):
                if isinstance(holder := self._names.get(name), dict):
                    self._names[name] = holder | {key: self.of(value)}
            case ast.AugAssign(ast.Name(name), ast.Add(), value) | ast.Expr(
                ast.Call(ast.Attribute(ast.Name(name), "append" | "extend"), [value])
            ):
                self._names[name] = self._list([self._names.get(name), self.of(value)])

    def _list(self, parts: list[Any]) -> list[Any]:
        items = [item for part in parts for item in (part if isinstance(part, list) else [part])]
        self._steps += len(items)
        if self._steps > _MOST_STEPS:
            raise UnreadableError(f"builds lists of more than {_MOST_STEPS:,} items")
        return items

    def _merge(self, pairs: list[tuple[object, Any]]) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for key, value in pairs:
            merged |= {key: value} if isinstance(key, str) else value if isinstance(value, dict) else {}
        return merged


def _flatten(value: object) -> list[str | None]:
    """The requirements in a string, a list, or a dict of those. None stands for a computed part."""
    entries: list[str | None] = []
    for group in value.values() if isinstance(value, dict) else [value]:
        for item in group if isinstance(group, list) else [group]:
            if isinstance(item, Located):
                entries += _requirement_lines(item)
            else:
                entries.append(None)
    return entries


def _requirement_lines(text: str) -> list[str]:
    lines = re.finditer(r"^(.*?)(?:(?:^|[ \t])#.*)?$", text, re.MULTILINE)
    return [entry for line in lines if (entry := part_of(text, *line.span(1)))]


def _name_of(function: ast.expr) -> str | None:
    return getattr(function, "id", None) or getattr(function, "attr", None)
