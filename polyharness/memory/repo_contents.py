"""What is in each indexed repo: its name, its packages, its README and its paths."""

import re
from collections import defaultdict
from contextlib import suppress

from polyharness.errors import PolyError
from polyharness.home import Home
from polyharness.memory.document import Document
from polyharness.memory.index.writer import IndexWriter
from polyharness.progress import Progress
from polyharness.redaction import Redactor
from polyharness.repos.catalogue import Member, by_name, load_members
from polyharness.repos.git_tree import git_tree
from polyharness.repos.heads import objects_of
from polyharness.text import decode
from polyharness_graph import Graph

_COLLECTION = "repos"
_README = re.compile(r"readme(\.(md|markdown|rst|txt|adoc))?", re.IGNORECASE)
_DECORATION = re.compile(r"!\[[^\]\n]{0,200}\]|\(https?://[^)\s]{0,500}\)|<[^<>\n]{0,500}>|https?://\S+|[#*=`\[\]]+")
_README_CHARACTERS = 3500
_LARGEST_README = 1_000_000
_MOST_PATHS = 200
_MOST_PACKAGES = 20


def index_repos(index: IndexWriter, home: Home, graph: Graph, progress: Progress) -> None:
    gone = index.stamps(_COLLECTION)
    changed = [repo for repo in graph.repos if gone.pop(repo.name, None) != str(repo.sha)]
    index.remove(_COLLECTION, gone)
    if not changed:
        return
    members, redact = by_name(load_members(home) or ()), Redactor.for_machine(home).redact
    packages: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for product in graph.produces:
        packages[product.repo][product.package] = None
    for done, repo in enumerate(changed):
        progress.step("Reading what is in each repo", done=done, total=len(changed))
        readme, paths = _read(home, members.get(repo.name))
        names = dict.fromkeys((repo.name, *list(packages[repo.name])[:_MOST_PACKAGES]))
        document = Document(id=repo.name, kind="repo", title=" ".join(names), text=readme, paths=paths)
        index.put(_COLLECTION, document.cleaned(redact), stamp=str(repo.sha), audience="")


def _read(home: Home, member: Member | None) -> tuple[str, list[str]]:
    """A repo whose objects are not on this machine is known by its names alone."""
    if member and member.sha:
        with suppress(PolyError), git_tree(objects_of(home, member), member.sha) as tree:
            visible = (path for path in tree.blobs if "/." not in f"/{path}")
            paths = sorted(visible, key=lambda path: path.count("/"))[:_MOST_PATHS]
            readmes = (path for path in paths if _README.fullmatch(path) and tree.blobs[path].size < _LARGEST_README)
            text = decode(tree.read(name)) if (name := next(readmes, None)) else ""
            return " ".join(_DECORATION.sub(" ", text[: 4 * _README_CHARACTERS]).split())[:_README_CHARACTERS], paths
    return "", []
