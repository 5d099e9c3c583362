"""The methods of gRPC services, and the messages that they carry. buf compiles the files, if it is installed."""

import json
import posixpath
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from polyharness_graph.apis.findings import Api
from polyharness_graph.contracts.buf import buf_program
from polyharness_graph.contracts.comparison import Comparison, Reach, counted
from polyharness_graph.contracts.members import (
    Harm,
    Member,
    Site,
    Words,
    is_compound,
    lines_with,
    member_uses,
    spellings,
)
from polyharness_graph.contracts.model import GONE, Loss, Use
from polyharness_graph.contracts.revision import Revision
from polyharness_graph.formats.text import UnreadableError
from polyharness_graph.model import Edge

_NO_BUF = "its methods and fields are not compared without buf, which the extra `protobuf` installs"
_SECONDS = 60
_MAIN = "main.proto"
_COMMENT = r"//[^\n]*|/\*.*?\*/"
_TOKEN = re.compile(rf"""{_COMMENT}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\boption\s*\(|[\[\]{{}};]""", re.DOTALL)
_IMPORT = re.compile(r"""^[ \t]*import\s+(?:public\s+|weak\s+)?["']([^"']+)["']\s*;""", re.MULTILINE)
_SAME_ON_THE_WIRE = ({"int32", "uint32", "int64", "uint64", "bool", "enum"}, {"sint32", "sint64"}, {"string", "bytes"})
_NESTED = {"messageType": 4, "enumType": 5}, {"nestedType": 3, "enumType": 4}
"""The numbers by which buf gives the lines of a file's types, and of a message's."""


class _Part(NamedTuple):
    """A field, or a value of an enum."""

    name: str
    type: str
    """Such as `string`, `message` or `repeated message`."""
    target: str
    file: str
    line: int | None
    is_required: bool = False


class _Method(NamedTuple):
    request: str
    response: str
    streams: tuple[bool, bool]
    file: str
    line: int | None


class _Schema(NamedTuple):
    services: dict[str, dict[str, _Method]]
    types: dict[str, dict[int, _Part]]


class Protobuf(Comparison):
    def __init__(self, old: Revision, new: Revision) -> None:
        super().__init__(old, new)
        self._harms: dict[tuple[str, str], list[tuple[Loss, Member]]] = {}
        self._words: dict[tuple[str, str], Words] = {}
        self._concerns: dict[str, str] = {}
        self._schemas: dict[tuple[Revision, str], _Schema] = {}
        compared = 0
        is_touched = any(path.endswith(".proto") for path in self.changed)
        for api in {api.name: api for api in old.offers if api.protocol == "grpc"}.values():
            if not (before := proto_of(old, api)):
                self.cannot_compare(api.file, api.line, f"the .proto of {api.name} is not in this repo", "grpc")
                continue
            try:
                if is_touched and (after := proto_of(new, api)) and _sources(old, before) != _sources(new, after):
                    self._compare(api.name, self._schema(old, before), self._schema(new, after))
                compared += 1
            except UnreadableError as error:
                self.cannot_compare(before, None, error.reason, "grpc")
                self._concerns[api.name] = f"{before} has changed, and {error.reason}"
        self.compared = [f"the methods and messages of {counted(compared, 'gRPC service')}"] if compared else []
        self.losses = list(dict.fromkeys(loss for harms in self._harms.values() for loss, _ in harms))

    def uses(self, caller: Revision, reaches: Sequence[Reach]) -> Iterator[tuple[Loss, Use]]:
        everywhere = {word for words in self._words.values() for word in words.after}
        for (service, method), harms in self._harms.items():
            stubs = [edge for edge, _ in reaches if edge.name == service and harms]
            for sites, doubt in _method_calls(caller, stubs, method):
                for loss, member in harms:
                    known = self._words[service, method].around(member, everywhere, is_gone=loss.change == GONE)
                    for use in member_uses(caller, sites, member._replace(doubt=member.doubt or doubt), known):
                        yield loss, use

    def concern(self, edge: Edge) -> str | None:
        return self._concerns.get(edge.name)

    def _schema(self, revision: Revision, path: str) -> _Schema:
        if (revision, path) not in self._schemas:
            self._schemas[revision, path] = _compiled(_sources(revision, path))
        return self._schemas[revision, path]

    def _compare(self, service: str, old: _Schema, new: _Schema) -> None:
        before, after = (one.services.get(service.rpartition(".")[2], {}) for one in (old, new))
        for name, was in before.items():
            harms = self._harms[service, name] = []
            words = self._words[service, name] = Words()
            now = after.get(name)
            if now is None or now.streams != was.streams:
                change = "streams in another way" if now else GONE
                harms.append((Loss("grpc", f"{service}/{name}", change, was.file, was.line), Member(name, "calls")))
                continue
            harms += _messages(old, new, (was.request, now.request), "sends", words)
            harms += _messages(old, new, (was.response, now.response), "reads", words)


