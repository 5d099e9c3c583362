"""Whether a change edits the code that answers a call: its handler, and what the handler itself names."""

import posixpath
import re
from collections.abc import Collection, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from ast_grep_py import SgNode

from polyharness_graph.apis.findings import Api
from polyharness_graph.contracts.operations import missing_from, segments, signature
from polyharness_graph.contracts.outline import SOURCES, Outline, lines_of, may_call, outline_of
from polyharness_graph.contracts.revision import Revision

# Where `resources :orders` stands for several routes, each is served by the action of this name.
_ACTIONS = {"GET": "index", "POST": "create", "GET {}": "show", "PUT {}": "update", "PATCH {}": "update"}
_ACTIONS |= {"DELETE {}": "destroy"}
_ONE_NAMESPACE_PER_FOLDER = (".go", ".java", ".kt", ".cs")


class _Code(NamedTuple):
    file: str
    name: str
    node: SgNode
    outline: Outline
    is_whole: bool = True
    """A type that a handler only names counts without its methods."""

    @property
    def place(self) -> str:
        return f"{self.file}:{lines_of(self.node).start}"

    def tokens(self, *, renamed: Api | None = None) -> list[str]:
        """For a route that is renamed, less its path and the name of its function."""
        tokens = list(self.outline.tokens(self.node, methods=self.is_whole))
        if renamed is None:
            return [token for _, token in tokens]
        own = [one.name for one in self.outline.definitions if lines_of(one.node)[-1] == lines_of(self.node)[-1]]
        strings = [pair for pair in tokens if pair[0] >= renamed.line and pair[1].endswith(('"', "`"))]
        # A formatter may put the path on a later line, but so is the body: there, only the route's own name counts.
        path = next((pair for pair in strings if pair[0] == renamed.line or _spells(pair[1], renamed)), None)
        return [pair[1] for pair in tokens if pair is not path and pair[1] not in own]


class _Finder:
    """Follows names without types: within a file, and into the files that it names."""

    def __init__(self, revision: Revision, changed: Collection[str]) -> None:
        self._revision, self._changed = revision, changed
        self._outline = cache(lambda path: outline_of(path, revision.text(path)))
        self._words = cache(lambda path: set(map(_plain, set(re.findall(r"[\w-]+", revision.text(path))))))

    def code_of(self, api: Api, methods: frozenset[str]) -> list[_Code]:
        """The handler comes first. Empty if it cannot be found."""
        if api.protocol in ("grpc", "graphql"):
            handlers = self._named_like(api, methods if api.protocol == "grpc" else [api.name.partition(".")[2]])
        else:
            handlers = list(self._registered(api))
        found, pending = list(handlers), list(handlers)
        for outer in pending:
            words = outer.outline.words(outer.node, methods=outer.is_whole)
            for code in self._definitions(outer.file, words, self._changed):
                # The type of a field is a part of the type that has it.
                if (outer.is_whole or not code.is_whole) and not any(_is_in(code, one) for one in found):
                    found.append(code)
                    pending += [] if code.is_whole else [code]
        return found

    def _registered(self, api: Api) -> Iterator[_Code]:
        if not (outline := self._outline(api.file)):
            return
        around = outline.function_at(api.line) if api.protocol == "queue" else None
        if not (node := around or outline.statement_at(api.line)):
            return
        yield _Code(api.file, "", node, outline)
        if outline.has_function(node):
            return
        words = outline.words(node)
        if any(word.lower().endswith(("resource", "resources")) for word in words):
            words.add(_ACTIONS.get(api.name.split()[0] + " {}" * (segments(api.name)[-1:] == ["{}"]), ""))
        found = list(self._definitions(api.file, words, self._sources))
        for code in found:
            # A class serves the route as a whole, unless the route names one of its methods.
            yield code._replace(
                is_whole=code.is_whole or not any(_holds(code, other) for other in found if other != code)
            )

    def _named_like(self, api: Api, names: Collection[str]) -> list[_Code]:
        """A resolver that says so outranks any other function of that name. A mutation is often a class."""
        folder = "" if api.project == "." else f"{api.project}/"
        own = [path for path in self._sources if path.startswith(folder) and may_call(api.file, path)]
        for prefix in ("resolve", ""):
            wanted = {prefix + _plain(name) for name in names}
            paths = (one for one in own if not wanted.isdisjoint(self._words(one)))
            if found := [
                _Code(path, one.name, one.node, outline)
                for path in paths
                if not self._revision.is_generated(path) and (outline := self._outline(path))
                for one in outline.definitions
                if _plain(one.name) in wanted and (not one.is_type or api.name.startswith("Mutation."))
            ]:
                return found
        return []

    def _definitions(self, file: str, words: set[str], among: Collection[str]) -> Iterator[_Code]:
        yield from (own := self._defined_in(file, words))
        words = words - {code.name for code in own}
        plain = set(map(_plain, words))
        folder = posixpath.dirname(file) if file.endswith(_ONE_NAMESPACE_PER_FOLDER) else None
        for path in (path for path in self._sources if path in among and path != file and may_call(file, path)):
            is_in_reach = posixpath.dirname(path) == folder or not self._words(file).isdisjoint(self._sources[path])
            if is_in_reach and not plain.isdisjoint(self._words(path)):
                yield from self._defined_in(path, words)

    def _defined_in(self, path: str, names: set[str]) -> list[_Code]:
        if not (outline := self._outline(path)):
            return []
        found = (one for one in outline.definitions if one.name in names)
        return [_Code(path, one.name, one.node, outline, not one.is_type) for one in found]

    @cached_property
    def _sources(self) -> dict[str, set[str]]:
        """Each file, with the words by which another would name it."""
        found = {}
        for path in self._revision.product_files(SOURCES):
            folder, name = posixpath.split(path)
            stem = name.partition(".")[0]
            is_known_by_folder = stem in ("index", "__init__", "mod") or path.endswith(".go")
            names = (posixpath.basename(folder) if is_known_by_folder else stem, stem.removesuffix("_controller"))
            found[path] = set(map(_plain, names))
        return found


