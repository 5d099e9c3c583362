"""Telling which release holds a merge, and cutting it where config says how."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.job import current_job
from polyharness.base.text import decode, listed
from polyharness.config import load_config
from polyharness.config.repos import RepoSettings
from polyharness.delivery.conventional import Convention, footer_of, level_read
from polyharness.delivery.landing.blockers import BlockedError, Blocker, hold_for
from polyharness.delivery.landing.commits import span_of
from polyharness.delivery.landing.contents import holds_change
from polyharness.delivery.landing.cutting import ReleaseCommand
from polyharness.delivery.landing.model import LandOptions
from polyharness.delivery.landing.route import AwaitedPackage
from polyharness.delivery.landing.scratch import consumer_at
from polyharness.delivery.release_needs import ReleaseNeeds, declared_level
from polyharness.delivery.work import Work
from polyharness.ecosystems.registry import ECOSYSTEMS, release_tool_of
from polyharness.ecosystems.release_tools import Level, ReleaseTool
from polyharness.ecosystems.releases import Release, TooNewError
from polyharness.forges import PullRequest
from polyharness.forges.model import Branches
from polyharness.repos.checkout_graph import graph_of_checkouts
from polyharness.session.events.landing import MergeStarted, ReleaseCut, Released
from polyharness.session.local import LocalSession
from polyharness_graph.ecosystems.registry import rules_for
from polyharness_graph.versions.rules import VERSION, Rules, looks_like_version, numbers

_MOST_TAGS = 30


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
        (Release(need.ecosystem, need.package, found[1], ref.removeprefix("refs/tags/")), commit)
        for ref, commit in work.remote_refs("refs/tags/*").items()
        if (found := re.fullmatch(f"refs/tags/(?:{prefixes})({VERSION})", ref, re.ASCII))
    ]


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
        """A monorepo releases only the packages that changed, and a release tool only what their users can notice."""
        if (needs := self._needs_of(self.tool_of(need))) and not (
            needs.shipped or self._carried(need) or self._declared_level or self.settings.release
        ):
            return False
        git = self.work.git.about(*self._span)
        return git.attempt("diff", "--raw", "--no-renames", *self._span, "--", f":(literal){need.folder}") != ""

    def declared(self, need: AwaitedPackage) -> str | None:
        """The version in its manifest, or in the source file from which its build takes it."""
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

    def named(self, need: AwaitedPackage, options: LandOptions) -> str | None:
        """The version that the person gave. One for a monorepo is not for a package that this change gave another."""
        of_repo = options.released.get(self.name)
        has_its_own = need.folder != "." and self.raised(need) not in (None, of_repo)
        return options.released.get(need.key) or (None if has_its_own else of_repo)

    def require_release(self, need: AwaitedPackage, options: LandOptions, share: Callable[[], object]) -> Release:
        """The one that the person named, or that is out, or that config's command cuts now. Else it must wait."""
        release, named = self.release(need), self.named(need, options)
        if named and (release is None or release.version != named):
            return self.note(Release(need.ecosystem, need.package, named))
        if release is None and self.may_cut(need):
            progress.step(f"Releasing {self.name}")
            try:
                self._cut(need, share, again=self.name in options.release_again)
            except PolyError:  # It also fails when a coworker's has just succeeded.
                if release := self.release(need):
                    return release
                raise
            share()  # A registry can take minutes to show it, and a coworker must not cut it again meanwhile.
            release = self.release(need)
        if release:
            return release
        self._check_not_hidden(need)
        if waiting := self._for_release_pull(need):
            raise BlockedError({self.name: waiting})
        doubt = "".join(
            f" ({version} is published, but does not appear to contain the change)" for version in self._doubted
        )
        name = self.name if need.folder == "." else need.package
        step = f"Release it, and run `poly land` again. If it is already published, pass --released {name}=VERSION."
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

    def steps(self, need: AwaitedPackage, *, accepted: bool) -> Iterator[str]:
        """What comes between the merge and the release. Raises if it is known that no release would follow."""
        tool = self.tool_of(need)
        if self.settings.release:
            version = self._version_to_cut(need)
            yield "run its release command" + ("" if version == self.declared(need) else f", as version {version}")
        if not tool or self.raised(need):
            return
        if not (accepted or (self.settings.release and not tool.notes)):
            self._check_carried(need, tool)
        if tool.pull_branch and not self.settings.release:
            yield f"wait for someone to merge the release pull request of {tool.name}"

    def squash_message(self) -> str | None:
        """If the title alone would declare less than the commits do. A forge may keep nothing else of them."""
        needs = self._needs_of(next(iter(self.work.release_tools), None))
        if not needs or needs.tool.notes or level_read(needs.tool, [self.pull.title]) >= needs.carried():
            return None
        footers = dict.fromkeys(filter(None, map(footer_of, reversed(needs.messages))))
        return Convention(needs.tool, needs.carried()).message("\n\n".join([self.pull.title, *footers]))

    def _check_carried(self, need: AwaitedPackage, tool: ReleaseTool) -> None:
        carried, declared = self._carried(need), self._declared_level
        if carried < (tool.notes.level_for(need.package, declared) if tool.notes else declared):
            message = f"the plan calls for a {declared} release of {need.package}, and {tool.name} would not make one"
            raise PolyError(message, hint=f"Run `poly pr`, or land anyway with --accept {self.name}.")
        if not (carried or tool.has_unread_rules):
            hint = (
                "Run `poly pr`. If the change is marked as needing no release, run `poly plan --feature "
                f'{self.name}` first. If no consumer needs it, set released_by = "merge". Or land anyway with '
                f"--accept {self.name}."
            )
            raise PolyError(f"nothing in its change would make {tool.name} release {need.package}", hint=hint)

    def _cut(self, need: AwaitedPackage, share: Callable[[], object], *, again: bool) -> None:
        version = self._version_to_cut(need)
        try:
            ReleaseCommand(self.local, self.work, self.settings, self.pull, need.package).run_once(
                version, share, again=again
            )
        except PolyError as error:
            if error.hint and version == self.declared(need) and not self.raised(need):
                error.hint = f"Its manifest still says {version}, which may already be published. {error.hint}"
            raise

    def _version_to_cut(self, need: AwaitedPackage) -> str:
        """What its files say, or else the version that follows its last tag."""
        if version := self.declared(need):
            return version
        by_hand = f"Or release it by hand, with no `release` in config, and pass --released {self.name}=VERSION."
        is_by_tag = ECOSYSTEMS[need.ecosystem].versions_by_tag(self._reader(self._span[1], need))
        if not (is_by_tag or self.tool_of(need)) and "POLY_VERSION" in (self.settings.release or ""):
            hint = f"Put it in the manifest, or in a source file as plain text. {by_hand}"
            raise PolyError(
                f"its release command needs the version of {need.package}, which poly cannot read", hint=hint
            )
        rules, tags = rules_for(need.ecosystem), _version_tags(self.work, need)
        stable = sorted(
            (pair for pair in tags if rules.is_stable(pair[0].version)), key=lambda pair: rules.rank(pair[0].version)
        )
        history = set(self.work.git.about(self._span[1]).run("rev-list", self._span[1], "--").split())
        if (last := next((one.version for one, commit in reversed(stable) if commit in history), None)) is None:
            hint = f"Tag its last release, as in v1.0.0. {by_hand}"
            raise PolyError(f"{need.package} has no version, and no tag to derive one from", hint=hint)
        version = _next_version(rules, need.package, last, max(self._declared_level, self._carried(need), Level.PATCH))
        if any(rules.same(version, one.version) for one, _ in stable):
            hint = f"Mark the change as a feature or as breaking with `poly plan`. {by_hand}"
            raise PolyError(
                f"{need.package} {version} would be the version after {last}, but it is already tagged on another "
                "branch",
                hint=hint,
            )
        return version

    def _for_release_pull(self, need: AwaitedPackage) -> Blocker | None:
        """poly does not merge it: it releases other people's changes too."""
        tool, base = self.tool_of(need), self.pull.branches.base
        if not (tool and tool.pull_branch) or self.settings.release:
            return None
        start = tool.pull_branch.format(base=base)
        names = [ref.removeprefix("refs/heads/") for ref in self.work.remote_refs(f"refs/heads/{start}*")]
        ours = [name for name in names if name == start or name.startswith(f"{start}--")]
        # In a monorepo each package can have its own.
        own = [name for name in ours if name.endswith(f"--{re.split('[/:]', need.package)[-1]}")]
        pulls = (self.work.remote.find_pull(Branches(name, base)) for name in own or ours)
        if not (
            places := [
                pull.url or f"the branch {pull.branches.head}" for pull in pulls if pull and pull.state == "open"
            ]
        ):
            return None
        step = f"Merge it once {tool.name} has added this change to it, and run `poly land` again."
        return Blocker("pending", f"still waiting for its release pull request, {listed(places)}", step, inf)

    def tool_of(self, need: AwaitedPackage) -> ReleaseTool | None:
        """A repo can also hold packages that its tool knows nothing of."""
        tool = release_tool_of(self.work.checkout, need.folder) if self.work.checkout else None
        is_foreign = tool and tool.notes and need.package not in tool.notes.packages_of([f"{need.folder}/manifest"])
        return None if is_foreign else tool

    def _needs_of(self, tool: ReleaseTool | None) -> ReleaseNeeds | None:
        return ReleaseNeeds(tool, self.work.git, *self._change) if tool else None

    @cached_property
    def _change(self) -> tuple[str, str, str]:
        """Its base, its last commit and that one's tree."""
        git, (base, end) = self.work.git, self._span
        if not self.pull.merge_sha:  # What came from the base is not this change.
            tip = self.work.tip(self.work.address.url, self.pull.branches.base)
            base = (tip and git.merge_base(end, tip)) or base
        return base, end, git.tree_of(end)

    def _carried(self, need: AwaitedPackage) -> Level:
        if not (needs := self._needs_of(self.tool_of(need))):
            return Level.NONE
        by_title = level_read(needs.tool, [self.pull.title]) if needs.tool.goes_by_path else Level.NONE
        return max(needs.carried(need.package), by_title)

    @cached_property
    def _declared_level(self) -> Level:
        return declared_level(self.local.state(), self.name)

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
        ecosystem, read = ECOSYSTEMS[need.ecosystem], self._reader(commit, need)
        if ecosystem.versions_by_tag(read):
            return None
        version = self._versions[commit].get(need.key) or ecosystem.version_in_sources(need.package, read)
        return version if version and looks_like_version(version) else None

    def _reader(self, commit: str, need: AwaitedPackage) -> Callable[[str], str]:
        git = self.work.git.about(commit)

        def read(name: str) -> str:
            path = posixpath.normpath(posixpath.join(need.folder, name))
            is_there = path in git.fields("ls-tree", "-r", "-z", "--name-only", commit)
            return decode(git.read("cat-file", "blob", f"{commit}:{path}")) if is_there else ""

        return read


def _next_version(rules: Rules, package: str, last: str, level: Level) -> str:
    major, minor, patch = [*numbers(last), 0, 0][:3]
    if (named := rules.major_in_name(package)) and named > major:
        return f"{named}.0.0"
    if level == Level.MAJOR and major and not rules.needs_new_name(package, f"{major + 1}.0.0"):
        return f"{major + 1}.0.0"
    return f"{major}.{minor + 1}.0" if level >= Level.MINOR else f"{major}.{minor}.{patch + 1}"
