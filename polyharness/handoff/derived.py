"""A withheld file leaves marks in the log: its lines in a trace, and hashes against which a guess at it can be checked.

The log on this machine keeps them. They are taken out of each event as it is published.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from polyharness.git import Git
from polyharness.handoff.checkpoint import objects_of, own_snapshot
from polyharness.handoff.parts import private_parts
from polyharness.handoff.remotes import known_as
from polyharness.handoff.versions import Versions
from polyharness.redaction import REDACTED, Redactor
from polyharness.redaction.files import is_credential_name, readable_text
from polyharness.repos.mirrors import held_mirror
from polyharness.session.events import Event
from polyharness.session.events.delivery import PullRequestSet
from polyharness.session.events.handoff import CheckpointTaken, SnapshotShared, VersionChosen
from polyharness.session.events.memory import FileReviewed, FootprintRecorded
from polyharness.session.events.rollout import RolloutStep
from polyharness.session.events.trace import ToolCalled, TraceEvent
from polyharness.session.events.verification import Verified
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.workspace.hunks import hunks_between
from polyharness.workspace.objects import as_lines, read_objects
from polyharness.workspace.snapshot.model import Snapshot

WITHHELD = "[withheld]"

_RECENT_VERSIONS = 5
_LARGEST_QUOTED_FILE = 2_000_000
_SHORTEST_LINE = 12
_PIECE = re.compile(r"(?:(?!\\n)[^\n`]|(?!))++")
_FILE_NAME = re.compile(r"[\w.@+-]+")


@dataclass(frozen=True)
class _WithheldFiles:
    """Of one repo."""

    versions: Versions
    own: list[SnapshotShared]
    pushed: set[str]
    """The commits of its pull requests."""

    @cached_property
    def paths(self) -> set[str]:
        return {one.path for version in self.own for one in version.withheld if not one.path.startswith(".git/")}

    def is_in(self, tree: str) -> bool:
        """Whether a tree or a commit holds one of them, as far as this machine can still tell."""
        blobs = self._blobs_at(tree)
        return blobs is None or not blobs <= self._published_blobs

    def is_unpublished(self, path: str, blob: str | None) -> bool:
        return path in self.paths and blob is not None and blob not in self._published_blobs

    def published_commits(self, commits: Iterable[str]) -> list[str]:
        head = self._published[-1].head
        return [sha for sha in commits if sha in self.pushed or (head and self._git.is_ancestor(sha, head))]

    @cached_property
    def lines(self) -> list[str]:
        """Those that no published version of the files has."""
        blobs = {blob for snapshot in self._complete for blob, path in snapshot.blobs().items() if path in self.paths}
        if not blobs:
            return []
        published = set(self._lines_of(self._published_blobs))
        return [line for line in self._lines_of(blobs - self._published_blobs) if line not in published]

    @cached_property
    def fingerprints(self) -> set[str]:
        """An earlier poly recorded them for every file."""
        hunks = []
        for snapshot in self._complete:
            for path in self.paths:
                if (file := snapshot.files.get(path)) and self._small([file.blob]):
                    hunks += hunks_between(self._git, snapshot.anchor, self._tree_of(path, file.blob), paths=[path])
        return {one for hunk in hunks for one in (hunk.fingerprint, *hunk.samples)}

    @cached_property
    def _complete(self) -> list[Snapshot]:
        local, recent = self.versions.local, [one.source for one in self.own if one.withheld][-_RECENT_VERSIONS:]
        return [own_snapshot(local, source) for source in recent if private_parts(local).has(source)]

    @cached_property
    def _published(self) -> list[Snapshot]:
        return [self.versions.manifest(version) for version in self.own[-_RECENT_VERSIONS:]]

    @cached_property
    def _published_blobs(self) -> set[str]:
        carried = {
            blob for snapshot in self._published for blob, path in snapshot.blobs().items() if path in self.paths
        }
        commits = {commit for snapshot in self._published for commit in (snapshot.anchor, snapshot.head) if commit}
        return carried.union(*(self._blobs_at(commit) or () for commit in commits))

    def _blobs_at(self, tree: str) -> set[str] | None:
        listing = self._git.attempt("ls-tree", "--object-only", tree, "--", *self.paths) if self.paths else ""
        return None if listing is None else set(listing.split())

    def _lines_of(self, blobs: Iterable[str]) -> list[str]:
        contents = read_objects(self._git, self._small(blobs))
        return [line.strip() for content in contents for line in readable_text(content).splitlines()]

    def _small(self, blobs: Iterable[str]) -> list[str]:
        rows = self._git.run("cat-file", "--batch-check", stdin=as_lines(blobs)).splitlines()
        return [row[0] for row in map(str.split, rows) if row[1] == "blob" and int(row[2]) <= _LARGEST_QUOTED_FILE]

    def _tree_of(self, path: str, blob: str) -> str:
        entry = f"100644 blob {blob}"
        for name in reversed(path.split("/")):
            tree = self._git.run("mktree", "-z", stdin=f"{entry}\t{name}\0".encode(errors="surrogateescape"))
            entry = f"040000 tree {tree}"
        return tree

    @cached_property
    def _git(self) -> Git:
        local, repo = self.versions.local, self.versions.repo
        if checkout := local.checkouts(local.state()).get(repo.name):
            return objects_of(local, repo, checkout).git
        known = known_as(local.home, repo)
        with held_mirror(local.home, known.address, known.clone) as mirror:
            if not mirror.exists():
                mirror.refresh()
            return objects_of(local, repo, mirror.path).git


@dataclass(frozen=True)
class EventFilter:
    local: LocalSession
    session: Session

    def lines(self, events: Iterable[Event]) -> Iterator[tuple[Event, bytes]]:
        """Each event, and how a store gets it. Other writers' events were censored as they left their machines."""
        for event in events:
            public = event.model_copy(update=self._changes(event)) if event.writer == self._writer else event
            # An earlier poly may have logged it, with fewer rules. A trace is too long to go through them twice.
            redact = self.text if isinstance(event, TraceEvent) else self.words
            yield event, public.model_dump_json(context=redact).encode()

    def words(self, text: str) -> str:
        return self.local.redactor.redact(self.text(text))

    def text(self, text: str) -> str:
        """A password in a prompt is known for one only later, when an agent has put it in a file."""
        if self._lines_by_ending:
            text = self._their_secrets.redact_known(_PIECE.sub(self._without_line, text))
        return self.local.redactor.redact_known(text)

    def _changes(self, event: Event) -> dict[str, object]:
        def hidden(digest: str) -> str:
            """Another digest of the same length, which says nothing."""
            return hashlib.sha256(f"{event.writer}:{event.seq}".encode()).hexdigest()[: len(digest)]

        def manifest(digest: str) -> str:
            return digest if digest in self._published_manifests else hidden(digest)

        def tree(repo: str, id: str) -> str:
            return hidden(id) if repo in self._repos and self._repos[repo].is_in(id) else id

        files = self._repos.get(getattr(event, "repo", None) or "")
        match event:
            case CheckpointTaken():
                return {"snapshots": {repo: manifest(digest) for repo, digest in event.snapshots.items()}}
            case SnapshotShared():
                return {"source": manifest(event.source)}
            case VersionChosen(result=str(result)):
                return {"result": manifest(result)}
            case Verified():
                return {"trees": {repo: tree(repo, id) for repo, id in event.trees.items()}}
            case RolloutStep(tree=str(id)) if tree(event.repo, id) != id:
                diff = event.diff and event.diff.model_copy(update={"digest": hidden(event.diff.digest)})
                return {"tree": hidden(id), "diff": diff}
            case FileReviewed(blob=str(blob)) if files and files.is_unpublished(event.path, blob):
                return {"blob": hidden(blob)}
            case FootprintRecorded() if files:
                fingerprints = [one for one in event.fingerprints if one not in files.fingerprints]
                return {"commits": files.published_commits(event.commits), "fingerprints": fingerprints}
            case ToolCalled() if self._shows_a_file(event):
                title = event.title.partition("\n")[0]
                return {"title": title, "input": WITHHELD, "output": event.output and WITHHELD, "edits": []}
        return {}

    def _shows_a_file(self, call: ToolCalled) -> bool:
        """A write is logged before its file is there to be judged, and an ignored file is never judged."""
        if any(REDACTED in edit.new for edit in call.edits):
            return True
        command = _FILE_NAME.findall((call.input or call.title).partition("\n")[0]) if call.tool == "execute" else []
        if any(map(is_credential_name, (*command, *(PurePosixPath(path).name for path in call.paths)))):
            return True
        return any(
            PurePosixPath(withheld).name in command or any(f"/{path}".endswith(f"/{withheld}") for path in call.paths)
            for files in self._repos.values()
            for withheld in files.paths
        )

    def _without_line(self, found: re.Match[str]) -> str:
        """A tool puts a number, a name or a sign before a line that it shows, and nothing after it."""
        piece = found[0].rstrip()
        for line in self._lines_by_ending.get(piece[-_SHORTEST_LINE:], ()):
            if piece.endswith(line):
                return piece.removesuffix(line) + REDACTED + found[0][len(piece) :]
        return found[0]

    @cached_property
    def _writer(self) -> str:
        return self.local.writer

    @cached_property
    def _repos(self) -> dict[str, _WithheldFiles]:
        """Those in which this machine has withheld anything."""
        found = {}
        for repo in self.session.writable_repos:
            versions = Versions.of(self.local, self.session, repo)
            own = [version for version in versions.shared if version.writer == self._writer]
            if any(version.withheld for version in own):
                pulls = (pull for pull in self.session.every(PullRequestSet) if pull.repo == repo.name)
                found[repo.name] = _WithheldFiles(versions, own, {sha for pull in pulls for sha in pull.commits})
        return found

    @cached_property
    def _published_manifests(self) -> set[str]:
        return {version.manifest for version in self.session.every(SnapshotShared)}

    @cached_property
    def _lines_by_ending(self) -> dict[str, list[str]]:
        endings = defaultdict(list)
        for line in sorted(set(self._lines()), key=len, reverse=True):
            # The log has a line that held a secret with a gap in it.
            for spelling in {line, self._their_secrets.redact_known(line)}:
                if len(spelling) >= _SHORTEST_LINE:
                    endings[spelling[-_SHORTEST_LINE:]].append(spelling)
        return endings

    @cached_property
    def _their_secrets(self) -> Redactor:
        return Redactor.of_values(secret.value for secret in self.local.redactor.secrets_in("\n".join(self._lines())))

    def _lines(self) -> Iterator[str]:
        return (line for files in self._repos.values() for line in files.lines)
