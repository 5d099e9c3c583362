"""Having a cluster's workers make a rollout's change. Each gets a commit to start from, and answers with a patch."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.home import Cached, Home
from polyharness.base.job import current_job
from polyharness.base.parallel import for_each
from polyharness.base.text import listed
from polyharness.cluster.client import Answer, ClusterLostError, Task, run_on
from polyharness.config import load_config
from polyharness.config.patterns import NamedRepo
from polyharness.delivery.rollout.changing import ChangeMaker, NotReleasedError
from polyharness.delivery.rollout.context import RolloutRun
from polyharness.git import NO_HOOKS, Git, GitError
from polyharness.redaction import Redactor
from polyharness.repos.known import KnownRepo
from polyharness.repos.mirrors import held_mirror
from polyharness.runner.sandbox.machine import paths_in
from polyharness.session.events.base import FolderName, Sha
from polyharness.session.events.rollout import Bump
from polyharness.session.naming import folder_name
from polyharness.session.rollout import Rollout
from polyharness.verify.units.confining import confined_as_own, is_confined_here, tell_if_unconfined
from polyharness.verify.units.model import Complaint, Data, Parcel, SentSettings
from polyharness.verify.units.parcels import unwrap
from polyharness.verify.units.results import keep_log
from polyharness.verify.units.running import end_of, held_folder
from polyharness.verify.units.settings import settings_here, settings_to_send
from polyharness.workspace.changes import working_tree
from polyharness.workspace.checkout import read_status
from polyharness.workspace.limits import LARGEST_FILE
from polyharness.workspace.pinning import refresh_or_make_do
from polyharness.workspace.strays import strays_among

_ON_EVERY_MACHINE = ("/bin/", "/sbin/", "/usr/", "/etc/", "/opt/", "/dev/", "/proc/")
_ITS_LOG = "<its log>"
_RUN_HERE = "Run `poly rollout --retry-failed` without --on."


class ChangeUnit(Data):
    repo: str
    folder: FolderName
    url: str
    base: Sha
    branch: str
    settings: SentSettings
    bump: Bump | None
    script: str | None
    raises_floor: bool


class ChangeResult(Data):
    base: Sha
    tree: Sha | None = None
    patch: str = ""
    strays: tuple[str, ...] = ()
    error: Complaint | None = None
    is_unreleased: bool = False
    log: str | None
    was_confined: bool


def answer(home: Home, content: bytes, attachments: Mapping[str, bytes]) -> bytes:
    """On a worker, with its own credentials, config and mirrors."""
    unit, config = ChangeUnit.decode(content), load_config(home)
    own = config.for_repo(NamedRepo(unit.repo, unit.url))
    was_confined = is_confined_here(own, is_required=unit.settings.requires_sandbox)
    settings = confined_as_own(settings_here(unit.repo, unit.settings, own), own, (), ())
    with held_folder(home, "changes") as folder:
        folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
            checkout, log = Path(scratch, "repo", unit.folder), Path(scratch, "log")
            checkout.parent.mkdir()
            unwrap(home, Parcel(url=unit.url, pushed=[unit.base], pack=None, submodules={}), {}, checkout)
            Git(checkout).run(*NO_HOOKS, "checkout", "--quiet", "--no-track", "-B", unit.branch, unit.base, "--")
            tools = home.cached(Cached.TOOLS)
            change = ChangeMaker(settings, unit.repo, checkout, log, tools, unit.bump, unit.script, unit.raises_floor)
            made = _made(change, unit.base)
            return ChangeResult(base=unit.base, log=end_of(log), was_confined=was_confined, **made).encode()


def _made(change: ChangeMaker, base: str) -> dict[str, Any]:
    git = Git(change.checkout)
    try:
        change.make()
        tree = working_tree(change.checkout)
        _refuse_lfs(git, base, tree)
        patch = git.read("diff-tree", "-r", "-p", "--binary", "--full-index", "--no-renames", base, tree, "--")
        if len(patch) > LARGEST_FILE:
            raise PolyError(f"Its change is {len(patch) / 1e6:,.0f} MB, which is too large to send.", hint=_RUN_HERE)
    except PolyError as error:
        hint = error.hint and error.hint.replace(str(change.log), _ITS_LOG)
        complaint = Complaint(message=error.message, hint=hint)
        return {"error": complaint, "is_unreleased": isinstance(error, NotReleasedError)}
    strays = list(strays_among(change.checkout, read_status(change.checkout).uncommitted))
    return {"tree": tree, "patch": os.fsdecode(patch), "strays": strays}


def _refuse_lfs(git: Git, base: str, tree: str) -> None:
    """A patch would hold only their pointers."""
    listing = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=d", base, tree)
    if stored := git.fields(*listing, "--", ":(attr:filter=lfs)"):
        raise PolyError(f"It changes {listed(stored, 3)}, which Git LFS keeps outside a patch.", hint=_RUN_HERE)


@dataclass(frozen=True)
class MadeElsewhere:
    base: str
    worker: str
    file: Path
    """Its result, since the patches of hundreds of repos would not fit in memory."""

    def apply(self, change: ChangeMaker) -> list[str]:
        """As `change.make` would have left the checkout. Returns what was made there that poly does not commit."""
        result, git = ChangeResult.decode(self.file.read_bytes()), Git(change.checkout)
        tell_if_unconfined(self.worker, change.settings, was_confined=result.was_confined)
        change.log.unlink(missing_ok=True)
        if result.log is not None:
            keep_log(change.log, result.log)
        if error := result.error:
            kind = NotReleasedError if result.is_unreleased else PolyError
            hint = error.hint and error.hint.replace(_ITS_LOG, str(change.log))
            raise kind(f"On {self.worker}: {error.message}", hint=hint)
        misfit = (
            f"The patch from {self.worker} does not produce the change that the worker reported, so it was ignored."
        )
        try:
            if result.patch:  # To the index, where git refuses a path outside the repo, and converts no line ends.
                git.run("apply", "--cached", "--whitespace=nowarn", "-", stdin=os.fsencode(result.patch))
            if (result.base, result.tree) != (self.base, tree := git.run("write-tree")):
                raise PolyError(misfit, hint=_RUN_HERE)
            git.run(*NO_HOOKS, "read-tree", "--reset", self.base)
            git.run(*NO_HOOKS, "read-tree", "--reset", "-u", tree)
        except (GitError, UnicodeError) as cause:
            raise PolyError(misfit, hint=_RUN_HERE) from cause
        change.overlook_installs()
        return list(result.strays)


def make_on_workers(
    context: RolloutRun, rollout: Rollout, repos: Mapping[str, KnownRepo], script: str | None, folder: Path
) -> dict[str, MadeElsewhere | PolyError]:
    """Empty if the change is to be made here. If the cluster is lost it raises, and the repos stay queued."""
    recipe, redactor = rollout.recipe, context.local.redactor
    if not (context.on and repos and (recipe.bump or script)) or (script and _stays_here(script, redactor)):
        return {}
    bases = for_each(repos, lambda name: _tip(context.local.home, repos[name]), doing="Fetching repos")
    made: dict[str, MadeElsewhere | PolyError] = {name: one for name, one in bases.items() if not isinstance(one, str)}

    def tasks() -> Iterator[Task]:
        for name in [name for name in repos if name not in made]:
            unit = ChangeUnit(
                repo=name,
                folder=folder_name(name),
                url=repos[name].address.url,
                base=str(bases[name]),
                branch=rollout.session.branch,
                settings=settings_to_send(context.config.for_repo(rollout.targets[name]), redactor, is_installed=False),
                bump=recipe.bump,
                script=script,
                raises_floor=recipe.raises_floor,
            )
            yield Task(name, unit.encode())

    with closing(run_on(context.on, answer, tasks())) as answers:
        for one in answers:
            made[one.name] = _kept(one, str(bases[one.name]), folder / f"{len(made)}.json")
            progress.step("Changing repos on the workers", done=len(made), total=len(repos))
    return made


def _kept(answered: Answer, base: str, file: Path) -> MadeElsewhere | PolyError:
    if isinstance(content := answered.content, ClusterLostError):
        raise PolyError(content.message, hint="The repos that it had are still queued. Run this again.")
    if isinstance(content, PolyError):
        return content
    file.write_bytes(content)
    return MadeElsewhere(base, answered.worker, file)


def _tip(home: Home, repo: KnownRepo) -> str:
    with held_mirror(home, repo.address, repo.clone) as mirror:
        refresh_or_make_do(mirror, repo)
        return mirror.git.refs(tip := f"refs/heads/{mirror.default_branch()}")[tip]


def _stays_here(script: str, redactor: Redactor) -> bool:
    own = next(filter(_is_own, paths_in(script)), None)
    why = "contains a secret" if redactor.secrets_in(script) else own and f"names {own}, which is on this machine"
    if why and current_job().is_first("script stays"):
        progress.notice(f"The script {why}, so the change is made here. The workers run the tests.")
    return bool(why)


def _is_own(path: Path) -> bool:
    with suppress(OSError):
        is_personal = path.is_relative_to(Path.home()) and path.exists()
        return is_personal or (path.is_file() and not str(path).startswith(_ON_EVERY_MACHINE))
    return False
