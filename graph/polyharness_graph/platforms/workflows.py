"""GitHub workflows and action definitions, which Gitea and Forgejo share."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from polyharness_graph.files import Files
from polyharness_graph.formats.text import Located, array, line_of, string, table
from polyharness_graph.formats.yaml import load_yaml

_WORKFLOW = re.compile(r"\.(?:github|gitea|forgejo)/workflows/[^/]+")
_VERSION_COMMENT = re.compile(r"#\s*(?:\S+[=@])?(v?\d+(?:\.\d+)*(?:-[\w.]+)?)(?:\s|$)")
_TAG_IN_COMMAND = re.compile(r"""\bdocker\b.*?(?:\spush|\sbuild\b.*?\s(?:-t|--tag))[ =]+["']?([^\s"'-][^\s"']*)""")
_EXPRESSION = re.compile(r"\$\{\{\s*(?:env\.(\w+)|github\.(repository(?:_owner)?)|.*?)\s*\}\}")
_IMAGE_INPUTS = {"docker/build-push-action": "tags", "docker/metadata-action": "images"}


@dataclass
class Workflow:
    """Expressions are rewritten as shell variables: `${{ github.repository }}` becomes `${GITHUB_REPOSITORY}`."""

    is_reusable: bool = False
    uses: list[tuple[str, str | None]] = field(default_factory=list)
    """Each reference, with the version that a comment gives for it."""
    runs_images: list[str] = field(default_factory=list)
    builds_images: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def workflows(files: Files) -> Iterator[tuple[str, Workflow]]:
    for path in files.named("*.yml", "*.yaml"):
        if (_WORKFLOW.fullmatch(path) or is_action(path)) and (workflow := files.parse(path, parse)):
            yield path, workflow


def is_action(path: str) -> bool:
    return path.rpartition("/")[2].lower() in ("action.yml", "action.yaml") and not _WORKFLOW.fullmatch(path)


def parse(text: str) -> Workflow:
    document, lines = table(load_yaml(text)), text.split("\n")
    triggers = document.get("on") or ()
    workflow = Workflow("runs" in document or "workflow_call" in triggers)
    jobs = [job for job in (*table(document, "jobs").values(), document.get("runs")) if isinstance(job, dict)]
    steps = [step for job in jobs for step in array(job, "steps") if isinstance(step, dict)]
    for holder in (document, *jobs, *steps):
        if isinstance(variables := holder.get("env"), dict):
            workflow.variables |= {
                name: _as_shell(value) for name, value in variables.items() if isinstance(value, str)
            }
        if uses := string(holder, "uses"):
            comment = _VERSION_COMMENT.search(lines[(line_of(uses) or 1) - 1])
            workflow.uses.append((uses, comment[1] if comment else None))
    workflow.runs_images = [_as_shell(image) for job in jobs for image in _containers(job) if image]
    workflow.builds_images = [image for step in steps for image in _built_by(step)]
    return workflow


def _containers(job: dict[str, Any]) -> Iterator[str | None]:
    yield string(job, "container") or string(job, "container", "image")
    if isinstance(services := job.get("services"), dict):
        yield from (string(service, "image") for service in services.values())
    if (image := string(job, "image")) and image.startswith("docker://"):
        yield image


def _built_by(step: dict[str, Any]) -> Iterator[str]:
    listing = _IMAGE_INPUTS.get((string(step, "uses") or "").partition("@")[0])
    if listing and (listed := string(step, "with", listing)):
        names = (name.removeprefix("name=") for name in re.split(r"[,\s]+", _as_shell(listed)))
        yield from (Located.at(name, line_of(listed) or 1) for name in names)
    elif script := string(step, "run"):
        commands = _as_shell(script).replace("\\\n", " ")
        yield from (Located.at(name, line_of(script) or 1) for name in _TAG_IN_COMMAND.findall(commands))


def _as_shell(text: str) -> str:
    def variable(found: re.Match[str]) -> str:
        return "${" + (found[1] or (f"GITHUB_{found[2].upper()}" if found[2] else "EXPRESSION")) + "}"

    return Located.at(_EXPRESSION.sub(variable, text), line_of(text) or 1)
