"""What an ecosystem is given, and what it must do. Its reader and its rules for versions are in the graph library."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, get_args

from polyharness.config.repos import ProjectSettings
from polyharness.ecosystems.borrowing import Borrower
from polyharness.ecosystems.manifests import read_text
from polyharness.ecosystems.release_tools import ReleaseTool
from polyharness.ecosystems.releases import Releases
from polyharness.ecosystems.tally import Tally
from polyharness.ecosystems.usual_tests import UsualTests
from polyharness.runner.running import CommandError, Runner
from polyharness.variables.access import Access

StepKind = Literal["build", "types", "lint", "test"]
Remark = Literal["notes", "doubts"]
"""For the verdict: something unusual that an install had to do, or something that rules out any blame."""
INCOMPLETE = "its package lacks"
"""How the evidence begins for a link that fails through the upstream's own fault."""
NATIVE = (".c", ".h", ".cc", ".cpp", ".cxx", ".hpp")
"""Sources that a project of any language may compile into itself."""


@dataclass(frozen=True)
class UpstreamPackage:
    """An upstream's package, to be used from its folder in place of a release."""

    repo: str
    ecosystem: str | None
    """None for a whole repo, which only a configured command can link."""
    name: str
    checkout: Path
    folder: Path
    cache: Path | None = None
    """A folder for what is made from these very sources, shared by all their consumers. None if they may change."""
    access: Access = field(default_factory=Access)
    """For its own build, which must not get what config passes to the consumer."""
    settings: ProjectSettings = field(default_factory=ProjectSettings, compare=False)
    """Its repo's, for the command, the variables and the time limit of its build."""
    date: Callable[[], datetime] | None = field(default=None, compare=False)
    """Of its commit. A build that fails with today's tools is tried with those of that day."""

    def builder(self, runner: Runner, *, is_limited: bool) -> Runner:
        """The consumer's `runner`, with the upstream's own variables and secrets."""
        runner = runner.at(self.folder).with_variables(self.settings.env).with_access(self.access)
        runner = runner.building(self.checkout)
        return replace(runner, seconds=self.settings.timeout) if is_limited and self.settings.timeout else runner

    def unbuildable(self, error: CommandError) -> CommandError:
        return UnbuildableError(self.repo, error)

    def within(self, copy: Path) -> "UpstreamPackage":
        """The same package in a copy of its checkout."""
        return replace(self, checkout=copy, folder=copy / self.folder.relative_to(self.checkout))


class UnbuildableError(CommandError):
    def __init__(self, repo: str, error: CommandError) -> None:
        hint = f"Fix the build of {repo}. The log has the full output."
        super().__init__(f"{repo} cannot be built: {error.message}", said=error.said, hint=hint)
        self.repo = repo


@dataclass(frozen=True)
class Proof:
    repo: str
    package: str
    proven: bool
    evidence: str

    @classmethod
    def of(cls, package: UpstreamPackage, proven: bool, evidence: str) -> "Proof":
        return cls(package.repo, package.name, proven, evidence)


class Installed(NamedTuple):
    """What one project's environment holds."""

    folder: str
    ecosystem: str
    packages: list[str]


@dataclass(frozen=True)
class Step:
    """One kind of check of a project."""

    kind: StepKind
    commands: Sequence[str]
    why: str
    """What in the repo says so."""
    variables: Mapping[str, str] = field(default_factory=dict)
    may_be_silent: bool = False
    """It is known to test something, even if it reports no counts."""
    leaves_out: Sequence[Path] = ()
    """The folders of the project that its tests do not reach."""
    installs: bool = False
    """It fetches tools of its own, so it needs the registry's credentials."""
    path: Sequence[Path] = ()
    """What goes first on its PATH."""

    @property
    def command(self) -> str:
        return "; ".join(self.commands)


@dataclass(frozen=True)
class Choice:
    what: str
    why: str


