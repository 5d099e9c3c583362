"""How often search finds the right document, and stays silent when there is none: with the model, and without.

By default a docstring's summary must find the rest of that docstring, and the off-topic queries are model-written.
`--data` takes a folder with documents.jsonl, as for `poly import --records`, and queries.jsonl, whose lines have
`text` and the `relevant` ids.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import mean

from benchmarks.measure import report, throwaway_machine
from benchmarks.prose import docstrings
from polyharness.memory.importing import import_sources
from tests.support.memory import found, install_model, record, write_records

OFF_TOPIC = """Dropdown menu is cut off on small screens
Gradient boosting overfits with sparse features
Invoice shows the wrong VAT rate for Ireland
Shader compilation stutters on the first frame
Helm chart ignores the node selector
Password reset form has no accessible label
Bluetooth pairing drops after a firmware update
Postgres vacuum blocks the nightly migration
Map tiles flicker while zooming
Checkout button stays disabled after applying a coupon""".splitlines()


def from_docstrings(machine) -> tuple[Path, list[dict]]:
    chosen = docstrings(600)
    records = (record(str(n), one.name, one.details, one.package, [one.path]) for n, one in enumerate(chosen))
    queries = [{"text": one.summary, "relevant": [str(n)]} for n, one in enumerate(chosen[:200])]
    return write_records(machine, *records), queries + [{"text": text, "relevant": []} for text in OFF_TOPIC]


def score(home, method: str, queries: list[dict]) -> None:
    answerable = [query for query in queries if query["relevant"]]
    start = time.perf_counter()
    for abstain, what in ((False, "recall@5"), (True, "recall@5 when abstaining")):
        hits = (
            set(found(home, query["text"], limit=5, abstain=abstain)) & {*query["relevant"]} for query in answerable
        )
        report(f"{method}, {what}", 100 * mean(map(bool, hits)), "%", detail=f"of {len(answerable)} queries")
    milliseconds = 1000 * (time.perf_counter() - start) / (2 * len(answerable))
    silent = [not found(home, query["text"]) for query in queries if not query["relevant"]]
    report(f"{method}, off-topic silenced", 100 * mean(silent), "%", detail=f"of {len(silent)} queries")
    report(f"{method}, a query in a running process", milliseconds, " ms")
    # How far down the missed answers are bounds what any reranking could gain.
    ranked = [(found(home, query["text"], limit=20, abstain=False), {*query["relevant"]}) for query in answerable]
    for depth in (1, 20):
        hits = (relevant.intersection(ids[:depth]) for ids, relevant in ranked)
        report(f"{method}, recall@{depth}", 100 * mean(map(bool, hits)), "%", detail=f"of {len(answerable)} queries")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    data = parser.parse_args().data
    with throwaway_machine() as machine:
        install_model(machine)
        if data:
            lines = (data / "queries.jsonl").read_bytes().splitlines()
            records, queries = data / "documents.jsonl", [json.loads(line) for line in lines]
        else:
            records, queries = from_docstrings(machine)
        import_sources(machine.home, records=[records])
        for method in ("hybrid", "keywords"):
            machine.configure(search={"semantic": method == "hybrid"})
            score(machine.home, method, queries)


if __name__ == "__main__":
    main()
