"""Why an agent could not do its turn, in words that say what to do next."""

import re
import shlex
from typing import Literal

from polyharness.agents.adapters import node_shortfall
from polyharness.agents.catalogue import Agent

Failure = Literal["crashed", "hung", "usage_limit", "needs_login", "interrupted", "error"]

_AUTHENTICATION_REQUIRED = -32000
# ACP has no code for a limit, and agents pass on their provider's words for a bad key.
_LIMIT = re.compile(
    r"\b429\b|(usage|rate|spend|spending|weekly|session)[ _-]?limit|hit your limit|quota|too many requests"
    r"|resource[ _]exhausted|credit balance",
    re.IGNORECASE,
)
_LOGIN = re.compile(
    r"\b401\b|unauthori[sz]ed|authenticat|api[ _-]?key|not logged in|/login|resolve provider", re.IGNORECASE
)


class AgentError(Exception):
    def __init__(self, failure: Failure, message: str, advice: str | None = None) -> None:
        self.failure, self.message, self.advice = failure, message, advice
        self.cause = f"{message} {advice}" if advice else message
        super().__init__(self.cause)


def explain(agent: Agent, words: str, *, code: int | None = None) -> AgentError:
    """From an error that the agent answered with."""
    said = words.strip().rstrip(".")
    if _LIMIT.search(said):
        advice = "Try again later, or continue with another agent: `poly switch AGENT`."
        return AgentError("usage_limit", f"{agent.title} reached a usage limit: {said}. {advice}")
    if code == _AUTHENTICATION_REQUIRED or _LOGIN.search(said):
        return needs_login(agent, said)
    return AgentError("error", f"{agent.title} failed: {said}.")


def needs_login(agent: Agent, said: str) -> AgentError:
    advice = f"{agent.login} Or sign in through poly: `poly doctor --login {agent.name}`."
    return AgentError("needs_login", f"{agent.title} needs a login: {said}.", advice)


def crashed(agent: Agent, status: int | None, last_words: str, *, at_start: bool) -> AgentError:
    if at_start and (shortfall := node_shortfall(agent)):
        return AgentError("crashed", f"{agent.title} cannot start: {shortfall.message}", shortfall.hint)
    if status is None:
        how = "closed its connection"
    else:
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
    said = f" Its last output: {last_words}" if last_words else ""
    if not at_start:
        return AgentError("crashed", f"{agent.title} {how}. Send another prompt to restart it.{said}")
    advice = f"Run `{shlex.join(agent.command)}` to see more."
    if agent.is_installable:
        advice = "`poly doctor --fix` installs the tested version of its adapter."
    return AgentError("crashed", f"{agent.title} {how} as it started.{said}", advice)


def hung(agent: Agent, seconds: float) -> AgentError:
    advice = "Send another prompt to restart it; `agent_timeout` in config sets the limit."
    return AgentError("hung", f"{agent.title} was silent for {seconds:g} seconds, so poly stopped it. {advice}")


def silent_at_start(agent: Agent, seconds: float) -> AgentError:
    advice = f"Check that `{shlex.join(agent.command)}` speaks ACP, and is not waiting for a login."
    return AgentError("hung", f"{agent.title} did not start within {seconds:g} seconds.", advice)
