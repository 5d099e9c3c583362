"""From what a person asks for to a rollout's session: a new one, or the one that they asked for before."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest

from polyharness.agents.cost import parse_budget
from polyharness.base import progress
from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.base.text import listed
from polyharness.delivery.holds.person import refuse_agents
from polyharness.delivery.lessons import tell_of_rollout
from polyharness.delivery.rollout.script import keep_script
from polyharness.ecosystems.bumping import is_behind
from polyharness.ecosystems.indirect import can_be_raised, is_older
from polyharness.ecosystems.ranges import is_same_line
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.releases import Release
from polyharness.lifecycle.new import new_session
from polyharness.redaction import Redactor
from polyharness.repos.known import KnownRepo, find_repo, known_repos
from polyharness.repos.questions import affected, indexed_graph
from polyharness.session.events import Event
from polyharness.session.events.rollout import Bump, RolloutSet, RolloutStarted, TargetsAdded
from polyharness.session.listing import list_local
from polyharness.session.local import LocalSession
from polyharness.session.lookup import local_session
from polyharness.session.naming import session_name
from polyharness.session.rollout import Rollout
from polyharness.supervisor.prompting import switch_agent
from polyharness_graph import Graph
from polyharness_graph.answers import Affected, Direct, Indirect
from polyharness_graph.ecosystems.registry import RULES, rules_for
from polyharness_graph.model import Consumes
from polyharness_graph.versions.rules import looks_like_version, numbers


def bump_for(answer: Affected) -> Bump:
    """The one release that a question to the graph was about."""
    name = answer.package
    users: Sequence[Direct | Indirect] = answer.direct or answer.indirect
    for rules in RULES.values():
        if rules.family(name) != name and not users:
            raise _new_module(rules.family(name), rules.major_in_name(name))
    if answer.kind is None:
        guess = f"Did you mean {answer.suggestions[0]}? " if answer.suggestions else ""
        raise PolyError(f"No indexed repo produces or uses {name}.", hint=f"{guess}`poly index` adds repos.")
    if not users:
        raise PolyError(f"No indexed repo uses {name}.", hint="`poly index` adds repos.")
    packages = sorted({(user.ecosystem, user.package) for user in users if user.ecosystem in ECOSYSTEMS})
    if not packages:
        raise UsageError(f"poly cannot update the version of {name}.", hint="Roll it out with --script or --prompt.")
    if len(packages) > 1:
        choices = ", ".join(f"{package} ({ecosystem})" for ecosystem, package in packages)
        raise UsageError(
            f"{name} matches more than one package.", hint=f"Name one, with --ecosystem if needed: {choices}."
        )
    (ecosystem, package), version = packages[0], answer.version or ""
    if not (looks_like_version(version.removeprefix("v")) and rules_for(ecosystem).is_version(version)):
        raise UsageError(f"A rollout needs one exact version of {name}.", hint=f"For example: {name}@2.0.0.")
    if rules_for(ecosystem).needs_new_name(name, version):
        raise _new_module(package, numbers(version)[0])
    return Bump(ecosystem=ecosystem, package=package, version=version.removeprefix("v"))


def _new_module(old: str, major: int | None) -> UsageError:
    return UsageError(
        f"Version {major} of {old} is a module of its own, so every import of it has to change.",
        hint=f"Roll that out with --script or --prompt, and --consumes {old}.",
    )


def repos_behind(graph: Graph, bump: Bump, producers: Collection[str], *, raises_floor: bool = False) -> list[str]:
    """Repos that ask for it in different ways come first, so that a few canaries show as much as they can."""
    asked: dict[str, Consumes] = {}
    for row in graph.index.rows(Consumes, bump.package):
        is_user = row.direct and row.ecosystem == bump.ecosystem and row.repo not in producers
        if is_user and is_behind(row, bump.version, raises_floors=raises_floor):
            asked.setdefault(row.repo, row)
    alike: dict[object, list[str]] = {}
    for repo, row in sorted(asked.items()):
        alike.setdefault((row.manifest, row.range, bool(row.locked)), []).append(repo)
    largest_first = sorted(alike.values(), key=len, reverse=True)
    return [repo for one_of_each in zip_longest(*largest_first) for repo in one_of_each if repo]


def _indirect_users(answer: Affected, bump: Bump) -> tuple[set[str], set[str]]:
    """The repos that get an older version through other packages: those where it can be raised, and the others."""
    release = Release(bump.ecosystem, bump.package, bump.version)
    raisable, others = set[str](), set[str]()
    for user in (one for one in answer.indirect if one.ecosystem == bump.ecosystem):
        for version in (one for one in user.locked if is_older(one, release)):
            # A new major version of the team's own package has to come through the repos in between.
            is_too_early = bool(answer.producers) and not is_same_line(version, bump.version)
            (raisable if can_be_raised(version, release) and not is_too_early else others).add(user.repo)
    return raisable, others


@dataclass(frozen=True)
class RolloutRequest:
    package: str | None = None
    """With its version, as in `ui@2.0.0`."""
    script: str | None = None
    prompt: str | None = None
    repos: Sequence[str] | None = None
    """With a package, None is all who need it."""
    first: Sequence[str] = ()
    """The repos to have as canaries."""
    ecosystem: str | None = None
    raises_floor: bool = False
    """Make every range start at the release, also a library's that admits it already."""


