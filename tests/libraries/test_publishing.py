import pytest

from polyharness.base.errors import PolyError
from polyharness.config import load_config
from polyharness.indexing.api import index
from polyharness.libraries.private_names import NameFilter
from polyharness.libraries.proposal import propose
from polyharness.libraries.publishing import publish
from polyharness.memory import lesson_writing as lessons
from polyharness.memory.lesson_writing import LessonAuthor, add_lesson
from polyharness.memory.lessons.advice import Adviser
from tests.support.fake_secrets import github_token
from tests.support.libraries import Library, lesson_file
from tests.support.org import git, pyproject
from tests.support.sessions import open_session

TWICE = "Stripe webhooks arrive twice"
KNOWN = {"acme": "name", "acme/billing": "repo", "billing": "repo", "pay-core": "package", "acme.example": "host"}


@pytest.fixture
def library(org):
    return Library(org, theirs=lesson_file("Terraform locks its state", confirmations="- 2026-01-01, other"))


@pytest.fixture
def me(home):
    return LessonAuthor(home)


def send(home, library, id):
    publish(home, proposal := propose(home, id, library.url))
    assert git(library.url, "show", f"{proposal.branch}:{proposal.path}") == proposal.text.strip()
    return proposal


@pytest.mark.parametrize(
    ("text", "left", "pointed_at"),
    [
        ("In acme/billing, import pay_core.money", "In <repo>, import <package>.money", []),
        ("Billing needs @acme/ui, says Acme", "Billing needs <package>, says Acme", ["Acme", "Billing"]),
        ("See https://ci.acme.example/billing/7.", "See <host>.", []),
        ("db.prod.internal:5432 and 10.2.0.7 refuse", "<host> and <host> refuse", []),
        ("Ask ana@mail.example, or read /home/ana/x.log", "Ask <email>, or read <path>", []),
        ("PayCoreError in AcmeClient", "<package>Error in AcmeClient", ["Acme"]),
        ("ssh deploy@10.2.0.7, 100.64.0.9 or [fd00::7]:22", "ssh <host>, <host> or <host>", []),
        ("my_db.prod.internal and *.eu.corp", "<host> and *.<host>", []),
        ("Clone git@git.other.example:team/vault.git", "Clone <email>", []),
        (r"/mnt/c/Users/ana/x, /var/home/ana or C:\\Users\\ana", "<path>, <path> or <path>", []),
        ("As in session 9c1f0e7a52b3d846", "As in session <session>", []),
        ("See https://docs.other.example/a", None, ["docs.other.example"]),
        ("ui@2.0.0 and Json@4.1.2.3 on localhost:3000 with jdk.internal.misc and rebilling", None, []),
    ],
)
def test_a_private_name_is_taken_out_or_pointed_at(text, left, pointed_at):
    names = NameFilter(KNOWN)
    assert names.apply(text) == (left or text)
    assert sorted(one.name for one in names.found.values() if not one.is_taken_out) == pointed_at


def test_nothing_of_the_organisation_is_in_what_is_sent(machine, home, org, library):
    index(home, [org.add("ledger-api", {"pyproject.toml": pyproject("money-kit")})])
    local = open_session(machine, org.add("billing"), name="q3-refunds")
    text = f"{TWICE} in billing and ledger-api, as q3-refunds ({local.id[:6]}) found"
    id = add_lesson(LessonAuthor(home, local), text, repos=["billing"], package="money-kit@2").id

    shown = machine.poly("lesson", "publish", id, "--to", library.url, code=2).stdout
    assert f"{TWICE} in billing and \\<repo>, as \\<session> (\\<session>) found" in shown
    assert ("possibly private: billing (repo)" in shown, library.branches()) == (True, ["main"])
    assert "`money-kit@2`" in propose(home, id, library.url, keep=["money-kit"]).text

    sent = machine.json("lesson publish", id, "--to", library.url, "--hide", "billing", "--yes")
    everything = git(library.url, "log", "--patch", f"main..{sent['branch']}") + sent["branch"]
    assert TWICE in everything
    assert not any(name in everything for name in ("billing", "ledger", "money", "refunds", local.id[:6]))


def test_the_commit_names_only_the_author_who_was_shown(home, library, me, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_EMAIL", "ci@build.corp")
    sent = send(home, library, add_lesson(me, TWICE).id)
    assert git(library.url, "log", "-1", "--format=%an <%ae>%n%cn <%ce>", sent.branch).splitlines() == [sent.author] * 2


def test_a_secret_stops_it_though_it_was_redacted(home, library, me, monkeypatch):
    redacted = add_lesson(me, TWICE, evidence=f"With {github_token()}")
    unnoticed = add_lesson(me, "Sign in as kqzw81hfplx7")
    monkeypatch.setenv("DEPLOY_PASSWORD", "kqzw81hfplx7")
    for lesson in (redacted, unnoticed):
        with pytest.raises(PolyError, match="has a secret") as refusal:
            propose(home, lesson.id, library.url)
        assert "kqzw" not in refusal.value.message


def test_ones_own_lesson_is_published_once_then_corrected_and_retired(home, library, me):
    id = add_lesson(me, TWICE).id
    first = send(home, library, id)
    tip = git(library.url, "rev-parse", first.branch)
    assert (send(home, library, id).branch, git(library.url, "rev-parse", first.branch)) == (first.branch, tip)
    library.merge(first.branch)
    library.follow(home)
    assert [one.lesson for one in Adviser(home, load_config(home)).on_task(TWICE, 1000).lessons] == [id]
    lessons.confirm_lesson(me, id)
    with pytest.raises(PolyError, match="nothing new to publish"):
        propose(home, id)

    lessons.correct_lesson(me, id, "Stripe webhooks arrive late")
    correction = send(home, library, id)
    assert (correction.kind, correction.path, f'It said "{TWICE}"' in correction.text) == (
        "correction",
        first.path,
        True,
    )
    library.merge(correction.branch)
    with pytest.raises(PolyError, match="nothing new to publish"):
        propose(home, id)
    lessons.retire_lesson(me, id, "Stripe mended it")
    assert ", dev: Stripe mended it" in send(home, library, id).text.partition("## Retired")[2]


def test_someone_elses_lesson_is_confirmed_and_never_set_back(home, library, me):
    id = library.follow(home)["theirs"]
    lessons.confirm_lesson(me, id, "It held")
    confirmation = send(home, library, id)
    assert confirmation.text.endswith(", dev: It held\n")
    assert "- 2026-01-01, other\n" in confirmation.text

    lessons.correct_lesson(me, id, "Terraform locks its state in S3")
    assert "Confirmations" not in propose(home, id).text
    library.push(theirs=lesson_file("Terraform needs no lock"))
    with pytest.raises(PolyError, match="has reworded"):
        propose(home, id)
