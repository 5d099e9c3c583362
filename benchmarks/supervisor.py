"""A supervisor carrying 20 streaming scripted agents: its own peak memory, and whether any event is lost."""

import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable

from benchmarks.measure import report, throwaway_machine
from polyharness.session.events.trace import AgentSaid, ToolCalled
from polyharness.session.local import LocalSession
from polyharness.supervisor.address import SupervisorAddress
from polyharness.supervisor.following import Audience
from polyharness.supervisor.prompting import run_prompt, stop_agents
from polyharness.supervisor.protocol import Update
from tests.support.org import Org
from tests.support.scripted_agent import ScriptedAgent, rule
from tests.support.sessions import open_session

AGENTS, ROUNDS, LINES, CHUNK = 20, 5, 200, 16
# The path looks enough like a key that the secret scanner is loaded and run, as it is in real work.
LINE = "Line {n} of src/components/button/index2.ts is read.\n"
ROUND_TEXT = "".join(LINE.replace("{n}", str(number)) for number in range(LINES))


class Tally(Audience):
    def __init__(self, events: Iterable[Update] = ()) -> None:
        self.text: dict[str | None, list[str]] = defaultdict(list)
        self.calls: Counter[str | None] = Counter()
        for event in events:
            self.show(event)

    def show(self, update: Update) -> None:
        if isinstance(update, AgentSaid):
            self.text[update.author.repo].append(update.text)
        elif isinstance(update, ToolCalled):
            self.calls[update.author.repo] += 1

    def incomplete(self, repos: Iterable[str]) -> int:
        """A tool call is logged when it starts and when it ends."""
        return sum("".join(self.text[r]) != ROUND_TEXT * ROUNDS or self.calls[r] != 2 * (ROUNDS + 2) for r in repos)


def sample_memory(local: LocalSession, samples: list[int], done: threading.Event) -> None:
    while not done.wait(0.02):
        if (address := SupervisorAddress.of(local)) and (process := address.process()):
            samples.append(process.memory_info().rss)


def main() -> bool:
    with throwaway_machine() as machine:
        org = Org(machine.root / "org")
        repos = [f"repo{number}" for number in range(AGENTS)]
        local = open_session(machine, *map(org.add, repos))
        # All stream at once and as fast as they can, which is far faster than a model.
        gather = [{"write": "ready", "text": ""}, *({"wait_for": f"../{repo}/ready"} for repo in repos)]
        one_round = [{"say": LINE, "repeat": LINES, "chunk": CHUNK}, {"write": "notes.txt", "text": ROUND_TEXT}]
        ScriptedAgent(machine, rule(*gather, *one_round * ROUNDS, {"run": "true"}))
        machine.configure(max_agents=AGENTS)

        samples: list[int] = []
        done, seen = threading.Event(), Tally()
        sampler = threading.Thread(target=sample_memory, args=(local, samples, done))
        sampler.start()
        start = time.perf_counter()
        try:
            run = run_prompt(local, "Stream", each=True, audience=seen)
        finally:
            done.set()
            sampler.join()
        seconds = time.perf_counter() - start
        stop_agents(local)

        chunks = AGENTS * ROUNDS * sum(-(-len(line) // CHUNK) for line in ROUND_TEXT.splitlines(keepends=True))
        lost = seen.incomplete(repos) + Tally(local.log.trace()).incomplete(repos) + (not run.succeeded)
        detail = f"{AGENTS} agents, {chunks:,} chunks in {seconds:.1f} s"
        return all(
            [
                report("Supervisor's peak memory", max(samples) / 1e6, " MB", at_most=250, detail=detail),
                report("Agents with an event missing from the log or the client", lost, "", at_most=0),
            ]
        )


if __name__ == "__main__":
    sys.exit(not main())
