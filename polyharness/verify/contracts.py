"""What the comparison of contracts adds to the experiments, for the pairs of repos that no experiment ran together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from json import dumps

from polyharness.base.text import listed, plural
from polyharness.contracts.api import impact_of
from polyharness.contracts.wording import not_served, place, unsure
from polyharness.session.events.verification import BrokenUse, Unchecked
from polyharness.session.local import LocalSession
from polyharness.session.state import Session
from polyharness.verify.change import Change
from polyharness.verify.report import CAUSED_BY_THE_SESSION, RepoVerdict
from polyharness_graph.contracts.model import Call, ContractChange, Impact, Loss, Unserved, Use
from polyharness_graph.ecosystems.registry import rules_for


@dataclass(frozen=True)
class _Doubt:
    """It keeps a repo from passing, and blames nobody."""

    reason: str
    hint: str


@dataclass
class _Findings:
    """All that one repo's verdict has to carry."""

    undeclared: list[BrokenUse] = field(default_factory=list)
    declared: list[BrokenUse] = field(default_factory=list)
    own: list[BrokenUse] = field(default_factory=list)
    doubts: list[_Doubt] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    unconcerned: list[Unchecked] = field(default_factory=list)
    """Calls that give no cause for concern. Only the first few lines are shown, so these come last."""
    others: set[str] = field(default_factory=set)


def judged_by_contracts(
    local: LocalSession, session: Session, change: Change, verdicts: Sequence[RepoVerdict]
) -> list[RepoVerdict]:
    subjects = [change.subjects[name] for name in session.repos if name in change.subjects]
    checkouts, trees = {one.name: one.checkout for one in subjects}, {one.name: one.head_tree for one in subjects}
    impact = impact_of(local.home, session, checkouts, trees)
    judge = _Judge(session, change, {one.repo: one for one in verdicts})
    for caller, providers in impact.providers.items():
        for provider in providers:
            judge.findings_for(provider, caller)
    for changed in impact.repos:
        judge.weigh(changed)
    for call in impact.unserved:
        judge.weigh_unserved(call)
    return [_amended(one, judge.findings[one.repo], impact) if one.repo in judge.findings else one for one in verdicts]


