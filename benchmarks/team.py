"""A newcomer's commands over a large organisation on S3 (SeaweedFS), beside the same at a tenth of its size.

Generated, because computing it would take hours:
- The publisher's index. 100 repos of `organisation.py` are really read, and the rest are those under other names,
  each with its own upstreams. No git repo exists, so `poly team publish` is run with `--no-index`.
- The documents and vectors in the publisher's cache. Sessions and READMEs repeat 250 real texts and their real vectors.
- The old sessions. Each is a real entry in the bucket with its summary, but has no log.

Everything else is the installed command. Three changes follow the first publication, each with 1% more sessions:
1. 1% of the repos raise the version of a package.
2. 1% of the repos, of every ecosystem, change their routes and POMs too.
3. No repo changes, and the sessions are in no cache. The newcomer syncs before the job runs, so both read their logs
   and embed them.

The sessions of the first two changes are in the publisher's cache, exactly as the old ones were, so only those two are
compared with the first publication. With `--embed` that cache has no vectors, so each publication has to embed.
"""

import argparse
import hashlib
import json
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import astuple, dataclass
from http.client import HTTPConnection

from benchmarks.measure import throwaway_machine
from benchmarks.organisation import files_of, upstreams_of
from benchmarks.search_scale import QUERY, sample_sessions
from polyharness.config import load_config
from polyharness.handoff.layout import SESSIONS, STATE, Listed, as_chunks
from polyharness.handoff.summary import Summary, SummaryRepo
from polyharness.memory.document import Document
from polyharness.memory.embedding import load_model
from polyharness.memory.repo_contents import keep_descriptions, kept_descriptions
from polyharness.memory.store_copy import StoreCopy
from polyharness.repos.index_file import writable_index
from polyharness.repos.published import facts
from polyharness.repos.sources import save_sources
from polyharness.session.events import Author
from polyharness.session.events.work import NoteAdded, SessionStarted
from polyharness.stores import Location, Store, open_store
from polyharness.stores.interface import encode_header
from polyharness_graph import MemoryTree
from polyharness_graph.model import Repo
from polyharness_graph.reading import read_repo
from tests.support.machine import POLY, Machine
from tests.support.memory import install_model
from tests.support.seaweed import BUCKET, running_seaweed
from tests.support.stores import acting_as

_TEMPLATES = range(100, 200)
_SESSIONS_PER_REPO = 10
_WRITER = "0" * 16
# A child's peak starts at its parent's size, so a fresh, small Python does the launching.
_LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s {self.cpu_seconds:7.2f} s CPU {self.megabytes:5.0f} MB"

    def against(self, other: "Cost") -> str:
        clock, cpu = self.seconds / other.seconds, self.cpu_seconds / other.cpu_seconds
        return f"  {clock:.3f}x by the clock, {cpu:.3f}x CPU, {self.megabytes / other.megabytes:.1f}x memory"


