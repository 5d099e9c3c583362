import json

import pytest

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.base.progress import sent_to
from polyharness.memory.imported import list_imports, remove_import
from polyharness.memory.importing import import_sources
from polyharness.memory.imports.archive import Archive
from polyharness.memory.search import find_entry, search
from tests.support.fake_secrets import github_token
from tests.support.memory import Notices, found, import_records, record
from tests.support.org import write


def skips(report):
    return {skipped.reason: skipped.names for skipped in report.skipped}


def everything_on_disk(home):
    return b"".join(path.read_bytes() for path in home.data.rglob("*") if path.is_file())


def test_importing_again_makes_no_duplicates(machine, home):
    import_records(machine, record("1", "Cache the tax rates"), record("2", "Shard the ledger"))
    again = import_records(
        machine,
        record("1", "Cache the tax rates"),
        record("2", "Split the journal"),
        record("2", "Tax web", repo="web"),
    )
    assert (again.added, again.updated, again.unchanged) == (1, 1, 1)
    assert (found(home, "rates cache"), found(home, "shard ledger"), found(home, "journal")) == (["1"], [], ["2"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_bad_records_are_counted_and_named(home, tmp_path, encoding):
    lines = [
        '{"id": 7, "title": "Caché \\ud83d tax\\u0000rates", "description": null, "paths": "a.py", "other": 1}',
        "",
        '{"id": "7", "title": "The same id"}',
        '{"title": "No id"}',
        '{"id": "8"}',
        "[1]",
        "[" * 100_000,
        '{"id": "9", "title": "Cut o',
    ]
    (path := tmp_path / "r.jsonl").write_bytes("\r\n".join(lines).encode(encoding))
    [report] = import_sources(home, records=[path]).imported
    assert skips(report) == {
        "an id that was already read": ["7"],
        "a missing or wrong id": ["r.jsonl:4"],
        "no title or description": ["r.jsonl:5"],
        "not a JSON object": ["r.jsonl:6"],
        "not JSON, or cut off": ["r.jsonl:7", "r.jsonl:8"],
    }
    assert found(home, "cache rates") == ["7"]


def test_a_file_with_no_record_is_an_error_that_does_not_stop_other_sources(home, tmp_path):
    write(tmp_path, {"r.csv": "id,title\n1,Hello\n", "wiki/a.md": "# Hello"})
    with pytest.raises(PolyError, match="no usable record"):
        import_sources(home, records=[tmp_path / "r.csv"])
    result = import_sources(home, records=[tmp_path / "r.csv", tmp_path / "absent"], markdown=[tmp_path / "wiki"])
    assert (len(result.failures), result.imported[0].added) == (2, 1)


def test_a_secret_reaches_neither_the_archive_nor_the_index(machine, home):
    token = github_token()
    import_records(machine, record("1", f"Rotate {token}", f"It was {token}.", paths=[token]))
    assert found(home, "rotate") == ["1"]
    assert token[4:].lower().encode() not in everything_on_disk(home).lower()


def test_a_markdown_folder_is_mirrored(home, tmp_path):
    long = (
        "# Outage\n\n"
        + "Filler words.\n\n" * 300
        + "```\n# not a heading\n```\n## Cause\nThe broker ran out of inodes."
    )
    write(
        tmp_path / "wiki",
        {
            "adr/1.md": "--- \r\ntitle: 'Use Postgres'\r\n--- \r\nIt has transactions.".encode("utf-16"),
            "outage.MD": long,
            "empty.md": "",
            "node_modules/x/README.md": "# Vendored",
            "notes.txt": "not Markdown",
        },
    )
    [first] = import_sources(home, markdown=[tmp_path / "wiki"]).imported
    assert (first.added, skips(first)) == (2, {"empty or not text": ["empty.md"]})
    assert [hit.title for hit in search(home, "transactions").results] == ["Use Postgres"]
    [hit] = search(home, "broker inodes").results
    assert (hit.title, hit.snippet) == ("Outage", "Cause: The broker ran out of inodes.")
    assert find_entry(home, hit.id[:6]).document.location == str(tmp_path / "wiki/outage.MD")

    write(tmp_path / "wiki", {"outage.MD": None})
    [second] = import_sources(home, markdown=[tmp_path / "wiki"]).imported
    assert (second.unchanged, second.removed, found(home, "broker inodes")) == (1, 1, [])


def test_imports_outlive_the_cache_and_a_removed_one_leaves_no_word_behind(machine, home):
    import_records(machine, record("1", "Acquire Zanzibar"))
    remove_tree(home.cache / "memory")
    assert found(home, "zanzibar") == ["1"]
    assert [(one.source, one.documents) for one in list_imports(home)] == [("records", 1)]
    remove_import(home, "records")
    assert found(home, "zanzibar") == []
    assert b"anzibar" not in everything_on_disk(home)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [(json.dumps({"format": 2}), "newer poly"), ('{"format": 1, "source": "records"}\n{"id', "damaged at line 2")],
)
def test_an_archive_that_cannot_be_read_is_named_and_never_overwritten(machine, home, content, complaint):
    path = Archive.of(home, "records").path
    write(path.parent, {path.name: content})
    with pytest.raises(PolyError, match=complaint):
        import_records(machine, record("1", "Anything"))
    notices = Notices()
    with sent_to(notices):
        assert found(home, "anything") == []
    assert complaint in notices.all[0]
    assert path.read_text() == content
