"""A whole `poly search` over 100,000 sessions of a store, against one over 1,000.

The sessions are written straight into this machine's copy of the store. They repeat 250 real texts with their real
vectors, since embedding 100,000 takes half an hour and changes nothing that is timed here. The search that reads
the store again, once in 15 minutes, is not timed.
"""

import argparse
import hashlib
import sys
from contextlib import ExitStack

from benchmarks.measure import median_seconds, peak_megabytes, report, throwaway_machine
from benchmarks.prose import docstrings
from polyharness.config import load_config
from polyharness.memory.document import Document, Section
from polyharness.memory.embedding import load_model
from polyharness.memory.recall import recall
from polyharness.memory.store_copy import StoreCopy
from polyharness.stores import Location
from tests.support.machine import POLY
from tests.support.memory import install_model, share_a_store

QUERY = "an HTTP server that answers GET and POST requests"


def sample_sessions(machine) -> list[Document]:
    model = load_model(machine.home, load_config(machine.home).search)
    documents = [
        Document(
            id="0",
            kind="session",
            title=one.summary[:160],
            sections=[Section(label="summary", text=one.details)],
            repos=[f"acme/{one.package}"],
            paths=[one.path],
            people=["dev"],
            state="closed",
            time=1.7e9,
        )
        for one in docstrings(250)
    ]
    return [document.with_vectors(model.vectors(document)) for document in documents]


def fill(machine, samples: list[Document], count: int) -> None:
    machine.configure(search={"fetch_minutes": 0})
    copy = StoreCopy.of(machine.home, Location.parse(share_a_store(machine)))
    ids = (hashlib.sha256(str(number).encode()).hexdigest()[:16] for number in range(count))
    copy.put(samples[number % len(samples)].model_copy(update={"id": id}) for number, id in enumerate(ids))
    assert recall(machine.home, lambda index: index.size()) == count


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=100_000)
    count = parser.parse_args().sessions
    with ExitStack() as stack:
        small, large = (stack.enter_context(throwaway_machine()) for _ in range(2))
        install_model(small)
        install_model(large)
        samples = sample_sessions(small)
        fill(small, samples, 1000)
        fill(large, samples, count)
        reached = []
        for method in ("hybrid", "keywords"):
            for machine in (small, large):
                machine.configure(search={"semantic": method == "hybrid"})
                answer = machine.json("search", QUERY)
                assert (answer["method"], bool(answer["results"])) == (method, True)
            few, many = median_seconds(lambda: small.poly("search", QUERY), lambda: large.poly("search", QUERY))
            what, detail = f"{method} search of {count:,} sessions", f"({many:.2f} s against {few:.2f} s)"
            reached.append(report(f"{what}, against 1,000", many / few, " times", at_most=1.5, detail=detail))
            reached.append(report(what, peak_megabytes([POLY, "search", QUERY], large.env), " MB", at_most=500))
    return all(reached)


if __name__ == "__main__":
    sys.exit(not main())
