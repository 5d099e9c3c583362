"""The APIs of each repo, each with its full name and its project, and the edges that follow from them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from polyharness_graph.apis.findings import DEFAULT_EXPORT, Api, Findings, Mount
from polyharness_graph.apis.matching import Matcher
from polyharness_graph.apis.offers import is_own_document
from polyharness_graph.apis.parsers import DOCUMENTS, SOURCES, read_openapi, read_source
from polyharness_graph.apis.urls import endpoint
from polyharness_graph.ecosystems.registry import DEFINITIONS
from polyharness_graph.files import Files
from polyharness_graph.layout import Role, role_of
from polyharness_graph.model import Edge

ECOSYSTEM = "api"
Router = tuple[str, str]
"""A module's path, and a name in it."""
_MAX_PREFIXES = 20
SOURCE_BYTES = 1_000_000
DOCUMENT_BYTES = 20_000_000
_PROJECT_FILES = (*(glob for one in DEFINITIONS for glob in one.project_files), "*.csproj", "dockerfile")
_NOT_PRODUCT_CODE = re.compile(
    r"(?:^|/)(?:test_[^/]*|conftest\.py)$|(?:_test|\.test|\.spec|\.stories|\.cy|\.min|\.d|Tests?)\.\w+$"
    r"|(?:^|/)(?:dist|mocks?|docs_src|cypress|benchmarks?)/"
)
_MAY_BE_OPENAPI = re.compile(r"api|swagger|spec|oas|contract|schema", re.IGNORECASE)


class Prefixes:
    def __init__(self, files: Mapping[str, Findings]) -> None:
        self._modules: dict[str, list[str]] = defaultdict(list)  # By their last part.
        self._names: dict[str, set[str]] = defaultdict(set)
        for path, findings in files.items():
            routers = [mention.router for mention in findings.mentions if mention.router]
            routers += [router for mount in findings.mounts for router in (mount.parent, mount.child)]
            self._names[_module_of(path)] |= {router[1:] for router in routers if router.startswith("#")}
        for module in self._names:
            self._modules[posixpath.basename(module)].append(module)
        self._own: dict[Router, str] = {}
        self._parents: dict[Router, list[tuple[Router, Mount]]] = defaultdict(list)
        self._found: dict[Router, list[str]] = {}
        for path, findings in files.items():
            for mount in findings.mounts:
                child = self._router(path, mount.child)
                if mount.parent:
                    self._parents[child].append((self._router(path, mount.parent), mount))
                else:
                    self._own[child] = mount.prefix

    def of(self, path: str, router: str) -> list[str]:
        return self._of(self._router(path, router))

    def _of(self, router: Router) -> list[str]:
        if router not in self._found:
            own = self._own.get(router, "")
            self._found[router] = [own]  # Ends a cycle of mounts.
            mounted = {
                f"{outer}/{mount.prefix}/{'' if mount.replaces_own_prefix else own}"
                for parent, mount in self._parents.get(router, ())
                if parent != router
                for outer in self._of(parent)
            }
            self._found[router] = sorted(mounted)[:_MAX_PREFIXES] or [own]
        return self._found[router]

    def _router(self, path: str, reference: str) -> Router:
        imported, _, name = reference.rpartition("#")
        if not imported:
            return _module_of(path), name
        module = self._imported(path, imported)
        if name not in self._names.get(module, ()) and name != DEFAULT_EXPORT:
            # A package often passes on a name from one of its own modules.
            holders = [
                other for other, names in self._names.items() if name in names and other.startswith(f"{module}/")
            ]
            return holders[0] if len(holders) == 1 else module, name
        return module, name

    def _imported(self, path: str, imported: str) -> str:
        if imported.startswith("."):
            return _without_index(posixpath.normpath(posixpath.join(posixpath.dirname(path), imported)))
        wanted = _without_index(imported.lstrip("@~/"))
        # An import leaves out the source root, or adds a Go module's name.
        candidates = [
            module
            for module in self._modules.get(posixpath.basename(wanted), ())
            if f"/{module}".endswith(f"/{wanted}") or wanted.endswith(f"/{module}")
        ]
        return max(candidates, key=lambda module: len(posixpath.commonpath([module, path])), default=wanted)


