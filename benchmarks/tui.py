"""How quick the app is, measured from outside, on a pseudo-terminal."""

import statistics
import sys
import time
from functools import partial
from unittest import mock

import psutil

from benchmarks.measure import report, throwaway_machine
from polyharness.base.home import Home
from polyharness.session.events import Author
from polyharness.session.events.trace import AgentSaid, ToolCalled
from polyharness.session.events.turns import TurnEnded, TurnStarted
from polyharness.session.events.work import BaseMoved
from polyharness.session.local import new_id
from polyharness.supervisor.prompting import agent_status, run_prompt, stop_agents
from tests.support.machine import POLY
from tests.support.org import Org, git, pyproject
from tests.support.scripted_agent import ScriptedAgent, eventually, rule
from tests.support.sessions import open_session
from tests.tui.terminal import on_terminal

AGENTS = 10
FILES = 100_000
EVENTS_PER_TURN = 100
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("Here")
Empty().run()
"""
PARAGRAPH = "Step {n}: the `button` takes a **variant** now, so each caller has to say which one it wants.\n\n"


def seconds_until(machine, *contenders, runs=5):
    """The median time from starting each command to its text on the screen. The first run only warms the caches."""
    samples = [[] for _ in contenders]
    for _ in range(runs + 1):
        for (command, text), times in zip(contenders, samples, strict=True):
            began = time.perf_counter()
            with on_terminal(command, machine) as terminal:
                terminal.wait_for(text)
                times.append(time.perf_counter() - began)
    return [statistics.median(times[1:]) for times in samples]


def answer_seconds(terminal, key, text):
    terminal.output, began = b"", time.perf_counter()
    terminal.send(key)
    terminal.wait_for(text)
    return time.perf_counter() - began


def drain(terminal, seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        terminal.read(0.01)
        terminal.output = b""


def fill(local, count):
    """The lead has every fifth turn. Half of a turn's trace is speech."""
    events = []
    for number in range(count // EVENTS_PER_TURN):
        turn, repo = new_id(), None if number % 5 == 0 else "repo0"
        by = {"turn": turn, "author": Author(person="dev", agent="script", repo=repo)}
        events.append(TurnStarted(turn=turn, repo=repo, agent="script", prompt="Go on"))
        for step in range(EVENTS_PER_TURN // 2 - 1):
            events.append(ToolCalled(**by, call=str(step), title="pytest", status="completed", output="passed\n" * 40))
            events.append(AgentSaid(**by, text=PARAGRAPH))
        events.append(TurnEnded(**by, repo=repo, agent="script", status="done"))
    for start in range(0, len(events), 1000):
        local.log.append(local.writer, events[start : start + 1000], author=Author(person="dev"), redact=str)


def opening(machine, urls):
    for name, count in (("small", 500), ("large", 50_000)):
        fill(open_session(machine, urls[0], name=name), count)
    empty, home, session, small, large = seconds_until(
        machine,
        ([sys.executable, "-c", EMPTY_APP], "Here"),
        ([POLY, "open"], "Search"),
        ([POLY, "open", "small"], "To lead"),
        ([POLY, "open", "small"], "wants"),
        ([POLY, "open", "large"], "wants"),
    )
    for name, seconds in (("Home", home), ("a session", session)):
        report(f"first frame of {name} / an empty app", seconds / empty, "x", at_most=2, detail=f"{seconds:.2f} s")
    report("a session with its conversation drawn / an empty app", small / empty, "x", detail=f"{small:.2f} s")
    report("opening 50,000 events / 500", large / small, "x", at_most=2, detail=f"{large:.2f} s")


def key_latency(terminal, presses=60):
    samples = []
    for _ in range(presses):
        samples.append(answer_seconds(terminal, "Ω", "Ω"))
        terminal.send("\x7f")
        drain(terminal, 0.13)
    return statistics.median(samples), statistics.quantiles(samples, n=10)[-1]


def streaming(machine, urls):
    machine.configure(max_agents=AGENTS)
    ScriptedAgent(machine, rule({"say": PARAGRAPH, "chunk": 96, "delay": 0.04, "repeat": 100_000}))
    local = open_session(machine, *urls, name="busy")
    with on_terminal([POLY, "open", "busy"], machine) as terminal:
        terminal.wait_for("Say what you want")
        terminal.send("\x1b[1;5B")
        terminal.wait_for("To repo")
        drain(terminal, 2)
        idle, _ = key_latency(terminal)
        run_prompt(local, "Talk", each=True, detach=True)
        terminal.wait_for("wants")
        eventually(lambda: drain(terminal, 0.5) or {one.state for one in agent_status(local).agents} == {"working"})
        drain(terminal, 5)
        app = psutil.Process(terminal.process.pid)
        busy, slowest = key_latency(terminal)
        sizes = []
        for _ in range(4):
            drain(terminal, 30)
            sizes.append(app.memory_info().rss)
    stop_agents(local)
    detail = f"{busy * 1000:.0f} ms against {idle * 1000:.0f} ms; 90% within {slowest * 1000:.0f} ms"
    report(f"a key press with {AGENTS} agents streaming / idle", busy / idle, "x", at_most=3, detail=detail)
    detail = f"{', '.join(f'{size / 1e6:.1f}' for size in sizes)} MB, half a minute apart"
    report("memory after 90 s more of that / before", sizes[-1] / sizes[0], "x", at_most=1.05, detail=detail)


def picking(machine):
    with on_terminal([sys.executable, "-m", "benchmarks.tui", "picker"], machine, cwd=".") as terminal:
        terminal.wait_for("team-0/service-0")
        drain(terminal, 3)
        terminal.send("\ts")
        samples, app = [], psutil.Process(terminal.process.pid)
        began = sum(app.cpu_times()[:2])
        for _ in range(30):
            drain(terminal, 0.05)
            samples.append(answer_seconds(terminal, "z", "zebra"))
            drain(terminal, 0.05)
            samples.append(answer_seconds(terminal, "\x7f", "team-0/service-0"))
        detail = f"{(sum(app.cpu_times()[:2]) - began) / len(samples) * 1000:.0f} ms of processor time for each"
    slowest = statistics.quantiles(samples, n=10)[-1] * 1000
    # At 120 words a minute, keys come 100 ms apart.
    report("the picker's list after a key at 5,000 repos, 90% within", slowest, " ms", at_most=100, detail=detail)


def mentioning(machine, org):
    """A real session, in which two repos have 50,000 files each."""
    local = open_session(machine, org.add("big0"), org.add("big1"), name="files")
    for repo in ("big0", "big1"):
        for number in range(FILES // 2):
            file = local.workspace / repo / f"packages/area{number % 40}/src/part{number % 400}/component_{number}.ts"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
    (local.workspace / "big1/packages/area7/src/part7/the_component_of_the_zebra.ts").touch()
    for repo in ("big0", "big1"):  # They are what the session starts from, and not its change.
        git(local.workspace / repo, "add", "--all")
        git(local.workspace / repo, "commit", "--quiet", "--message", "Grow")
        local.record(BaseMoved(repo=repo, base_sha=git(local.workspace / repo, "rev-parse", "HEAD")))
    with on_terminal([POLY, "open", "files"], machine) as terminal:
        terminal.wait_for("Say what you want")
        drain(terminal, 5)
        idle, _ = key_latency(terminal, 20)
        first = answer_seconds(terminal, "@pkgcmp", "component_")
        samples, app = [], psutil.Process(terminal.process.pid)
        began = sum(app.cpu_times()[:2])
        for letter in "zb" * 10:  # Only one file has all these scattered letters, so every path is read each time.
            drain(terminal, 0.1)
            samples.append(answer_seconds(terminal, letter, "zebra"))
            drain(terminal, 0.1)
            samples.append(answer_seconds(terminal, "\x7f", "component_1"))
        spent = (sum(app.cpu_times()[:2]) - began) / len(samples)
    median, slowest = statistics.median(samples), statistics.quantiles(samples, n=10)[-1]
    detail = f"{spent * 1000:.0f} ms of processor time for each; the median is {median / idle:.1f}x a plain key's"
    detail += f"; the first list took {first:.1f} s"
    report(f"the @ list after a key at {FILES:,} files, 90% within", slowest * 1000, " ms", at_most=100, detail=detail)


def show_picker():
    """The real form, on a graph that is built in memory: making 5,000 git repos would take minutes."""
    from polyharness.cli.opening import run_app
    from polyharness_graph import Graph
    from polyharness_graph.tree import MemoryTree

    names = [*(f"team-{n % 50}/service-{n}" for n in range(4999)), "team-1/service-of-the-zebra"]
    files = ({"pyproject.toml": pyproject(f"p{n}", needs=[f"p{n // 2}"])} for n in range(len(names)))
    graph = Graph.of(dict(zip(names, map(MemoryTree, files), strict=True)))
    with mock.patch("polyharness.repos.walking.load_graph", return_value=graph):
        from polyharness_tui.screens.new_session import NewSessionScreen

        run_app(Home.from_environment(), NewSessionScreen)


def main():
    with throwaway_machine() as machine:
        org = Org(machine.root / "org")
        urls = [org.add(f"repo{number}") for number in range(AGENTS)]
        parts = {"opening": partial(opening, machine, urls), "streaming": partial(streaming, machine, urls)}
        parts |= {"picking": partial(picking, machine), "mentioning": partial(mentioning, machine, org)}
        for name, part in parts.items():
            if name in sys.argv[1:] or not sys.argv[1:]:
                part()


if __name__ == "__main__":
    show_picker() if sys.argv[1:] == ["picker"] else main()
