"""The rules by which gateways and proxies forward a path to a service."""

import re
from collections.abc import Callable, Iterator

from polyharness_graph.apis.findings import Mention
from polyharness_graph.apis.holes import from_placeholders
from polyharness_graph.apis.settings import Section, Setting
from polyharness_graph.apis.urls import ANY_METHOD, as_url
from polyharness_graph.formats.text import Lines

_WILDCARD = re.compile(
    r"/?(?:[*(\[$]|\.[*+]|:\w+[*+]|\{\*|\{(?:everything|catch\w*|url|path|all|any|rest)\}).*", re.IGNORECASE
)
_NGINX = re.compile(
    r"\blocation\s+(?:[=~^*]+\s*)?\"?(?P<location>[^\s{\"]+)|\b(?:proxy|grpc|uwsgi)_pass\s+(?P<target>[^\s;]+)"
    r"|\brewrite\s+\S+\s+(?P<rewrite>/[^\s;]*)"
)
_ONE_LINE_RULES = re.compile(
    r"(?im)^[ \t]*(?:(?P<replaces>ProxyPass)\s+\"?(?P<path>/[^\s\"]*)\"?"
    r"|reverse_proxy(?:\s+(?P<prefix>/\S*))?|server\s+[\w-]+(?=\s+[\w.-]+:\d))"
    r"\s+\"?(?P<target>[\w{$][^\s\"]*)"
)


def forward(path: str, target: str, line: int, *, replaces: bool = False, to: str | None = None) -> Mention:
    """The path goes on as it is, unless the target's own path `replaces` its prefix, or `to` does."""
    prefix = _prefix(path)
    target = as_url(target)
    origin = found[0] if (found := re.match(r".*?//(?:\{[^{}]*\}|[^/])*", target)) else target
    rest = _prefix(target[len(origin) :])
    new = _prefix(to) if to is not None else rest if replaces else f"{rest}/{prefix}"
    return Mention("forwards", "http", prefix, line, origin, value=new)


def read_server_config(text: str) -> Iterator[Mention]:
    """nginx, and the one-line rules of Apache, Caddy and HAProxy."""
    text = re.sub(r"(?m)(?:^|\s)#.*", lambda comment: comment[0][:1].replace("#", ""), text)
    lines = Lines(text)
    upstreams = dict(re.findall(r"\bupstream\s+(\S+)\s*\{(?:[^{}]|\{\w+\})*?\bserver\s+([^\s;]+)", text))
    variables = dict(re.findall(r"\bset\s+\$(\w+)\s+[\"']?([^\s;\"']+)", text))
    location, rewritten = "/", None
    for found in _NGINX.finditer(text):
        if found["location"]:
            location, rewritten = found["location"], None
        elif found["rewrite"]:
            rewritten = found["rewrite"]
        else:
            target = re.sub(r"\$([a-z_]\w*)", lambda name: variables.get(name[1], name[0]), found["target"])
            target = re.sub(r"(?<=//)[\w.-]+(?![^/])", lambda name: upstreams.get(name[0], name[0]), as_url(target))
            target = from_placeholders(re.sub(r"\$([A-Z_]+)", r"${\1}", target))
            has_path = re.search(r"//[^/]+/", target) is not None
            yield forward(location, target, lines.at(found.start()), replaces=has_path, to=rewritten)
    for found in _ONE_LINE_RULES.finditer(text):
        path = found["path"] or found["prefix"] or "/"
        yield forward(
            path, from_placeholders(found["target"]), lines.at(found.start()), replaces=bool(found["replaces"])
        )


def read(root: Section) -> Iterator[Mention]:
    """Each gateway's rule is known by a key that it has."""
    for path, section in _sections(root, ()):
        for key, reader in _RULES:
            if key in section:
                yield from reader(_Rule(path, section, root))


class _Rule:
    def __init__(self, path: tuple[str, ...], section: Section, root: Section) -> None:
        self.path, self.section, self.root = path, section, root

    def leaves(self, keys: str) -> list[Setting]:
        return _leaves(self.section, keys)

    def text(self, *keys: str) -> str | None:
        return next((leaf.text for one in keys for leaf in self.leaves(one)), None)

    def to(self, path: str | None, target: list[Setting], *, new: str | None = None) -> Iterator[Mention]:
        for leaf in target[:1]:
            yield forward(path or "/", leaf.template, leaf.line, to=new)


def _spring(rule: _Rule) -> Iterator[Mention]:
    if "gateway" not in rule.path:
        return
    predicates, filters = (" ".join(leaf.text for leaf in rule.leaves(key)) for key in ("predicates", "filters"))
    strip = re.search(r"StripPrefix\W+(\d)", filters)
    rewrite = re.search(r"(?:RewritePath\W+?(/[^,]*),\s*|SetPath=)(\S+)", filters)
    added = re.search(r"PrefixPath=(\S+)", filters)
    for path in re.findall(r"(?<![\w*])/[^\s,]*", predicates) or ["/"]:
        new = "/".join(_prefix(path).split("/")[1 + int(strip[1] if strip else 0) :])
        if rewrite:
            new = _prefix(rewrite[2]) + _prefix(path).removeprefix(_prefix(rewrite[1] or path))
        yield from rule.to(path, rule.leaves("uri"), new=f"{added[1] if added else ''}/{new}")