@dataclass(frozen=True)
class Approach:
    """How to come by an environment that runs. The default is the project's own way, with today's dependencies."""

    as_of: datetime | None = None
    """Take the runtime, and whatever no lockfile pins, from that day."""
    runtimes_skipped: int = 0
    lenient: bool = False
    """Go on past what an engineer would, such as a dependency's failing install script or source archive."""
    exact: bool = False
    """Refuse a lockfile that does not match its manifest."""
    fresh: tuple[str, ...] = ()
    """Packages that are to be today's in any case."""


@dataclass(frozen=True)
class ProjectSite:
    """One project in one checkout, and the packages to link into it."""

    folder: Path
    packages: Sequence[UpstreamPackage]
    runner: Runner
    scratch: Path
    """A folder for the ecosystem's own files, which git never sees."""
    files: Borrower
    throwaway: bool
    """Nobody commits from this checkout or from the packages' folders, so their files can be edited for good."""
    own_setup: bool
    """Config's command installs the dependencies, so only the links are left to make."""
    tools: Path | None = None
    """Where a package manager that is missing may be fetched to."""
    approach: Approach = Approach()
    twin: "ProjectSite | None" = None
    """The same project, installed for another experiment. What it has is taken over wherever it fits."""

    def tell(self, text: str, kind: Remark = "notes") -> None:
        self.runner.note(text)
        with (self.scratch / kind).open("a") as remarks:
            print(self.runner.redactor.redact(" ".join(text.split())), file=remarks)

    def told(self, kind: Remark) -> list[str]:
        return list(dict.fromkeys(read_text(self.scratch / kind).splitlines()))

    def forget_remarks(self) -> None:
        for kind in get_args(Remark):
            (self.scratch / kind).unlink(missing_ok=True)

    def sparing(self, *paths: Path) -> AbstractContextManager[None]:
        """For files that a tool may write, and poly does not. Where people work, one that exists is not borrowed.

        Giving it back would undo an edit made meanwhile, and set-up takes out the tool's own changes in any case.
        """
        return self.files.borrowing(*(path for path in paths if self.throwaway or not path.exists()))