@dataclass(frozen=True)
class Plan:
    bump: Bump | None
    script: str | None
    prompt: str | None
    repos: dict[str, str]
    """URLs by name, in the order in which they start."""
    left_out: list[str]
    """Those that use the package and need nothing."""
    raises_floor: bool = False
    out_of_reach: Sequence[str] = ()
    """Those that keep an older version, because it comes through another package."""


def plan_rollout(home: Home, request: RolloutRequest) -> Plan:
    """From the index alone."""
    _check(request)
    indexed_graph(home)
    known = {repo.name: repo for repo in known_repos(home) if repo.indexed}
    selected = None if request.repos is None else [_indexed(home, known, text) for text in request.repos]
    bump, names, left_out, out_of_reach = None, selected or [], [], []
    if request.package is not None:
        answer = affected(home, request.package, ecosystem=request.ecosystem, direct=True)
        # With a version, the answer would have only the lockfiles that hold that very version.
        everyone = affected(home, answer.package, ecosystem=request.ecosystem)
        bump = bump_for(answer := replace(answer, indirect=everyone.indirect))
        allowed = set(known if selected is None else selected).difference(answer.producers)
        behind = repos_behind(indexed_graph(home), bump, answer.producers, raises_floor=request.raises_floor)
        raisable, others = _indirect_users(answer, bump)
        behind += [] if request.script else sorted(raisable)  # A script is for code that uses the package.
        names = [name for name in dict.fromkeys(behind) if name in allowed]
        out_of_reach = sorted(allowed.intersection(raisable | others).difference(names))
        left_out = sorted(allowed.intersection(user.repo for user in answer.direct).difference(names, out_of_reach))
        if out_of_reach:
            progress.notice(
                f"An older {bump.package} stays in {listed(out_of_reach, 5)}, where it comes through other packages. "
                f"`poly affected '{bump.package}@<{bump.version}'` shows the versions."
            )
        if selected is None and (foreign := sorted({user.repo for user in answer.direct} - known.keys())):
            progress.notice(f"Left out, since they are outside your sources: {', '.join(foreign[:10])}.")
        if unread := sorted(
            {one.repo for one in answer.problems if one.kind == "gap"} | {one.repo for one in answer.possible}
        ):
            progress.notice(f"Not every manifest in {', '.join(unread[:10])} can be read, so a consumer may be missed.")
    first = [_indexed(home, known, text) for text in request.first]
    if strangers := [name for name in first if name not in names]:
        raise UsageError(f"{strangers[0]} is not among the rollout's repos.", hint="--dry-run lists them.")
    repos = {name: known[name].address.url for name in (*first, *names)}
    return Plan(bump, request.script, request.prompt, repos, left_out, request.raises_floor, out_of_reach)


