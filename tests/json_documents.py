"""What each command prints with `--json`, as types, so that a renamed field of a result cannot go unseen.

A dict is an object with those keys, a tuple is one object with the fields of all its parts, and a list is an array.
`Machine.json` checks every answer that a test gets against this table, which keeps the table true.
"""

import dataclasses
import enum
import types
import typing
from collections.abc import Mapping
from functools import cache

from pydantic import BaseModel

from polyharness.agents.cost import SessionCost
from polyharness.base.errors import PolyError
from polyharness.delivery.ci.depends_on import DependsOnRun
from polyharness.delivery.ci.vector import Vector
from polyharness.delivery.downstream.result import Downstream, DownstreamPlan
from polyharness.delivery.fix import Fixing
from polyharness.delivery.landing.model import Landing
from polyharness.delivery.landing.revert import Undone
from polyharness.delivery.pulls.api import Outgoing, Proposed
from polyharness.delivery.rollout.table import RolloutTable
from polyharness.demo.story import Played
from polyharness.handoff.attachments import Attachment
from polyharness.indexing.api import Indexed
from polyharness.libraries.accepting import WaitingLesson
from polyharness.libraries.following import LibraryView
from polyharness.libraries.keeping import LibraryCheck, StartedLibrary
from polyharness.libraries.proposal import LessonProposal
from polyharness.libraries.publishing import SentLesson
from polyharness.lifecycle.checkpoints import CheckpointView
from polyharness.lifecycle.close import Closed
from polyharness.lifecycle.execute import Execution
from polyharness.lifecycle.forget import Forgotten
from polyharness.lifecycle.resume import Resumed
from polyharness.lifecycle.rewind.api import RewindResult
from polyharness.lifecycle.rewind.moments import Moment
from polyharness.lifecycle.rewind.preview import Preview
from polyharness.lifecycle.share import Shared
from polyharness.lifecycle.sync import Synced
from polyharness.lifecycle.update import Update
from polyharness.lifecycle.view import PlanView, SessionView
from polyharness.linking.api import SetupResult
from polyharness.machine.clean import Cleaning
from polyharness.machine.doctor import Diagnosis
from polyharness.machine.settings import SettingsInUse
from polyharness.memory.blame import Blame
from polyharness.memory.imported import ImportedSource, SharedImport
from polyharness.memory.importing import ImportResult
from polyharness.memory.lesson_views import LessonView, LetIn
from polyharness.memory.lesson_writing import GivenTo
from polyharness.memory.repo_ranking import RankedRepo
from polyharness.memory.search import SearchResults
from polyharness.native.lead import NativeRun
from polyharness.native.settings import Registration
from polyharness.reports.reading import RepoDiff
from polyharness.reports.stats import Stats
from polyharness.reports.status import SessionStatus
from polyharness.repos.questions import IndexedRepo, Why
from polyharness.repos.sources import Source
from polyharness.review.lines import WritingTurn
from polyharness.review.progress import Opinion, Review
from polyharness.services.proposal import ServicesProposal
from polyharness.services.record import Running
from polyharness.session.events import Event
from polyharness.session.events.rollout import Bump
from polyharness.session.listing import ListedSession
from polyharness.supervisor.allowing import Permissions
from polyharness.supervisor.following import PromptResult
from polyharness.supervisor.prompting import Assignment
from polyharness.supervisor.protocol import Request
from polyharness.team import copying, stores
from polyharness.team.following import Team
from polyharness.team.publish import Publication
from polyharness.verify.api import DryRun
from polyharness.verify.report import Experiment, Verification, VerificationWithServices
from polyharness_graph.answers import Affected
from polyharness_graph.contracts.model import Impact
from polyharness_graph.export.selection import Selection


def _text(*keys):
    return dict.fromkeys(keys, str)


