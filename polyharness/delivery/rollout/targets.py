"""Which repos a release has to be brought to, by the graph."""

import re
from collections.abc import Collection
from itertools import zip_longest

from polyharness.base.errors import PolyError, UsageError
from polyharness.ecosystems.releasing.consumer import is_behind
from polyharness.ecosystems.releasing.registry import RELEASING
from polyharness.ecosystems.releasing.versions import is_version, numbers
from polyharness.session.events.rollout import Bump
from polyharness_graph import Graph
from polyharness_graph.answers import Affected
from polyharness_graph.model import Consumes
from polyharness_graph.versions.registry import rules_for


def bump_for(answer: Affected) -> Bump:
    """The one release that a question to the graph was about."""
    name = answer.package
    if (major := re.search(r"/v(\d+)$", name)) and not answer.direct:
        raise _new_go_module(name[: major.start()], int(major[1]))
    if answer.kind is None:
        guess = f"Did you mean {answer.suggestions[0]}? " if answer.suggestions else ""
        raise PolyError(f"No indexed repo produces or uses {name}.", hint=f"{guess}`poly index` adds repos.")
    if not answer.direct:
        raise PolyError(f"No indexed repo asks for {name}.", hint=f"`poly affected {name}` shows who has it anyway.")
    packages = sorted({(user.ecosystem, user.package) for user in answer.direct if user.ecosystem in RELEASING})
    if not packages:
        raise UsageError(f"poly cannot move the version of {name}.", hint="Roll it out with --script or --prompt.")
    if len(packages) > 1:
        choices = ", ".join(f"{package} ({ecosystem})" for ecosystem, package in packages)
        raise UsageError(
            f"{name} could be several packages.", hint=f"Name one, with --ecosystem if need be: {choices}."
        )
    (ecosystem, package), version = packages[0], answer.version or ""
    if not (is_version(version.removeprefix("v")) and rules_for(ecosystem).is_version(version)):
        raise UsageError(f"A rollout needs one exact version of {name}.", hint=f"Give it as in {name}@2.0.0.")
    major_version = numbers(version)[0]
    is_in_path = name.endswith((f"/v{major_version}", f".v{major_version}", f".v{major_version}-unstable"))
    if ecosystem == "go" and major_version > 1 and not (is_in_path or version.endswith("+incompatible")):
        raise _new_go_module(package, major_version)
    return Bump(ecosystem=ecosystem, package=package, version=version.removeprefix("v"))


def _new_go_module(old: str, major: int) -> UsageError:
    return UsageError(
        f"In Go, version {major} of {old} is a module of its own, so every import of it has to change.",
        hint=f"Roll that out with --script or --prompt, and --consumes {old}.",
    )


def repos_behind(graph: Graph, bump: Bump, producers: Collection[str]) -> list[str]:
    """Repos that ask for it in different ways come first, so that a few canaries show as much as they can."""
    asked: dict[str, Consumes] = {}
    for row in graph.index.rows(Consumes, bump.package):
        is_user = row.direct and row.ecosystem == bump.ecosystem and row.repo not in producers
        if is_user and is_behind(row, bump.version):
            asked.setdefault(row.repo, row)
    alike: dict[object, list[str]] = {}
    for repo, row in sorted(asked.items()):
        alike.setdefault((row.manifest, row.range, bool(row.locked)), []).append(repo)
    largest_first = sorted(alike.values(), key=len, reverse=True)
    return [repo for one_of_each in zip_longest(*largest_first) for repo in one_of_each if repo]