def cost_of(machine: Machine, *arguments: str) -> Cost:
    start = time.perf_counter()
    command = [sys.executable, "-S", "-c", _LAUNCHER, POLY, *arguments]
    done = subprocess.run(command, env=machine.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "note:" not in done.stderr, done.stderr
    cpu, peak = done.stdout.split()
    return Cost(time.perf_counter() - start, float(cpu), int(peak) / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def median_cost(machine: Machine, *arguments: str) -> Cost:
    """For a command that is too quick to time once."""
    runs = [astuple(cost_of(machine, *arguments)) for _ in range(7)]
    return Cost(*map(statistics.median, zip(*runs, strict=True)))


def repo_number(number: int, version: int) -> Repo:
    sha = hashlib.sha1(f"{number} {version}".encode()).hexdigest()
    return Repo(f"acme/acme-{number}", f"https://git.example/acme/acme-{number}.git", sha, "main")


def sample_readmes(machine: Machine, sessions: list[Document]) -> list[Document]:
    model = load_model(machine.home, load_config(machine.home).search)
    readmes = (
        Document(id="0", kind="repo", title="acme", text=one.sections[0].text, paths=one.paths) for one in sessions
    )
    return [readme.with_vectors(model.vectors(readme)) for readme in readmes]


def write_repos(machine: Machine, numbers: Iterable[int], version: int, readmes: list[Document]) -> None:
    """Into the index and the descriptions, as `poly index` and an earlier publication would have left them."""
    templates = [facts.as_line(read_repo(repo_number(n, 0), MemoryTree(files_of(n))), str).decode() for n in _TEMPLATES]
    descriptions = []
    save_sources(machine.home, [])
    with writable_index(machine.home) as index:
        for number in numbers:
            repo, template = repo_number(number, version), _TEMPLATES[number % len(_TEMPLATES)]
            upstreams = [*upstreams_of(number), number, number, number]  # The first repos have fewer than three.
            names = dict(zip((template, *upstreams_of(template)), (number, *upstreams), strict=False))
            line = re.sub(r"acme-(\d+)", lambda m, names=names: f"acme-{names[int(m[1])]}", templates[template % 100])
            line = line.replace('"1.0.0"', f'"1.0.{version}"', 1).replace(
                "/items", "/goods" if version > 1 else "/items"
            )
            index.put(facts.from_line(line.encode(), repo))
            readme = readmes[number % len(readmes)].model_copy(update={"id": repo.name, "revision": repo.sha})
            descriptions.append(readme)
        index.set_state("linked", True)  # Edges are not published, so the publisher's own are not needed.
        index.set_state("indexed_at", time.time())
    keep_descriptions(kept_descriptions(machine.home), descriptions)


def session_number(number: int, repos: int, samples: list[Document]) -> tuple[str, dict, Document]:
    """Its key in the store, its summary and its document."""
    id, sample = hashlib.sha256(str(number).encode()).hexdigest()[:16], samples[number % len(samples)]
    repo = repo_number(int(id, 16) % repos, 0)
    listed = SummaryRepo(name=repo.name, url=repo.url, branch=f"poly/work-{id[:6]}", base_sha=repo.sha)
    summary = Summary(name="work", intent=sample.title, author="dev", state="closed", updated=1.7e9, repos=[listed])
    return f"{SESSIONS}{id}/{_WRITER}", summary.model_dump(), sample.model_copy(update={"id": id, "repos": [repo.name]})


def write_old_sessions(machine: Machine, location: Location, repos: int, samples: list[Document]) -> None:
    """Through SeaweedFS's own port, which takes a third of the time. They are read through S3."""
    documents, folder = [], f"/buckets/{location.url.removeprefix('s3://')}/entries"
    with closing(HTTPConnection(machine.env["SEAWEED_FILER"])) as filer:
        for number in range(_SESSIONS_PER_REPO * repos):
            key, summary, document = session_number(number, repos, samples)
            filer.request("PUT", f"{folder}/{key}", encode_header(key, summary, files={}))
            assert json.load(filer.getresponse())["size"]
            documents.append(document)
    put_in_cache(machine, location, documents)


def put_in_cache(machine: Machine, location: Location, documents: list[Document]) -> None:
    revisions = Listed.of(open_store(machine.home, location).versions(SESSIONS)).revisions
    copies = (one.model_copy(update={"revision": revisions[one.id]}) for one in documents)
    StoreCopy.of(machine.home, location).put(copies)


def write_new_sessions(store: Store, numbers: range, repos: int, samples: list[Document]) -> list[Document]:
    def write(number: int) -> Document:
        key, summary, document = session_number(number, repos, samples)
        store.put(key, summary, log_of(document.id, document), after=None)
        return document

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(write, numbers))


def log_of(id: str, sample: Document) -> Iterator[tuple[str, bytes]]:
    envelope = {"writer": _WRITER, "time": time.time_ns() // 1000, "author": Author(person="dev")}
    events = [
        SessionStarted(session=id, name="work", branch="poly/work", intent=sample.title, seq=1, **envelope),
        NoteAdded(note_kind="decision", text=f"{sample.sections[0].text} Ticket t{id}.", seq=2, **envelope),
    ]
    return as_chunks(STATE, 0, ((event, event.model_dump_json().encode()) for event in events))


def used_by_three(repos: int) -> str:
    """A repo whose change reaches three others, at any size of the organisation."""
    reached = defaultdict(set)
    for number in reversed(range(0, repos, 5)):
        if len(reached[number]) == 3:
            return f"acme-{number}"
        for upstream in upstreams_of(number):
            reached[upstream] |= {number, *reached[number]}
    raise LookupError(repos)


def measure(repos: int, bucket: dict[str, str], *, embed: bool) -> Iterator[tuple[str, Cost]]:
    location, sessions = Location.parse(f"s3://{BUCKET}/{repos}"), _SESSIONS_PER_REPO * repos
    with ExitStack() as stack:
        job, newcomer = (stack.enter_context(throwaway_machine()) for _ in range(2))
        for machine in (job, newcomer):
            machine.env |= bucket
            machine.configure(store=location.url)
            install_model(machine)
        stack.enter_context(acting_as(job))
        store, samples = open_store(job.home, location), sample_sessions(job)
        readmes = sample_readmes(job, samples)
        samples = [one.model_copy(update={"vectors": None}) for one in samples] if embed else samples
        with ThreadPoolExecutor(1) as beside:
            written = beside.submit(write_old_sessions, job, location, repos, samples)
            write_repos(job, range(repos), 0, readmes)
            written.result()
        yield "publish, first", cost_of(job, "team", "publish", "--no-index")
        yield "sync, first", cost_of(newcomer, "sync")
        newcomer.configure(search={"fetch_minutes": 0})
        yield "affected, a fifth of all", cost_of(newcomer, "affected", "acme-0@2.0.0")
        yield "affected, an outside package", cost_of(newcomer, "affected", "lib7@<1.5")
        yield "affected, three repos", cost_of(newcomer, "affected", f"{used_by_three(repos)}@2.0.0")
        yield "repos QUERY", cost_of(newcomer, "repos", QUERY)
        yield "search", cost_of(newcomer, "search", QUERY)
        yield "sync, nothing new", median_cost(newcomer, "sync")

        def share(percent: int) -> list[Document]:
            numbers = range(sessions * (99 + percent) // 100, sessions * (100 + percent) // 100)
            return write_new_sessions(store, numbers, repos, samples)

        for version, step, change in ((1, 100, "1% with versions"), (2, 101, "1% with routes")):
            write_repos(job, range(version, repos, step), version, readmes)
            put_in_cache(job, location, share(version))
            yield f"publish, {change}", cost_of(job, "team", "publish", "--no-index")
            yield f"sync, {change}", cost_of(newcomer, "sync")
        *_, latest = share(3)
        yield "sync, reading new logs", cost_of(newcomer, "sync")
        yield "publish, reading new logs", cost_of(job, "team", "publish", "--no-index")
        newcomer.poly("sync")
        yield "sync, nothing new again", median_cost(newcomer, "sync")
        yield "sync --full, nothing new", cost_of(newcomer, "sync", "--full")

        print(f"  published: {published_megabytes(location):.0f} MB in the bucket", flush=True)

        assert len(newcomer.json("repos")["repos"]) == repos
        assert sum(map(len, newcomer.json("affected", "acme-0@2.0.0")["waves"])) > repos // 10
        assert "README" in str(newcomer.json("repos", "--", readmes[7].text))
        found = newcomer.json("search", "--no-abstain", f"t{latest.id}")
        assert (found["results"][0]["id"], found["searched"]) == (latest.id, sessions * 103 // 100)


def published_megabytes(location: Location) -> float:
    from obstore.store import S3Store

    objects = S3Store.from_url(location.url, client_options={"allow_http": True}).list("objects/published")
    return sum(one["size"] for one in objects.collect()) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repos", type=int, nargs="*", default=[1000, 10_000], help="There are ten sessions for each.")
    parser.add_argument("--embed", action="store_true", help="It takes two minutes more for each 1,000 repos.")
    options, first = parser.parse_args(), dict[str, Cost]()
    with running_seaweed() as bucket:
        for repos in options.repos:
            print(f"{repos:,} repos and {_SESSIONS_PER_REPO * repos:,} sessions", flush=True)
            costs = {}
            for what, cost in measure(repos, bucket, embed=options.embed):
                print(f"  {what:<30}{cost}{cost.against(first[what]) if what in first else ''}", flush=True)
                first.setdefault(what, cost)
                costs[what] = cost
            for what in (what for what in costs if "1%" in what):
                print(f"  {what}, against the first:{costs[what].against(costs[what.partition(',')[0] + ', first'])}")


if __name__ == "__main__":
    main()
