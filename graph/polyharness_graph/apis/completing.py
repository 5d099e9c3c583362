"""From a file's mentions to a repo's APIs: holes are filled, routes get their prefixes and requests their base URLs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from polyharness_graph.apis.findings import WHOLE_APP, Api, BaseUrl, Findings, Mention, Use
from polyharness_graph.apis.holes import HOLE, NAMED_HOLE, names_in, plain, setting
from polyharness_graph.apis.names import is_address, public_domain
from polyharness_graph.apis.prefixes import Prefixes
from polyharness_graph.apis.topics import topic_name
from polyharness_graph.apis.urls import as_url, endpoint, request_path, route_path, split_url
from polyharness_graph.apis.values import Values
from polyharness_graph.layout import is_development

_APP_PREFIXES = ("server.servlet.context-path", "server.context-path", "spring.webflux.base-path")
_DAPR = re.compile(r"/v1\.0/(?:invoke/(?P<app>[^/]+)/method(?P<path>/.*)|publish/[^/]+/(?P<topic>.+))")
_STATIC_FILE = re.compile(r"\.(?:html?|css|js|png|jpe?g|svg|ico|md)$")
_BARE_HOST = re.compile(r"(?i)(?:\{=[^{}]*\})*\{=[^{}]*(?:host|hostname|addr)\}(?:\{=[^{}]*\})*[a-z][\w.-]+")


class Completion:
    def __init__(self, findings: Mapping[str, Findings], projects: Mapping[str, str]) -> None:
        self._findings = findings
        self._projects = projects
        self._values = Values(findings, projects)
        self._prefixes = Prefixes(findings, self._path)
        self._bases: dict[str, list[tuple[str, BaseUrl]]] = defaultdict(list)
        self._app_prefixes: dict[str, str] = {}
        self._used = _used([use for found in findings.values() for use in found.uses])
        for path, found in findings.items():
            self._bases[projects[path]] += [(path, base) for base in found.bases if base.is_shared]
            prefixes = [mount.prefix for mount in found.mounts if mount.child == WHOLE_APP]
            for prefix in prefixes + [value.text for value in found.values if value.name in _APP_PREFIXES]:
                self._app_prefixes[projects[path]] = self._path(prefix, path)

    def apis(self) -> Iterator[Api]:
        for path, found in self._findings.items():
            for mention in found.mentions:
                owner = plain(self._values.fill(mention.owner, path))
                api = Api(*mention[:3], self._projects[path], path, mention.line, mention.host, mention.title)
                yield from self._complete(api._replace(owner=owner), mention)

    def _complete(self, api: Api, mention: Mention) -> Iterator[Api]:
        def fill(template: str) -> str:
            return self._values.fill(template, api.file)

        match api.role, api.protocol:
            case _, "queue":
                yield from self._topics(api, fill(api.name), fill(api.host), fill(mention.value))
            case "calls", "http":
                yield from self._request(api, mention)
            case "calls", "service" if not api.name:
                yield api._replace(name=api.title)
            case "calls", "service" if not mention.holder or mention.holder in self._used:
                yield from _address(api, fill(api.name))
            case "forwards", _:
                yield self._forward(api, mention.value)
            case "names", _ if not HOLE.search(name := plain(fill(api.name))):
                yield api._replace(name=name)
            case "sets", _ if not HOLE.fullmatch(value := plain(fill(mention.value))):
                yield api._replace(value=NAMED_HOLE.sub("{}", value))
            case _, "http" if mention.router:
                method, _, route = api.name.partition(" ")
                outermost, route = self._app_prefixes.get(api.project, ""), self._path(route, api.file)
                for prefix in self._prefixes.of(api.file, mention.router):
                    yield api._replace(name=endpoint(method, f"{outermost}/{prefix}/{route}"))
            case _ if api.protocol != "service":
                yield api

    def _path(self, template: str, file: str) -> str:
        return route_path(self._values.fill(template, file))

    def _forward(self, api: Api, new_prefix: str) -> Api:
        host, rest, via = split_url(self._values.fill(api.host, api.file))
        new_prefix = endpoint("", f"{rest}/{new_prefix}").strip()
        if dapr := _DAPR.search(f"{new_prefix}/"):
            host, via, new_prefix = dapr["app"] or "", "", dapr["path"] or ""
        return api._replace(name=endpoint("ANY", self._path(api.name, api.file)), host=host, via=via, value=new_prefix)

    def _request(self, api: Api, mention: Mention) -> Iterator[Api]:
        method, _, written = api.name.partition(" ")
        url = self._values.fill(written, api.file)
        host, path, via = split_url(url)
        if not host and mention.client and (base := self._base(api, mention.client)):
            host, prefix, via = split_url(base)
            has_prefix = re.match(rf"{re.escape(prefix.rstrip('/'))}(?:[/?#]|$)", f"/{path.lstrip('/')}")
            path = path if has_prefix else f"{prefix}/{path}"
        path = request_path(path)
        if dapr := _DAPR.search(path):
            if dapr["topic"]:
                yield from self._topics(api._replace(role="serves", protocol="queue", title=""), dapr["topic"], "", "")
                return
            host, path, via = dapr["app"], dapr["path"], ""
        is_path = "/" in path or (host and re.fullmatch(r"[\w-]+", path) and not host.startswith("{"))
        if is_path and " " not in HOLE.sub("", path) and not _STATIC_FILE.search(path) and not path.startswith("."):
            yield api._replace(name=endpoint(method, path), host=host, via=via)
        elif host and not path:
            yield from _address(api._replace(protocol="service", title=""), url)

    def _base(self, api: Api, clients: tuple[str, ...]) -> str | None:
        """The base URL that goes by one of the client's names, or else the only one of its file or its project."""
        own = [(api.file, base) for base in self._findings[api.file].bases]
        shared = self._bases[api.project]
        named = ([one for one in bases if name in one[1].clients] for bases in (own, shared) for name in clients)
        for candidates in (*named, own, shared):
            urls = {plain(url): url for url in (self._values.fill(base.text, file) for file, base in candidates)}
            if len(urls) == 1:
                return urls.popitem()[1]
        return None

    def _topics(self, api: Api, names: str, exchange: str, queue: str) -> Iterator[Api]:
        exchange = topic_name(exchange)
        if api.role == "binds":
            key, queue = topic_name(names), topic_name(queue)
            if (key or not plain(names)) and (key or exchange):
                yield api._replace(name=key, host=exchange, value=queue)
            return
        for written in re.split(r",(?![^{]*\})", names):
            # Spring Cloud Stream's code names a binding, and its settings give that a destination.
            bound = self._values.fill(setting(f"spring.cloud.stream.bindings.{plain(written)}.destination"), api.file)
            written = written if HOLE.fullmatch(bound) or not api.is_in_source else bound
            via = " ".join(name[1:] for name in names_in(written) if name[:1] in ("$", "@"))
            is_key_known = bool(topic_name(written)) or not plain(written) or api.role == "serves"
            if (name := topic_name(written) or (exchange if is_key_known else "")) or (via and not exchange):
                yield api._replace(name=name, host=exchange, via=via, value=queue)


def _used(uses: list[Use]) -> set[str]:
    """A list of every service's address is often copied into each, which then uses one or two of them."""
    used = {""}
    while more := {use.name for use in uses if use.holder in used} - used:
        used |= more
    return used


def _address(api: Api, url: str) -> Iterator[Api]:
    host, _, via = split_url(as_url(url) if _BARE_HOST.fullmatch(url) else url)
    is_only_a_name = host.endswith("}") or public_domain(host)
    has_name = any(api.is_in_source or is_address(name) for name in via.split())
    if host and (has_name or not is_only_a_name) and (api.is_in_source or not is_development(api.file)):
        yield api._replace(name=host, host=host, via=via)
