"""Telling which release holds a merge, and cutting it where config says how."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.job import current_job
from polyharness.config import load_config
from polyharness.config.repos import RepoSettings
from polyharness.delivery.landing.blockers import BlockedError, Blocker, hold_for
from polyharness.delivery.landing.commits import span_of
from polyharness.delivery.landing.contents import holds_change
from polyharness.delivery.landing.route import AwaitedPackage
from polyharness.delivery.landing.scratch import clean_checkout, consumer_at
from polyharness.delivery.work import Work
from polyharness.ecosystems.releases import Release, TooNewError
from polyharness.forges import PullRequest
from polyharness.forges.tokens import token_variables
from polyharness.git import Git, GitError
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.runner.logs import log_tail
from polyharness.runner.running import CommandError
from polyharness.session.events.landing import MergeStarted, ReleaseCut, Released, ReleaseStarted
from polyharness.session.local import LocalSession
from polyharness.workspace.identity import adopt_identity
from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.versions.rules import VERSION, looks_like_version

_MOST_TAGS = 30
_ANSWER_SECONDS = 60


def tagged_release(work: Work, need: AwaitedPackage, merge: str, declared: str | None) -> Release | None:
    """The first stable version whose tag contains `merge`. The version that the merge `declared` wins."""
    rules = rules_for(need.ecosystem)
    candidates = [
        pair for pair in _version_tags(work, need) if rules.is_stable(pair[0].version) or pair[0].version == declared
    ]
    # A tag that contains the merge is on the merge, after it, or on a commit that is not here yet.
    before = set(work.git.about(merge).run("rev-list", f"{merge}^@", "--").split())
    newer = sorted((pair for pair in candidates if pair[1] not in before), key=lambda pair: rules.rank(pair[0].version))
    for release, commit in sorted(newer[-_MOST_TAGS:], key=lambda pair: pair[0].version != declared):
        work.fetch(commit)
        if work.git.is_ancestor(merge, commit):
            return release
    return None


def _version_tags(work: Work, need: AwaitedPackage) -> list[tuple[Release, str]]:
    """Each with its commit."""
    prefixes = rules_for(need.ecosystem).tag_prefixes(need.package, need.folder)
    return [
        (Release(need.ecosystem, need.package, found[1], tag), commit)
        for tag, commit in _remote_tags(work).items()
        if (found := re.fullmatch(f"(?:{prefixes})({VERSION})", tag, re.ASCII))
    ]


def _remote_tags(work: Work) -> dict[str, str]:
    asking = ("ls-remote", "--tags", "--", work.address.url)
    try:
        listing = work.git.run(*asking, timeout=_ANSWER_SECONDS)
    except GitError:
        listing = work.git_with_token.run(*asking, timeout=_ANSWER_SECONDS)
    # An annotated tag is listed twice, the second time with its commit.
    rows = (line.split("\t") for line in listing.splitlines())
    return {ref.removeprefix("refs/tags/").removesuffix("^{}"): commit for commit, ref in rows}


@dataclass(frozen=True)
class Upstream:
    """One repo's pull request, merged or not, as the source of releases."""

    local: LocalSession
    everything: Mapping[str, Work]
    name: str
    pull: PullRequest
    _versions: dict[str, dict[str, str | None]] = field(default_factory=dict)
    _doubted: set[str] = field(default_factory=set)

    @property
    def work(self) -> Work:
        return self.everything[self.name]

    @cached_property
    def settings(self) -> RepoSettings:
        return load_config(self.local.home).for_repo(self.work.repo)

    def changes(self, need: AwaitedPackage) -> bool:
        """A monorepo releases only the packages that changed."""
        git = self.work.git.about(*self._span)
        return git.attempt("diff", "--raw", "--no-renames", *self._span, "--", f":(literal){need.folder}") != ""

    def declared(self, need: AwaitedPackage) -> str | None:
        """The version in its manifest."""
        return self._version_at(self._span[1], need)

    def raised(self, need: AwaitedPackage) -> str | None:
        """That version, if this change set it, and to one that can be released as it is."""
        version = self.declared(need)
        is_new = version and version != self._version_at(self._span[0], need) and "SNAPSHOT" not in version
        return version if is_new else None

    def goes_by_tag(self, need: AwaitedPackage) -> bool:
        """Whether a tag is enough. On plain git it is, unless a lockfile has to find the version in a registry."""
        if need.from_git or self.settings.released_by:
            return need.from_git or self.settings.released_by == "tag"
        return self.work.is_plain and not need.is_locked

    def known(self, need: AwaitedPackage) -> list[str]:
        """Before the merge: the registry's newest version, and the raised one if that is taken."""
        if not self._asks_registry(need):
            return []
        return sorted(set(filter(None, self._in_registry(need, *{None, self.raised(need)}))))

    def require_release(self, need: AwaitedPackage, named: str | None, share: Callable[[], object]) -> Release:
        """The one that the person `named`, or that is out, or that config's command cuts now. Else it must wait."""
        release = self.release(need)
        if named and (release is None or release.version != named):
            return self.note(Release(need.ecosystem, need.package, named))
        if release is None and self.may_cut(need):
            progress.step(f"Releasing {self.name}")
            try:
                self.cut(need)
            except PolyError:  # It also fails when a coworker's has just succeeded.
                if release := self.release(need):
                    return release
                raise
            share()  # A registry can take minutes to show it, and a coworker must not cut it again meanwhile.
            release = self.release(need)
        if release:
            return release
        self._check_not_hidden(need)
        doubt = "".join(f" ({version} is out, and is not seen to hold the change)" for version in self._doubted)
        step = f"Release it, and run `poly land` again. If it is out, name it: --released {self.name}=VERSION."
        raise BlockedError({self.name: Blocker("pending", f"still waiting for {self.awaited(need)}{doubt}", step, inf)})

    def release(self, need: AwaitedPackage) -> Release | None:
        """None while there is none that surely holds the merge, and that the consumer can fetch."""
        merge = self.pull.merge_sha or ""
        for event in reversed(self.local.state().every(Released)):
            if (event.repo, event.merge_sha, f"{event.ecosystem}:{event.package}") == (self.name, merge, need.key):
                return Release(event.ecosystem, event.package, event.version, event.tag)
        tagged = tagged_release(self.work, need, merge, self.declared(need))
        if tagged and (self.goes_by_tag(need) or self._in_registry(need, tagged.version)[0]):
            return self.note(tagged)
        version = self._new_in_registry(need) if self._asks_registry(need) and not tagged else None
        if version and not self._holds_the_merge(need, version):
            self._doubted.add(version)
        elif version:
            return self.note(Release(need.ecosystem, need.package, version))
        return None

    def note(self, release: Release) -> Release:
        self.local.record(Released(repo=self.name, merge_sha=self.pull.merge_sha or "", **vars(release)))
        return release

    def may_cut(self, need: AwaitedPackage) -> bool:
        done = {(event.repo, event.merge_sha, event.package) for event in self.local.state().every(ReleaseCut)}
        return self.settings.release is not None and (self.name, self.pull.merge_sha, need.package) not in done

    def cut(self, need: AwaitedPackage) -> None:
        merge, command = self.pull.merge_sha or "", self.settings.release or ""
        told = {"POLY_PACKAGE": need.package, "POLY_VERSION": self.declared(need) or "", "POLY_SHA": merge}
        with clean_checkout(self.local, self.work, merge, self.pull.branches.base) as runner:
            Git(runner.folder).attempt("fetch", "--quiet", "--tags", "origin")  # Many tools count on from the last tag.
            adopt_identity(runner.folder, self.work.checkout)
            access = runner.access.for_release(
                command, token_variables(self.work.forges.config, self.work.address.host)
            )
            self.local.record(ReleaseStarted(repo=self.name, merge_sha=merge, package=need.package))
            try:
                runner.with_access(access).with_variables(told).run(command)
            except CommandError as error:
                said = self.local.redactor.redact(f"{error.message}\n{log_tail(runner.log, lines=12)}")
                hint = f"Mend that or release it by hand, and run `poly land` again. The whole log is {runner.log}."
                if (version := self.declared(need)) and not self.raised(need):
                    hint = f"Its manifest still says {version}, which may be taken. {hint}"
                raise PolyError(f"its release failed: {said}", hint=hint) from error
        self.local.record(ReleaseCut(repo=self.name, merge_sha=merge, package=need.package))

    def awaited(self, need: AwaitedPackage) -> str:
        """In words."""
        raised = self.raised(need)
        what = f"{need.package} {raised}" if raised else f"a new version of {need.package}"
        return f"a tag for {what}" if self.goes_by_tag(need) else f"{what} in the registry"

    def _asks_registry(self, need: AwaitedPackage) -> bool:
        return not need.from_git and self.settings.released_by != "tag"

    def _new_in_registry(self, need: AwaitedPackage) -> str | None:
        starts = (event for event in self.local.state().every(MergeStarted) if event.repo == self.name)
        known = next((event.known.get(need.key, []) for event in starts if event.head_sha == self.pull.head_sha), [])
        rank = rules_for(need.ecosystem).rank
        if raised := self.raised(need):
            return None if rank(raised) in map(rank, known) else self._in_registry(need, raised)[0]
        # With nothing known of the time before the merge, the newest version could be an old one.
        newest = self._in_registry(need, None)[0] if known else None
        return newest if newest and rank(newest) > max(map(rank, known)) else None

    def _holds_the_merge(self, need: AwaitedPackage, version: str) -> bool:
        """Where nothing shows it, only a version that this change set, or that poly has just cut, is believed."""

        def look() -> bytes:
            with consumer_at(self.local, self.everything[need.consumer], "HEAD") as consumer:
                published = consumer.published(consumer.uses(need.ecosystem, need.package)[0], version)
            tags = {release.version: commit for release, commit in _version_tags(self.work, need)}
            published = replace(published, commit=published.commit or tags.get(version))
            return str(holds_change(self.work, self._span, need.folder, published)).encode()

        found = current_job().answers.to(("holds", self._span, need.key, version), look)
        was_cut = self.settings.release is not None and not self.may_cut(need)
        return found == b"True" or (found == b"None" and (was_cut or self.raised(need) is not None))

    def _in_registry(self, need: AwaitedPackage, *versions: str | None) -> list[str | None]:
        is_optional = self.goes_by_tag(need)  # Then there may well be no registry.
        with consumer_at(self.local, self.everything[need.consumer], "HEAD") as consumer:
            use = next(iter(consumer.uses(need.ecosystem, need.package)), None)
            try:
                return [consumer.find(use, version, patient=not is_optional) if use else None for version in versions]
            except PolyError:
                if is_optional:
                    return [None for _ in versions]
                raise

    def _check_not_hidden(self, need: AwaitedPackage) -> None:
        """Some tools say of a version that is too new for them that it does not exist. No wait would end."""
        if self.goes_by_tag(need):
            return
        with consumer_at(self.local, self.everything[need.consumer], "HEAD") as consumer:
            version = self.raised(need) or ""
            if limit := consumer.hiding_limit(Release(need.ecosystem, need.package, version)):
                raise BlockedError({need.consumer: hold_for(TooNewError(limit, need.package))})

    @cached_property
    def _span(self) -> tuple[str, str]:
        return span_of(self.work, self.pull)

    def _version_at(self, commit: str, need: AwaitedPackage) -> str | None:
        if commit not in self._versions and self.work.checkout:
            graph = graph_of_checkouts(
                self.local.home, {self.name: self.work.checkout}, {self.name: commit}, apis=False
            )
            self._versions[commit] = {f"{one.ecosystem}:{one.package}": one.version for one in graph.produces}
        version = self._versions[commit].get(need.key)
        return version if version and looks_like_version(version) else None
