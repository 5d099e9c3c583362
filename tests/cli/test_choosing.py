import pytest

from polyharness.base.errors import PolyError, UsageError
from polyharness.cli import terminal
from polyharness.cli.choosing import meant_session
from polyharness.lifecycle.close import close_session
from polyharness.memory.repo_ranking import suggest_repos
from polyharness.reports.status import find_anywhere
from polyharness.session.naming import session_name
from tests.support.sessions import open_session


@pytest.fixture
def local(machine, org):
    return open_session(machine, org.add("ui"), name="rename-the-button")


def test_the_only_open_session_is_taken_and_named(machine, org, local, capsys):
    other = open_session(machine, org.url("ui"), name="other")
    with pytest.raises(UsageError, match="not part of a session"):
        meant_session(None)
    close_session(other)
    assert meant_session(None) == local
    assert capsys.readouterr() == ("", "Using rename-the-button, your only open session.\n")


def test_a_command_that_destroys_takes_it_only_after_a_yes_on_a_terminal(local, monkeypatch):
    with pytest.raises(UsageError) as refusal:
        meant_session(None, to="Close")
    assert f"-s {local.id[:6]}" in refusal.value.hint
    answers, questions = iter(["", "y"]), []
    monkeypatch.setattr(terminal, "is_interactive", lambda: True)
    monkeypatch.setattr(terminal, "ask", lambda question: questions.append(question) or next(answers))
    with pytest.raises(PolyError, match="Cancelled"):
        meant_session(None, to="Close")
    assert meant_session(None, to="Close") == local
    assert "Close rename-the-button" in questions[0]


def test_a_part_of_a_name_is_answered_with_the_session(home, local):
    with pytest.raises(PolyError) as failure:
        find_anywhere(home, "rename")
    assert failure.value.hint.startswith("Did you mean rename-the-button?")


def test_an_intent_with_nothing_indexed_is_told_so(home):
    with pytest.raises(UsageError, match="Nothing is indexed"):
        suggest_repos(home, "add a dark mode")


@pytest.mark.parametrize(
    ("intent", "name"),
    [
        ("Give the ui button a variant, and make it red", "give-the-ui-button-a-variant"),
        ("Move all the billing to the new API", "move-all-the-billing"),
        ("Rename the button", "rename-the-button"),
        ("the", "the"),
        ("?", "session"),
    ],
)
def test_a_name_from_the_intent_ends_on_a_whole_phrase(intent, name):
    assert session_name(None, intent) == name