ERROR = {"error": PolyError}
_LESSON_AND_WHO_GOT_IT = (LessonView, {"given_wrong": [GivenTo]})
# Each command has a list of the documents that it can print.
DOCUMENTS = {
    **{command: [SessionView] for command in ("add", "new", "remove")},
    **{command: [PromptResult] for command in ("attach", "run")},
    **{command: [SetupResult] for command in ("link", "setup", "unlink")},
    **{command: [SessionStatus] for command in ("show", "status")},
    **{command: [{"lessons": [LessonView]}] for command in ("lesson", "lesson list")},
    **{f"lesson {verb}": [LessonView] for verb in ("add", "confirm", "retire", "share")},
    **{f"lesson {verb}": [_LESSON_AND_WHO_GOT_IT] for verb in ("correct", "show")},
    **{f"lesson {verb}": [{"enabled": bool}] for verb in ("off", "on")},
    **{command: [] for command in ("mcp", "open")},
    "--version": [_text("version")],
    "affected": [Affected, Impact],
    "answer": [{"requests": [Request]}],
    "permissions": [Permissions],
    "blame": [Blame],
    "brief": [{"brief": str, "tokens": int}],
    "ci": [Vector],
    "ci downstream": [Downstream, DownstreamPlan],
    "ci test": [DependsOnRun],
    "clean": [Cleaning],
    "close": [Closed],
    "completion": [_text("script")],
    "config": [SettingsInUse],
    "connect": [Registration],
    "cost": [SessionCost],
    "demo": [{"folder": str, "steps": [Played]}],
    "diff": [{"repos": [RepoDiff]}],
    "doctor": [Diagnosis],
    "exec": [{"repos": [Execution]}],
    "file add": [Attachment],
    "file get": [_text("name", "text"), _text("name", "path")],
    "file list": [{"files": [Attachment]}],
    "fix": [Fixing],
    "forget": [Forgotten],
    "graph": [Selection, _text("path", "format")],
    "import": [
        *(ImportResult, ImportedSource, SharedImport, SessionView),
        *({"sources": [ImportedSource]}, _text("source", "store")),
    ],
    "index": [Indexed, {"sources": [Source]}],
    "init": [stores.StoreSetup],
    "land": [Landing],
    "lesson accept": [{outcome: [WaitingLesson] for outcome in ("accepted", "declined", "waiting")}],
    "lesson check": [LibraryCheck],
    "lesson forget": [_text("id")],
    "lesson given": [{"given": [LetIn]}],
    "lesson init": [StartedLibrary],
    "lesson libraries": [{"libraries": [LibraryView]}],
    "lesson publish": [(LessonProposal, SentLesson, {"dry_run": bool})],
    "lesson subscribe": [LibraryView],
    "lesson unsubscribe": [_text("name", "url")],
    "list": [{"sessions": [ListedSession]}],
    "log": [{"events": [Event]}],
    "native": [NativeRun],
    "note": [_text("session", "kind", "text")],
    "path": [_text("path")],
    "plan": [PlanView],
    "pr": [Proposed, {"repos": [Outgoing]}],
    "repos": [{"repos": [IndexedRepo]}, {"repos": [RankedRepo]}],
    "resume": [Resumed, {"checkpoints": [CheckpointView]}],
    "revert": [(SessionView, {"reverts": str, "waves": [[str]], "undone": [Undone]})],
    "review": [Review, WritingTurn, Opinion, _text("repo", "path", "line"), {"approved": bool}],
    "rewind": [RewindResult, Preview, {"moments": [Moment]}],
    "rollout": [
        RolloutTable,
        {"state": str, "bump": Bump, "repos": [_text("repo", "state")], "left_out": [str], "out_of_reach": [str]},
    ],
    "search": [SearchResults, _text("id", "kind", "title", "text")],
    "share": [Shared],
    "stats": [Stats],
    "stop": [{"stopped": bool}],
    "store copy": [copying.Copied],
    "store list": [{"stores": [stores.StoreView]}],
    "store revoke": [stores.Revoked],
    "switch": [{"agents": [Assignment]}],
    "sync": [Synced],
    "team accept": [{"store": str, "changes": [str]}],
    "team drop": [{"dropped": bool}],
    "team publish": [Publication],
    "team show": [Team],
    "update": [{"repos": [Update]}],
    "verify": [Verification, VerificationWithServices, DryRun, Experiment],
    "up": [Running, ServicesProposal, {"stopped": bool}],
    "why": [Why],
}


def field_paths(shape, path="", inside=()):
    """Every field, as in `.repos[].state`, and every value of an enumeration, as in `.repos[].state=moved`."""
    shape = _plain(shape)
    if isinstance(shape, dict):
        for key, value in shape.items():
            yield f"{path}.{key}"
            yield from field_paths(value, f"{path}.{key}", inside)
    elif isinstance(shape, list):
        yield from field_paths(shape[0], f"{path}[]", inside)
    elif isinstance(shape, tuple):
        for part in shape:
            yield from field_paths(part, path, inside)
    elif isinstance(shape, frozenset):
        yield from (f"{path}={value}" for value in shape)
    elif shape not in inside:  # A type can hold itself.
        yield from field_paths(_fields(shape), path, (*inside, shape))


def check_document(words, document):
    """`words` follow `poly`. The document must have all the fields of one of that command's forms."""
    command = next((name for name in (" ".join(words[:2]), words[0]) if name in DOCUMENTS), None)
    lacking = [sorted(set(_lacking(shape, document))) for shape in (*DOCUMENTS.get(command, ()), ERROR)]
    assert not all(lacking), f"poly {command} no longer prints {lacking[:-1]}"


def _lacking(shape, value, path=""):
    shape = _plain(shape)
    if isinstance(shape, list) and isinstance(value, list):
        for item in value:
            yield from _lacking(shape[0], item, f"{path}[]")
    elif isinstance(shape, _Either):
        yield from min((list(_lacking(one, value, path)) for one in shape if _plain(one) != {}), key=len, default=())
    elif isinstance(shape, tuple):
        for part in shape:
            yield from _lacking(part, value, path)
    elif isinstance(shape, type | dict) and isinstance(value, dict):
        for key, inner in (shape if isinstance(shape, dict) else _fields(shape)).items():
            if key != "*":
                yield from _lacking(inner, value[key], f"{path}.{key}") if key in value else [f"{path}.{key}"]


class _Either(tuple):
    """The members of a union."""


def _plain(shape):
    """An annotation in the table's notation. A frozenset is an enumeration, and `*` stands for any key."""
    if isinstance(shape, dict | list | tuple):
        return shape
    origin, arguments = typing.get_origin(shape), typing.get_args(shape)
    if origin is typing.Annotated:
        return _plain(arguments[0])
    if origin is typing.Literal:
        return frozenset(arguments)
    if origin in (typing.Union, types.UnionType):
        return _Either(arguments)
    if origin:
        return {"*": arguments[1]} if issubclass(origin, Mapping) else [_Either(set(arguments) - {...})]
    if isinstance(shape, enum.EnumType):
        return frozenset(member.value for member in shape)
    return shape if _fields(shape) else {}


@cache
def _fields(kind):
    if dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        return {field.name: hints[field.name] for field in dataclasses.fields(kind)}
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items() if not field.exclude_if}
    return _text("message", "hint") if kind is PolyError else {}
