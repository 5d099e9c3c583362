"""Two versions of an OpenAPI 3 or Swagger 2 document: a request may not ask for more, nor a response give less."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote

from polyharness_graph.contracts.comparison import Comparison, Reach, counted
from polyharness_graph.contracts.members import Harm, Member, Site, Words, member_uses
from polyharness_graph.contracts.model import GONE, Loss, Use
from polyharness_graph.contracts.operations import segments, signature
from polyharness_graph.contracts.revision import Revision
from polyharness_graph.formats.json import load_json
from polyharness_graph.formats.text import UnreadableError, array, line_of, string, table
from polyharness_graph.formats.yaml import load_yaml
from polyharness_graph.model import Edge

_METHODS = ("get", "post", "put", "patch", "delete", "head", "options")
_DOCUMENTS = (".json", ".yaml", ".yml")
_LARGEST_DOCUMENT = 20_000_000
_UPPER, _LOWER = ("maximum", "maxLength", "maxItems"), ("minimum", "minLength", "minItems")
_UNDERSTOOD = {"$ref", "type", "nullable", "x-nullable", "enum", "const", "properties", "required", "items", "schema"}
_UNDERSTOOD |= {"allOf", "anyOf", "oneOf", "additionalProperties", "readOnly", "writeOnly", "name", "in", "content"}
_PROSE = re.compile(r"description|summary|title|examples?|deprecated|externalDocs|xml|\$comment|\$schema|x-.*")


def parse_document(text: str) -> dict[str, Any]:
    return table(load_json(text) if text.lstrip().startswith("{") else load_yaml(text))


class _Node(NamedTuple):
    """A part of a document, which knows its file so that its references can be followed."""

    revision: Revision
    file: str
    data: dict[str, Any]
    line: int | None = None

    def child(self, key: str) -> "_Node | None":
        return self.children().get(key)

    def children(self, *keys: str) -> dict[str, "_Node"]:
        items = table(self.data, *keys).items()
        return {key: self._replace(data=one, line=line_of(key)) for key, one in items if isinstance(one, dict)}

    def listed(self, key: str) -> list["_Node"]:
        return [self._replace(data=one) for one in array(self.data, key) if isinstance(one, dict)]

    def resolved(self, depth: int = 0) -> "_Node":
        if not (reference := string(self.data, "$ref")):
            return self
        path, _, pointer = reference.partition("#")
        file = self.revision.files.beside(self.file, unquote(path)) if path else self.file
        data: Any = _document(self.revision, file).data if file and depth < 20 else None
        for part in pointer.split("/")[1:]:
            key = unquote(part).replace("~1", "/").replace("~0", "~")
            data = (
                dict(enumerate(data)).get(int(key))
                if isinstance(data, list) and key.isdecimal()
                else table(data).get(key)
            )
        if not (file and isinstance(data, dict)):
            raise UnreadableError(f"{reference} cannot be followed", line_of(reference))
        return self._replace(file=file, data=data, line=self.line if file == self.file else 1).resolved(depth + 1)


def _document(revision: Revision, path: str) -> _Node:
    if (data := revision.files.parse(path, parse_document, limit=_LARGEST_DOCUMENT)) is None:
        problem = next(problem for problem in revision.files.problems if problem.path == path)
        raise UnreadableError(problem.reason, problem.line)
    return _Node(revision, path, data)


def _is_set(value: object) -> bool:
    return str(value).lower() == "true"


@dataclass
class _Shape:
    """A schema with its references followed and its `allOf` merged."""

    types: set[str] = field(default_factory=set)
    values: set[str] | None = None
    fields: dict[str, _Node] = field(default_factory=dict)
    required: set[str] = field(default_factory=set)
    parts: dict[str, _Node] = field(default_factory=dict)
    """An array's items, a map's values, and each of several alternatives."""
    is_nullable: bool = False
    rest: dict[str, Any] = field(default_factory=dict)

    def add(self, node: _Node, depth: int = 0) -> "_Shape":
        data = node.data
        if depth > 20:
            raise UnreadableError("a schema includes itself", node.line)
        kinds = data.get("type", [])
        kinds = set(map(str, kinds)) if isinstance(kinds, list) else {str(kinds)}
        self.types |= kinds - {"null"}
        self.is_nullable |= "null" in kinds or _is_set(data.get("nullable")) or _is_set(data.get("x-nullable"))
        if values := array(data, "enum") or ([data["const"]] if "const" in data else []):
            self.values = {one if isinstance(one, str) else str(one).lower() for one in values} - {"null", "none"}
        self.fields |= node.children("properties")
        self.required |= set(data["required"]) if isinstance(data.get("required"), list) else set()
        self.parts |= {key: part for key in ("items", "additionalProperties") if (part := node.child(key))}
        self.rest |= {key: one for key, one in data.items() if key not in _UNDERSTOOD and not _PROSE.fullmatch(key)}
        if str(data.get("additionalProperties")).lower() == "false":
            self.rest["additionalProperties"] = False
        choices = node.listed("anyOf") + node.listed("oneOf")
        real = [choice for choice in choices if choice.data.get("type") != "null"]
        self.is_nullable |= len(real) < len(choices)
        if len(real) > 1:
            names = (string(one.data, "$ref") or string(one.data, "type") or "" for one in real)
            self.parts |= {f"choice {name} {n}": one for n, (name, one) in enumerate(zip(names, real, strict=True))}
        for part in [*[node.resolved()] * ("$ref" in data), *node.listed("allOf"), *real * (len(real) == 1)]:
            self.add(part, depth + 1)
        return self


class _Operation(NamedTuple):
    node: _Node
    parameters: dict[tuple[str, str], _Node]
    security: object


def _operations(document: _Node) -> dict[str, _Operation]:
    found = {}
    for path, item in document.children("paths").items():
        for method, node in (item := item.resolved()).children().items():
            if method.lower() in _METHODS and path.startswith("/"):
                parameters = [one.resolved() for one in item.listed("parameters") + node.listed("parameters")]
                named = {
                    _parameter_key(path, one): one._replace(line=line_of(one.data.get("name"))) for one in parameters
                }
                security = node.data.get("security", document.data.get("security")) or None
                found[f"{method.upper()} {path}"] = _Operation(node, named, security)
    return found


def _parameter_key(path: str, parameter: _Node) -> tuple[str, str]:
    """A path's parameters go by position, and headers in any letter case."""
    place, name = str(parameter.data.get("in")), str(parameter.data.get("name"))
    if place == "path":
        return place, str(path.partition(f"{{{name}}}")[0].count("{"))
    return place, "" if place == "body" else name.lower() if place == "header" else name