def start_rollout(home: Home, plan: Plan, *, name: str | None = None, intent: str | None = None) -> LocalSession | None:
    """Nothing is checked out yet. An open rollout of the same change is carried on. None if no repo needs it."""
    if intent is not None and not intent.strip():
        raise UsageError("--intent is blank.", hint="Say what the change is for, or leave it out.")
    recipe = RolloutStarted(bump=plan.bump, script=plan.script, prompt=plan.prompt, raises_floor=plan.raises_floor)
    if local := _same_rollout(home, recipe, name):
        refuse_agents(local, "change its rollout")
        targets = Rollout.required(local.state()).targets
        progress.notice(f"Continuing the rollout {local.state().name}. To start a second one, give another --name.")
        if new := {repo: url for repo, url in plan.repos.items() if repo not in targets}:
            local.record(TargetsAdded(repos=new))
    elif plan.repos:
        local = new_session(
            home,
            name=recipe.title if name is None and plan.bump else name,
            intent=intent or recipe.title,
            opening=[recipe, TargetsAdded(repos=plan.repos)],
        ).session
        tell_of_rollout(local)
    if local and plan.script:
        keep_script(local, plan.script)
    return local


def adjust(
    local: LocalSession,
    settings: RolloutSet | None = None,
    *,
    script: str | None = None,
    budget: str | None = None,
    agent: str | None = None,
    model: str | None = None,
) -> None:
    """All of it lasts. `script` replaces the one that runs in the repos still to come."""
    refuse_agents(local, "change its rollout")
    rollout = Rollout.required(local.state())
    if script is not None:
        if rollout.recipe.script is None:
            raise UsageError("This rollout has no script.", hint="Leave out -s to start one that has.")
        _check(RolloutRequest(script=script, repos=()))
        keep_script(local, script)
        if local.redactor.redact(script) != rollout.recipe.script:
            local.record(
                RolloutStarted(bump=rollout.recipe.bump, script=script, raises_floor=rollout.recipe.raises_floor)
            )
    events: list[Event] = [settings] if settings and settings.settings else []
    if events := events + ([] if budget is None else [parse_budget(budget)]):
        local.record(*events)
    if agent or model:
        switch_agent(local, agent, model=model)


def _check(request: RolloutRequest) -> None:
    for flag, text in (("--script", request.script), ("--prompt", request.prompt)):
        if text is not None and (not text.strip() or "\0" in text):
            raise UsageError(f"{flag} is blank.", hint="Say what is to be done in each repo.")
    if request.prompt and (request.package or request.script):
        hint = "To advise the agents that fix a bump or a script, use `poly note`."
        raise UsageError("--prompt cannot be combined with a package or a script.", hint=hint)
    if request.raises_floor and request.package is None:
        raise UsageError("--raise-floor works only with a package.", hint="Give PKG@VERSION, or leave it out.")
    if request.package is None and request.repos is None:
        hint = "Choose with --repo, --consumes, --downstream-of, --from or --all."
        raise UsageError("A script or a prompt needs a list of repos to run in.", hint=hint)


def _indexed(home: Home, known: dict[str, KnownRepo], text: str) -> str:
    if (name := text if text in known else find_repo(home, text).name) not in known:
        raise PolyError(f"{name} is not indexed.", hint=f"Run `poly index {text}` first.")
    return name


def _same_rollout(home: Home, recipe: RolloutStarted, name: str | None) -> LocalSession | None:
    logged = recipe.model_dump(
        include={"bump", "script", "prompt", "raises_floor"}, context=Redactor.for_machine(home).redact
    )
    for row in list_local(home):
        if row.state == "open" and row.path and (name is None or row.name == session_name(name, None)):
            local = local_session(home, row.id)
            with suppress(PolyError):
                if (other := local.state().latest(RolloutStarted)) and other.model_dump(include=set(logged)) == logged:
                    return local
    return None
