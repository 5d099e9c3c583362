"""The names that a package exports, read from its source, and the lines that import them."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator
from typing import Any

from ast_grep_py import SgNode, SgRoot

from polyharness_graph.ecosystems.exports import GUARDED, Import, Module, Name, Sources
from polyharness_graph.formats.text import UnreadableError
from polyharness_graph.model import Produces

_SCRIPTS = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
SOURCES = (*_SCRIPTS, ".vue", ".svelte")
_EXTENSION = re.compile(r"(?:\.(?:d|esm?|cjs|umd|min|module|modern|common))*\.[cm]?[jt]sx?$")
_OUTPUT = re.compile(r"(?:(?:dist|lib|build|out|esm?|cjs|umd|types|commonjs)[\w-]*/)+")
_SOURCE_FOLDERS = ("src/", "source/", "modules/", "lib/", "")
_TYPES = ("interface_declaration", "type_alias_declaration")
_DEFAULT = "default"


def qualified(module: str, name: str) -> str:
    return f"{name} from {module}"


def surface(revision: Sources, product: Produces) -> "_Surface":
    return _Surface(revision, product)


class _Surface:
    def __init__(self, revision: Sources, product: Produces, files: dict[str, Module] | None = None) -> None:
        self._revision, self._name = revision, product.package
        self._folder = posixpath.dirname(product.manifest)
        self._files = {} if files is None else files
        try:
            self._manifest = json.loads(revision.text(product.manifest))
        except ValueError:
            raise UnreadableError(f"{product.manifest} is not valid JSON") from None
        declared = self._manifest.get("exports")
        self._is_sealed = bool(declared)
        if not (isinstance(declared, dict) and any(key.startswith(".") for key in declared)):
            declared = {".": declared}
        self._entries = {key[1:]: _targets(value) for key, value in declared.items()}
        if "" in self._entries:
            fields = ("source", "module", "main", "types", "typings")
            self._entries[""] = [*_targets([self._manifest.get(key) for key in fields]), *self._entries[""]]

    def modules(self, changed: Collection[str]) -> Iterator[str]:
        if "" in self._entries and not self._sources(""):
            raise UnreadableError("the source of its entry point was not found")
        scripts = (key for key, targets in self._entries.items() if not key or any(map(_EXTENSION.search, targets)))
        yield from (self._name + key for key in scripts if "*" not in key)
        output = _OUTPUT.match(posixpath.normpath(str(self._manifest.get("main") or ".")))
        for path in changed:
            inner = posixpath.relpath(path, self._folder or ".")
            if inner.endswith(_SCRIPTS) and not inner.startswith("../"):
                own = _bare(inner)
                rest = own.partition("/")[2] if own.startswith(_SOURCE_FOLDERS[:-1]) else own
                keys = {f"/{own}", f"/{output[0] if output else ''}{rest}"}
                keys |= {key.replace("*", end) for key in self._entries for end in (rest, posixpath.basename(rest))}
                yield from (self._name + _bare(key) for key in sorted(keys) if path in self._sources(_bare(key)))

    def module(self, name: str) -> Module | None:
        if not f"{name}/".startswith(f"{self._name}/"):
            return None
        key = name[len(self._name) :]
        found = [self._file(path) for path in self._sources(key)]
        code = [one for one in found if ".d." not in one.place.file] or found
        if not found:
            unknown = Module(Name(f"{self._folder}/package.json".lstrip("/"), None), {}, "its source was not found")
            return unknown if self._entries.get(key) or (key == "" and not self._is_sealed) else None
        # A root file often only chooses among builds, and the source behind it says more.
        best = min(code, key=lambda one: (not one.names, one.is_open is not None))
        types = {k: v for one in found if one not in code for k, v in self._types(one.place.file)}
        return Module(best.place._replace(is_public=key in self._entries), types | dict(best.names), best.is_open)

    def _sources(self, key: str) -> list[str]:
        """The files that an entry point may be built from, the likeliest first. Build output is seldom in git."""
        targets = list(self._entries.get(key, ()))
        for pattern, its in self._entries.items():
            if "*" in pattern and (fit := re.fullmatch(re.escape(_bare(pattern)).replace(r"\*", "(.+)"), key)):
                targets += [target.replace("*", fit[1]) for target in its]
        if key and not self._is_sealed:
            targets.append(key[1:])
        stems = []
        for target in map(posixpath.normpath, targets):
            output = _OUTPUT.match(target)
            rest = _EXTENSION.sub("", target[output.end() :]) if output else None
            stems += [*(f"{folder}{rest}" for folder in _SOURCE_FOLDERS[:3] if rest), target, *filter(None, [rest])]
        if key in self._entries:
            stems += [f"{folder}{key[1:] or 'index'}" for folder in _SOURCE_FOLDERS]
        found = (self._resolve(posixpath.join(self._folder, stem)) for stem in stems)
        return list(dict.fromkeys(filter(None, found)))

    def _resolve(self, stem: str) -> str | None:
        stem = posixpath.normpath(stem)
        bare = re.sub(r"\.[cm]?jsx?$", "", stem)
        guesses = [stem, *(start + end for start in (bare, f"{stem}/index") for end in (*_SCRIPTS, ".d.ts"))]
        return next((one for one in guesses if one.endswith(_SCRIPTS) and one in self._revision.tree.blobs), None)

    def _types(self, path: str) -> Iterator[tuple[str, Name]]:
        for statement in _parsed(path, self._revision.text(path)).children():
            declared = statement.field("declaration")
            if declared and declared.kind() in _TYPES and (name := declared.field("name")):
                yield name.text(), Name(path, _line(name))

    def _file(self, path: str) -> Module:
        if path not in self._files:
            self._files[path] = Module(Name(path, None), {})  # Ends a cycle of `export *`.
            root = _parsed(path, self._revision.text(path))
            names: dict[str, Name] = {}
            causes = [f"{path} cannot be parsed"] if any(one.kind() == "ERROR" for one in root.children()) else []
            causes += [f"{path} cannot be read" for problem in self._revision.unread if problem.path == path]
            for kind, node in _exports(root):
                if kind == "name":
                    names[_unquoted(node)] = Name(path, _line(node))
                elif kind == "all" and (source := self._imported(path, _unquoted(node))):
                    names = {key: one for key, one in source.names.items() if key != _DEFAULT} | names
                    causes += filter(None, [source.is_open])
                else:
                    causes.append(f"{path}:{_line(node)} exports all of something that is not read")
            self._files[path] = Module(Name(path, None), names, next(iter(causes), None))
        return self._files[path]

    def _imported(self, path: str, specifier: str) -> Module | None:
        if specifier.startswith("."):
            found = self._resolve(posixpath.join(posixpath.dirname(path), specifier))
            return self._file(found) if found else None
        siblings = (one for one in self._revision.products if f"{specifier}/".startswith(f"{one.package}/"))
        sibling = next((one for one in siblings if one.manifest.endswith("package.json")), None)
        return _Surface(self._revision, sibling, self._files).module(specifier) if sibling else None


def _targets(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [target for one in (value.values() if isinstance(value, dict) else value) for target in _targets(one)]
    return [value] if isinstance(value, str) and value else []


def _bare(specifier: str) -> str:
    return _EXTENSION.sub("", specifier).removesuffix("/index")


def _parsed(path: str, text: str) -> SgNode:
    if path.endswith((".vue", ".svelte")):
        markup = r"(?s)(?:\A|</script>).*?(?:<script\b[^>]*>|\Z)"
        text = re.sub(markup, lambda found: "\n" * found[0].count("\n"), text)
    is_plain = path.endswith((".ts", ".mts", ".cts", ".vue", ".svelte"))
    return SgRoot(text, "typescript" if is_plain else "tsx").root()


def _exports(root: SgNode) -> Iterator[tuple[str, SgNode]]:
    """A `name`, `all` of the module that a string names, or something `unknown`."""
    for statement in (one for one in root.children() if one.kind() == "export_statement"):
        parts = {child.kind(): child for child in statement.children()}
        if _DEFAULT in parts:
            yield "name", parts[_DEFAULT]
        elif "export_clause" in parts:
            listed = (one.field("alias") or one.field("name") for one in parts["export_clause"].named_children())
            yield from (("name", name) for name in listed if name)
        elif "namespace_export" in parts:
            yield "name", parts["namespace_export"].children()[-1]
        elif "*" in parts and (source := statement.field("source")):
            yield "all", source
        elif declaration := statement.field("declaration"):
            yield from (("name", name) for name in _declared(declaration))
        elif "namespace" not in parts:
            yield "unknown", statement
    yield from _assigned(root)


def _declared(node: SgNode) -> Iterator[SgNode]:
    if node.kind() in ("identifier", "type_identifier", "shorthand_property_identifier_pattern"):
        yield node
    elif inner := node.field("name") or node.field("left") or node.field("value"):
        yield from _declared(inner)
    else:
        yield from (name for child in node.named_children() for name in _declared(child))


def _assigned(root: SgNode) -> Iterator[tuple[str, SgNode]]:
    """CommonJS."""
    if "exports" not in root.text():
        return
    for assignment in root.find_all(kind="assignment_expression"):
        left, right = assignment.field("left"), assignment.field("right")
        if not (left and right):
            continue
        if re.fullmatch(r"(?:module\.)?exports\.[\w$]+", left.text()):
            yield "name", left.children()[-1]
        elif left.text() == "module.exports":
            yield from _members(right, root)
        elif re.match(r"(?:module\.)?exports\[", left.text()):
            yield "unknown", left
    for call in root.find_all(kind="call_expression", regex=r"^[\w.$]+\(\s*(?:module\.)?exports\s*,"):
        arguments = (call.field("arguments") or call).named_children()
        is_named = call.text().startswith("Object.defineProperty(") and arguments[1].kind() == "string"
        yield ("name", arguments[1]) if is_named else ("unknown", call)


def _members(value: SgNode, root: SgNode) -> Iterator[tuple[str, SgNode]]:
    if source := _required(value):
        yield "all", source
    elif value.kind() == "object":
        for member in (one for one in value.named_children() if one.kind() != "comment"):
            key = member.field("key") or member.field("name") or member
            if member.kind() == "spread_element":
                yield from _members(member.named_children()[0], root)
            else:
                yield "unknown" if key.kind() == "computed_property_name" else "name", key
    else:
        own = root.find_all(kind="assignment_expression", regex=rf"^{re.escape(value.text()[:100])}\.[\w$]+\s*=")
        yield from (("name", left.children()[-1]) for one in own if (left := one.field("left")))
        yield "unknown", value


def _required(node: SgNode) -> SgNode | None:
    """The string in `require("x")` or `await import("x")`."""
    is_import = re.fullmatch(r"""(?:require|await import)\(\s*["'][^"']+["']\s*\)""", node.text())
    return node.find(kind="string") if is_import else None


def imports(consumer: Sources, path: str, modules: Collection[str]) -> Iterator[Import]:
    text = consumer.text(path)
    packages = {"/".join(module.split("/")[: 1 + module.startswith("@")]) for module in modules}
    if not any(f"{quote}{package}" in text for package in packages for quote in "'\""):
        return
    root = _parsed(path, text)
    for string in root.find_all(kind="string"):
        specifier = _unquoted(string)
        if any(f"{specifier}/".startswith(f"{package}/") for package in packages):
            module = specifier if specifier in packages or specifier in modules else _bare(specifier)
            is_tried = any(one.kind() == "try_statement" for one in string.ancestors())
            for name, node in _taken(root, string):
                needs = (module, qualified(module, name)) if name else (module,)
                yield Import(needs, _line(node), GUARDED if is_tried else None)


def _taken(root: SgNode, source: SgNode) -> Iterator[tuple[str | None, SgNode]]:
    """Each name that is taken from a module, at each place where it is written. None is the module itself."""
    holder, *outer = source.ancestors()
    if holder.kind() in ("import_statement", "export_statement", "import_require_clause"):
        yield None, source
        for one in holder.find_all(any=[{"kind": "import_specifier"}, {"kind": "export_specifier"}]):
            name = one.field("name") or one
            local = (one.field("alias") or name) if one.kind() == "import_specifier" else None
            yield from ((_unquoted(name), node) for node in [name, *_occurrences(root, local)])
        for local in holder.find_all(kind="identifier"):
            if (parent := local.parent()) and parent.kind() in ("import_clause", "namespace_import", holder.kind()):
                if parent.kind() == "import_clause":
                    yield from ((_DEFAULT, node) for node in _occurrences(root, local))
                yield from (taken for node in _occurrences(root, local) for taken in _taken_from(root, node))
    elif value := next((one for one in reversed(outer[:2]) if _required(one)), None):
        yield None, source
        yield from _taken_from(root, value)
        if (parent := value.parent()) and (local := parent.field("name")) and local.kind() == "identifier":
            yield from (taken for node in _occurrences(root, local) for taken in _taken_from(root, node))


def _taken_from(root: SgNode, module: SgNode) -> Iterator[tuple[str, SgNode]]:
    """By `module.name` or `const { name } = module`."""
    if not (parent := module.parent()):
        return
    if parent.kind() in ("member_expression", "nested_type_identifier", "nested_identifier"):
        yield parent.children()[-1].text(), parent.children()[-1]
    elif (
        parent.kind() == "variable_declarator" and (names := parent.field("name")) and names.kind() == "object_pattern"
    ):
        for one in names.named_children():
            key = one.field("key") or one.field("left") or one
            yield from ((key.text(), node) for node in [key, *_occurrences(root, one.field("value") or key)])


def _occurrences(root: SgNode, local: SgNode | None) -> list[SgNode]:
    kinds = ("identifier", "type_identifier", "shorthand_property_identifier")
    if local is None or not re.fullmatch(r"[\w$]+", local.text()):
        return []
    return root.find_all(any=[{"kind": kind} for kind in kinds], regex=f"^{re.escape(local.text())}$")


def _unquoted(node: SgNode) -> str:
    return node.text().strip("'\"")


def _line(node: SgNode) -> int:
    return node.range().start.line + 1