class _Spot(NamedTuple):
    """Where in an operation two schemas are compared."""

    label: str
    path: tuple[str, ...]
    node: _Node
    is_request: bool
    doubt: str | None = None

    def __str__(self) -> str:
        whole = f"the {self.label.removesuffix(' field')}"
        return f"the {self.label} {'.'.join(self.path)}" if self.path else whole


class _Difference:
    """Of one operation."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.members: dict[Loss, Member] = {}
        self.unknown: list[tuple[_Node, str]] = []
        self.words = Words()
        self._seen: set[tuple[int, int, bool]] = set()

    def compare(self, old: _Operation, new: _Operation) -> None:
        self._parameters(old, new)
        self._body(old.node, new.node)
        self._responses(old.node, new.node)
        if new.security and new.security != old.security:
            self.unknown.append((old.node, f"{self.name} asks for other credentials"))

    def _parameters(self, old: _Operation, new: _Operation) -> None:
        for key in {**old.parameters, **new.parameters}:
            was, now = old.parameters.get(key), new.parameters.get(key)
            node = was or new.parameters[key]
            word = str(node.data.get("name"))
            spot = _Spot(f"{key[0]} parameter", (word,), node, True)
            if key[0] == "body":
                spot = _Spot("request field", (), node, True)
            self.words.add([word] if was else [], [word] if now else [], is_request=True)
            if not now:
                self._lose(spot, GONE)
            elif (
                key[0] != "path"
                and _is_set(now.data.get("required"))
                and not (was and _is_set(was.data.get("required")))
            ):
                self._lose(spot, "is now required", "omits")
            if was and now:
                self._schemas(was.child("schema") or was, now.child("schema") or now, spot)

    def _body(self, old: _Node, new: _Node) -> None:
        was, now = (body.resolved() if (body := one.child("requestBody")) else None for one in (old, new))
        spot = _Spot("request field", (), was or old, True)
        if now and _is_set(now.data.get("required")) and not (was and _is_set(was.data.get("required"))):
            self._lose(spot, "now needs a body", "calls", doubt="it may send one")
        if was and now:
            self._contents(was, now, spot)
        elif was:
            self._lose(spot, "no longer takes a body", "calls", doubt="it may send none")

    def _responses(self, old: _Node, new: _Node) -> None:
        before, after = old.children("responses"), new.children("responses")
        successes = [status for status in after if status.startswith("2")]
        for status, was in before.items():
            is_success = status.startswith("2")
            spot = _Spot("response field", (), was, False)
            if not is_success:
                spot = _Spot(f"{status} response field", (), was, False, "it may not read that response")
            if status not in after and is_success:
                self._lose(spot, f"no longer has the status {status}", "calls", doubt="it may accept any success")
            if now := after.get(status) or (after[successes[0]] if is_success and successes else None):
                self._contents(was.resolved(), now.resolved(), spot)
                for name in was.resolved().children("headers").keys() - now.resolved().children("headers").keys():
                    self._lose(spot._replace(label="response header", path=(name,)), GONE)

    def _contents(self, old: _Node, new: _Node, spot: _Spot) -> None:
        before, after = (one.children("content") or ({"": one} if one.child("schema") else {}) for one in (old, new))
        for media, was in before.items():
            now = after.get(media) or after.get("*/*") or after.get("")
            if now := now or (next(iter(after.values()), None) if media in ("", "*/*") else None):
                if schema := was.child("schema"):
                    self._schemas(schema, now.child("schema") or now._replace(data={}), spot)
            else:
                self._lose(spot, f"is no longer {media or 'given'}", "calls", doubt="it may not depend on that")

    def _schemas(self, old: _Node, new: _Node, spot: _Spot) -> None:
        was, now = _Shape().add(old), _Shape().add(new)
        sent, taken = (was, now) if spot.is_request else (now, was)
        accepted = taken.types | ({"integer"} if "number" in taken.types else set())
        if taken.types and sent.types - accepted:
            self._lose(spot, f"is now {' or '.join(sorted(now.types))}, not {' or '.join(sorted(was.types))}")
            return
        if taken.types and not sent.types and not sent.fields:
            self.unknown.append((spot.node, f"{spot} of {self.name} has a type on one side only"))
            return
        if sent.is_nullable and not taken.is_nullable and taken.types:
            change = "may no longer be null" if spot.is_request else "may now be null"
            self._lose(spot, change, doubt="it may never send null" if spot.is_request else None)
        self._values(was, now, spot)
        self._limits(was, now, spot)
        # A type that is met twice in one operation is reported once, which also ends a type that holds itself.
        if (key := (id(old.resolved().data), id(new.resolved().data), spot.is_request)) not in self._seen:
            self._seen.add(key)
            self._fields(was, now, spot)
            if was.parts.keys() != now.parts.keys():
                self.unknown.append((spot.node, f"{spot} of {self.name} has other alternatives or items"))
            for part in (part for part in was.parts if part in now.parts):
                self._schemas(was.parts[part], now.parts[part], spot)

    def _values(self, was: _Shape, now: _Shape, spot: _Spot) -> None:
        if spot.is_request and now.values is not None:
            if was.values is None:
                self._lose(spot, "now takes only certain values", doubt="it may send one of them")
            for value in sorted((was.values or set()) - now.values):
                self._lose(spot, f"no longer takes {value}", word=value)
        elif not spot.is_request and was.values is not None and (now.values is None or now.values - was.values):
            self._lose(spot, "may have new values", doubt="it may cope with them")

    def _limits(self, was: _Shape, now: _Shape, spot: _Spot) -> None:
        for key in sorted(was.rest.keys() | now.rest.keys()):
            old, new = was.rest.get(key), now.rest.get(key)
            if str(old).lower() == str(new).lower():
                continue
            if key in _UPPER + _LOWER:
                sent, taken = (old, new) if spot.is_request else (new, old)
                sign = 1 if key in _UPPER else -1
                if taken is not None and (sent is None or sign * float(sent) > sign * float(taken)):
                    self._lose(spot, f"has another {key}", doubt="its values may be within the limit")
            elif spot.is_request or key not in ("default", "additionalProperties"):
                self.unknown.append((spot.node, f"{spot} of {self.name} has another {key}"))

    def _fields(self, was: _Shape, now: _Shape, spot: _Spot) -> None:
        one_way = "readOnly" if spot.is_request else "writeOnly"
        before, after = (
            {name: node for name, node in shape.fields.items() if not _is_set(node.data.get(one_way))}
            for shape in (was, now)
        )
        self.words.add(before, after, is_request=spot.is_request)
        for name, node in {**after, **before}.items():
            inner = spot._replace(path=(*spot.path, name), node=node)
            if name not in after:
                if not now.parts or was.parts:  # It may have moved into an alternative, which is reported as unknown.
                    self._lose(inner, GONE)
                continue
            if spot.is_request and name in now.required - was.required:
                self._lose(inner, "is now required", "omits", doubt="it may not send that part" if spot.path else None)
            if name in before:
                if not spot.is_request and name in was.required - now.required:
                    self._lose(inner, "may now be absent")
                self._schemas(node, after[name], inner)

    def _lose(
        self, spot: _Spot, change: str, harm: Harm | None = None, *, doubt: str | None = None, word: str | None = None
    ) -> None:
        word = word or "".join(spot.path[-1:])
        if not word or spot.label == "path parameter":
            harm, doubt = "calls", doubt or ("its values may still fit" if spot.is_request else None)
        if harm == "omits" and spot.label.startswith(("header", "cookie")):
            doubt = "a proxy or a library may add it"
        loss = Loss("http", f"{spot} of {self.name}", change, spot.node.file, spot.node.line)
        harm = harm or ("sends" if spot.is_request else "reads")
        self.members[loss] = Member(str(word), harm, spot.doubt or doubt, "".join(spot.path[-2:-1]))


class OpenApi(Comparison):
    def __init__(self, old: Revision, new: Revision) -> None:
        super().__init__(old, new)
        self._differences: dict[str, _Difference] = {}
        self._concerns: dict[str, str] = {}
        before, after = (
            sorted({api.file for api in one.offers if (api.role, api.protocol) == ("declares", "http")})
            for one in (old, new)
        )
        for path in (path for path in before if path.endswith(_DOCUMENTS)):
            self.compared.append(f"the parameters and fields in {path}")
            if any(changed.endswith(_DOCUMENTS) for changed in self.changed):
                self._compare(path, [path] if path in new.tree.blobs else [one for one in after if one not in before])

    def _compare(self, path: str, successors: Sequence[str]) -> None:
        try:
            before = _operations(_document(self.old, path))
            after = {
                signature(name): operation
                for successor in successors
                for name, operation in _operations(_document(self.new, successor)).items()
            }
        except UnreadableError as error:
            self.compared.pop()
            self.cannot_compare(path, error.line, error.reason, "http")
            if path in self.changed:
                names = (api.name for api in self.old.offers if api.file == path)
                self._concerns |= dict.fromkeys(names, f"{path} has changed, and cannot be compared")
            return
        self.compared[-1] = f"the parameters and fields of {counted(len(before), 'operation')} in {path}"
        for name, operation in before.items():
            difference = self._differences[name] = _Difference(name)
            try:
                if signature(name) in after:
                    difference.compare(operation, after[signature(name)])
                elif operation.node.file != path:  # The readers of routes see only the main file.
                    loss = Loss("http", name, GONE, operation.node.file, operation.node.line)
                    difference.members[loss] = Member("", "calls")
            except (UnreadableError, TypeError, ValueError) as error:
                cause = error.reason if isinstance(error, UnreadableError) else "it is not laid out as expected"
                difference.unknown.append((operation.node, f"{name}: {cause}"))
            self.losses += difference.members
            for node, reason in difference.unknown:
                self.cannot_compare(node.file, node.line, reason, "http")
                if node.file in self.changed:
                    self._concerns.setdefault(name, reason)

    def uses(self, caller: Revision, reaches: Sequence[Reach]) -> Iterator[tuple[Loss, Use]]:
        sites = defaultdict(list)
        for edge, _ in reaches if self.losses else ():
            if edge.file and (name := _operation_of(edge, list(self._differences))):
                sites[name].append(Site(edge.consumer_project, edge.file, edge.line or 1))
        everywhere = {word for one in self._differences.values() for word in one.words.after}
        for name, calls in sites.items():
            for loss, member in self._differences[name].members.items():
                known = self._differences[name].words.around(member, everywhere, is_gone=loss.change == GONE)
                yield from ((loss, use) for use in member_uses(caller, calls, member, known))

    def concern(self, edge: Edge) -> str | None:
        name = _operation_of(edge, [*self._differences, *self._concerns]) if self._concerns else None
        return self._concerns.get(name or "")


def _operation_of(edge: Edge, names: Sequence[str]) -> str | None:
    """The code and the document can each know a prefix that the other lacks."""
    called = segments(edge.name)

    def overlap(name: str) -> tuple[int, int]:
        own = segments(name)
        size = min(len(own), len(called))
        is_same = own == called or (size > 0 and own[-size:] == called[-size:] and set(own[-size:]) != {"{}"})
        is_same &= edge.name.split()[0] in (name.split()[0], "ANY")
        return size + 1 if is_same else 0, -len(own)

    best = max(names, key=overlap, default=None) if edge.ecosystem == "http" else None
    return best if best and overlap(best)[0] else None
