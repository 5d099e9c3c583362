"""What a repo already says about how it is installed and tested, in its CI files and its Makefile. None of it is run.

A recipe is only read for hints, so a file that cannot be understood gives none.
"""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby, takewhile, zip_longest
from pathlib import Path, PurePosixPath
from typing import Any

from polyharness.base.errors import PolyError
from polyharness.ecosystems.manifests import read_text, read_yaml, strings, table

Words = list[str]

_WORKFLOWS = (".github/workflows", ".gitea/workflows", ".forgejo/workflows")
_OTHER_CI = (".gitlab-ci.yml", ".travis.yml")
_SCRIPT_KEYS = ("before_install", "install", "before_script", "script")
_TARGET = re.compile(r"^([\w./-]+)[ \t]*:(?!=)([^\n#;]*).*\n((?:(?:\t.*|#.*)?\n)*)", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^(?:export )?(\w+)[ \t]*[:?]?=[ \t]*([^\n#]*)", re.MULTILINE)
_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*\""""
_LONGEST_LINE = 4000
# These would take the command out of poly's environment, or colour the output that poly reads.
_OF_A_MACHINE = re.compile(
    r"PATH|HOME|SHELL|TMPDIR|TE?MP|\w*VIRTUAL\w*|(LD|DYLD|XDG|POLY)_\w+|\w*(FORCE_COLOR|_COLORS)"
)


@dataclass(frozen=True)
class Recipe:
    """A CI job, a make target or the like."""

    name: str
    source: str
    """Where a person finds it."""
    commands: list[Words]
    variables: dict[str, str] = field(default_factory=dict)
    step_variables: Sequence[Mapping[str, object]] = ()
    """What CI sets for each of the commands."""

    def each_command(self) -> Iterator[tuple[Words, dict[str, str]]]:
        """Less the assignments before it, and with the literal variables that are set for it alone."""
        for words, of_step in zip_longest(self.commands, self.step_variables):
            leading = list(takewhile(lambda word: word == "env" or re.match(r"\w+=", word), words))
            own = dict(word.split("=", 1) for word in leading if word != "env")
            yield words[len(leading) :], _literal_variables({**(of_step or {}), **own})


def _literal_variables(variables: Mapping[str, object]) -> dict[str, str]:
    texts = {
        str(name): str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in variables.items()
        if isinstance(value, str | int | float)
    }
    return {
        name: text
        for name, text in texts.items()
        if name.isidentifier()
        and not _OF_A_MACHINE.fullmatch(name)
        and is_literal(text)
        and not re.search("^~|\0", text)
    }


def commands_in(script: str) -> list[Words]:
    """Each simple command of a shell script, less its redirections. What only CI can fill in becomes `$UNKNOWN`."""
    commands = []
    for line in re.sub(r"\\\r?\n", " ", script).splitlines():
        reader = shlex.shlex(re.sub(r"\$\{\{.*?\}\}", "$UNKNOWN", line[:_LONGEST_LINE]), None, True, ";&|")
        reader.whitespace_split = True
        with suppress(ValueError):
            for is_between, words in groupby(list(reader), key=lambda word: bool(re.fullmatch("[;&|]+", word))):
                command = list(takewhile(lambda word: not re.match(r"\d?[<>]", word), words))
                if command := [] if is_between else command[command[:1] in (["then"], ["do"], ["else"]) :]:
                    commands.append(command)
    return commands


def chained(line: str) -> list[str]:
    """The commands that it joins with `&&`. Empty if it has any other structure."""
    if re.search(r"[;()`\n#\\]|\|\|", re.sub(_QUOTED, "", line)):
        return []
    pieces = re.sub(rf"{_QUOTED}|&&", lambda found: "\0" if found[0] == "&&" else found[0], line).split("\0")
    return [piece.strip() for piece in pieces if piece.strip()]


def is_literal(word: str) -> bool:
    return not re.search(r"[$`{}]", word)


def ci_recipes(checkout: Path, folder: Path) -> list[Recipe]:
    """The commands of each job that run in `folder`."""
    place, recipes = PurePosixPath(folder.relative_to(checkout)), list[Recipe]()
    for file in ci_files(checkout):
        with suppress(PolyError):
            source, document = file.relative_to(checkout).as_posix(), read_yaml(file)
            recipes += _jobs(document, source, place) if "jobs" in document else _scripts(document, source, place)
    return [recipe for recipe in recipes if recipe.commands]


def ci_files(checkout: Path) -> list[Path]:
    workflows = sorted(file for folder in _WORKFLOWS for file in (checkout / folder).glob("*.y*ml"))
    return [file for file in (*workflows, *(checkout / name for name in _OTHER_CI)) if file.is_file()]


def make_recipes(folder: Path) -> list[Recipe]:
    """Each target, with its simple variables filled in, and the commands of the targets that it names first."""
    text = re.sub(r"\\\r?\n", " ", read_text(folder / "Makefile")).replace("\r\n", "\n") + "\n"
    values = {name: value.strip() for name, value in _ASSIGNMENT.findall(text)}
    targets = {name: (needs.split(), body) for name, needs, body in _TARGET.findall(text)}

    def script(name: str) -> str:
        body = re.sub(r"(?m)^\t[@+-]*", "", targets[name][1]) if name in targets else ""
        return re.sub(r"\$[({](\w+)[)}]", lambda found: values.get(found[1], found[0]), body)

    return [
        Recipe(name, f"the target {name} in Makefile", commands_in("\n".join(map(script, [*needs, name]))))
        for name, (needs, _) in targets.items()
    ]


def _jobs(workflow: dict[str, Any], source: str, place: PurePosixPath) -> Iterator[Recipe]:
    for name in table(workflow, "jobs"):
        job = table(workflow, "jobs", name)
        usual = (table(workflow, "defaults", "run") | table(job, "defaults", "run")).get("working-directory", ".")
        listed = job.get("steps")
        steps = [step for step in listed if isinstance(step, dict)] if isinstance(listed, list) else []
        here = (step for step in steps if PurePosixPath(str(step.get("working-directory", usual))) == place)
        runs = [(one, step) for step in here for one in commands_in(str(step.get("run", "")))]
        variables = [table(workflow, "env") | table(job, "env") | table(step, "env") for _, step in runs]
        # The variables of a job with services point at servers that only CI starts.
        yield Recipe(str(name), source, [one for one, _ in runs], step_variables=() if "services" in job else variables)


def _scripts(document: dict[str, Any], source: str, place: PurePosixPath) -> Iterator[Recipe]:
    """Travis has one script at the top, and GitLab one in each job."""
    for name, job in [("script", document), *document.items()]:
        if isinstance(job, dict) and "script" in job and not place.parts:
            parts = (job.get(key, document.get(key)) for key in _SCRIPT_KEYS)
            lines = [line for part in parts for line in ([part] if isinstance(part, str) else strings(part))]
            commands, variables = commands_in("\n".join(lines)), table(document, "variables") | table(job, "variables")
            has_services = any("services" in one for one in (job, document, table(document, "default")))
            yield Recipe(
                str(name), source, commands, step_variables=() if has_services else [variables] * len(commands)
            )