def _messages(
    old: _Schema, new: _Schema, first: tuple[str, str], harm: Harm, words: Words
) -> Iterator[tuple[Loss, Member]]:
    """By number, as on the wire. So a message may change its name."""
    pairs, leading = [first], {first: ""}
    for old_name, new_name in pairs:
        before, after = old.types.get(old_name, {}), new.types.get(new_name, {})
        was_named, is_named = ([part.name for part in parts.values()] for parts in (before, after))
        words.add(was_named, is_named, is_request=harm == "sends")
        for number, part in {**after, **before}.items():
            was, now = before.get(number), after.get(number)
            if found := _change(was, now, after, harm):
                member = found[1]._replace(within=leading[old_name, new_name])
                yield Loss("grpc", f"{old_name[1:]}.{part.name}", found[0], part.file, part.line), member
            # What lies behind a number that now means something else is no successor.
            is_same = not found or found[0].startswith("is now called")
            if is_same and was and now and was.target and (inner := (was.target, now.target)) not in pairs:
                pairs.append(inner)
                leading[inner] = "" if was.type == "enum" else was.name


def _change(was: _Part | None, now: _Part | None, after: dict[int, _Part], harm: Harm) -> tuple[str, Member] | None:
    if now and now.is_required and not (was and was.is_required) and harm == "sends":
        return "is now required", Member(now.name, "omits")
    if not was:
        return None
    harm = "sends" if was.type == "value" else harm  # A constant is written in the same way on both sides.
    if not (now and now.name == was.name) and any(part.name == was.name for part in after.values()):
        return "has another number", Member(was.name, harm)
    if not now:
        return GONE, Member(was.name, harm)
    if now.type != was.type:
        is_alike = any({was.type, now.type} <= group for group in _SAME_ON_THE_WIRE)
        doubt = "the two types are alike on the wire" if is_alike else None
        return f"is now {now.type}, not {was.type}", Member(was.name, harm, doubt)
    if now.name != was.name:
        return f"is now called {now.name}", Member(was.name, harm, "only JSON and newly generated code see the name")
    return None


def proto_of(revision: Revision, api: Api) -> str | None:
    """The file that declares a service. Of several copies, the nearest."""
    pattern = re.compile(rf"^\s*service\s+{re.escape(api.name.rpartition('.')[2])}\b", re.MULTILINE)
    package = re.compile(rf"\bpackage\s+{re.escape(api.name.rpartition('.')[0])}\s*;" if "." in api.name else "")
    paths = [path for path in revision.files.named("*.proto") if pattern.search(revision.text(path))]
    paths = [path for path in paths if package.search(revision.text(path))]
    own = [path for path in paths if path.startswith(f"{api.project}/") or path == api.file]
    return min(own or paths, key=lambda path: (path != api.file, path.count("/"), path), default=None)


def methods_called(provider: Revision, caller: Revision, stub: Edge) -> frozenset[str]:
    """All of the service's methods, if the caller cannot be read."""
    api = next((api for api in provider.offers if api.name == stub.name), None)
    text = re.sub(_COMMENT, "", provider.text(proto_of(provider, api) or ""), flags=re.DOTALL) if api else ""
    body = re.search(rf"(?s)\bservice\s+{re.escape(stub.name.rpartition('.')[2])}\b(.*?)(?:\bservice\s|\Z)", text)
    methods = re.findall(r"\brpc\s+(\w+)", body[1]) if body else []
    try:
        return frozenset(method for method in methods if any(_method_calls(caller, [stub], method)))
    except UnreadableError:
        return frozenset(methods)


def _method_calls(caller: Revision, stubs: Sequence[Edge], method: str) -> Iterator[tuple[list[Site], str | None]]:
    """Those that are sure, and those that are not. Far from its stub, `.Get(` could be anything."""
    pattern = re.compile(rf"(?:\.|->){spellings(method)}(?:Async)?\(")
    projects, files = {stub.consumer_project for stub in stubs}, {stub.file for stub in stubs}
    sites = [Site(one, *place) for one in projects for place in lines_with(caller, one, method, pattern)]
    on_a_stub = re.compile(rf"(?i:client|stub|svc|service)\w*(?:\([^()]*\))?{pattern.pattern}")

    def is_sure(site: Site) -> bool:
        line = caller.text(site.file).split("\n")[site.line - 1]
        return is_compound(method) or (site.file in files and on_a_stub.search(line) is not None)

    if sure := list(filter(is_sure, sites)):
        yield sure, None
    if rest := [site for site in sites if site not in sure]:
        yield rest, f"this may be another {method}"


