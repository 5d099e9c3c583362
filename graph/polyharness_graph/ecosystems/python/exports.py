"""The top-level names of a package's modules, and the lines that import them. griffe reads source, and imports none."""

import ast
import posixpath
import re
import sys
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path

from polyharness_graph.ecosystems.exports import GUARDED, Import, Module, Name, Sources
from polyharness_graph.formats.text import UnreadableError
from polyharness_graph.layout import is_vendored
from polyharness_graph.model import Produces

SOURCES = (".py", ".pyi", ".pyx")
_NOT_SHIPPED = {"setup", "conftest", "noxfile", "tasks", "fabfile", "manage", "tests", "test", "docs", "examples"}
_NOT_SHIPPED |= {"scripts", "tools", "benchmarks", "testing"}
_GLOBAL = re.compile(r"(?m)^[ \t]+global ([\w, ]+)")
_MAKES_NAMES = re.compile(r"globals\(\)(?:\.update|\[[^\n]*\]\s*=[^=])|sys\.modules\[[^\n]*\]\s*=[^=]|(?m:^exec\()")


def qualified(module: str, name: str) -> str:
    return f"{module}.{name}"


def surface(revision: Sources, product: Produces) -> "_Surface":
    return _Surface(revision, product, {})


class _Surface:
    def __init__(self, revision: Sources, product: Produces, family: dict[str, "_Surface"]) -> None:
        self._revision, self._ecosystem = revision, product.ecosystem
        self._family = family  # The repo's packages by manifest. They share it, so a cycle between them ends too.
        family[product.manifest] = self
        self._files = dict(_module_files(revision, product))
        self._read: dict[str, Module] = {}

    def modules(self, changed: Collection[str]) -> Iterator[str]:
        if not self._files:
            raise UnreadableError("its modules were not found")
        for name, path in self._files.items():
            if path in changed or "import *" in self._revision.text(path):
                yield name

    def module(self, name: str) -> Module | None:
        inner = {one[len(name) + 1 :].partition(".")[0] for one in self._files if one.startswith(f"{name}.")}
        if name not in self._files:  # A folder needs no `__init__.py` to be imported.
            return Module(Name("", None), {one: Name("", None) for one in inner}) if inner else None
        if name not in self._read:
            path = self._files[name]
            place = Name(path, None, not any(part.startswith("_") for part in name.split(".")))
            self._read[name] = Module(place, {})  # Ends a cycle of `import *`.
            names, is_open = self._names(name, path)
            self._read[name] = Module(place, names | dict.fromkeys(inner, Name(path, None, False)), is_open)
        return self._read[name]

    def _names(self, name: str, path: str) -> tuple[dict[str, Name], str | None]:
        import griffe

        text = self._revision.text(path)
        try:
            if any(problem.path == path for problem in self._revision.unread):
                raise UnreadableError("unreadable")
            tree = _parsed(text)
        except UnreadableError:
            return {}, f"{path} cannot be parsed"
        parent = None
        for part in name.split(".")[:-1]:
            parent = griffe.Module(part, filepath=Path(part, "__init__.py"), parent=parent)
        with warnings.catch_warnings(action="ignore"):
            module = griffe.visit(name.rpartition(".")[2], Path(path), text, parent=parent)
        names = {one: Name(path, line, False) for one, line in _bound_otherwise(tree)}
        names |= dict.fromkeys(re.findall(r"\w+", " ".join(_GLOBAL.findall(text))), Name(path, None, False))
        served, is_open = _served_on_demand(tree) if "__getattr__" in text else (set(), None)
        for key, member in module.members.items():
            if isinstance(member, griffe.Alias) and member.wildcard:
                passed_on, cause = self._starred(member.wildcard)
                names, is_open = passed_on | names, is_open or cause
            elif member.runtime or path.endswith(".pyi"):
                if isinstance(member, griffe.Alias):
                    is_own, line = (
                        path.endswith("__init__.py") and not _is_standard(member.target_path),
                        member.alias_lineno,
                    )
                else:
                    is_own, line = True, member.lineno
                names[key] = Name(path, line, key in (module.exports or ()) or (is_own and not key.startswith("_")))
        is_open = is_open or (f"{path} makes names as it runs" if _MAKES_NAMES.search(text) else None)
        return {one: Name(path, None, False) for one in served} | names, is_open

    def _starred(self, name: str) -> tuple[dict[str, Name], str | None]:
        if not (source := self.module(name) or self._in_a_sibling(name)):
            return {}, f"it imports * from {name}"
        listed = _listed_in_all(self._revision.text(source.place.file))
        names = source.names.items()
        return {k: v for k, v in names if (not k.startswith("_") if listed is None else k in listed)}, source.is_open

    def _in_a_sibling(self, name: str) -> Module | None:
        """The module of that name, if just one of the repo's packages has it."""
        for product in self._revision.products:
            if product.ecosystem == self._ecosystem and product.manifest not in self._family:
                _Surface(self._revision, product, self._family)
        having = [one for one in self._family.values() if name in one._files]
        return having[0].module(name) if len(having) == 1 else None


