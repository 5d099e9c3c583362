"""Which files of a repo are read, and what their places add to what they say."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from polyharness_graph.apis import parsers
from polyharness_graph.apis.deployments import CHART
from polyharness_graph.apis.findings import DEFAULT_EXPORT, EVERYONE, OWN_PROJECT, Findings, Mention, Mount
from polyharness_graph.apis.frameworks import FILE_PREFIXES, FILE_ROUTES
from polyharness_graph.apis.grammars import GRAMMARS
from polyharness_graph.ecosystems.registry import DEFINITIONS
from polyharness_graph.files import Files, folder_from_root
from polyharness_graph.layout import Role, role_of

SOURCE_BYTES = 1_000_000
DOCUMENT_BYTES = 20_000_000
RUNNABLE = ("dockerfile", "dockerfile.*", "*.dockerfile", "containerfile", "procfile")
_PROJECT_FILES = (
    *(glob for one in DEFINITIONS for glob in one.project_files),
    *("build.sbt", "dockerfile"),
)
_NOT_PRODUCT_CODE = re.compile(
    r"(?:^|/)(?:test_[^/]*|conftest\.py|tests\.py)$"
    r"|(?:_test|_spec|[.-]test|[.-]spec|\.stories|\.cy|\.min|\.d|Tests?)\.\w+$"
    r"|(?:^|/)(?:dist|mocks?|docs_src|cypress|benchmarks?|\.github|[Mm]igrations|[\w.]*[.a-z]Tests?|[\w-]+-tests?)/"
    r"|(?:^|/)(?:wwwroot|static|public|assets|webapp)/(?:.*/)?(?:libs?/|plugins/|(?:jquery|bootstrap|angular)[^/]*$)"
)
_NAMES = re.compile(r"\{[@$]([^{}|]*)")
_MAY_BE_DOCUMENT = re.compile(r"api|swagger|spec|oas|contract|schema", re.IGNORECASE)
_IS_SETTINGS = re.compile(
    r"(?i)application|bootstrap|conf|settings|(?<![a-z])env|(?:^|/)etc/|envoy|kong|traefik|gateway|serverless|ocelot|proxy"
    r"|krakend"
)
_NO_SETTINGS = re.compile(r"(?i)[tj]sconfig|lint|prometheus|grafana|otel|collector|i18n|locale|lock|schema|messages")
_UNREAD = {
    "Elixir": "ex", "Erlang": "erl", "Scala": "scala", "Groovy": "groovy", "Clojure": "clj", "Swift": "swift",
    "Dart": "dart", "F#": "fs", "Visual Basic": "vb", "Haskell": "hs", "Lua": "lua", "C++": "cc cpp cxx", "C": "c",
    "Perl": "pl pm", "OCaml": "ml", "Crystal": "cr", "Zig": "zig", "Nim": "nim", "R": "r", "Julia": "jl",
}  # fmt: skip
_SIGNS_OF_A_SERVICE = (*RUNNABLE, "router.ex", "main.dart", "routes", "routes.swift")


class Projects:
    """A service is the nearest folder with a manifest or a Dockerfile."""

    def __init__(self, files: Files) -> None:
        self._folders = {posixpath.dirname(path) for path in files.named(*_PROJECT_FILES)}

    def of(self, path: str) -> str:
        folder = posixpath.dirname(path)
        while folder and folder not in self._folders:
            folder = posixpath.dirname(folder)
        return f"/{folder}".removesuffix("/src")[1:] or "."


def gather(files: Files) -> dict[str, Findings]:
    found = dict(_configuration(files)) | dict(_documents(files)) | dict(_sources(files))
    for path in products(files, *RUNNABLE):
        known = found.get(path, Findings())
        found[path] = replace(known, mentions=[Mention("names", "service", "", 1), *known.mentions])
    return _with_constants(files, found)


def _with_constants(files: Files, found: dict[str, Findings]) -> dict[str, Findings]:
    """Parses the files that may fill a hole, and then those that may fill the holes in these."""
    languages = {glob[1:]: language for language, globs in parsers.SOURCES.items() for glob in globs}
    rows = [row for one in found.values() for row in (*one.mentions, *one.mounts, *one.bases)]
    if not rows:
        return found
    texts = [text for row in rows for text in row if isinstance(text, str)]
    texts += [value.text for one in found.values() for value in one.values]
    while wanted := {word for text in texts for word in re.findall(r"\w+", " ".join(_NAMES.findall(text)))}:
        endings = {
            name[start:] for name in (word.replace("_", "").lower() for word in wanted) for start in range(len(name))
        }
        texts = []
        for path, one in found.items():
            if any(definition.name_end in endings for definition in one.definitions):
                language = languages[posixpath.splitext(path)[1].lower()]
                values = files.parse(path, parsers.read_constants, language, quiet=True) or []
                found[path] = replace(one, values=values, definitions=[])
                texts += [value.text for value in values]
    return found


def products(files: Files, *patterns: str) -> list[str]:
    paths = files.named(*patterns)
    return [path for path in paths if role_of(path) is Role.PROJECT and not _NOT_PRODUCT_CODE.search(path)]


def report_unread(files: Files, projects: Projects) -> None:
    """A service that is mostly written in a language whose routes and requests are not read."""
    languages = {suffix: language for language, suffixes in _UNREAD.items() for suffix in suffixes.split()}
    unread = products(files, *(f"*.{suffix}" for suffix in languages))
    services = {projects.of(path) for path in products(files, *_SIGNS_OF_A_SERVICE)} if unread else set()
    paths: dict[str, list[str]] = defaultdict(list)
    for path in (path for path in unread if projects.of(path) in services):
        paths[projects.of(path)].append(path)
    readable = (glob for language in GRAMMARS for glob in parsers.SOURCES[language])
    read = Counter(map(projects.of, products(files, *readable) if paths else ()))
    for project, own in paths.items():
        if len(own) > read[project]:
            [(language, _)] = Counter(languages[path.rpartition(".")[2].lower()] for path in own).most_common(1)
            reason = f"a service in {language}, whose routes, requests and topics are not read"
            files.report(project, None, f"{reason}; add its edges in config")


def _sources(files: Files) -> Iterator[tuple[str, Findings]]:
    for language, patterns in parsers.SOURCES.items():
        for path in products(files, *patterns):
            found = files.parse(path, parsers.read_source, language, limit=SOURCE_BYTES, quiet=True)
            if routes := list(_file_routes(files, path)):
                found = replace(found or Findings(), mentions=[*routes, *(found.mentions if found else ())])
            if found and (prefix := FILE_PREFIXES.get("/".join(path.split("/")[-2:]))):
                found = replace(found, mounts=[Mount("", f"#{DEFAULT_EXPORT}", prefix), *found.mounts])
            if found:
                yield path, found


def _file_routes(files: Files, path: str) -> Iterator[Mention]:
    is_possible = "/api/" in path or "/route." in path or "+server." in path
    for place in filter(None, (re.search(pattern, path) for pattern in FILE_ROUTES)) if is_possible else ():
        route, named = re.sub(r"/\([^/]*\)", "", place["path"]), place.groupdict().get("method")
        for method, line in files.parse(path, parsers.read_handlers, quiet=True) or ():
            yield Mention("serves", "http", f"{named or method} {route}", line, router="#@file")


def _documents(files: Files) -> Iterator[tuple[str, Findings]]:
    data = list(filter(_MAY_BE_DOCUMENT.search, products(files, "*.json", "*.yaml", "*.yml")))
    for parser, paths in (
        (parsers.read_proto, products(files, "*.proto")),
        (parsers.read_graphql, products(files, "*.graphql", "*.graphqls", "*.gql")),
        (parsers.read_openapi, data),
        (parsers.read_asyncapi, [path for path in data if re.search("(?i)async|event", path)]),
    ):
        yield from ((path, found) for path in paths if (found := files.parse(path, parser, limit=DOCUMENT_BYTES)))


def _configuration(files: Files) -> Iterator[tuple[str, Findings]]:
    """These are full of templates that only their own tools can read, so one that does not parse is no problem."""
    for path, parser, options in _configuration_files(files):
        if found := files.parse(path, parser, *options, limit=SOURCE_BYTES, quiet=True):
            yield path, _with_owners(files, path, found)


def _configuration_files(files: Files) -> Iterator[tuple[str, Callable[..., Findings | None], tuple[str, ...]]]:
    def is_settings(path: str) -> bool:
        return bool(_IS_SETTINGS.search("/".join(path.split("/")[-2:]))) and not _NO_SETTINGS.search(path)

    for path in products(files, "*.yaml", "*.yml", "*.y*ml.t*mpl*"):
        name = posixpath.basename(path).lower()
        kind = (
            "values"
            if "values" in name
            else "compose"
            if "compose" in name
            else "settings"
            if is_settings(path)
            else ""
        )
        yield path, parsers.read_yaml, (kind,)
    if charts := tuple(posixpath.join(posixpath.dirname(path), "templates/") for path in products(files, "chart.yaml")):
        templates = (path for path in files.tree.blobs if path.startswith(charts) and path.endswith((".yaml", ".yml")))
        yield from ((path, parsers.read_yaml, ("template",)) for path in templates if "/tests/" not in path)
    for parser, paths in (
        (parsers.read_json, filter(is_settings, products(files, "*.json"))),
        (parsers.read_lines, filter(is_settings, products(files, "*.properties", ".env*", "*.env", "*.toml", "*.ini"))),
        (parsers.read_lines, products(files, "*entrypoint*.sh")),
        (parsers.read_dockerfile, products(files, *RUNNABLE)),
        (
            parsers.read_server_config,
            products(files, "*.conf", "*.conf.*", "nginx*.t*mpl*", "caddyfile", "haproxy.cfg"),
        ),
        (parsers.read_package_proxy, products(files, "package.json")),
        (parsers.read_terraform, products(files, "*.tf")),
    ):
        yield from ((path, parser, ()) for path in paths)


def _with_owners(files: Files, path: str, found: Findings) -> Findings:
    chart = next(files.above(path, "Chart.yaml"), None)
    folders = f"{files.repo}/{chart}".split("/")[:-1] if chart else []
    chart_name = next((name for name in reversed(folders) if name not in ("chart", "helm", "deploy")), "")

    def placed(name: str) -> str:
        if not name.startswith("./"):
            return chart_name if name == CHART else name
        folder = folder_from_root(path, name)
        return posixpath.basename(folder) if folder.startswith("..") else f"./{folder}"

    mentions = [
        one._replace(owner=" ".join(filter(None, map(placed, one.owner.split()))) or one.owner)
        for one in found.mentions
    ]
    if owner := _served_for(files, path):
        mentions = [one if one.owner else one._replace(owner=owner) for one in mentions]
        mentions += [Mention("sets", "service", one.name, 1, value=one.text, owner=owner) for one in found.values]
    return replace(found, mentions=mentions)


def _served_for(files: Files, path: str) -> str:
    """A config server keeps a file for each service, named after it, and `application.yml` for all."""
    folder, name = posixpath.split(path)
    stem, _, suffix = name.rpartition(".")
    is_served = re.search(r"resources/[\w-]+|config|^$", folder) or "config" in files.repo.lower()
    if suffix not in ("yml", "yaml", "properties") or not is_served or folder.endswith("resources") or "values" in stem:
        return ""
    if stem.startswith(("application", "bootstrap")):
        return EVERYONE if "config" in f"{files.repo}/{posixpath.dirname(folder)}".lower() else ""
    return f"{stem} {stem.rpartition('-')[0]} {OWN_PROJECT}" if "config" in f"{files.repo}/{folder}".lower() else ""
