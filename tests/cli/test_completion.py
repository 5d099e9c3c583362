import os
import pty
import select
import subprocess
import sys
from contextlib import contextmanager

import pytest

from polyharness.cli.main import run
from polyharness.indexing.api import index
from polyharness.lifecycle.new import new_session
from polyharness.repos.published.copy import EditionContents, GraphCopy, PublishedRepo
from tests.support.tools import conda_tool, system_program

SHELLS = {
    "bash": (lambda: [system_program("bash"), "--norc"], "source <(poly completion bash)"),
    "zsh": (
        lambda: [conda_tool("zsh=5.9") / "zsh", "-f"],
        "autoload -U compinit; compinit -uD; source <(poly completion zsh)",
    ),
    "fish": (lambda: [conda_tool("fish=4.6.0") / "fish", "--no-config"], "poly completion fish | source"),
}


@pytest.fixture
def variants(home, org):
    for name in ("ui", "platform", "old site"):
        org.add(name)
    index(home, [str(org.remotes)])
    return new_session(home, ["ui"], name="variants", intent="Replace: the flag").session


@pytest.fixture
def tab(capsys):
    def complete(line, shell="bash"):
        assert run(["__complete", shell, line]) == 0
        return capsys.readouterr().out.splitlines()

    return complete


def test_commands_flags_and_choices(tab):
    assert tab("poly ver") == ["verify"]
    assert tab("poly -v lesson co") == ["confirm", "correct"]
    assert tab("poly stat") == ["stats"]
    assert tab("poly new --a") == ["--affected", "--agent"]
    assert tab("poly --ver") == ["--version", "--verbose"]
    assert tab("poly note 'some words' --kind d") == ["decision"]
    assert tab("poly note --kind=d") == ["decision"]
    assert tab("poly note --kind=d", "fish") == ["--kind=decision\t"]
    assert tab("poly exec -- git --") == tab("poly nonsense --a") == tab("poly index ") == []


def test_sessions_repos_and_agents(tab, machine, variants):
    machine.configure(agents={"cody": {"command": ["cody"]}})
    assert tab("poly run --agent co") == tab("poly switch co") == ["codex", "copilot", "cody"]
    assert tab("poly close ") == tab("poly log -s v") == tab("poly new --ref ") == ["variants"]
    assert tab("poly show ", "zsh") == ["variants:Replace: the flag"]
    assert tab(f"poly show {variants.id[:3]}") == [variants.id]
    assert tab("poly lesson show ") == []
    assert tab("poly new --repo ") == tab("poly why ui ") == [r"old\ site", "platform", "ui"]
    assert tab("poly why 'old s", "fish") == ["old site\t"]
    assert tab("poly diff -s variants --repo ") == tab("poly path --session=variants ") == ["ui"]


def test_the_teams_published_repos_also_by_their_last_part(tab, home):
    repo = PublishedRepo("acme/forms", "https://git.example/acme/forms", "git.example/acme/forms", "0" * 40, "main", "")
    GraphCopy.of(home, "team").save(EditionContents("s3://team", "1", 0, {}, [], [repo]))
    assert (tab("poly new -r "), tab("poly affected fo")) == (["acme/forms"], ["forms"])


def test_a_broken_config_or_cache_completes_what_it_can(tab, home):
    assert tab("poly ver") == ["verify"]
    (home.cache / "commands.json").write_text("{")
    home.config_file.write_text("[")
    assert (tab("poly ver"), tab("poly switch ")) == (["verify"], [])


def test_a_tab_imports_no_command(tab, machine, variants):
    tab("poly show ")
    script = "import sys; from polyharness.cli.main import run; run(sys.argv[1:]); print(*sys.modules)"
    arguments = ["__complete", "bash", "poly verify -s variants --repo "]
    printed = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split()
    assert printed[0] == "ui"
    assert {"typer", "pydantic", "rich", "git", "polyharness.lifecycle"} & set(printed) == set()


@contextmanager
def shell_on_a_terminal(machine, command):
    """Yields a function that types, and then waits for some text."""
    ours, theirs = pty.openpty()
    env = machine.env | {"TERM": "xterm", "fish_features": "no-query-term"}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    shell = subprocess.Popen(command, env=env, cwd=machine.root, preexec_fn=lambda: os.login_tty(0), **streams)

    def press(keys, until):
        os.write(ours, keys.encode())
        screen = b""
        while until.encode() not in screen:
            assert select.select([ours], [], [], 120)[0], screen
            screen += os.read(ours, 4096)

    try:
        yield press
    finally:
        shell.kill()
        shell.wait()
        os.close(ours)
        os.close(theirs)


@pytest.mark.slow
@pytest.mark.parametrize("name", SHELLS)
def test_the_tab_key_in_a_real_shell(name, machine, variants):
    command, set_up = SHELLS[name]
    (machine.root / "repos.txt").touch()
    # A function hides the program from the line that is run, and not from completion.
    record = "printf '%s|' {} > typed; echo r''an.;".format("$argv" if name == "fish" else '"$@"')
    function = f"function poly; {record} end" if name == "fish" else f"poly() {{ {record} }}"
    with shell_on_a_terminal(machine, command()) as press:
        press(f"{set_up}; {function}; poly\r", "ran.")
        for keys, expected in {
            "poly veri\t--se\tva\t": "verify|--session|variants|",
            "poly new --repo=ol\t --agent cla\t": "new|--repo=old site|--agent|claude|",
            "poly index --from repos.\t": "index|--from|repos.txt|",
        }.items():
            press(f"{keys}\r", "ran.")
            assert (machine.root / "typed").read_text() == expected
