"""Helm charts: the charts that they include, and the images that their values name."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from polyharness_graph.files import Files, folder_from_root
from polyharness_graph.formats.text import Located, array, line_of, string, table
from polyharness_graph.formats.yaml import load_yaml
from polyharness_graph.model import Consumes, Produces
from polyharness_graph.platforms import images

ECOSYSTEM = "helm"


class ChartDependency(NamedTuple):
    name: str
    version: str
    repository: str


class Chart(NamedTuple):
    name: str | None
    version: str | None
    app_version: str | None
    dependencies: list[ChartDependency]


def read(files: Files) -> Iterator[Consumes | Produces]:
    for path in files.named("chart.yaml"):
        if not (chart := files.parse(path, parse_chart)):
            continue
        if chart.name:
            is_subchart = "/charts/" in f"/{path}" and files.beside(path, "../../Chart.yaml") is not None
            yield Produces(
                files.repo, path, line_of(chart.name), ECOSYSTEM, str(chart.name), chart.version, is_subchart
            )
        yield from _dependencies(files, path, "Chart.lock")
        if requirements := files.beside(path, "requirements.yaml"):
            yield from _dependencies(files, requirements, "requirements.lock")
        if values := files.beside(path, "values.yaml"):
            for image in files.parse(values, parse_values) or ():
                reference = f"{image}{chart.app_version or 'latest'}" if image.endswith(":") else image
                yield from images.used(files, values, line_of(image), reference)


def parse_chart(text: str) -> Chart:
    """Lockfiles and requirements.yaml list dependencies in the same way."""
    chart = table(load_yaml(text))
    dependencies = [
        ChartDependency(name, string(entry, "version") or "", string(entry, "repository") or "")
        for entry in array(chart, "dependencies")
        if (name := string(entry, "name"))
    ]
    return Chart(string(chart, "name"), string(chart, "version"), string(chart, "appVersion"), dependencies)


def parse_values(text: str) -> list[str]:
    """An image whose tag is left to the chart ends with a colon."""
    return [image for image in _images(load_yaml(text)) if re.match(r"\w[^\s{$]*$", image)]


def _dependencies(files: Files, path: str, lock_name: str) -> Iterator[Consumes]:
    chart, lock_path = files.parse(path, parse_chart), files.beside(path, lock_name)
    lock = files.parse(lock_path, parse_chart) if lock_path else None
    for name, version, repository in chart.dependencies if chart else ():
        locked = tuple(str(entry.version) for entry in (lock.dependencies if lock else ()) if entry.name == name)
        row = (files.repo, path, line_of(name), ECOSYSTEM, str(name), str(version))
        if repository.startswith("file://"):
            folder = folder_from_root(path, repository.removeprefix("file://"))
            yield Consumes(*row, locked=locked, origin="path", location=folder)
        else:
            yield Consumes(*row, locked=locked)


def _images(values: Any) -> Iterator[str]:
    for key, value in values.items() if isinstance(values, dict) else ():
        if not key.lower().endswith("image"):
            yield from _images(value)
        elif name := string(value, "repository"):
            full_name = "/".join(filter(None, (string(value, "registry"), name)))
            yield Located.at(f"{full_name}:{string(value, 'tag') or ''}", line_of(name) or 1)
        elif isinstance(value, str) and ("/" in value or ":" in value):
            yield value