def _module_of(path: str) -> str:
    file = PurePosixPath(path)
    return str(file.parent) if file.suffix == ".go" else _without_index(str(file.with_suffix("")))


def _without_index(module: str) -> str:
    module = module.removesuffix(".js").removesuffix(".mjs").removesuffix(".cjs").removesuffix(".ts")
    folder, name = posixpath.split(module)
    return (folder or ".") if name in ("index", "__init__") else module


def collect(files: Files) -> list[Api]:
    findings = dict(_read(files))
    if not any(found.mentions for found in findings.values()):
        return []
    folders = {posixpath.dirname(path) for path in files.named(*_PROJECT_FILES)}
    projects = {path: _project_of(path, folders) for path in findings}
    apis = _qualify_services(list(_with_prefixes(findings, projects)))
    servers = {projects[path] for path, found in findings.items() if found.starts_graphql_server}
    apis = [
        api._replace(role="serves") if api[:2] == ("declares", "graphql") and api.project in servers else api
        for api in apis
        if not findings[api.file].is_generated
    ]
    copies = _copied_documents(files.repo, apis)
    return [api for api in apis if api.file not in copies]


def _read(files: Files) -> Iterator[tuple[str, Findings]]:
    for language, patterns in SOURCES.items():
        for path in filter(_is_product, files.named(*patterns)):
            if found := files.parse(path, read_source, language, limit=SOURCE_BYTES, quiet=True):
                yield path, found
    for parser, patterns in DOCUMENTS.items():
        for path in filter(_is_product, files.named(*patterns)):
            is_worth_reading = parser is not read_openapi or _MAY_BE_OPENAPI.search(path)
            if is_worth_reading and (found := files.parse(path, parser, limit=DOCUMENT_BYTES)):
                yield path, found


def _is_product(path: str) -> bool:
    return role_of(path) is Role.PROJECT and not _NOT_PRODUCT_CODE.search(path)


def _project_of(path: str, folders: set[str]) -> str:
    folder = posixpath.dirname(path)
    while folder and folder not in folders:
        folder = posixpath.dirname(folder)
    return f"/{folder}".removesuffix("/src")[1:] or "."


def _with_prefixes(findings: Mapping[str, Findings], projects: Mapping[str, str]) -> Iterator[Api]:
    prefixes = Prefixes(findings)
    for path, found in findings.items():
        for mention in found.mentions:
            names = [mention.name]
            if mention.router:
                method, _, route = mention.name.partition(" ")
                names = [endpoint(method, prefix + route) for prefix in prefixes.of(path, mention.router)]
            for name in dict.fromkeys(names):
                place = (projects[path], path, mention.line)
                yield Api(mention.role, mention.protocol, name, *place, mention.host, mention.title)


def _qualify_services(apis: list[Api]) -> list[Api]:
    """Code names a gRPC service without its package. The project's documents supply that, or else the repo's."""
    declared: dict[tuple[str | None, str], set[str]] = defaultdict(set)
    for api in apis:
        if api[:2] == ("declares", "grpc"):
            for project in (api.project, None):
                declared[project, api.name.rpartition(".")[2]].add(api.name)

    def qualified(api: Api) -> Api:
        names = declared.get((api.project, api.name)) or declared.get((None, api.name)) or ()
        return api._replace(name=min(names)) if len(names) == 1 else api

    return [qualified(api) if api.protocol == "grpc" and api.role != "declares" else api for api in apis]


def _copied_documents(repo: str, apis: list[Api]) -> set[str]:
    """A document stands in for a server whose code is not understood, unless its project shows otherwise.

    A project that calls what a document declares holds a client's copy. One that implements some services of a
    .proto does not offer the others.
    """
    declared = [api for api in apis if api.role == "declares" and not (api.title and is_own_document(repo, api))]
    documents = Matcher({repo: declared})
    uses = (api for api in apis if api.role == "calls" or api[:2] == ("serves", "grpc"))
    return {offer.api.file for use in uses for offer in documents.offers_for(use) if offer.api.project == use.project}


def link(collected: Mapping[str, Sequence[Api]]) -> Iterator[Edge]:
    matcher = Matcher(collected)
    for repo, apis in collected.items():
        yield from (match.edge(repo) for match in matcher.matches(repo, apis))
