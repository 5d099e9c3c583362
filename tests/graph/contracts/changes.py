"""Changes to repos that are given as text."""

from polyharness_graph import Graph, MemoryTree
from polyharness_graph.contracts.impact import Contracts
from polyharness_graph.contracts.revision import Revision
from tests.graph.trees import content


def tree(files):
    return MemoryTree({path: content(file) for path, file in files.items() if file is not None})


def contracts(repos, edits, indexed=None):
    """`edits` has each changed repo's new files. None deletes one."""
    bases = {name: Revision.of(name, tree(files)) for name, files in repos.items()}
    heads = bases | {name: Revision.of(name, tree(repos[name] | files)) for name, files in edits.items()}
    others = {name: tree(files) for name, files in (indexed or {}).items()}
    return Contracts(bases, heads, Graph.of({**{name: one.tree for name, one in bases.items()}, **others}), others)


def change(repos, **edits):
    """Of the first of the repos that is edited."""
    return contracts(repos, edits).impact().repos[0]


def uses(found):
    """Each loss with its lines. A question mark follows one that is in doubt."""
    return {
        str(loss): [f"{use.file}:{use.line}{'?' if use.doubt else ''}" for use in loss.uses] for loss in found.losses
    }


def concerns(found):
    return {call.name: call.concern for call in found.calls if call.concern}


def unknown(found):
    return " ".join(problem.reason for problem in found.unknown)
