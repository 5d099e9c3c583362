"""The images that a repo's workflows and Skaffold files build."""

from collections.abc import Iterator

from polyharness_graph.files import Files
from polyharness_graph.formats.text import array, line_of, string
from polyharness_graph.formats.yaml import load_yaml_documents
from polyharness_graph.model import Produces
from polyharness_graph.platforms import images
from polyharness_graph.platforms.remotes import hosted_name
from polyharness_graph.platforms.workflows import workflows

ECOSYSTEM = images.ECOSYSTEM


def read(files: Files) -> Iterator[Produces]:
    built = (image for path, name, line in _names(files) for image in images.built(files, path, line, name))
    yield from {image.package: image for image in reversed(list(built))}.values()


def parse_skaffold(text: str) -> list[str]:
    artifacts = (artifact for config in load_yaml_documents(text) for artifact in array(config, "build", "artifacts"))
    return [image for artifact in artifacts if (image := string(artifact, "image"))]


def _names(files: Files) -> Iterator[tuple[str, str, int | None]]:
    name = hosted_name(files.repo, files.url)
    given = {"GITHUB_REPOSITORY": name, "GITHUB_REPOSITORY_OWNER": name.partition("/")[0]} if "/" in name else {}
    for path, workflow in workflows(files):
        for image in workflow.builds_images:
            yield path, images.expand(image, given | workflow.variables), line_of(image)
    for path in files.named("skaffold.yaml", "skaffold.yml"):
        yield from ((path, image, line_of(image)) for image in files.parse(path, parse_skaffold) or ())
