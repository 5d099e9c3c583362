"""The memory that `poly import` takes for one 250 MB transcript of Claude Code's form, with the model loaded.

A third of it is turns with long tool output. The rest is bookkeeping records, as most of a real transcript is.
"""

import argparse
import json
import sys
import time
from itertools import cycle, islice

from benchmarks.measure import peak_megabytes, report, throwaway_machine
from benchmarks.prose import docstrings
from tests.support.machine import POLY
from tests.support.memory import claude_history, install_model


def write_transcript(machine, megabytes: int) -> int:
    texts = cycle(docstrings(600))
    path, turns = claude_history(machine, machine.root, [("Begin", "Ready.")]), 0
    with path.open("a") as file:
        while file.tell() < megabytes * 1e6:
            turns += 1
            topic, output = next(texts), "\n".join(one.details for one in islice(texts, 100))
            call = {"type": "tool_use", "id": str(turns), "name": "Bash", "input": {"command": f"cat {topic.path}"}}
            result = {"type": "tool_result", "tool_use_id": str(turns), "content": output}
            answer = {"type": "text", "text": f"{topic.details} Marker{turns}x"}
            for record in (
                {"type": "user", "message": {"content": topic.summary}},
                {"type": "assistant", "message": {"id": f"a{turns}", "content": [call]}},
                {"type": "user", "message": {"content": [result]}},
                {"type": "api-request-blob", "body": output * 2},
                {"type": "assistant", "message": {"id": f"b{turns}", "content": [answer], "stop_reason": "end_turn"}},
            ):
                file.write(json.dumps(record) + "\n")
    return turns


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=250)
    size = parser.parse_args().megabytes
    with throwaway_machine() as machine:
        install_model(machine)
        turns = write_transcript(machine, size)
        start = time.perf_counter()
        peak = peak_megabytes([POLY, "import", "claude"], machine.env)
        detail = f"({turns:,} turns in {time.perf_counter() - start:.0f} s)"
        assert f"Marker{turns}x" in machine.json("search", f"marker{turns}x")["results"][0]["snippet"]
        return report(f"importing a {size} MB transcript", peak, " MB", at_most=300, detail=detail)


if __name__ == "__main__":
    sys.exit(not main())
