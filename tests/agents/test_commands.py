"""What a shell command needs in order to run unasked."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polyharness.agents.commands import CommandJudge
from polyharness.agents.shell import ShellCall, simple_commands
from polyharness.agents.write_scope import WriteScope
from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness.ecosystems.usual_tests import OwnTests
from tests.support.org import write

FILES = {
    "api/api.py": "",
    "api/tests/test_api.py": "",
    "api/deploy/run.py": "",
    "api/fake/HEAD": "",
    "api/odd/--output=x": "",
    "api/tool.sh": "",
    "ui/button.py": "",
    "ui/config/.env": "KEY=1",
    "ui/src/page.py": "",
    "ui/keys/server.pem": "",
    "ui/keys/prod.env": "",
    "ui/.gitignore": "local/",
    "ui/local/deep/.env": "KEY=1",
    "api/1p": "",
    "api/clear": "",
    "outside/secret": "",
}


@pytest.fixture(scope="module")
def needs(tmp_path_factory):
    root = tmp_path_factory.mktemp("commands").resolve()
    write(root, FILES)
    (root / "api/tool.sh").chmod(0o755)
    (root / "api/link").symlink_to("../outside")
    (root / "api/near").symlink_to("../ui/src")
    (root / "ui/back").symlink_to("../api")
    for repo in ("api", "ui"):
        subprocess.run(["git", "init", "--quiet", "--template=", root / repo], check=True)
    subprocess.run(["git", "-C", root / "api", "config", "remote.a.url", "https://me:pw@git.example/a"], check=True)
    scope = WriteScope("api", root / "api", root, {name: root / name for name in ("api", "ui")}, frozenset({"api"}))
    usual = [one for ecosystem in ECOSYSTEMS.values() for one in ecosystem.usual_tests]
    judge = CommandJudge(scope, lambda repo: [OwnTests(root / repo, ["make test", "cd tests && rm -r deploy"], usual)])
    return lambda text, folder=".": judge.grants_for(ShellCall(text, folder))


READING = r"""
git log --oneline -5
git -C ../ui log -n 3 --format='%h %s' HEAD~2..HEAD -- button.py
cd ../ui && git status --short; ls
grep -rn "button(" ../ui/src 2>/dev/null | sort -u | head -20
grep -rn --include=*.py /api/ ../ui
rg -n 'a|b' . ../ui/src || echo none
cat ../ui/*.py near/page.py
sed -n '1,20p' ../ui/button.py
find .. -name '*.py' -not -path '*/tests/*' | wc -l
grep -n "größe" api.py
"""
TESTING = r"""
make test
python -m unittest
python3 -m unittest -v tests.test_api
pytest -xq tests/test_api.py::test_one -k "a and not b" --tb=short 2>&1 | tail -5
cd tests && python -m pytest
go test -count=1 -run TestA ./...
npm test -- tests/test_api.py
"""
NEVER = r"""
ls $(touch x)
ls `touch x`
ls "$HOME"
cat <(touch x)
cat ~/.ssh/id_rsa
cat {api.py,/etc/passwd}
cat $'\x2fetc/passwd'
ls > api.py
ls >> ../ui/button.py
ls 2>/dev/null /etc
ls >/dev/null/../../tmp/x
ls &>/dev/null touch x
cat < /etc/passwd
cat <<< x
ls & touch x
(ls)
{ ls; }
! ls
if ls; then ls; fi
ls() { touch x; }; ls
ls '
ls &&
ls # x
PAGER=x git log
A=1; ls
export PATH=.; ls
env pytest
time pytest
sudo ls
sh -c ls
ls | sh
ls | xargs touch
echo 'import os' | python -m pytest
cat ../outside/secret
cat link/secret
cat link/*
cat l*/secret
cat ../ui/config/.env
cat ../ui/config/.e*
cat tests/../../outside/secret
head api.py -n /etc/passwd
grep -r KEY ../ui
grep -r KEY ..
grep -R KEY .
grep -f /etc/passwd api.py
grep -e a /etc/passwd
rg -g '*' KEY ../ui
rg --pre ./tool.sh x
cd .. && cat outside/secret
cd link && ls
cd near/.. && ls
cd && ls
cd - && ls
cd tests; cat ../api.py
cd tests && ls; cat ../api.py
ls || cd tests && cat ../api.py
ls | cd tests && cat ../api.py
cd ../ui && pytest
cd ../ui && touch x
git -c core.pager=x log
git --git-dir=fake log
git -C fake status
git -C ../outside log
git log --output=x
git log --format --output=x
git log -n --output=x
git diff --ext-diff
git diff ../outside/secret api.py
git diff ../ui tests
git show HEAD:.env
git grep -O./tool.sh x
git branch new
git commit -F /etc/passwd
git add ../ui/button.py
cd odd && git log *
find . -delete
find . -exec ls ';'
find -L . -name secret
sed -i s/a/b/ api.py
sed -n '1e touch x' api.py
sort -o api.py
sort -uo api.py
uniq api.py out
tail -f api.py
touch ../ui/x
touch link/x
touch .git/hooks/pre-commit
make test deploy
make test SHELL=./tool.sh
pytest --basetemp=/tmp
pytest ../outside
go test -exec /bin/rm
rm -rf tests
/bin/rm api.py
uv run rm api.py
python
tool check /etc/hosts
tool check --out=/tmp/x
cat ../ui/keys/server.pem
cat ../ui/keys/*.env
rg KEY ../ui/keys
grep -r KEY ../ui/local
grep -r KEY ../ui/local/deep
grep -r --include='[^a]env' KEY ../ui/config
grep -r url .
touch ./--pre=sh && rg x *.py
sed -n 1* api.py
git diff ../ui/back/tests deploy
git checkout api.py
git config core.hooksPath
rm -r deploy
"""


@pytest.mark.parametrize(("commands", "needed"), [(READING, []), (TESTING, ["tests"]), (NEVER, None)], ids=range(3))
def test_what_only_reads_what_runs_the_tests_and_what_no_rule_covers(needs, commands, needed):
    assert {text: needs(text) for text in commands.strip().split("\n") if needs(text) != needed} == {}


@pytest.mark.parametrize(
    "text", ["ls\n\\\ntouch x", "ls -l\n\\touch x", "ls\rtouch x", "ls\u00a0x", "ls\0", "ls " * 2000]
)
def test_text_that_shells_and_the_parser_could_read_differently_is_not_read(text):
    assert simple_commands(text) is None


@pytest.mark.parametrize(
    ("granted", "covered", "others"),
    [
        ("git commit -m one", ["git commit -am 'two words'", "git status && git commit -m x"], ["git commit --amend"]),
        (
            "ruff check api.py",
            ["ruff check", "ruff check tests deploy/ deploy/run.py 2>&1 | tail", "cd tests && ruff check ."],
            ["ruff check --fix", "ruff format", "ruff check tool.sh", "ruff check && touch x", "ruff check\ntouch x"],
        ),
        ("tool cache", ["tool cache ./clear"], ["tool cache clear", "tool cache deploy"]),
        ("pytest", ["pytest deploy"], ["pytest deploy/run.py", "python -m unittest deploy.run.main"]),
        ("uv run python api.py", ["uv run python api.py tests"], ["uv run python deploy/run.py", "uv run python"]),
        ("python -u deploy/run.py", ["python -u deploy/run.py api.py"], ["python -u api.py", "python -u -c 1"]),
        (
            "npm run deploy",
            ["npm run deploy"],
            ["npm run tests", "npm run deploy --script-shell=x", "npm run deploy x"],
        ),
        (
            "pytest",
            ["pytest -q"],
            ["pytest -p evil", "pytest @api.py", "python -m unittest os.abort", "npm test -- -u"],
        ),
    ],
)
def test_a_prefix_covers_other_files_and_no_other_option_or_program(needs, granted, covered, others):
    assert needs(granted)
    assert [text for text in covered if needs(text) != needs(granted)] == []
    assert [text for text in others if needs(text) is not None and set(needs(text)) <= set(needs(granted))] == []


def test_a_command_in_an_unknown_or_foreign_folder_is_not_understood(needs):
    assert [needs("ls", folder) for folder in (None, "/etc", "../outside", "../ui")] == [None, None, None, []]


PIECES = [
    "p",
    "p",
    " p ",
    " ",
    " ",
    "a",
    "é",
    "'",
    '"',
    "\\",
    "\n",
    ";",
    "&&",
    "#",
    "=",
    "-",
    "'b c'",
    '"d\\"e"',
    "2>&1",
]


@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map(lambda pieces: "p " + "".join(pieces)))
def test_the_shell_runs_exactly_the_words_that_were_judged(text):
    if (commands := simple_commands(text)) and all(command.words[0].text == "p" for command in commands):
        script = "p() { for word; do printf '<%s>' \"$word\"; done; printf '|'; }\n" + text
        done = subprocess.run(["/bin/sh", "-c", script], capture_output=True, text=True, env={}, check=True)
        assert done.stdout == "".join("".join(f"<{w.text}>" for w in one.words[1:]) + "|" for one in commands)
