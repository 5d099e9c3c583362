"""Tab and `--help` as poly answers them, beside typer's own on the same commands, loaded as lazily as typer allows.

Each figure is the median processor time of a whole process, in milliseconds. The two take turns, so load falls on both.
"""

import resource
import statistics
import subprocess
import sys
import tempfile

RUNS = 9
TYPERS_OWN = """
import gc
gc.set_threshold(100_000)
import typer
from typer.core import TyperGroup
from polyharness.cli.registry import MODULES, load_command

class Lazy(TyperGroup):
    def list_commands(self, ctx): return list(MODULES)
    def get_command(self, ctx, name): return load_command(name)

app = typer.Typer(cls=Lazy)
app.callback()(lambda: None)
try:
    app(prog_name="poly")
finally:
    gc.freeze()
"""


def milliseconds(arguments: list[str], environment: dict[str, str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    answer = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, check=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert answer.strip(), arguments
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def compare(label: str, home: str, ours: list[str], theirs: list[str], variables: dict[str, str]) -> None:
    environment = {"HOME": home, "POLY_HOME": home, "PATH": "/usr/bin:/bin"}
    turns = [
        (
            milliseconds(["-m", "polyharness", *ours], environment),
            milliseconds(["-c", TYPERS_OWN, *theirs], environment | variables),
        )
        for _ in range(RUNS + 1)
    ]
    poly, typer = map(statistics.median, zip(*turns[1:], strict=True))  # The first turn fills the caches.
    print(f"{label:<28} poly {poly:5.0f}   typer {typer:5.0f}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        for line in ("poly ", "poly ver", "poly verify --se", "poly list --o"):
            tab = {"_POLY_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
            compare(f"{line}<Tab>", home, ["__complete", "bash", line], [], tab)
        for words in (["--help"], ["verify", "--help"], ["list", "--help"]):
            compare(" ".join(["poly", *words]), home, words, words, {})


if __name__ == "__main__":
    main()