class Ecosystem(Protocol):
    """An ecosystem subclasses this, and keeps the defaults that suit it."""

    name: str
    """As the graph calls it."""
    releases: Releases
    manifests: tuple[str, ...]
    """Globs for the files that make their folder a project."""
    inputs: tuple[str, ...] = ()
    """Globs for the other files that decide what gets installed."""
    lockfiles: tuple[str, ...] = ()
    """Inputs too, which a tool writes."""
    scripts: tuple[str, ...] = ()
    """Globs for other files that make its tools run code. A person sees changes to all these before agreeing to it."""
    programs: tuple[str, ...] = ()
    """Globs for what comes onto the PATH of a command or an agent in a project."""
    environment: tuple[str, ...] = ()
    """Ignore patterns for what it installs into a checkout. That stays when only the sources change.

    One that starts with a slash holds only in the project's own folder.
    """
    trimmed: tuple[str, ...] = ()
    """The files at a checkout's root of which only the `essentials` decide what gets installed."""
    leftovers: tuple[str, ...] = ()
    """Ignore patterns for whatever else installing and testing leave."""
    patchable: str | None = None
    """The folder of installed sources, in which people edit a dependency. Their edits are kept when it is replaced."""
    version_command: tuple[str, ...]
    """`poly doctor` runs it, and its answer is part of what a verdict holds for."""
    tools: tuple[str, ...] = ()
    """Its other programs. A verdict holds only while they stay the same files."""
    languages: tuple[str, ...]
    """The suffixes of the sources that its tests can run."""
    usual_tests: tuple[UsualTests, ...] = ()
    """Besides the test step's own command, what an agent may run once the person has allowed tests."""
    compiles: bool = False
    """Whether its test command checks something even when there are no tests."""
    reports: str | None = None
    """A glob for the JUnit XML files that its tests write."""
    no_tests_status: int = 0
    """What its runner exits with when it finds no tests."""

    def install(self, site: ProjectSite) -> None:
        """Install the dependencies, with `site.packages` linked and any other link undone."""

    def steps(self, site: ProjectSite, inner: Sequence[Path]) -> list[Step]:
        """Its checks and its one test step, in order. `inner` are the projects below it, which have their own."""

    def choices(self, site: ProjectSite) -> list[Choice]:
        """How `install` would go about it. Nothing is installed, and none of the repo's code runs."""
        return []

    def start(self, folder: Path, *, surely: bool) -> Choice | None:
        """The command that would serve it on `$PORT`. With `surely`, only if it shows that it is a server."""
        return None

    def runtimes(self) -> list[Path]:
        """Those that this machine has besides the one on the PATH."""
        return []

    def runs(self, folder: Path) -> Collection[str]:
        """`languages`, and those that only this project builds."""
        return self.languages

    def prove(self, site: ProjectSite, *, tested: bool) -> list[Proof]:
        """Whether each package is in use, by path or content. After a test run, whether that run used it."""

    def refresh(self, site: ProjectSite) -> None:
        """Catch up with changed sources, here or upstream. No manifest has changed in its `essentials`."""
        return

    def essentials(self, text: bytes, linked: Collection[str]) -> bytes:
        """One of the `trimmed` files, less what `refresh` can catch up with while these packages are linked."""
        return text

    def holding_links(self, site: ProjectSite) -> AbstractContextManager[None]:
        """Config's set-up command runs inside this, so that an install of its own keeps the links."""
        return nullcontext()

    def installed(self, site: ProjectSite) -> set[str]:
        """The packages in its environment, by the graph's names. No manifest shows what a release brings in."""
        return set()

    def only_for_linters(self, lockfile: Path) -> set[str]:
        """The packages in it that neither the project's code nor its tests can reach."""
        return set()

    def versions(self, site: ProjectSite) -> dict[str, str]:
        """Of its released packages, where a twin's cannot always be taken over."""
        return {}

    def link_marks(self, site: ProjectSite, package: UpstreamPackage) -> list[Path]:
        """Files that exist while the link does. `poly show` looks for them, and runs nothing."""
        return []

    def likely_names(self, repo: str, paths: Sequence[str]) -> dict[str, str]:
        """For a repo whose manifest computes its package's name, each with that manifest. Building it settles that."""
        return {}

    def is_project(self, folder: Path) -> bool:
        """Whether a folder that has its manifest is one to install and test."""
        return True

    def has_members(self, folder: Path) -> bool:
        """Whether installing and testing `folder` covers the projects below it."""
        return False

    def built_in(self, folder: Path, checkout: Path) -> Path:
        """The folder that stands for all the projects that are built together with this one, and so share links."""
        return folder

    def variables(self, folder: Path, scratch: Path) -> dict[str, str]:
        """What any command in `folder` needs in order to use its environment."""
        return {}

    def path(self, folder: Path, scratch: Path) -> list[Path]:
        """What goes first on the PATH of those commands."""
        return []

    def watch(self, site: ProjectSite) -> dict[str, str]:
        """More variables for one test run, so that `prove` can tell what it used."""
        return {}

    def before_arguments(self, command: str) -> str:
        """What a test command needs before arguments that are meant for the runner."""
        return ""

    def read_results(self, output: str) -> Iterable[Tally | None]:
        """For each of its runners. One that lacks its closing summary gives None, so a run cut short names no tests."""
        return ()

    def stopped_early(self, output: str) -> bool:
        """Whether its runner was told to stop at a failure, or says that it did."""
        return False

    def ends_in_failures(self, output: str) -> bool:
        """Whether the last thing in it is a report of failures, by a runner that is known to linger afterwards."""
        return False

    def release_tool(self, root: Path, folder: Path) -> ReleaseTool | None:
        """Its own, if one is set up in `folder` of the repo at `root`. What it releases can be in any language."""
        return None

    def versions_by_tag(self, read: Callable[[str], str]) -> bool:
        """Whether a project's version is that of its tag, whatever its files say. `read` is as below."""
        return False

    def version_in_sources(self, package: str, read: Callable[[str], str]) -> str | None:
        """For a manifest that has none. `read` gives the text of a file by its path in the project, or nothing."""
        return None