def _zuul(rule: _Rule) -> Iterator[Mention]:
    prefix = rule.text("zuul.prefix") or ""
    routes = rule.section["zuul"].get("routes") if isinstance(rule.section["zuul"], dict) else None
    for name, route in routes.items() if isinstance(routes, dict) else ():
        one = _Rule((), route if isinstance(route, dict) else {"path": route}, rule.root)
        path = one.text("path") or f"/{name}"
        named = [leaf._replace(text=name) for leaf in one.leaves("")]
        target = one.leaves("serviceid") or one.leaves("url") or named
        yield from one.to(prefix + path, target, new=path if one.text("stripprefix") == "false" else "")


def _ocelot(rule: _Rule) -> Iterator[Mention]:
    port = rule.text("downstreamhostandports.0.port", "downstreamport")
    hosts = rule.leaves("downstreamhostandports.0.host") or rule.leaves("downstreamhost")
    target = rule.leaves("servicename") or [leaf._replace(text=f"{leaf.text}:{port or 80}") for leaf in hosts]
    yield from rule.to(rule.text("upstreampathtemplate"), target, new=rule.text("downstreampathtemplate"))
    for path in rule.leaves("downstreampathtemplate") if target else ():
        # A rule for one endpoint is a call to it.
        for method in [leaf.text for leaf in rule.leaves("upstreamhttpmethod")] or [ANY_METHOD]:
            if not _WILDCARD.search(path.text):
                yield Mention("calls", "http", f"{method} {as_url(target[0].template)}{path.text}", path.line)


def _yarp(rule: _Rule) -> Iterator[Mention]:
    cluster = re.sub("[-_]", "", (rule.text("clusterid") or "").lower())
    addresses = _leaves(rule.root, ".".join((*rule.path[:-2], "clusters", cluster, "destinations")))
    path = rule.text("match.path") or "/"
    transforms = {leaf.path[-1].lower(): leaf.text for leaf in rule.leaves("transforms")}
    kept = transforms.get("pathprefix", "") + path.removeprefix(transforms.get("pathremoveprefix", ""))
    yield from rule.to(path, addresses, new=transforms.get("pathpattern", kept))


def _envoy(rule: _Rule) -> Iterator[Mention]:
    name = rule.text("route.cluster")
    clusters = (_Rule(path, one, rule.root) for path, one in _sections(rule.root, ()) if path[-2:-1] == ("clusters",))
    leaves = (leaf for one in clusters if name and one.text("name") == name for leaf in one.leaves(""))
    addresses = [leaf for leaf in leaves if leaf.path[-1] in ("address", "url")] or rule.leaves("route.cluster")
    yield from rule.to(rule.text("match.prefix", "match.path"), addresses, new=rule.text("route.prefixrewrite"))


def _istio(rule: _Rule) -> Iterator[Mention]:
    for path in rule.leaves("match"):
        if path.path[-2:-1] == ("uri",):
            yield from rule.to(path.text, rule.leaves("route.0.destination.host"), new=rule.text("rewrite.uri"))


def _ingress(rule: _Rule) -> Iterator[Mention]:
    rewrite = next((leaf.text for leaf in _leaves(rule.root, "metadata") if leaf.key.endswith("rewrite-target")), None)
    path = (rule.text("path") or "/").replace("/?(", "/(")
    yield from rule.to(path, rule.leaves("backend.service.name") or rule.leaves("backend.servicename"), new=rewrite)


def _http_route(rule: _Rule) -> Iterator[Mention]:
    new = rule.text("filters.0.urlrewrite.path.replaceprefixmatch")
    yield from rule.to(rule.text("matches.0.path.value"), rule.leaves("backendrefs.0.name"), new=new)


def _kong(rule: _Rule) -> Iterator[Mention]:
    if rule.path[-2:-1] == ("services",):
        for path in (leaf for leaf in rule.leaves("routes") if "paths" in leaf.path):
            new = None if rule.text("routes.0.strippath") == "false" else ""
            yield from rule.to(path.text, rule.leaves("url") or rule.leaves("host"), new=new)


def _krakend(rule: _Rule) -> Iterator[Mention]:
    yield from rule.to(rule.text("endpoint"), rule.leaves("backend.0.host"), new=rule.text("backend.0.urlpattern"))


def _dev_server(rule: _Rule) -> Iterator[Mention]:
    path = rule.text("context") or (rule.path[-1] if rule.path else "")
    if path.startswith("/"):
        yield from rule.to(path, rule.leaves("target"), new=rule.text("pathrewrite"))


_RULES: tuple[tuple[str, Callable[[_Rule], Iterator[Mention]]], ...] = (
    ("uri", _spring),
    ("zuul", _zuul),
    ("downstreampathtemplate", _ocelot),
    ("clusterid", _yarp),
    ("route", _envoy),
    ("route", _istio),
    ("backend", _ingress),
    ("backendrefs", _http_route),
    ("routes", _kong),
    ("endpoint", _krakend),
    ("target", _dev_server),
)


def _prefix(path: str) -> str:
    """What a pattern starts with."""
    return "/" + _WILDCARD.sub("", path.lstrip("^~")).strip("/") if path.strip("/") else ""


def _sections(section: Section, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Section]]:
    yield path, section
    for key, inner in section.items():
        if isinstance(inner, dict):
            yield from _sections(inner, (*path, key))


def _leaves(section: Section | Setting, keys: str) -> list[Setting]:
    for key in filter(None, keys.split(".")):
        section = section.get(key, {}) if isinstance(section, dict) else {}
    return (
        [leaf for inner in section.values() for leaf in _leaves(inner, "")] if isinstance(section, dict) else [section]
    )