def _sources(revision: Revision, path: str) -> dict[str, tuple[str, str]]:
    """A file and all that it imports: the path and the text of each, by the name under which buf is given it.

    Imports are relative to roots that only the repo's build knows, so each is led to the nearest file that fits.
    """
    protos = [one for one in revision.tree.blobs if one.endswith(".proto")]
    names, pending, foreign = {path: _MAIN}, [path], set()
    found = {}
    for current in pending:
        text, given = _without_options(revision.text(current)), set()
        for statement in list(_IMPORT.finditer(text)):
            if statement[1].startswith("google/protobuf/"):
                continue  # buf has these.
            if fitting := [one for one in protos if f"/{one}".endswith(f"/{statement[1]}")]:
                nearest = max(fitting, key=lambda one: len(posixpath.commonpath([one, current])))
                pending += [] if nearest in names else [nearest]
                name = names.setdefault(nearest, f"{len(names)}.proto")
            else:
                foreign.add(package := re.sub(r"\W+", ".", posixpath.dirname(statement[1])).strip(".") or "foreign")
                name = f"{package}.foreign.proto"
            text = text.replace(statement[0], "" if name in given else statement[0].replace(statement[1], name), 1)
            given.add(name)
        found[names[current]] = current, text
    texts = re.sub(_COMMENT, "", "\n".join(text for _, text in found.values()), flags=re.DOTALL)
    return found | {f"{package}.foreign.proto": (package, _stand_in(package, texts)) for package in foreign}


def _stand_in(package: str, users: str) -> str:
    """For files that the repo does not hold. Their types are taken to be the same at both revisions."""
    types = sorted(set(re.findall(rf"\b{re.escape(package)}\.([A-Z]\w*)", users)))
    return f'syntax = "proto3"; package {package}; ' + " ".join(f"message {name} {{}}" for name in types)


def _without_options(text: str) -> str:
    """Custom options make no difference to a call, and need files that a repo seldom holds. Lines stay in place."""
    pieces, kept, start, depth = [], 0, None, 0
    for token in _TOKEN.finditer(text):
        if start is None and (token[0] == "[" or token[0].startswith("option")):
            start, depth = token.start(), 0
        if start is not None:
            depth += (token[0] in "[{") - (token[0] in "]}")
            if depth == 0 and token[0] == ("]" if text[start] == "[" else ";"):
                pieces += [text[kept:start], "\n" * text.count("\n", start, token.end())]
                kept, start = token.end(), None
    return "".join([*pieces, text[kept:]])


def _compiled(sources: dict[str, tuple[str, str]]) -> _Schema:
    if not (buf := buf_program()):
        raise UnreadableError(_NO_BUF)
    # Nothing of the repo's own settings comes along, so buf fetches no module and runs no plug-in.
    with tempfile.TemporaryDirectory() as folder:
        for name, (_, text) in sources.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        command = [buf, "build", "--error-format", "json", "--output", "-#format=json"]
        try:
            done = subprocess.run(command, cwd=folder, env={"HOME": folder}, capture_output=True, timeout=_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise UnreadableError(f"buf could not be run ({error})") from None
    if done.returncode:
        raise UnreadableError(f"buf cannot compile it ({_complaint(done.stdout + done.stderr, sources)})")
    schema = _Schema({}, {})
    for file in json.loads(done.stdout)["file"]:
        _add_file(schema, file, sources.get(file["name"], (file["name"],))[0])
    return schema


def _complaint(output: bytes, sources: dict[str, tuple[str, str]]) -> str:
    first = output.decode(errors="replace").strip().partition("\n")[0]
    try:
        fault = json.loads(first)
        return f"{sources[fault['path']][0]}:{fault['start_line']}: {fault['message']}"
    except (ValueError, LookupError):
        return first


def _add_file(schema: _Schema, file: dict[str, Any], path: str) -> None:
    places = file.get("sourceCodeInfo", {}).get("location", ())
    lines = {tuple(place.get("path", ())): place["span"][0] + 1 for place in places}

    def add_types(holder: dict[str, Any], scope: str, at: tuple[int, ...]) -> None:
        for key, number in _NESTED[bool(at)].items():
            for index, one in enumerate(holder.get(key, ())):
                name, here = f"{scope}.{one['name']}", (*at, number, index)
                parts = enumerate(one.get("field") or one.get("value", ()))
                schema.types[name] = {p["number"]: _part(p, path, lines.get((*here, 2, n))) for n, p in parts}
                add_types(one, name, here)

    add_types(file, f".{file['package']}" if file.get("package") else "", ())
    for index, service in enumerate(file.get("service", ()) if file["name"] == _MAIN else ()):
        schema.services[service["name"]] = {
            method["name"]: _Method(
                method["inputType"],
                method["outputType"],
                (method.get("clientStreaming", False), method.get("serverStreaming", False)),
                path,
                lines.get((6, index, 2, n)),
            )
            for n, method in enumerate(service.get("method", ()))
        }


def _part(described: dict[str, Any], path: str, line: int | None) -> _Part:
    kind, label = described.get("type", "value").removeprefix("TYPE_").lower(), described.get("label")
    kind = f"repeated {kind}" if label == "LABEL_REPEATED" else kind
    return _Part(described["name"], kind, described.get("typeName", ""), path, line, label == "LABEL_REQUIRED")