def _module_files(revision: Sources, product: Produces) -> Iterator[tuple[str, str]]:
    """Each module's name and file. Source comes last, so that it wins over a stub."""
    folder = posixpath.dirname(product.manifest)
    others = {posixpath.dirname(one.manifest) for one in revision.products if one.ecosystem == product.ecosystem}
    nested = tuple(f"{other}/" for other in others if other != folder and other.startswith(folder))
    blobs, namespace = revision.tree.blobs, re.split(r"[-_.]", product.package)[0]
    paths = (one for one in blobs if one.endswith(SOURCES) and one.startswith(f"{folder}/".lstrip("/")))
    for path in sorted(paths, key=lambda one: (one.endswith(".py"), one)):
        parts = posixpath.splitext(posixpath.relpath(path, folder or "."))[0].split("/")
        packages = (n for n in range(len(parts) - 1) if posixpath.join(folder, *parts[: n + 1], "__init__.py") in blobs)
        root = int(parts[0] in ("src", "lib") and parts[0] != namespace and len(parts) > 1)
        is_plain = len(parts) == root + 1 or parts[root] in (namespace, product.package.replace("-", "_"))
        start = root if is_plain or parts[0] == "src" else next(packages, None)
        if start is None or path.startswith(nested) or parts[0] in _NOT_SHIPPED or parts[-1].startswith("test_"):
            continue
        if (name := parts[start : -1 if parts[-1] == "__init__" else None]) and all(map(str.isidentifier, name)):
            yield ".".join(name), path


def _is_standard(dotted: str) -> bool:
    return dotted.partition(".")[0] in sys.stdlib_module_names


