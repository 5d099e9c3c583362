"""Package.swift and Package.resolved, which an Xcode project has too."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from polyharness_graph.claims import Claim, Place, as_facts
from polyharness_graph.ecosystems.swift.rules import SwiftRules
from polyharness_graph.files import LOCKFILE_BYTES, Files, folder_from_root
from polyharness_graph.formats.json import load_json
from polyharness_graph.formats.source import PROGRAM_BYTES, Syntax, load_source
from polyharness_graph.formats.text import array, string, table
from polyharness_graph.model import Consumes, Fact, Lockfile, Produces
from polyharness_graph.versions.rules import numbers

ECOSYSTEM = "swift"

_identity = SwiftRules().normalise
_REVISIONS = ("branch", "revision")


@dataclass(frozen=True)
class SwiftUse:
    line: int
    given: dict[str, str | None]
    """By label, such as `url` or `upToNextMinor`. A range as it is written has the label `range`."""


@dataclass(frozen=True)
class SwiftPackage:
    uses: list[SwiftUse]
    only_in_tests: set[str]
    fault: int | None


def read(files: Files) -> Iterator[Fact]:
    return as_facts(claims(files))


def claims(files: Files) -> Iterator[Claim | Fact]:
    for path in files.named("Package.resolved"):
        if versions := files.parse(path, parse_resolved, limit=LOCKFILE_BYTES):
            yield Lockfile(files.repo, path, ECOSYSTEM, versions)
    for path in files.named("Package.swift"):
        if not (package := files.parse(path, parse_package, limit=PROGRAM_BYTES)):
            continue
        if package.fault:
            files.report(path, package.fault, "this is not read as Swift")
        folder = posixpath.dirname(path)  # Only the package at a repo's root can be fetched.
        yield Produces(
            files.repo, path, None, ECOSYSTEM, _identity(folder or files.url or files.repo), private=bool(folder)
        )
        yield from filter(None, (_claim(files, path, package, use) for use in package.uses))


def parse_resolved(text: str) -> dict[str, list[str]]:
    data = table(load_json(text, lines=False))
    pins = [*array(data, "pins"), *array(data, "object", "pins")]
    found = ((string(pin, "identity") or pin["repositoryURL"], string(pin, "state", "version")) for pin in pins)
    return {_identity(name): [version] for name, version in found if version}


def parse_package(text: str) -> SwiftPackage | None:
    """None for a source file that only has that name."""
    if "PackageDescription" not in text:
        return None
    root, constants = load_source(text, "swift"), dict[str, str]()
    for declaration in root.all("property_declaration"):
        if (name := declaration.child("pattern")) and (value := _text(declaration.children[-1], constants)):
            constants[name.text] = value
    calls = [(_method(call), call) for call in root.all("call_expression")]
    uses = [SwiftUse(call.line, _arguments(call, constants)) for method, call in calls if method == "package"]
    in_tests = [call for method, call in calls if method == "testTarget"]
    products = [(_arguments(call, constants).get("package"), call) for method, call in calls if method == "product"]
    shipped = {name for name, call in products if not any(test.start < call.start < test.end for test in in_tests)}
    return SwiftPackage(uses, {name.lower() for name, _ in products if name and name not in shipped}, root.fault())


def _method(call: Syntax) -> str:
    return call.children[0].text.rpartition(".")[2] if call.children and "." in call.children[0].text else ""


def _arguments(call: Syntax, constants: Mapping[str, str]) -> dict[str, str | None]:
    given: dict[str, str | None] = {}
    for argument in next(call.children[-1].all("value_arguments"), call).children:
        value, label = argument.children[-1] if argument.children else argument, argument.child("value_argument_label")
        if label:
            given[label.text] = _text(value, constants)
        elif value.kind == "call_expression":
            given[_method(value)] = next(iter(_arguments(value, constants).values()), None)
        elif value.kind == "range_expression" and len(value.children) == 2:
            ends, sign = [_text(end, constants) for end in value.children], "..<" if "..<" in value.text else "..."
            given["range"] = None if None in ends else sign.join(filter(None, ends))
        else:
            given[""] = _text(value, constants)
    return given


def _text(node: Syntax, constants: Mapping[str, str]) -> str | None:
    if node.kind == "line_string_literal":
        pieces = [_text(part, constants) for part in node.children]
        return None if None in pieces else pieces[0] if len(pieces) == 1 else "".join(filter(None, pieces))[:1000]
    if node.kind == "call_expression" and (found := re.fullmatch(r"Version\((\d+), *(\d+), *(\d+)\)", node.text)):
        return ".".join(found.groups())
    return node.text if node.kind == "line_str_text" else constants.get(node.text)


def _claim(files: Files, path: str, package: SwiftPackage, use: SwiftUse) -> Claim | None:
    given = use.given
    if not (address := given.get("url") or given.get("id") or given.get("path")):
        files.report(path, use.line, "this dependency is computed, and Swift is never run")
        return None
    name, resolved = _identity(address), files.beside(path, "Package.resolved")
    versions = (files.parse(resolved, parse_resolved, limit=LOCKFILE_BYTES) if resolved else None) or {}
    row = Consumes(
        files.repo, path, use.line, ECOSYSTEM, name, "", "dev" if name in package.only_in_tests else "runtime"
    )
    if "path" in given:
        return Claim(replace(row, origin="path", location=folder_from_root(path, address)), None)
    row = replace(row, locked=tuple(versions.get(name, ())), location=given.get("url") and str(address))
    if revision := next(filter(None, map(given.get, _REVISIONS)), None):
        return Claim(replace(row, origin="git"), Place.of(path, revision))
    if (range := _range(given)) is None:
        files.report(path, use.line, f"the version of {name} is computed, and Swift is never run")
    return Claim(replace(row, range=range), None)


def _range(given: Mapping[str, str | None]) -> str | None:
    for label, length in (("from", 1), ("upToNextMajor", 1), ("upToNextMinor", 2)):
        if (lowest := given.get(label)) and len(parts := numbers(lowest)) == 3:
            end = [*parts[: length - 1], parts[length - 1] + 1, 0, 0][:3]
            return f"{lowest}..<{'.'.join(map(str, end))}"
    written = given.get("exact") or given.get("range")
    return written and str(written)
