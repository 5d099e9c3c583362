"""The top-level names that a package no longer has, and the lines that import them."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pkgutil import resolve_name

from polyharness_graph.contracts.comparison import Comparison, Reach
from polyharness_graph.contracts.model import GONE, Loss, Use
from polyharness_graph.contracts.revision import Revision
from polyharness_graph.ecosystems.exports import Exports, Module, Name
from polyharness_graph.ecosystems.registry import DEFINITIONS
from polyharness_graph.formats.text import UnreadableError
from polyharness_graph.layout import is_vendored
from polyharness_graph.model import Problem, Produces

_BUILT = re.compile(r"(?:^|/)dist/|\.min\.\w+$")


class Package(Comparison):
    def __init__(self, old: Revision, new: Revision, product: Produces) -> None:
        super().__init__(old, new)
        self.name, self._product = product.package, product
        self._lost: dict[str, tuple[Loss, str | None]] = {}
        self._modules: set[str] = set()
        alike = [one for one in new.products if one.ecosystem == product.ecosystem]
        successors = [one for one in alike if one.package == product.package]
        successors += [one for one in alike if one.manifest == product.manifest]
        self._successor = next(iter(successors), None)
        definition = next((one for one in DEFINITIONS if one.name == product.ecosystem), None)
        if definition and definition.exports:
            self._exports: Exports = resolve_name(definition.exports)
            try:
                self._compare()
                self.compared.append(f"the top-level names of {self.name}")
            except UnreadableError as error:
                self._cannot(product.manifest, f"the names of {self.name} are not compared: {error.reason}")
        elif definition and any(path.startswith(posixpath.dirname(product.manifest)) for path in self.changed):
            self._cannot(product.manifest, f"the names of {product.ecosystem} packages are not compared")

    def _compare(self) -> None:
        if not any(path.endswith(self._exports.SOURCES) or path == self._product.manifest for path in self.changed):
            return
        if not self._successor and self._product.manifest in self.new.tree.blobs:
            raise UnreadableError("its manifest no longer gives its name")
        before = self._exports.surface(self.old, self._product)
        after = self._exports.surface(self.new, self._successor) if self._successor else None
        for name in before.modules(self.changed):
            if was := before.module(name):
                self._compare_module(name, was, after.module(name) if after else None)

    def _compare_module(self, name: str, was: Module, now: Module | None) -> None:
        if now is None:
            self._lose(name, name, was.place, None)
            return
        for missing in (one for one in was.names if one not in now.names):
            place = was.names[missing]._replace(is_public=was.names[missing].is_public and was.place.is_public)
            self._lose(name, self._exports.qualified(name, missing), place, now.is_open)
        if (cause := now.is_open or was.is_open) and was.place.is_public and {was.place.file} & self.changed:
            self._cannot(now.place.file, f"not all names of {name} are known: {cause}")

    def _lose(self, module: str, name: str, place: Name, doubt: str | None) -> None:
        loss = Loss(self._product.ecosystem, name, GONE, place.file, place.line, self.name)
        self._lost[name] = loss, doubt and f"it may still be there, since {doubt}"
        self._modules.add(module)
        if place.is_public and not doubt:
            self.losses.append(loss)

    def _cannot(self, path: str, reason: str) -> None:
        self.cannot_compare(path, None, reason, self._product.ecosystem)

    def uses(self, caller: Revision, reaches: Sequence[Reach]) -> Iterator[tuple[Loss, Use]]:
        for path in caller.tree.blobs if self._lost else ():
            if not path.endswith(self._exports.SOURCES) or is_vendored(path) or _BUILT.search(path):
                continue
            try:
                for one in self._exports.imports(caller, path, self._modules):
                    if lost := next((self._lost[name] for name in one.needs if name in self._lost), None):
                        yield lost[0], Use(caller.repo, path, one.line, lost[1] or one.doubt)
            except UnreadableError as error:
                caller.unread[Problem(caller.repo, path, error.line, error.reason)] = None
