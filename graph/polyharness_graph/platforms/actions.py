"""The actions and reusable workflows that a repo uses and offers."""

import posixpath
import re
from collections.abc import Iterator

from polyharness_graph.files import Files
from polyharness_graph.formats.text import line_of
from polyharness_graph.model import Consumes, Produces
from polyharness_graph.platforms import images
from polyharness_graph.platforms.remotes import hosted_name
from polyharness_graph.platforms.workflows import is_action, workflows

ECOSYSTEM = "actions"
_REFERENCE = re.compile(r"(?:https?://[^/]+/)?(?P<name>\w[\w.-]*/[^@\s]+?)/?@(?P<ref>\S+)")


def read(files: Files) -> Iterator[Consumes | Produces]:
    own_name = hosted_name(files.repo, files.url)
    for path, workflow in workflows(files):
        if workflow.is_reusable:
            place = posixpath.dirname(path) if is_action(path) else path
            yield Produces(files.repo, path, 1, ECOSYSTEM, f"{own_name}/{place.lower()}".rstrip("/"))
        for uses, version in workflow.uses:
            if action := _REFERENCE.fullmatch(uses):
                name, locked = action["name"].lower(), (version,) if version else ()
                yield Consumes(files.repo, path, line_of(uses), ECOSYSTEM, name, action["ref"], "build", locked=locked)
        for image in [*workflow.runs_images, *(uses for uses, _ in workflow.uses if uses.startswith("docker://"))]:
            reference = images.expand(image.removeprefix("docker://"), workflow.variables)
            if not reference.startswith("$"):  # Usually a matrix.
                yield from images.used(files, path, line_of(image), reference, "build")
