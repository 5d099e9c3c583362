"""Compose, Kubernetes and Helm: the names under which services run, and the variables that they are given."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from polyharness_graph.apis import gateways, settings
from polyharness_graph.apis.findings import EVERYONE, NOBODY, Finding, Mention, Value
from polyharness_graph.apis.holes import from_placeholders
from polyharness_graph.apis.settings import Setting, flatten, nested
from polyharness_graph.formats.text import line_of, string

CHART = "{chart}"
"""Stands for the name of the chart that holds the file."""
_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicationController", "Rollout", "CronJob", "Pod")
_APP_LABELS = ("app", "name", "service", "app.kubernetes.io/name", "io.kompose.service")
_VARIABLES = re.compile(r"(?i)(?:extra)?env(?:ironment|s|vars|variables)?|config(?:map)?")


def read_compose(document: dict[str, Any]) -> Iterator[Finding]:
    services = {name: one for name, one in document["services"].items() if isinstance(one, dict)}
    variables = {name: _below(flatten({"env": one.get("environment")}), 1) for name, one in services.items()}
    # What an anchor gives to many services says nothing of any one.
    uses = Counter(setting.line for own in variables.values() for setting in {one.line: one for one in own}.values())
    for name, service in services.items():
        context = string(service, "build") or string(service, "build", "context")
        folder = posixpath.dirname(string(service, "build", "dockerfile") or "")
        built = posixpath.join(context or ".", folder) if "build" in service else ""
        owner = _owner(built and f"./{built}", _image_name(string(service, "image")), name)
        line = line_of(name) or 1
        ports = (re.match(r"(?:[\d.]+:(?=\d+:))?(\d+):", one.text) for one in flatten({"ports": service.get("ports")}))
        aliases = [name, string(service, "container_name"), string(service, "hostname")]
        for alias in filter(None, [*aliases, *(f":{port[1]}" for port in ports if port)]):
            yield Mention("names", "service", from_placeholders(alias), line, owner=owner)
        for setting in variables[name]:
            found = settings.read([setting], owner)
            yield from (one for one in found if uses[setting.line] == 1 or one[0] == "sets")


def read_manifest(document: dict[str, Any]) -> Iterator[Finding]:
    kind, name = document["kind"], from_placeholders(string(document, "metadata", "name") or "")
    flat, line = list(flatten(document)), line_of(document["kind"]) or 1
    if kind in _WORKLOADS or (kind == "Service" and "knative" in document["apiVersion"]):
        images = [_image_name(one.text) for one in flat if one.path[-3:] == ("containers", "0", "image")]
        labels = [one.template for one in flat if "labels" in one.path and _after(one, "labels") in _APP_LABELS]
        owner = _owner(*images, name, *labels, CHART)
        ids = [one.text for one in flat if one.path[-1] == "dapr.io/app-id"]
        yield from (Mention("names", "service", alias, line, owner=owner) for alias in {name, *labels, *ids})
        variables = [one._replace(path=one.path[one.path.index("env") + 1 :]) for one in flat if "env" in one.path[:-1]]
        yield from settings.read(variables, owner)
    elif kind == "Service":
        selected = [one.template for one in flat if "selector" in one.path and _after(one, "selector") in _APP_LABELS]
        yield Mention("names", "service", name, line, owner=_owner(*selected, CHART))
    elif kind == "ConfigMap":
        data = _below(flatten({"data": document.get("data")}), 1)
        yield from (one for one in settings.read(data) if isinstance(one, Value))
        yield from settings.read(data, _owner(re.sub(r"-(?:config-?map|cm|env|vars)$", "", name), CHART, EVERYONE))
        for embedded in (one for one in data if "\n" in one.text):
            for rule in gateways.read_server_config(embedded.text):
                yield rule._replace(line=embedded.line + rule.line, owner=_owner(name, NOBODY))
    elif kind == "Subscription" and (topic := string(document, "spec", "topic")):
        scopes = flatten({"scopes": document.get("scopes")})
        yield from (Mention("calls", "queue", str(topic), line_of(topic) or 1, owner=one.text) for one in scopes)
    else:
        yield from (rule._replace(owner=NOBODY) for rule in gateways.read(nested(flat)))


def read_chart_values(document: dict[str, Any]) -> Iterator[Finding]:
    """A chart has no fixed shape, but its variables stand under a key such as `env`, below their service's name."""
    flat = list(flatten(document))
    yield from (one for one in settings.read(flat) if isinstance(one, Value))
    for setting in flat:
        if (
            place := next((at for at, key in enumerate(setting.path[:-1]) if _VARIABLES.fullmatch(key)), None)
        ) is not None:
            above = setting.path[:place][::-1]
            image = string(document, *setting.path[:place], "image", "repository")
            owner = EVERYONE if "global" in above else _owner(_image_name(image), *above, "" if above else CHART)
            yield from settings.read([setting._replace(path=setting.path[place + 1 :])], owner)


def without_template(text: str) -> str:
    """A Helm template as plain YAML, with its values as placeholders. Its lines stay where they are."""
    text = re.sub(r"(?m)^[ \t]*\{\{[^\n]*\}\}[ \t]*$", "", text)
    text = re.sub(r"\{\{-?\s*\$?\.Values\.([\w.]+)[^}]*\}\}", r"${\1}", text)
    return re.sub(r"\{\{[^}]*\}\}", "${release}", re.sub(r"\{\{[^}]*Release\.Name[^}]*\}\}-", "", text))


def _owner(*names: str | None) -> str:
    return " ".join(dict.fromkeys(filter(None, names)))


def _image_name(image: str | None) -> str:
    name = re.sub(r"(?<=[\w}]):[^/]*$|@.*", "", image or "").rpartition("/")[2]
    return re.sub(r"^\$\{[^}]*\}-?(?=\w)", "", name) if not name.endswith("}") else from_placeholders(name)


def _below(found: Iterator[Setting], depth: int) -> list[Setting]:
    return [one._replace(path=one.path[depth:]) for one in found if len(one.path) > depth]


def _after(setting: Setting, key: str) -> str:
    return ".".join(part for part in setting.path[setting.path.index(key) + 1 :] if part != "matchLabels")