def _parsed(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise UnreadableError("not valid Python, or newer than poly's own", getattr(error, "lineno", None)) from None


def _bound_otherwise(node: ast.AST) -> Iterator[tuple[str, int]]:
    """griffe leaves out what a tuple, a loop or `with` binds."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            yield child.id, child.lineno
        elif not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.comprehension):
            yield from _bound_otherwise(child)


def _listed_in_all(text: str) -> set[str] | None:
    """None unless `__all__` is one plain list."""
    lists = re.findall(r"(?m)^__all__\b[^=\n]*=\s*[\[(]([^\])]*)[\])]\s*$", text)
    return set(re.findall(r"""["'](\w+)["']""", lists[0])) if len(lists) == 1 == text.count("__all__") else None


def _served_on_demand(tree: ast.Module) -> tuple[set[str], str | None]:
    """The names that a module's `__getattr__` tests for, and whether it may serve others."""
    found: set[str] = set()
    is_open = any(name == "__getattr__" for name, _ in _bound_otherwise(tree))
    classes = {id(one) for node in ast.walk(tree) if isinstance(node, ast.ClassDef) for one in node.body}
    for function in ast.walk(tree):
        if isinstance(function, ast.FunctionDef) and function.name == "__getattr__" and id(function) not in classes:
            pending = list(function.body)
            for statement in pending:
                if isinstance(statement, ast.If) and (names := _tested_for(statement.test)):
                    found |= names
                    pending += statement.orelse
                else:
                    is_open |= any(isinstance(one, ast.Return) for one in ast.walk(statement))
    return found, "its `__getattr__` can serve any name" if is_open else None


def _tested_for(test: ast.expr) -> set[str]:
    match test:
        case ast.Compare(ops=[ast.Eq()], comparators=[ast.Constant(value=str(name))]):
            return {name}
        case ast.Compare(ops=[ast.In()], comparators=[ast.Tuple(elts=all_) | ast.Set(elts=all_) | ast.List(elts=all_)]):
            return {str(one.value) for one in all_ if isinstance(one, ast.Constant)}
    return set()


def imports(consumer: Sources, path: str, modules: Collection[str]) -> Iterator[Import]:
    text = consumer.text(path)
    tops = {top for top in {module.partition(".")[0] for module in modules} if top in text}
    tops = {top for top in tops if re.search(rf"(?m)^\s*(?:from|import)\b.*\b{top}\b", text)}
    if path.endswith(".pyx") or not (tops := {top for top in tops if not _has_its_own(consumer, path, top)}):
        return
    nodes = list(_with_doubts(_parsed(text)))
    bound: dict[str, tuple[str, str, str | None]] = {}
    for node, doubt in nodes:
        for alias, name, dotted, target in _imported(node):
            if dotted.partition(".")[0] in tops:
                bound[name if name != "*" else f"*{target}"] = target, dotted, doubt
                yield Import(_prefixes(dotted), alias.lineno, doubt)
    starred = [target for name, (target, _, _) in bound.items() if name.startswith("*")]
    for node, doubt in nodes:
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load) and (chain := _chain(node)):
            if chain[0] in bound:
                target, dotted, guard = bound[chain[0]]
                needs = _prefixes(".".join([target, *chain[1:]]))
                # A fallback for the import does not cover what is looked up in it later.
                yield Import(tuple(one for one in needs if one in _prefixes(dotted)), node.lineno, guard or doubt)
                yield Import(tuple(one for one in needs if one not in _prefixes(dotted)), node.lineno, doubt)
            elif starred:
                yield Import(tuple(f"{one}.{chain[0]}" for one in starred), node.lineno, "it may not come from `*`")


def _has_its_own(consumer: Sources, path: str, top: str) -> bool:
    """A module of the same name in the consumer hides the package's."""
    folder, blobs = posixpath.dirname(path), consumer.tree.blobs
    roots = ["", "src", *([] if posixpath.join(folder, "__init__.py") in blobs else [folder])]
    own = (posixpath.join(root, name) for root in roots for name in (f"{top}.py", f"{top}/__init__.py"))
    return any(one in blobs and not is_vendored(one) for one in own)


def _imported(node: ast.AST) -> Iterator[tuple[ast.alias, str, str, str]]:
    """Each name that a statement binds, with what must exist for that, and what the name then stands for."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            yield alias, alias.asname or top, alias.name, alias.name if alias.asname else top
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        for alias in node.names:
            dotted = node.module if alias.name == "*" else f"{node.module}.{alias.name}"
            yield alias, alias.asname or alias.name, dotted, dotted


def _with_doubts(tree: ast.Module) -> Iterator[tuple[ast.AST, str | None]]:
    pending: list[tuple[ast.AST, str | None]] = [(tree, None)]
    for node, doubt in pending:
        yield node, doubt
        if isinstance(node, ast.Try):
            caught = " ".join(ast.unparse(one.type) if one.type else "ImportError" for one in node.handlers)
            if re.search("ImportError|ModuleNotFoundError|AttributeError", caught):
                doubt = GUARDED
        elif isinstance(node, ast.If | ast.IfExp) and re.search(
            "(?i)version|hasattr|TYPE_CHECK", ast.unparse(node.test)
        ):
            doubt = GUARDED
        pending += [(child, doubt) for child in ast.iter_child_nodes(node)]


def _chain(node: ast.expr) -> list[str]:
    """`a.b.c` as a list. Empty unless it starts with a name."""
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    return [node.id, *reversed(names)] if isinstance(node, ast.Name) else []


def _prefixes(dotted: str) -> tuple[str, ...]:
    parts = dotted.split(".")
    return tuple(".".join(parts[:end]) for end in range(1, len(parts) + 1))
