import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from polyharness.base.files import remove_tree
from polyharness.base.progress import sent_to
from polyharness.config.memory import SearchSettings
from polyharness.memory.document import Document
from polyharness.memory.index.database import use_index
from polyharness.memory.index.filters import Filters
from polyharness.memory.index.ranking import Query, rank
from polyharness.memory.recall import index_file
from polyharness.memory.search import related_sessions, search
from polyharness.session.events import Author
from polyharness.session.events.delivery import CiSeen, PullRequestSet
from polyharness.session.events.trace import AgentSaid, ToolCalled
from polyharness.session.events.turns import TurnStarted
from polyharness.session.events.work import NoteAdded, SessionClosed, SummarySet
from tests.support.memory import Notices, found, import_records, install_model, record
from tests.support.org import write
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow

TURN = "c" * 16
PAST = [
    record("retry", "Retry failed uploads with exponential backoff", paths=["client/UploadQueue.py"]),
    record("login", "Stop signing people out when their token expires", "Refresh the JWT early.", "acme/web"),
    record("dark", "Add a dark theme", "Colours come from CSS variables.", "acme/web"),
    record("tokyo", "東京の支払い画面を修正", "Исправлена ошибка оплаты"),
]


@pytest.fixture
def past(machine):
    import_records(machine, *PAST)


@pytest.fixture
def local(machine, org):
    return open_session(machine, org.add("billing"), intent="Round invoice totals per line")


@pytest.mark.parametrize(
    ("query", "id"),
    [
        ("retrying an upload", "retry"),
        ("upload queue", "retry"),
        ('"dark" -theme* AND (', "dark"),
        ("NEAR(jwt refresh)", "login"),
        ("支払い", "tokyo"),
        ("ошибка", "tokyo"),
        (
            'Traceback (most recent call last):\n  File "client/UploadQueue.py", line 3\nRetryError: uploads failed',
            "retry",
        ),
    ],
)
def test_a_query_is_plain_text(home, past, query, id):
    assert found(home, query) == [id]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters(exclude_categories=())).filter(str.strip))
def test_no_query_or_filter_is_syntax(home, past, text):
    assert set(found(home, text, abstain=False)) <= {one["id"] for one in PAST}
    assert found(home, "dark theme", filters=Filters(repo=text + "%", author=text + "%")) == []


def test_a_weak_match_is_withheld_unless_asked_for(home, past):
    query = "kubernetes ingress certificate rotation failed"
    assert found(home, query) == []
    assert found(home, query, abstain=False) == ["retry"]


def test_a_session_is_found_by_each_of_its_parts_with_the_passage_that_matched(home, local):
    assert found(home, "invoice rounding") == [local.id]
    write(local.workspace / "billing", {"ledger/vat_table.py": "RATE = 20\n"})
    local.record(
        SummarySet(text="Totals now agree with the accountants' spreadsheet."),
        NoteAdded(note_kind="decision", text="Use banker's method, as floats drift."),
        ToolCalled(turn=TURN, call="1", title="pytest", status="failed", output="ECONNRESET from the tax service"),
    )
    for query, snippet in {
        "accountants spreadsheet": "summary: Totals now agree with the accountants' spreadsheet.",
        "floats drift": "decision: Use banker's method, as floats drift.",
        "vat table": "changed: ledger/vat_table.py",
        "ECONNRESET": "trace: pytest ECONNRESET from the tax service",
    }.items():
        [hit] = search(home, query).results
        assert (hit.id, hit.snippet, hit.commands["resume"]) == (local.id, snippet, f"poly resume {local.id}")


def test_a_growing_trace_is_indexed_once_and_in_whole_words(home, local):
    local.record(AgentSaid(turn=TURN, text="The sema"), AgentSaid(turn=TURN, text="phore leaks."))
    assert found(home, "semaphore") == [local.id]
    local.record(AgentSaid(turn=TURN, text="A mutex would do."))
    assert found(home, "mutex") == found(home, "semaphore") == [local.id]
    with closing(sqlite3.connect(index_file(home))) as database:
        assert database.execute("SELECT count(*) FROM passages('semaphore')").fetchone() == (1,)


def test_one_long_trace_does_not_crowd_out_other_work(machine, home, local):
    import_records(machine, record("other", "Tidy up", "Among many other things, a deadlock. " + "Words. " * 150))
    local.log.append(
        local.writer, [AgentSaid(turn=TURN, text="deadlock " * 140_000)], author=Author(person="dev"), redact=str
    )
    assert found(home, "deadlock") == [local.id, "other"]


def test_filters(home, local, machine):
    import_records(machine, record("old", "Round invoice totals", repo="acme/old-billing"))
    local.record(TurnStarted(turn=TURN, repo=None, agent="codex", prompt="Go on"), SessionClosed())
    yesterday = datetime.now(UTC) - timedelta(days=1)
    for filters, ids in [
        (Filters(repo="Billing"), [local.id]),
        (Filters(repo="old-billing"), ["old"]),
        (Filters(author="dev@git"), [local.id]),
        (Filters(author="someone else"), []),
        (Filters(agent="codex", state="closed", since=yesterday), [local.id]),
        (Filters(agent="claude"), []),
        (Filters(state="open"), []),
        (Filters(before=yesterday), []),
        (Filters(kinds=["record"]), ["old"]),
    ]:
        assert found(home, "invoice totals", filters=filters) == ids, filters


