"""What a test tells the model to do, and what the model was asked, in one shape for all agents."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Say:
    """Ends the turn. With a `pause`, the text is streamed word by word, that many seconds apart."""

    text: str
    pause: float = 0


@dataclass(frozen=True)
class Fail:
    """Answers with an HTTP error: 401 for a bad key, 429 for a usage limit."""

    status: int
    message: str = "scripted failure"


@dataclass(frozen=True)
class Read:
    path: str


@dataclass(frozen=True)
class Write:
    """Through the agent's own edit tool. A relative path is relative to the agent's folder."""

    path: str
    content: str


@dataclass(frozen=True)
class Run:
    command: str


@dataclass(frozen=True)
class Call:
    """A tool of the MCP server `poly`. It is called again for as long as its result holds `repeat_while`."""

    tool: str
    arguments: dict = field(default_factory=dict)
    repeat_while: str | None = None


@dataclass(frozen=True)
class Use:
    """Any tool of Claude Code's or Codex's own, by the name that the agent gives it."""

    name: str
    arguments: dict


@dataclass(frozen=True)
class Request:
    """One call to the model."""

    agent: str
    items: list[tuple[str, str]]
    """The conversation as (role, text). Roles: system, user, answer (it ended a turn) and result (of a tool)."""
    tools: list[str]
    body: dict

    @property
    def text(self):
        return "\n".join(text for _, text in self.items)

    @property
    def results(self):
        return [text for role, text in self.items if role == "result"]

    @property
    def poly_tools(self):
        """The MCP server's tools that the agent offered to the model, by their own names."""
        return {name.rpartition("poly_")[2].lstrip("_") for name in self.tools if "poly_" in name}


def next_step(rules, request):
    """The rule is the one whose phrase comes last in the turn's prompt, since a brief quotes earlier prompts."""
    results = []
    for role, text in reversed(request.items):
        if role == "answer":
            break
        if role == "result":
            results.insert(0, text)
        elif role == "user" and (phrases := [phrase for phrase in rules if phrase in text]):
            return _step_after(rules[max(phrases, key=lambda p: (text.rindex(p) + len(p), len(p)))], results)
    return Say("OK.")


def _step_after(steps, results):
    remaining = list(steps)
    for result in results:
        again = remaining and getattr(remaining[0], "repeat_while", None)
        if not (again and again in result):
            del remaining[:1]
    return remaining[0] if remaining else Say("Done.")
