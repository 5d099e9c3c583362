"""What is in each repo of the graph: its name, its packages, its README and its paths."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from pydantic import ValidationError

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.home import Cached, Home
from polyharness.base.text import decode
from polyharness.memory.document import Document
from polyharness.memory.embedding import Model, usable_vectors
from polyharness.memory.imports.archive import Archive, as_line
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


def use_repo_index(home: Home, graph: Graph, model: Model | None, read: Callable[[IndexReader], Result]) -> Result:
    def update(index: IndexWriter) -> None:
        gone = index.stamps(_COLLECTION)
        changed = {repo.name: repo for repo in graph.repos if gone.pop(repo.name, None) != str(repo.sha)}
        index.remove(_COLLECTION, gone)
        for document in _published(home, set(changed)) if changed else ():
            index.put(_COLLECTION, document, stamp=str(changed.pop(document.id).sha), audience="")
        for document in _described(home, graph.index, list(changed.values())):
            index.put(_COLLECTION, document, stamp=str(document.revision), audience="")
        if model:
            index.embed(model)

    return use_index(home.cached(Cached.MEMORY) / "repos.sqlite", update, read)


def describe_repos(home: Home, own: Index, model: Model | None) -> dict[str, Document]:
    """For publishing: every repo of this machine's own index, with its vectors. They are kept for the next time."""
    archive, repos, documents = descriptions_archive(home), {repo.name: repo for repo in own.repos()}, {}
    with suppress(PolyError):
        documents = {one.id: one for one, _ in archive.lines() if one.id in repos and one.revision == repos[one.id].sha}
    changed = [repo for name, repo in repos.items() if name not in documents]
    documents |= {document.id: document for document in _described(home, own, changed)}
    if model and (bare := [document for document in documents.values() if not usable_vectors(document)]):
        for done, document in enumerate(bare):
            progress.step("Indexing by meaning", done=done, total=len(bare))
            documents[document.id] = document.with_vectors(model.vectors(document))
    archive.write(_COLLECTION, map(as_line, documents.values()))
    return documents


def descriptions_archive(home: Home) -> Archive:
    return Archive(home.cached(Cached.MEMORY) / "repo-descriptions.jsonl")


def _published(home: Home, names: set[str]) -> Iterator[Document]:
    with copies_held(home):
        for copy, contents, repos in PublishedRepos(home, by_name(load_members(home) or ())).parts:
            wanted = names & {repo.name for repo in repos}
            for line in copy.lines(contents, "descriptions") if wanted else ():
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
    packages: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for product in index.rows(Produces):
        packages[product.repo][product.package] = None
    for done, repo in enumerate(repos):
        progress.step("Reading what is in each repo", done=done, total=len(repos))
        readme, paths = _read(home, members.get(repo.name))
        title = " ".join(dict.fromkeys((repo.name, *list(packages[repo.name])[:_MOST_PACKAGES])))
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