def test_a_session_is_merged_while_all_its_pull_requests_are(home, local):
    pull = PullRequestSet(repo="billing", branch="work", base="main", head_sha="a" * 40)
    merged = CiSeen(repo="billing", state="passed", head_sha="a" * 40, merge_sha="b" * 40)
    follow_up = PullRequestSet(repo="billing", branch="work", base="main", head_sha="c" * 40)
    for event, state in [(pull, "open"), (merged, "merged"), (follow_up, "open")]:
        local.record(event)
        assert found(home, "invoice totals", filters=Filters(state=state)) == [local.id]


def test_work_in_the_repo_at_hand_comes_first(home, machine):
    import_records(machine, *(record(name, "Pin the linter", repo=name) for name in ("api", "web")))
    assert [found(home, "pin linter", near=[name])[0] for name in ("api", "web")] == ["api", "web"]


def test_a_vague_intent_has_no_related_sessions(machine, home, org, local):
    open_session(machine, org.url("billing"), intent="Fix the tests")
    assert related_sessions(home, "please fix the failing tests") == []
    assert [hit.id for hit in related_sessions(home, "invoice totals are off")] == [local.id]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: b"not a database" * 1000,
        lambda content: content[: len(content) // 2],
        lambda content: content[:20_000] + b"\xff" * (len(content) - 20_000),
    ],
)
def test_a_damaged_index_rebuilds_itself(home, past, damage):
    index_file(home).write_bytes(damage(index_file(home).read_bytes()))
    assert found(home, "dark theme") == ["dark"]


def test_searches_can_rebuild_a_deleted_index_side_by_side(home, past):
    remove_tree(home.cache / "memory")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: found(home, "dark theme"), range(4))) == [["dark"]] * 4


def test_a_damaged_session_is_named_and_the_rest_is_searched(home, past, local):
    with next(local.folder.glob("writers/*/events/*.jsonl")).open("a") as log:
        log.write("garbage\n")
    notices = Notices()
    with sent_to(notices):
        assert found(home, "dark theme") == ["dark"]
    assert local.id in notices.all[0]


def test_odd_text_and_times_in_someone_elses_log_do_not_stop_a_search(home, local):
    envelope = {"v": 1, "writer": local.writer, "seq": 9, "time": 2**57 - 1, "author": {"person": "\ud800"}}
    turn = {"kind": "turn_started", "turn": TURN, "repo": None, "agent": "\udfff", "prompt": "half \ud800 pair"}
    with next(local.folder.glob("writers/*/events/*.jsonl")).open("a") as log:
        log.write(json.dumps(envelope | turn) + "\n")
    assert found(home, "half pair") == [local.id]


def test_without_the_model_search_says_so_once(machine, home):
    machine.configure(search={"model_folder": "/nowhere"})
    notices = Notices()
    with sent_to(notices):
        methods = [search(home, "theme", download=True).method for _ in range(2)]
    assert methods == ["keywords"] * 2
    assert len(notices.all) == 1
    assert "keywords only" in notices.all[0]


def test_the_model_finds_other_words_for_the_same_thing_in_what_was_imported_without_it(machine, home, past):
    query = "users get logged off after credentials time out"
    assert found(home, query) == []
    install_model(machine)
    assert found(home, query, abstain=False)[0] == "login"
    assert found(home, "night mode colour scheme css") == ["dark"]
    assert found(home, "best fertiliser for tomatoes") == found(home, "Лучшее удобрение для томатов") == []
    assert found(home, "night mode colour scheme css", filters=Filters(repo="api")) == []


def test_an_exact_error_in_a_trace_is_found_though_the_session_means_something_else(machine, home, past, local):
    install_model(machine)
    local.record(ToolCalled(turn=TURN, call="1", title="make", status="failed", output="x.so: undefined symbol ZSTD_x"))
    assert found(home, "undefined symbol ZSTD_x") == [local.id]


def test_a_match_must_be_stronger_among_more_documents(tmp_path):
    def matches(others, **filters):
        def fill(index):
            index.put("all", Document(id="one", kind="lesson", title="Gateway"), stamp="", audience="")
            for number in range(len(index.stamps("all")), others):
                index.put("all", Document(id=str(number), kind="record", title="Other"), stamp="", audience="")

        query, settings = Query("gateway sourdough", filters=Filters(**filters)), SearchSettings(min_coverage=0.45)
        return use_index(tmp_path / "index.sqlite", fill, lambda index: len(rank(index, query, None, settings)))

    assert [matches(900), matches(2500), matches(2500, kinds=["lesson"])] == [1, 0, 1]
