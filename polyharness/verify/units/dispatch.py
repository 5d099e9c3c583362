"""Having a cluster's workers judge the repos."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.base.home import Home
from polyharness.cluster.client import Answer, Task, run_on
from polyharness.config import load_config
from polyharness.redaction import Redactor
from polyharness.redaction.known_values import env_file_values, machine_values
from polyharness.verify.change import Change
from polyharness.verify.report import RepoVerdict
from polyharness.verify.request import RECEIVED, Request
from polyharness.verify.units.confining import tell_if_unconfined
from polyharness.verify.units.results import checked, recall, receive
from polyharness.verify.units.running import answer
from polyharness.verify.units.sending import UnitMaker


def judge_on(
    url: str, home: Home, change: Change, names: Sequence[str], request: Request
) -> dict[str, RepoVerdict | PolyError]:
    secrets = env_file_values(one.checkout for one in change.subjects.values())  # Read once, for thousands of repos.
    maker = UnitMaker(request, Redactor(machine_values(load_config(home)) | secrets))
    judged: dict[str, RepoVerdict | PolyError] = {}

    def settle(name: str, found: RepoVerdict | PolyError) -> None:
        judged[name] = found
        progress.step("Verifying", done=len(judged), total=len(names))

    def tasks(due: dict[str, Change]) -> Iterator[Task]:
        for name, seen in due.items():
            try:
                unit = maker.unit(seen, name)
            except PolyError as error:
                settle(name, error)
            else:
                yield Task(name, unit.encode(), unit.packs)

    for name in names:
        if not request.cache:
            remove_tree(request.folder_of(change, name) / RECEIVED)
        elif found := recall(change, request, name):
            settle(name, found)
    due = {name: change for name in names if name not in judged}
    while due:
        again = {}
        with closing(run_on(url, answer, tasks(due))) as answers:
            for one in answers:
                if isinstance(taken := _taken(due[one.name], request, one), Change):
                    again[one.name] = taken
                else:
                    settle(one.name, taken)
        due = again
    return {name: judged.get(name) or PolyError("No worker answered.") for name in names}


def _taken(change: Change, request: Request, answered: Answer) -> RepoVerdict | PolyError | Change:
    """A Change if installing has shown an upstream that the unit lacked, so that it has to be sent again."""
    repo, worker, content = answered
    if isinstance(content, PolyError):
        return content
    try:
        result = checked(change, repo, sent := change.involved(repo), content)
    except PolyError as error:
        return error
    tell_if_unconfined(worker, change.settings(repo), was_confined=result.was_confined)
    seen = change.with_installed(repo, result.installed)
    if set(seen.involved(repo)) > set(sent):
        return seen
    return receive(seen, request, result, worker)
