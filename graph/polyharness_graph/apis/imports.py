"""The names that a file imports and exports, each as `module#name`, so that a router can be followed across files."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from polyharness_graph.apis.findings import DEFAULT_EXPORT
from polyharness_graph.apis.idioms import SCRIPT
from polyharness_graph.apis.syntax import SourceFile, parts, split_member
from polyharness_graph.apis.templates import literal


def imports(source: SourceFile) -> Iterator[tuple[str, str]]:
    if source.language == "python":
        yield from _python(source)
    elif source.language == "go":
        for spec in source.nodes("import_spec"):
            path, alias = literal(parts(spec)[-1]), spec.field("name")
            yield alias.text() if alias else path.rpartition("/")[2], f"{path}#{DEFAULT_EXPORT}"
    elif source.language in SCRIPT.split():
        yield from _script(source)


def exports(source: SourceFile) -> Iterator[tuple[str, SgNode]]:
    """Those that do not simply have their variable's name."""
    for node in source.nodes("export_statement assignment_expression" if source.language in SCRIPT.split() else ""):
        left, value = node.field("left"), node.field("value") or node.field("right")
        if not value and node.text().startswith("export default"):
            value = node.field("declaration")
        if value and (
            exported := re.fullmatch(r"(?:module\.)?exports(?:\.(\w+))?", left.text() if left else "exports")
        ):
            yield exported[1] or DEFAULT_EXPORT, value


def required(source: SourceFile, node: SgNode) -> str | None:
    """The `module#name` of `require("module")` or `require("module").name`."""
    holder, member = split_member(node)
    call = source.as_call(holder or node)
    if call and call.name == "require" and call.arguments:
        return f"{literal(call.arguments[0])}#{member.text() if holder else DEFAULT_EXPORT}"
    return None


def module_path(dotted: str) -> str:
    name = dotted.lstrip(".")
    dots = len(dotted) - len(name)
    return ("./" + "../" * (dots - 1) if dots else "") + name.replace(".", "/")


def _python(source: SourceFile) -> Iterator[tuple[str, str]]:
    for statement in source.nodes("import_from_statement import_statement"):
        module = statement.field("module_name")
        for imported in statement.field_children("name"):
            name, alias = (parts(imported) if imported.kind() == "aliased_import" else [imported] * 2)[:2]
            if module:
                yield alias.text(), f"{module_path(module.text())}#{name.text()}"
            else:
                yield alias.text(), f"{module_path(name.text())}#{DEFAULT_EXPORT}"


def _script(source: SourceFile) -> Iterator[tuple[str, str]]:
    for node in source.nodes("import_clause variable_declarator"):
        statement, names, value = node.parent(), node.field("name"), node.field("value")
        if node.kind() == "import_clause" and statement and (module := statement.field("source")):
            yield from _imported_names(parts(node), f"{literal(module)}#{DEFAULT_EXPORT}")
        elif names and value and (whole := required(source, value)):
            yield from _imported_names([names], whole)


def _imported_names(clauses: list[SgNode], whole: str) -> Iterator[tuple[str, str]]:
    for clause in clauses:
        if clause.kind() in ("named_imports", "object_pattern"):
            for item in parts(clause):
                words = parts(item) or [item]
                yield words[-1].text(), f"{whole.partition('#')[0]}#{words[0].text()}"
        else:
            yield (parts(clause) or [clause])[-1].text(), whole
