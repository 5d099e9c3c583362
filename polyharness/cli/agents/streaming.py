"""Agents' work as it streams to a terminal, and their requests."""

import sys
import termios
import threading
from contextlib import suppress
from pathlib import PurePath
from typing import Self

from polyharness.base.job import Progress
from polyharness.base.text import shorten
from polyharness.cli import terminal
from polyharness.cli.output import Piece, say
from polyharness.session.events import Event
from polyharness.session.events.trace import AgentSaid, ContextReset, PermissionDecided, ToolCalled
from polyharness.session.events.turns import MessageSent, StrayWrite, TurnEnded, TurnStarted
from polyharness.session.local import LocalSession, short_id
from polyharness.supervisor.following import Audience, PromptResult
from polyharness.supervisor.protocol import (
    ALLOW,
    ALLOW_FOR_SESSION,
    LEAD,
    REJECT,
    Notice,
    Request,
    Status,
    Update,
    rejection,
)

_COLOURS = ("cyan", "magenta", "green", "blue", "yellow")
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_STATUS_STYLES = {"done": "green", "failed": "bold red"}
_KEYS = {"y": ALLOW, "yes": ALLOW, "n": REJECT, "no": REJECT}
_LINE = 160
_MANY_REPOS = 20


class TerminalAudience(Audience):
    """Each line starts with whose it is. While several agents work, only whole lines are shown."""

    def __init__(self, local: LocalSession, *, stderr: bool = False) -> None:
        self.attended = terminal.is_interactive()
        self._stderr = stderr
        self._names: dict[str | None, str] = {None: LEAD} | {r.name: r.folder for r in local.state().repos.values()}
        self._unfinished: dict[str | None, str] = {}
        self._open_line: tuple[str | None] | None = None
        self._calls: set[tuple[str, str]] = set()
        self._states: dict[str | None, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end_line()

    def show(self, update: Update) -> None:
        match update:
            case AgentSaid():
                self._stream(update.author.repo, update.text)
            case ToolCalled():
                self._show_call(update)
            case Event():
                self._show_event(update)
            case Status():
                self._show_states(update)
            case Notice():
                self.end_line()
                say(("note: ", "yellow"), update.text, stderr=True)

    def answer(self, request: Request) -> str | None:
        if not self.attended:
            return None
        self.end_line()
        show_request(request, stderr=True)
        with suppress(termios.error):  # What was typed before the request appeared is no answer to it.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        if request.kind == "question":
            return terminal.ask("Your answer (Enter to leave it for later):") or None
        keys, menu = _KEYS, "[y]es or [n]o?"
        if request.kind == "permission":
            keys = _KEYS | {"r": REJECT} | (dict.fromkeys("sa", ALLOW_FOR_SESSION) if request.covers else {})
            menu = f"Allow? [y] once, {'[s] for the session, ' * bool(request.covers)}[n] no, [r] no, and say why:"
        while (key := terminal.ask(menu).lower()) not in keys:
            pass
        return rejection(terminal.ask("What should it do instead?")) if key == "r" else keys[key]

    def end_line(self) -> None:
        if self._open_line:
            self._open_line = None
            say(stderr=self._stderr)

    def _show_event(self, event: Event) -> None:
        repo = event.author.repo
        match event:
            case TurnStarted():
                asker = "" if event.author.agent is None else f" for {self._names.get(repo, repo)}"
                self._line(event.repo, (shorten(f"{event.agent}{asker}: {event.prompt}", _LINE), "bold"))
            case TurnEnded():
                cause = f": {event.cause}" if event.cause else ""
                self._line(event.repo, (f"{event.status}{cause}", _STATUS_STYLES.get(event.status, "yellow")))
            case PermissionDecided(allowed=False) | StrayWrite():
                self._line(repo, (event.describe(), "yellow"))
            case MessageSent(to=None) | ContextReset():
                self._line(repo, (shorten(event.describe(), _LINE), "italic"))

    def _show_call(self, call: ToolCalled) -> None:
        # An agent can announce a call before it knows the arguments, under a title that says nothing.
        is_known = call.input or call.paths or call.mcp_tool or call.status != "pending"
        if is_known and (call.turn, call.call) not in self._calls:
            self._calls.add((call.turn, call.call))
            names = dict.fromkeys(PurePath(edit.path).name for edit in call.edits)
            words = " ".join([call.mcp_tool or call.title, *(name for name in names if name not in call.title)])
            self._line(call.author.repo, (f"· {shorten(words, _LINE)}", "dim"))

    def _show_states(self, status: Status) -> None:
        for agent in status.agents:
            if agent.state == "stalled" and self._states.get(agent.repo) != "stalled":
                self._line(agent.repo, (f"stalled: {agent.cause}", "yellow"))
        self._states = {agent.repo: agent.state for agent in status.agents}

    def _stream(self, repo: str | None, text: str) -> None:
        *lines, rest = (self._unfinished.pop(repo, "") + text).split("\n")
        for line in lines:
            self._write(repo, line)
            self.end_line()
        if any(state == "working" for other, state in self._states.items() if other != repo):
            self._unfinished[repo] = rest
        elif rest:
            self._write(repo, rest)

    def _line(self, repo: str | None, piece: tuple[str, str]) -> None:
        if rest := self._unfinished.pop(repo, ""):
            self._write(repo, rest)
        for line in piece[0].split("\n"):
            self.end_line()
            self._write(repo, (line, piece[1]))
        self.end_line()

    def _write(self, repo: str | None, piece: Piece) -> None:
        if self._open_line != (repo,):
            self.end_line()
            name = self._names.setdefault(repo, repo or LEAD)
            colour = _COLOURS[list(self._names).index(repo) % len(_COLOURS)]
            say((f"{name:<{max(map(len, self._names.values()))}} │ ", colour), end="", stderr=self._stderr)
        self._open_line = (repo,)
        say(piece, end="", stderr=self._stderr)


class BetweenTurns(Progress):
    """Plain lines, since a live bar would draw over what the agents say and ask."""

    def __init__(self, audience: TerminalAudience, *, counting: bool = False) -> None:
        """With `counting`, a step over many repos has a line for each tenth of them."""
        self._audience = audience
        self._counting = counting
        self._last = ""
        self._lock = threading.Lock()

    def step(self, text: str, *, done: int | None = None, total: int | None = None) -> None:
        if self._counting and total and total >= _MANY_REPOS:
            if done is None or done % (total // 10):
                return
            text = f"{text} ({done} of {total})"
        with self._lock:
            if text != self._last:
                self._last = text
                self._audience.end_line()
                say((f"{text}...", "dim"), stderr=True)

    def notice(self, text: str) -> None:
        say(("note: ", "yellow"), text, stderr=True)


def show_request(request: Request, *, stderr: bool = False) -> None:
    who = f"{request.agent} in {request.repo}" if request.repo else f"{request.agent} (lead)"
    wish = {"permission": "asks permission", "confirmation": "needs your agreement", "question": "asks"}[request.kind]
    say((f"{who} {wish}: ", "bold yellow"), (request.title, "bold"), (f"  [{request.id}]", "dim"), stderr=stderr)
    is_diff = request.detail.startswith("--- ")
    says_more = request.detail not in ("", request.title)
    for line in request.detail.split("\n") if says_more else ():
        say("    ", (line, _DIFF_STYLES.get(line[:1], "") if is_diff else ""), stderr=stderr)
    if request.covers:
        say((f"For the session, this would allow {request.covers}.", "dim"), stderr=stderr)


def show_waiting(local: LocalSession, requests: list[Request]) -> None:
    for request in requests:
        show_request(request)
        choices = {"permission": "allow|session|reject", "confirmation": "allow|reject", "question": '"..."'}
        say((f"Answer with `poly answer -s {short_id(local.id)} {request.id} {choices[request.kind]}`.", "dim"))


def show_outcome(local: LocalSession, run: PromptResult) -> None:
    """The turns have streamed already. This is what is left to do."""
    show_waiting(local, run.requests)
    if run.is_pending:
        say(f"The agents keep working in the background. `poly attach -s {short_id(local.id)}` shows their progress.")
