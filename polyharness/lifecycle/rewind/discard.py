"""Taking one file back to its repo's base. It is logged as a rewind, so it can be undone and the agents are told."""

from polyharness.base.actor import require_person
from polyharness.base.errors import PolyError
from polyharness.git import NO_HOOKS, Git
from polyharness.handoff.checkpoint import checkpoints_held, own_snapshot, take_while_held
from polyharness.handoff.restore_points import RestorePoint, write_point
from polyharness.lifecycle.rewind.api import relink
from polyharness.lifecycle.rewind.moments import cut_short
from polyharness.session.events.rewind import RewindStarted, Rewound
from polyharness.session.local import LocalSession, new_id
from polyharness.session.occupancy import checkouts_moving
from polyharness.session.rewinds import undone_turns
from polyharness.supervisor.prompting import refuse_while_agents_work
from polyharness.workspace.changes import working_tree
from polyharness.workspace.earlier import earlier_files
from polyharness.workspace.keeping.overwriting import in_the_way
from polyharness.workspace.objects import GITLINK


def discard_file(local: LocalSession, name: str, path: str, *, seen: str) -> None:
    """`seen` is the repo's tree as the person read it. Commits stay: what undoes them is a staged change."""
    require_person("discard a change")
    with checkouts_moving(local):
        with checkpoints_held(local):
            refuse_while_agents_work(local, [name])
            session = local.state()
            if advice := cut_short(local, session):
                raise PolyError("Nothing was discarded.", hint=advice)
            repo, checkpoint = session.repo(name), take_while_held(local, session)
            if failure := checkpoint.failures.get(name):
                raise failure
            git = Git(checkout := local.checkout(repo)).with_env(GIT_LITERAL_PATHSPECS="1")
            if path in git.changes(seen, tree := working_tree(checkout)):
                raise PolyError(f"{path} has changed since you read it.", hint="Read it again first.")
            changes, kept = git.changes(repo.base_sha, tree), own_snapshot(local, checkpoint.snapshots[name])
            is_plain = path in changes and GITLINK not in changes[path][:2] and path not in kept.oversized
            is_gone = is_plain and changes[path][-1] == "D"
            is_blocked = is_gone and bool(in_the_way(checkout, [path], ()))
            if not is_plain or is_blocked or path in earlier_files(checkout, tracked=True):
                raise PolyError(
                    f"poly would not be able to restore {path}, so it did not discard it.",
                    hint="Discard it with git instead.",
                )
            write_point(
                local, id := new_id(), RestorePoint(time=local.log.latest_time(), snapshots=checkpoint.snapshots)
            )
            local.record(RewindStarted(rewind=id, to=id, own_clones=local.is_in_place(repo)))
            if changes[path][-1] == "A":
                git.run(*NO_HOOKS, "update-index", "--force-remove", "--", path)
                (checkout / path).unlink(missing_ok=True)
            else:
                git.run(*NO_HOOKS, "restore", f"--source={repo.base_sha}", "--staged", "--worktree", "--", path)
            local.record(Rewound(rewind=id, to=id, discarded=path, repos=[name], undone=sorted(undone_turns(session))))
            take_while_held(local, local.state())
        relink(local, [name])
