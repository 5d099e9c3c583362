from polyharness.ecosystems.borrowing import Borrower
from polyharness.workspace.changes import working_tree
from tests.support.org import git, write


def test_borrowed_files_reach_no_commit_and_come_back_after_a_crash(org, tmp_path):
    org.add("app", {"package.json": b"\xff{}\r\n", "other": ""})
    checkout = org.clones / "app"
    write(checkout, {"package.json": b"\xff{ }\r\n"})
    before = working_tree(checkout)

    Borrower(checkout, tmp_path / "ledger").borrow(checkout / "package.json", checkout / "new [1].lock")
    write(checkout, {"package.json": "linked", "new [1].lock": "linked"})
    git(checkout, "add", "--all")
    assert git(checkout, "status", "--porcelain") == ""

    Borrower(checkout, tmp_path / "ledger").give_back()
    assert working_tree(checkout) == before
    write(checkout, {"new [1].lock": "the person's own"})
    assert "new [1].lock" in git(checkout, "status", "--porcelain")


def test_an_edit_to_a_file_that_stays_borrowed_is_kept(org, tmp_path):
    org.add("app", {"config": "own"})
    checkout = org.clones / "app"
    files = Borrower(checkout, tmp_path / "ledger")
    files.borrow(checkout / "config")
    write(checkout, {"config": "linked"})
    files.settle()
    write(checkout, {"config": "linked, and edited"})
    files.give_back()
    assert [path.read_text() for path in checkout.glob(".git/poly/kept/*/files/*")] == ["linked, and edited"]
