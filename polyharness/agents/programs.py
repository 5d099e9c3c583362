"""The programs whose arguments poly understands. An option that is not listed here is put to the person."""

from polyharness.base.arguments import Syntax

_DIFF = (
    "-p -u -s -w -b -R -M --patch --no-patch --stat --stat= --numstat --shortstat --name-only --name-status --summary "
    "--color= --no-color --unified= -U0 -U1 -U2 -U3 -U5 -U10 --word-diff --diff-filter= --no-ext-diff --check"
)
_HISTORY = (
    "-N -i --oneline --graph --all --decorate --no-decorate --reverse --follow --merges --no-merges --first-parent "
    "--abbrev-commit --format= --pretty= --date= --since= --until= --author= --grep= --max-count="
)
_MATCHING = (
    "-n -i -l -c -v -w -x -o -q -F -H -h --line-number --ignore-case --files-with-matches --count --word-regexp "
    "--fixed-strings --invert-match --color="
)
_CONTEXT = "-e -A -B -C -m"

READERS = {
    "cat": Syntax("-n -b -s -A -v"),
    "cut": Syntax("-s", "-d -f -c"),
    "echo": Syntax("-n"),
    "find": Syntax(
        "-print -print0 -not -o -a -prune -empty",
        "-name -iname -path -ipath -type -maxdepth -mindepth",
        joins_letters=False,
    ),
    "git blame": Syntax("-w -s -e", "-L"),
    "git branch": Syntax("-a -r -v --all --list --show-current"),
    "git diff": Syntax(f"{_DIFF} --cached --staged --quiet --exit-code"),
    "git grep": Syntax(f"{_MATCHING} -E -P -I -L", _CONTEXT),
    "git log": Syntax(f"{_DIFF} {_HISTORY}", "-n -S -G"),
    "git ls-files": Syntax("-c -m -o -d --cached --modified --others --exclude-standard"),
    "git rev-parse": Syntax("--abbrev-ref --short --show-toplevel --verify"),
    "git show": Syntax(f"{_DIFF} {_HISTORY}"),
    "git status": Syntax("-s -b -uno -uall --short --branch --porcelain --porcelain= --ignored --untracked-files="),
    "grep": Syntax(
        f"{_MATCHING} -r -s -E -P -I -L --recursive --extended-regexp",
        f"{_CONTEXT} --include --exclude --exclude-dir",
    ),
    "head": Syntax("-N -q", "-n -c"),
    "ls": Syntax("-1 -a -A -d -F -h -l -p -r -R -S -t --color="),
    "nl": Syntax("", "-b"),
    "pwd": Syntax(),
    "rg": Syntax(f"{_MATCHING} -S --files --no-heading --smart-case", f"{_CONTEXT} -g -t --glob --type"),
    "sed": Syntax("-n"),
    "sort": Syntax("-n -r -u -f -h", "-k -t"),
    "tail": Syntax("-N -q", "-n -c"),
    "tree": Syntax("-a -d -f", "-L -I", joins_letters=False),
    "uniq": Syntax("-c -d -u -i"),
    "wc": Syntax("-l -w -c -m"),
}
"""They change nothing."""

WITHOUT_OPERANDS = ("git branch", "uniq", "pwd")
"""Given one, these would make a branch or a file."""

WRITERS = {
    "git add": Syntax("-A -u -v --all --update"),
    "git commit": Syntax("-a -q -s --all --quiet --signoff", "-m --message"),
    "mkdir": Syntax("-p -v"),
    "touch": Syntax(),
}
"""They change only their repo, and the paths that they are given."""

RUNS_WHAT_FOLLOWS = ("run", "exec", "eval", "x", "dlx", "npx", "bunx", "uvx")

NEVER_BY_PREFIX = (
    *("bash", "dash", "fish", "ksh", "sh", "zsh", "busybox", "eval", "source", ".", "exec", "command", "builtin"),
    *("env", "sudo", "doas", "su", "xargs", "parallel", "time", "timeout", "nice", "nohup", "setsid", "stdbuf"),
    *("watch", "strace", "flock", "script", "ssh", "noglob", "coproc", "repeat", "make", "just", "task", "poly"),
    *("alias", "trap", "set", "hash", "pushd", "popd", "chdir", "awk", "tee", "curl", "wget", "scp", "rsync"),
    *("rm", "rmdir", "mv", "cp", "ln", "dd", "install", "chmod", "chown", "shred", "truncate", "tar", "zip", "unzip"),
    "git",  # Other than as READERS and WRITERS have it: `checkout a.py` must not allow `checkout .`.
)
"""One more word could make these run, send or destroy something else."""