class Handlers:
    def __init__(self, old: Revision, new: Revision) -> None:
        self._old, self._new = old, new
        changed = old.differences(new)
        self._changed = changed.intersection([*old.product_files(SOURCES), *new.product_files(SOURCES)])
        self._before, self._after = _Finder(old, self._changed), _Finder(new, self._changed)
        self._lost = missing_from(old, new)
        self._known: dict[tuple[str, frozenset[str]], str | None] = {}

    def edit(self, name: str, methods: frozenset[str] = frozenset()) -> str | None:
        """What has changed behind an API of the new revision. Of a gRPC service, only `methods` count."""
        if (name, methods) not in self._known:
            edits = (self._edit(api, methods) for api in self._new.offers if api.name == name and self._changed)
            self._known[name, methods] = next(filter(None, edits), None)
        return self._known[name, methods]

    def _edit(self, api: Api, methods: frozenset[str]) -> str | None:
        if api.role != "serves" and api.protocol in ("http", "queue"):
            return None
        same = [one for one in self._old.offers if (signature(one.name), one.role) == (signature(api.name), api.role)]
        is_registered = api.protocol in ("http", "queue")
        renamed = [one for one in self._lost if is_registered and one[:2] == api[:2] and one.project == api.project]
        if not (earlier := same or renamed):
            return None  # It is new, so nothing that worked can break.
        if not (after := self._after.code_of(api, methods)):
            return f"{api.file}, which serves it, was edited" if is_registered and api.file in self._changed else None
        edits = [self._difference(one, api, after, methods, is_renamed=not same) for one in earlier]
        return None if None in edits else edits[0]

    def _difference(
        self, old: Api, new: Api, after: list[_Code], methods: frozenset[str], *, is_renamed: bool
    ) -> str | None:
        def tokens(code: _Code, api: Api) -> list[str]:
            return code.tokens(renamed=api if is_renamed and not code.name else None)

        before = self._before.code_of(old, methods)
        for code in (code for code in after if code.file in self._changed):
            namesakes = [one for one in before if one.name == code.name]
            if namesakes and not any(tokens(one, old) == tokens(code, new) for one in namesakes):
                what = "the code that publishes it" if new.protocol == "queue" else "its handler"
                return f"{what} was edited, {f'in {code.name} ' if code.name else ''}at {code.place}"
        return None


def _spells(string: str, api: Api) -> bool:
    """Whether a string is the end of a route or a queue's name, however its parameters are written."""
    parts = [part for part in re.sub(r'^\w*["`]|["`]$', "", string).split("/") if part]
    written = ["{}" if part[0] in ":<" else signature(part) for part in parts]
    whole = segments(api.name) if api.protocol == "http" else api.name.split("/")
    return bool(written) and whole[-len(written) :] == written


def _holds(outer: _Code, inner: _Code) -> bool:
    lines = lines_of(outer.node)
    return outer.file == inner.file and lines_of(inner.node).start in lines and lines_of(inner.node)[-1] in lines


def _is_in(code: _Code, other: _Code) -> bool:
    return _holds(other, code) and (other.is_whole or other.name == code.name)


def _plain(text: str) -> str:
    return text.replace("_", "").replace("-", "").lower()
