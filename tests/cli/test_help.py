import json
import re
import shlex

import pytest
import typer

from polyharness import __version__
from polyharness.cli.main import run
from polyharness.cli.outline import all_examples, outline
from polyharness.cli.registry import EVERYDAY
from polyharness.cli.root import app, with_common_options


def every_command(command=None):
    command = command or outline()
    return [command, *(one for subcommand in command.subcommands for one in every_command(subcommand))]


def poly_commands_in(example):
    """The arguments of each `poly` in a line of shell."""
    lexer = shlex.shlex(re.sub(r'"\$\((.*)\)"', r"(\1)", example), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    commands = [[]]
    for word in lexer:
        commands.append([]) if set(word) <= set("|&<>()") else commands[-1].append(word)
    return [words[1:] for words in commands if words[:1] == ["poly"]]


def parse(arguments):
    """As a run would, but no command is called. Returns the words that name the command."""
    command = with_common_options(typer.main.get_command(app))
    context = command.make_context("poly", arguments)
    while rest := [*context._protected_args, *context.args]:
        name, command, rest = command.resolve_command(context, rest)
        context = command.make_context(name, rest, parent=context)
    return context.command_path.split()[1:]


def test_every_command_has_an_example_of_itself_and_each_example_parses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = every_command()
    assert set(all_examples()) == {" ".join(command.words) or "poly" for command in commands}, "see examples.toml"
    for command in commands:
        named = []
        for example in command.examples:
            found = poly_commands_in(example)
            assert found, example
            named += [parse([word for word in arguments if word != "--help"]) for arguments in found]
        assert any(words[: len(command.words)] == command.words for words in named), command.words


def test_an_example_with_a_wrong_flag_would_be_caught():
    with pytest.raises(typer.TyperException, match="--every"):
        parse(poly_commands_in("cat task.md | poly lesson list --every now && ls")[0])


def test_every_command_has_help_with_its_flags_and_examples(capsys):
    for command in every_command():
        assert run([*command.words, "--help"]) == 0
        page = " ".join(capsys.readouterr().out.split())
        assert command.summary
        for part in (command.summary, *map(str, command.options), *command.examples, "--verbose"):
            assert " ".join(part.split()) in page


def test_the_commands_are_listed_in_groups(capsys):
    assert run([]) == 0
    page = capsys.readouterr().out
    everyday = page.split("\n\n")[2]
    assert re.findall(r"^(?:  )?(\w+)", everyday, re.MULTILINE) == ["Everyday", *EVERYDAY]
    assert re.search(r"^Graph\n  why +Show", page, re.MULTILINE)
    assert "\n  status " not in page


def test_the_version(capsys):
    assert (run(["--version"]), capsys.readouterr().out) == (0, f"poly {__version__}\n")
    assert (run(["--version", "--json"]), json.loads(capsys.readouterr().out)) == (0, {"version": __version__})


def test_every_command_reports_wrong_usage_as_json(capsys):
    for command in every_command():
        assert run([*command.words, "--json", "--no-such-flag", "word"]) == 2, command.words
        assert json.loads(capsys.readouterr().out)["error"].keys() == {"message", "hint"}
        is_group = command.subcommands or not command.words
        assert is_group or ["--json"] in [option.flags for option in command.options], command.words
