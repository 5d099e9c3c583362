import json

import pytest

from polyharness.cli.main import run
from tests.support.memory import import_records, record


def poly(capsys, *arguments, code=0):
    assert run(arguments) == code
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    "arguments",
    [
        ["-bash: make: command not found"],
        ["--force"],
        ["-n1", "--force push", "--repo=api"],
        ["make", "-r", "api", "--force push"],
        ["--", "--force", "--json"],
    ],
)
def test_a_query_may_begin_with_a_dash(machine, capsys, arguments):
    import_records(machine, record("1", "bash: make command not found after a force push"))
    assert [hit["id"] for hit in poly(capsys, "search", "--json", "--no-abstain", *arguments)["results"]] == ["1"]


def test_so_may_a_lesson_or_an_intent(machine, capsys):
    import_records(machine, record("1", "Forbid a force push on release tags"))
    text = "--force push loses reviews"
    assert poly(capsys, "lesson", "add", text, "--when", "-f is tempting", "--json")["text"] == text
    assert poly(capsys, "repos", "--force on release tags", "--json")["repos"][0]["name"] == "acme/api"


@pytest.mark.parametrize("arguments", [["retry", "--limt", "5"], ["retry", "--limit"]])
def test_a_mistyped_option_is_not_searched_for(machine, capsys, arguments):
    assert "--lim" in poly(capsys, "search", "--json", *arguments, code=2)["error"]["message"]
