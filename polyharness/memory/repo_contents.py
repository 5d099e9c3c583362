"""What is in each repo of the graph: its name, its packages, its README and its paths."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from pydantic import ValidationError

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.home import Cached, Home
from polyharness.base.line_cache import Line, LineCache
from polyharness.base.packing import in_batches
from polyharness.base.text import decode
from polyharness.memory.document import Document
from polyharness.memory.embedding import NAME, Model
from polyharness.memory.imports.archive import as_line
from polyharness.memory.index.database import use_index
from polyharness.memory.index.reader import IndexReader
from polyharness.memory.index.writer import IndexWriter
from polyharness.redaction import Redactor
from polyharness.repos.catalogue import Member, by_name, load_members
from polyharness.repos.git_tree import GitTree
from polyharness.repos.heads import objects_of
from polyharness.repos.published.copy import copies_held
from polyharness.repos.published.members import PublishedRepos
from polyharness_graph import Graph
from polyharness_graph.index import Index
from polyharness_graph.model import Produces, Repo

Result = TypeVar("Result")

_COLLECTION = "repos"
_README = re.compile(r"readme(\.(md|markdown|rst|txt|adoc))?", re.IGNORECASE)
_DECORATION = re.compile(r"!\[[^\]\n]{0,200}\]|\(https?://[^)\s]{0,500}\)|<[^<>\n]{0,500}>|https?://\S+|[#*=`\[\]]+")
_README_CHARACTERS = 3500
_LARGEST_README = 1_000_000
_MOST_PATHS = 200
_MOST_PACKAGES = 20
_DESCRIBED_PER_WRITE = 200


def use_repo_index(home: Home, graph: Graph, model: Model | None, read: Callable[[IndexReader], Result]) -> Result:
    def update(index: IndexWriter) -> None:
        if index.collections().get(_COLLECTION) != graph.index.stamp():
            index.set_stamp(_COLLECTION, "unfinished")  # Many documents take several commits.
            _refresh(index, home, graph)
            index.set_stamp(_COLLECTION, graph.index.stamp())
        if model:
            index.embed(model)

    return use_index(home.cached(Cached.MEMORY) / "repos.sqlite", update, read)


def describe_repos(home: Home, own: Index, model: Model | None) -> LineCache:
    """For publishing: every repo of this machine's own index, with its vectors. They are kept for the next time."""
    kept = kept_descriptions(home)
    gone, changed = kept.revisions(), []
    for repo in own.repos():
        sha, _, embedded_by = gone.pop(repo.name, "").partition(" ")
        if sha != str(repo.sha) or (model and embedded_by != NAME):
            changed.append(repo)
    kept.replace(dict.fromkeys(gone))
    for batch in in_batches(_described(home, own, changed), lambda _: 1, _DESCRIBED_PER_WRITE):
        keep_descriptions(kept, (one.with_vectors(model.vectors(one)) if model else one for one in batch))
    return kept


def kept_descriptions(home: Home) -> LineCache:
    return LineCache(home.cached(Cached.MEMORY) / "repo-descriptions.sqlite")


def keep_descriptions(kept: LineCache, documents: Iterable[Document]) -> None:
    kept.replace(
        {one.id: Line(f"{one.revision} {one.vectors and one.vectors.model}", as_line(one)) for one in documents}
    )


def _refresh(index: IndexWriter, home: Home, graph: Graph) -> None:
    gone = index.stamps(_COLLECTION)
    changed = {repo.name: repo for repo in graph.repos if gone.pop(repo.name, None) != str(repo.sha)}
    index.remove(_COLLECTION, gone)
    for document in _published(home, set(changed)) if changed else ():
        index.put(_COLLECTION, document, stamp=str(changed.pop(document.id).sha), audience="")
    for document in _described(home, graph.index, list(changed.values())):
        index.put(_COLLECTION, document, stamp=str(document.revision), audience="")


def _published(home: Home, names: set[str]) -> Iterator[Document]:
    with copies_held(home):
        for copy, contents, repos in PublishedRepos(home, by_name(load_members(home) or ())).parts:
            wanted = names & {repo.name for repo in repos}
            lines = copy.lines(contents, "descriptions")
            while wanted and (line := next(lines, None)) is not None:
                with suppress(ValidationError):
                    if (one := Document.model_validate_json(line)).id in wanted:
                        wanted.remove(one.id)
                        yield Document(
                            kind="repo", **one.model_dump(include={"id", "title", "text", "paths", "vectors"})
                        )


def _described(home: Home, index: Index, repos: Sequence[Repo]) -> Iterator[Document]:
    if not repos:
        return
    members, redact = by_name(load_members(home) or ()), Redactor.for_machine(home).redact
    for done, repo in enumerate(repos):
        progress.step("Reading what is in each repo", done=done, total=len(repos))
        readme, paths = _read(home, members.get(repo.name))
        packages = list(dict.fromkeys(product.package for product in index.rows_of(repo.name, Produces)))
        title = " ".join(dict.fromkeys((repo.name, *packages[:_MOST_PACKAGES])))
        yield Document(id=repo.name, kind="repo", title=title, text=readme, paths=paths, revision=repo.sha).cleaned(
            redact
        )


def _read(home: Home, member: Member | None) -> tuple[str, list[str]]:
    """A repo whose objects are not on this machine is known by its names alone."""
    if member and member.sha:
        with suppress(PolyError), GitTree(objects_of(home, member), member.sha) as tree:
            visible = (path for path in tree.blobs if "/." not in f"/{path}")
            paths = sorted(visible, key=lambda path: path.count("/"))[:_MOST_PATHS]
            readmes = (path for path in paths if _README.fullmatch(path) and tree.blobs[path].size < _LARGEST_README)
            text = decode(tree.read(name)) if (name := next(readmes, None)) else ""
            return " ".join(_DECORATION.sub(" ", text[: 4 * _README_CHARACTERS]).split())[:_README_CHARACTERS], paths
    return "", []
