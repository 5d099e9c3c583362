"""Routes and requests that are written as annotations, on a controller or on a client's interface."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ast_grep_py import SgNode

from polyharness_graph.apis.findings import DEFAULT_EXPORT, Mention
from polyharness_graph.apis.frameworks import ANNOTATIONS, Mapping, RemoteInterface
from polyharness_graph.apis.holes import setting
from polyharness_graph.apis.idioms import Idiom
from polyharness_graph.apis.syntax import Call, SourceFile, name_of, start_of
from polyharness_graph.apis.templates import template
from polyharness_graph.apis.urls import ANY_METHOD, as_url, method_of_name, methods_in

Annotations = list[tuple[Idiom, Call]]


def read(source: SourceFile) -> Iterator[Mention]:
    annotated: dict[int, Annotations] = defaultdict(list)
    definitions = {}
    for row, call in ANNOTATIONS.matches(source):
        if definition := source.annotated_by(call):
            annotated[start_of(definition)].append((row, call))
            definitions[start_of(definition)] = definition
    for start, definition in definitions.items():
        if source.is_a(definition, "functions"):
            holder = next(source.around(definition, "classes"), None)
            outer = annotated.get(start_of(holder), []) if holder else []
            yield from _function(source, definition, annotated[start], holder, outer)
        elif remote := _remote(source, annotated[start]):
            yield Mention("calls", "service", remote, annotated[start][0][1].line)


def _function(
    source: SourceFile, function: SgNode, own: Annotations, holder: SgNode | None, outer: Annotations
) -> Iterator[Mention]:
    class_name = name_of(holder) if holder else ""
    remote = _remote(source, outer)
    is_client = remote is not None or any(isinstance(row, Mapping) and row.is_client for row, _ in own)
    is_interface = holder and re.search(rf"\binterface\s+{re.escape(class_name)}\b", source.text)
    # `[HttpGet]` takes its path from the `[Route]` beside it, as `@GET` does from `@Path`.
    verbs = [(row, call) for row, call in own if method_of_name(call.name)]
    shared = _paths(source, [pair for pair in own if pair not in verbs]) if verbs else []
    for row, call in verbs or own:
        listed = source.argument(call, row.method) if isinstance(row, Mapping) else None
        methods = [verb] if (verb := method_of_name(call.name)) else methods_in(listed.text() if listed else "")
        for path in _paths(source, [(row, call)]) or shared or [""]:
            if line := re.match(r"([A-Z]+) +(.*)", path):
                methods, path = [line[1]], line[2]
            is_absolute = source.language == "csharp" and path.startswith(("/", "~/")) and not is_client
            for prefix in [""] if is_absolute else _paths(source, outer) or _inherited(source, holder) or [""]:
                whole = "/".join(filter(None, (prefix, path.lstrip("~"))))
                whole = re.sub(r"(?i)\[controller\]", class_name.removesuffix("Controller"), whole)
                whole = re.sub(r"(?i)\[action\]", name_of(function).removesuffix("Async"), whole)
                if source.language == "csharp" and not whole:
                    whole = f"{class_name.removesuffix('Controller')}/{name_of(function)}"  # MVC's default route.
                for method in methods or [ANY_METHOD]:
                    if is_client:
                        url = f"{remote}/{whole}" if remote else whole if "://" in whole else f"/{whole.lstrip('/')}"
                        yield Mention(
                            "calls", "http", f"{method} {url}", call.line, "", class_name, client=(class_name,)
                        )
                    else:
                        name, router = f"{method} {whole}", f"#{DEFAULT_EXPORT}"
                        yield Mention("declares" if is_interface else "serves", "http", name, call.line, router=router)


def _paths(source: SourceFile, annotations: Annotations) -> list[str]:
    texts = (template(source, source.argument(call, row.at)) for row, call in annotations if isinstance(row, Mapping))
    return [path for text in texts if text for path in re.split(r",(?![^{]*\})", text)]


def _inherited(source: SourceFile, holder: SgNode | None) -> list[str]:
    """An ASP.NET controller whose base class is the project's own nearly always gets this route from it."""
    has_own_base = holder and re.search(
        rf"{re.escape(name_of(holder))}\b[^{{]*:\s*\w*(?:Base|Api)\w*Controller", holder.text()
    )
    return ["[controller]"] if has_own_base and source.language == "csharp" else []


def _remote(source: SourceFile, annotations: Annotations) -> str | None:
    """The base URL of a client's interface."""
    for row, call in annotations:
        if isinstance(row, RemoteInterface):
            url, *names = (template(source, source.argument(call, where)) for where in row.at.split())
            name, path = next(filter(None, names), ""), template(source, source.argument(call, row.path))
            if call.name == "RegisterRestClient" and name and not url:
                return setting(f"{name}.url")
            # A URL outranks the name, which is then only a label. It may still be all that can be read.
            base = f"{{=${name}.url}}{url}" if url and re.fullmatch(r"[\w-]+", name) else url or (name and as_url(name))
            return base and f"{base}/{path}"
    return None
