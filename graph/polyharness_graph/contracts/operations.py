"""Whole routes, gRPC services, GraphQL root fields and topics that a repo no longer offers."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from polyharness_graph.apis.findings import Api
from polyharness_graph.apis.paths import distinctive
from polyharness_graph.contracts.comparison import Comparison, Reach, counted
from polyharness_graph.contracts.members import lines_with
from polyharness_graph.contracts.model import GONE, Loss, Use
from polyharness_graph.contracts.outline import SOURCES
from polyharness_graph.contracts.revision import Revision
from polyharness_graph.formats.text import UnreadableError
from polyharness_graph.model import Edge

_NOUNS = {"http": "route", "grpc": "gRPC service", "graphql": "GraphQL root field", "queue": "topic"}
_QUOTED = re.compile(r"""["'`]([^"'`\s]*\w[^"'`\s]*)["'`]""")
_AROUND = range(-10, 4)
"""The lines around a call in which its own path is written."""
_LONGEST_CALL = 30
_COMMENT = re.compile(r"\s*(?://|#|/?\*)")


def signature(name: str) -> str:
    """A route is the same whatever its parameters are called."""
    return re.sub(r"\{[^{}]*\}", "{}", name)


def segments(route: str) -> list[str]:
    return [part for part in signature(route).partition(" ")[2].split("/") if part]


def missing_from(old: Revision, new: Revision) -> list[Api]:
    """A document that lags behind the code does not keep a route alive."""
    kept = {(api.protocol, signature(api.name), role) for api in new.offers for role in (api.role, "declares")}

    def is_kept(api: Api) -> bool:
        name = signature(api.name)
        names = (name, f"ANY {name.partition(' ')[2]}") if api.protocol == "http" else (name,)
        return any((api.protocol, one, api.role) in kept for one in names)

    return [api for api in old.offers if not is_kept(api)]


class Operations(Comparison):
    def __init__(self, old: Revision, new: Revision) -> None:
        super().__init__(old, new)
        offered: Counter[str] = Counter(
            protocol for protocol, _ in {(api.protocol, signature(api.name)) for api in old.offers}
        )
        self.compared = [counted(offered[protocol], noun) for protocol, noun in _NOUNS.items() if offered[protocol]]
        self._gained = missing_from(new, old)
        self._lost: dict[str, tuple[Loss, str | None]] = {}
        for api in sorted(missing_from(old, new), key=lambda api: api.role != "serves"):
            if signature(api.name) not in self._lost:
                loss, doubt = Loss(api.protocol, api.name, GONE, api.file, api.line), self._doubt(api)
                self._lost[signature(api.name)] = loss, doubt
                if doubt:
                    self.cannot_compare(api.file, api.line, f"{api.name} is no longer seen, but {doubt}", api.protocol)
                else:
                    self.losses.append(loss)

    def uses(self, caller: Revision, reaches: Sequence[Reach]) -> Iterator[tuple[Loss, Use]]:
        for edge, later in reaches:
            if (lost := self._lost_route(edge.name)) and edge.file:
                rivals = [one for one in later if (one.producer, one.name) != (edge.producer, edge.name)]
                if not any(self._is_new(one) and one.confidence > edge.confidence for one in rivals):
                    doubt = lost[1] or _other_answer(edge, rivals) or _in_generated_code(caller, edge.file)
                    yield lost[0], Use(caller.repo, edge.file, edge.line or 1, doubt)
        for project in {reach.edge.consumer_project for reach in reaches}:
            yield from self._unread_calls(caller, project)

    def _lost_route(self, name: str) -> tuple[Loss, str | None] | None:
        """A call is matched with a document's name for a route, if only that has the prefix."""
        in_code = self.old.code_behind.get(name)
        if in_code and name not in self.new.code_behind and (lost := self._lost.get(signature(in_code))):
            is_served = any(api.role == "serves" and signature(api.name) == signature(name) for api in self.new.offers)
            return None if is_served else lost
        return self._lost.get(signature(name))

    def _is_new(self, edge: Edge) -> bool:
        return edge.producer == self.old.repo and any(api.name == edge.name for api in self._gained)

    def _unread_calls(self, caller: Revision, project: str | None) -> Iterator[tuple[Loss, Use]]:
        """A caller's own wrapper can hide a call from the readers, but seldom its path."""
        read = {(api.file, api.line + offset) for api in caller.apis if api.protocol == "http" for offset in _AROUND}
        served = {tuple(segments(api.name)) for api in self.new.offers if api.protocol == "http"}
        for loss in self.losses:
            parts = segments(loss.name)
            if loss.protocol == "http" and tuple(parts) not in served and (words := [p for p in parts if p != "{}"]):
                steps = [r"/[$#]?\{[^/]*\}" if part == "{}" else f"/{re.escape(part)}" for part in parts]
                # A start such as `/api/v1` is often in the wrapper.
                start = next((n for n, part in enumerate(parts) if part == "{}" or distinctive((part,))), 0)
                path = "".join(f"(?:{step})?" for step in steps[:start]) + "".join(steps[start:])
                pattern = re.compile(rf"""["'`}}]{path}/?["'`?]""")
                for file, line in lines_with(caller, project, words[-1], pattern):
                    if (file, line) not in read and not _is_argument_of_call(caller, file, line, loss.name):
                        yield loss, Use(caller.repo, file, line, "it has the path, and may not be a call")

    def _doubt(self, api: Api) -> str | None:
        """Code that was only rearranged can hide from the readers what it still serves."""
        unreadable = (one for one in self.new.problems if one.path == api.file and one not in self.old.problems)
        if problem := next(unreadable, None):
            return f"its file is {problem.reason}" if problem.reason.startswith("not") else problem.reason
        if api.role != "serves" or api.protocol == "graphql":
            return None
        if api.protocol == "http" and (prefix := self._dropped_prefix(api)):
            literals = [prefix]
        else:
            written = "".join(self.old.text(api.file).split("\n")[api.line - 1 : api.line])
            literals = [text for text in _QUOTED.findall(written) if _is_part_of(text, api.name)]
        place = next((place for literal in literals for place in self._newly_written(literal)), None)
        return place and f"{place} still names it"

    def _dropped_prefix(self, api: Api) -> str | None:
        whole = segments(api.name)
        for gained in (one for one in self._gained if one.name.split()[0] == api.name.split()[0]):
            rest = segments(gained.name)
            if 0 < len(rest) < len(whole) and whole[-len(rest) :] == rest:
                return "/" + "/".join(whole[: -len(rest)])
        return None

    def _newly_written(self, literal: str) -> Iterator[str]:
        """The lines that the change has added, that hold this string, and that no reader understood."""
        understood = {(api.file, api.line) for api in self.new.apis}
        for path in self.changed.intersection(self.new.product_files(SOURCES)):
            before = set(self.old.text(path).split("\n"))
            for number, line in enumerate(self.new.text(path).split("\n"), start=1):
                is_new = line not in before and (path, number) not in understood and not _COMMENT.match(line)
                if is_new and literal in _QUOTED.findall(line):
                    yield f"{path}:{number}"


def _is_argument_of_call(caller: Revision, file: str, line: int, route: str) -> bool:
    """A typed client can write its path well below the line on which the call starts."""
    parts = segments(route)
    above = (api for api in caller.apis if api.file == file and 0 <= line - api.line <= _LONGEST_CALL)
    return any(api.protocol == "http" and segments(api.name)[-len(parts) :] == parts for api in above)


def _is_part_of(literal: str, name: str) -> bool:
    return literal == name or any(part == word for part in literal.split("/") for word in segments(name))


def _other_answer(edge: Edge, rivals: Sequence[Edge]) -> str | None:
    for rival in rivals:
        if rival.confidence >= edge.confidence:
            return f"{rival.name} of {rival.producer} may answer it instead"
    return None


def _in_generated_code(caller: Revision, file: str) -> str | None:
    try:
        return "a generated client has every call, used or not" if caller.is_generated(file) else None
    except UnreadableError:
        return None  # The index knows the call, though its file is not here.
