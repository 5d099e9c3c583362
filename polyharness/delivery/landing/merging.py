"""The one step that cannot be taken back."""

from dataclasses import replace

from polyharness.delivery.ci.reading import GATE
from polyharness.delivery.landing.model import Hold
from polyharness.delivery.work import Work
from polyharness.errors import PolyError
from polyharness.forges import Check, ForgeError, PullRequest
from polyharness.forges.model import MergeMethod, MergeRules

# A forge gives these for a head that has moved and for a rule that is not met, but also while it is still thinking.
_NOT_NOW = (405, 406, 409, 422)
_REFUSAL_SECONDS = 30


def method_for(rules: MergeRules, configured: MergeMethod | None) -> MergeMethod:
    if not rules.methods:
        raise PolyError("it allows no way of merging that poly knows", hint="Merge it by hand, and run this again.")
    if configured and configured not in rules.methods:
        hint = f"Set merge_method in config.toml to {' or '.join(rules.methods)}, or take it out."
        raise PolyError(f"it cannot be merged by {configured}", hint=hint)
    return configured or rules.methods[0]


def review_hold(rules: MergeRules, pull: PullRequest) -> Hold | None:
    ask = "Run `poly pr --ready`, and get that" if pull.draft else "Get that"
    return Hold("pending", f"still waiting for {rules.lacks}", f"{ask} at {pull.url}.") if rules.lacks else None


def open_gate(work: Work, pull: PullRequest, *, accepted: bool, at: str | None = None) -> None:
    if not work.is_plain:
        summary = "Accepted by the person who lands it" if accepted else "Its checks pass and its consumers verify"
        work.remote.post_status(replace(pull, head_sha=at or pull.head_sha), Check(GATE, "passed", summary=summary))


def try_merge(work: Work, pull: PullRequest, method: MergeMethod) -> Hold | None:
    """A refusal may only mean that someone else has just merged it. The next survey tells."""
    try:
        work.remote.merge(pull, method)
    except ForgeError as error:
        if error.status not in _NOT_NOW:
            raise
        return Hold("pending", error.message, error.hint, _REFUSAL_SECONDS)
    return None