class _Judge:
    def __init__(self, session: Session, change: Change, verdicts: dict[str, RepoVerdict]) -> None:
        self._change, self._verdicts = change, verdicts
        self._writable = {repo.name for repo in session.writable_repos}
        self.findings: dict[str, _Findings] = defaultdict(_Findings)

    def findings_for(self, provider: str, caller: str, *, is_package: bool = False) -> _Findings:
        carrier = self._carrier(provider, caller, is_package)
        self.findings[carrier].others |= {provider, caller} - {carrier}
        return self.findings[carrier]

    def weigh(self, provider: ContractChange) -> None:
        named = set()
        for loss in provider.losses:
            for use in loss.uses:
                named.add((use.repo, use.file, use.line))
                self._weigh_use(provider.repo, loss, use)
        unconcerned: dict[str, list[Call]] = defaultdict(list)
        for call in sorted(provider.calls, key=lambda call: call.is_doubtful):
            if (call.repo, call.file, call.line) in named or self._ran_together(provider.repo, call.repo):
                continue
            if not call.concern:
                unconcerned[call.repo].append(call)
                continue
            findings = self.findings_for(provider.repo, call.repo)
            reason = f"{'may call' if call.is_doubtful else 'calls'} {provider.repo} ({call.name}), and {call.concern}"
            findings.unchecked.append(Unchecked(self._path(provider.repo, call.repo, call.file, call.line), reason))
            if not call.is_doubtful:
                findings.doubts.append(self._apart(provider.repo, call.repo, f"{call.repo} {reason}"))
        for caller, calls in unconcerned.items():
            self.findings_for(provider.repo, caller).unconcerned.append(self._summary(provider.repo, calls))
        for package, users in provider.unsearched.items():
            for user in users:
                findings = self.findings_for(provider.repo, user, is_package=True)
                reason = (
                    f"depends on {package}, which removed some exported names, and poly could not search it for uses "
                    "of them"
                )
                findings.unchecked.append(Unchecked(f"{user}:.", reason))
                if not self._is_declared(provider.repo, package):
                    hint = f"Fetch it with `poly index`, or run `poly plan --breaking {provider.repo}`."
                    findings.doubts.append(_Doubt(f"{user} {reason}.", hint))

    def weigh_unserved(self, call: Unserved) -> None:
        findings, what = self.findings[call.repo], not_served(call)
        findings.others.add(call.provider)
        if not call.doubt and not self._ran_together(call.provider, call.repo):
            findings.own.append(BrokenUse(call.repo, call.file, call.line, call.provider, what))
            return
        findings.unchecked.append(Unchecked(place(call.file, call.line), what + unsure(call.doubt)))
        if not self._ran_together(call.provider, call.repo):
            reason = f"{call.repo} now calls {call.name}, which {call.provider} does not appear to serve"
            findings.doubts.append(self._apart(call.provider, call.repo, reason))

    def _summary(self, provider: str, calls: Sequence[Call]) -> Unchecked:
        """Of one repo's calls, the sure ones first."""
        first = calls[0]
        more = f" here and in {plural(len(calls) - 1, 'other place')}" if calls[1:] else f" ({first.name})"
        reason = f"{'may call' if first.is_doubtful else 'calls'} {provider}{more}, and no test ran the two together"
        return Unchecked(self._path(provider, first.repo, first.file, first.line), reason)

    def _weigh_use(self, provider: str, loss: Loss, use: Use) -> None:
        is_package = loss.package is not None
        findings = self.findings_for(provider, use.repo, is_package=is_package)
        is_declared = self._is_declared(provider, loss.package)
        is_tested = self._was_linked(provider, use.repo) if is_package else self._ran_together(provider, use.repo)
        # A package's users can stay on its last release. A route's have nothing to stay on.
        stays_behind = is_package and is_declared and self._carrier(provider, use.repo, is_package) == provider
        is_confirmed = is_tested and provider in self._verdicts[use.repo].causes
        if not (use.doubt or stays_behind) and (is_confirmed or not is_tested):
            broken = BrokenUse(use.repo, use.file, use.line, provider, str(loss))
            (findings.declared if is_declared else findings.undeclared).append(broken)
            return
        remark = unsure(use.doubt) or (", so it must stay on the last release" if stays_behind else "")
        path = self._path(provider, use.repo, use.file, use.line, is_package=is_package)
        findings.unchecked.append(Unchecked(path, f"in {provider}, {loss}{remark}"))
        if not (is_tested or stays_behind or use.is_unlikely):
            reason = f"In {provider}, {loss}, and {use.repo} may use it at {use.file}:{use.line}"
            hint = f"Test the two together: `poly verify --downstream`. Or run `poly plan --breaking {provider}`."
            findings.doubts.append(
                _Doubt(f"{reason}.", hint) if is_package else self._apart(provider, use.repo, reason)
            )

    def _apart(self, provider: str, caller: str, reason: str) -> _Doubt:
        table = f"[repos.{dumps(caller)}]"
        hint = f"Describe {provider} under `[services]` in config.toml, and name it in `needs` under `{table}`."
        bringing = "" if caller in self._writable else f" Then add {caller} with `poly add {caller}`."
        return _Doubt(f"{reason}. No test ran the two repos together.", hint + bringing)

    def _carrier(self, provider: str, caller: str, is_package: bool) -> str:
        """The caller, if it is the session's to change and gets the provider's head."""
        gets_head = not is_package or self._change.subjects[provider].linkable
        return caller if caller in self._writable and gets_head else provider

    def _path(self, provider: str, caller: str, file: str, line: int | None, *, is_package: bool = False) -> str:
        return place(file if self._carrier(provider, caller, is_package) == caller else f"{caller}:{file}", line)

    def _ran_together(self, provider: str, caller: str) -> bool:
        return caller in self._verdicts and provider in self._verdicts[caller].ran_with

    def _was_linked(self, provider: str, caller: str) -> bool:
        found = self._verdicts.get(caller)
        candidate = found.experiments[0] if found and found.experiments and found.verdict != "inconclusive" else None
        return candidate is not None and candidate.passed is not None and provider in self._change.linked[caller]

    def _is_declared(self, provider: str, package: str | None) -> bool:
        subject, near = self._change.subjects[provider], self._change.around(provider)
        before, after = (
            [one for one in facts.produces if (one.repo, one.package) == (provider, package)]
            for facts in (near.bases, near.heads)
        )
        return provider in self._change.declared_breaking or any(
            rules_for(old.ecosystem).is_breaking_step(subject.version(old, "base"), subject.version(new, "head"))
            for old, new in zip(before, after, strict=False)
        )


def _amended(found: RepoVerdict, findings: _Findings, impact: Impact) -> RepoVerdict:
    found = replace(
        found,
        broken_uses=[*findings.undeclared, *findings.declared, *findings.own],
        unchecked=list(dict.fromkeys([*findings.unchecked, *found.unchecked, *findings.unconcerned])),
        compared_with={name: impact.searched[name] for name in sorted(findings.others)},
    )
    if found.verdict in CAUSED_BY_THE_SESSION:
        return found  # Its failing tests come first, and whoever fixes them gets the lines too.
    if found.broken_uses:
        return _broken(found, findings)
    if findings.doubts and found.verdict == "pass":
        return replace(found, verdict="untested", reason=findings.doubts[0].reason, hint=findings.doubts[0].hint)
    return found


def _broken(found: RepoVerdict, findings: _Findings) -> RepoVerdict:
    uses = findings.undeclared or findings.declared or findings.own
    providers, callers = (sorted({getattr(use, side) for use in uses}) for side in ("provider", "repo"))
    lines = plural(len({(use.repo, use.file, use.line) for use in uses}), "line")
    reason = f"The change in {listed(providers)} removes or breaks what {listed(callers)} still uses, in {lines}."
    adding = f"Add {callers[0]} with `poly add {callers[0]}`, and adapt it." if found.repo not in callers else None
    if findings.undeclared:
        hint = f"Fix {providers[0]}, or mark the change as breaking with `poly plan --breaking {providers[0]}`."
        return replace(found, verdict="upstream_break", reason=reason, hint=hint, owners=providers, causes=providers)
    if findings.declared:
        hint = adding or "Adapt those lines."
        return replace(found, verdict="needs_adapting", reason=reason, hint=hint, owners=callers, causes=providers)
    reason = f"Its change calls an API that {listed(providers)} does not serve, in {lines}."
    hint = f"Correct the call, or add what it needs to {providers[0]}."
    return replace(found, verdict="own_change", reason=reason, hint=hint, owners=callers, causes=providers)
