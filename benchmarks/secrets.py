"""How many secrets are caught, and how much harmless text is touched, in whole text, streamed text and files.

    python -m benchmarks.secrets [CASES.jsonl] [--repos FOLDER...]

A case is {"text": ..., "secret": the part that must go, or null if harmless, "path": optional}. With no file, the cases
are those of fixtures/secrets/unseen, which a model wrote without sight of the rules. `--repos` counts the files of git
repos that would be withheld if they were new.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import report
from polyharness.base.text import decode
from polyharness.redaction import Redactor
from polyharness.workspace.snapshot.withhold import secret_in
from tests.support.secret_cases import FOLDER
from tests.support.secret_cases import cases as fixture_cases

LONGEST_REMNANT = 7
ODD = ["a", "a_", "A1", " ", "\n", "\\", '"', "(", "://a:", "eyJ", "\x1b[0m", "pass ", "password=a_a_", "mysql "]


@dataclass(frozen=True)
class Case:
    text: str
    secret: str | None
    path: str | None

    @property
    def shown(self) -> str:
        """As text. A file comes with its name, as it does on a terminal, since that may be all that gives it away."""
        return f"$ cat {self.path}\n{self.text}" if self.path else self.text

    def is_hit(self, redacted: str) -> bool:
        """Any change touches harmless text. A secret is caught only if no long piece of it is left."""
        if self.secret is None:
            return redacted != self.shown
        size, rest = min(len(self.secret), LONGEST_REMNANT + 1), self.shown.replace(self.secret, "\0")
        pieces = (self.secret[start : start + size] for start in range(len(self.secret) - size + 1))
        return redacted != self.shown and not any(piece in redacted and piece not in rest for piece in pieces)


def read_cases(file: Path) -> list[Case]:
    cases = []
    for number, line in enumerate(decode(file.read_bytes()).split("\n"), start=1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
            case = Case(fields["text"], fields.get("secret") or None, fields.get("path"))
            if case.secret and case.secret not in case.text:
                raise ValueError("its secret is not in its text")
        except (ValueError, KeyError, TypeError) as error:
            sys.exit(f"Line {number} of {file} is not a case: {error!r}")
        cases.append(case)
    return cases


def streamed(redactor: Redactor, text: str) -> str:
    chance, stream, pieces, start = random.Random(text), redactor.stream(), [], 0
    while start < len(text):
        end = start + chance.randint(1, 12)
        pieces.append(stream.feed(text[start:end]))
        start = end
    return "".join(pieces) + stream.flush()


def measure_cases(redactor: Redactor, cases: list[Case]) -> bool:
    whole = {case: redactor.redact(case.shown) for case in cases}
    in_pieces = {case: streamed(redactor, case.shown) for case in cases}
    channels: dict[str, Callable[[Case], bool]] = {
        "text": lambda case: case.is_hit(whole[case]),
        "streamed text": lambda case: case.is_hit(in_pieces[case]),
        "files": lambda case: bool(secret_in(redactor, case.text.encode(errors="replace"), case.path or "")),
    }
    secrets, harmless = [case for case in cases if case.secret], [case for case in cases if not case.secret]
    reached = []
    for channel, is_hit in channels.items():
        for verb, group, target in (("caught", secrets, {"at_least": 90}), ("touched", harmless, {"at_most": 10})):
            if group:
                wrong = [case for case in group if is_hit(case) != bool(case.secret)]
                hits = len(group) - len(wrong) if group is secrets else len(wrong)
                share = 100 * hits / len(group)
                reached.append(report(f"{verb} in {channel}", share, "%", detail=f"{hits} of {len(group)}", **target))
                for case in wrong:
                    print(f"    {'missed' if case.secret else 'touched'}: {case.path or ''} {case.text[:200]!r}")
    differing = [case for case in cases if whole[case] != in_pieces[case]]
    reached.append(report("cases that differ when streamed", len(differing), "", at_most=0))
    for case in differing:
        print(f"    {whole[case][:200]!r} became {in_pieces[case][:200]!r}")
    return all(reached)


def measure_repo(redactor: Redactor, repo: Path) -> None:
    names = subprocess.check_output(["git", "-C", repo, "ls-files", "-z"], text=True).split("\0")
    files = {name: (repo / name).read_bytes() for name in names if (repo / name).is_file()}
    start = time.perf_counter()
    reasons = {name: reason for name, content in files.items() if (reason := secret_in(redactor, content, name))}
    speed = sum(map(len, files.values())) / 1e6 / (time.perf_counter() - start)
    detail = f"{len(reasons)} of {len(files):,}, at {speed:.1f} MB/s"
    report(f"files of {repo.name} that would be withheld", 100 * len(reasons) / len(files), "%", detail=detail)
    for name, reason in reasons.items():
        print(f"    {name}: {reason}")


def measure_growth(redactor: Redactor, cases: list[Case]) -> bool:
    """On the start of a case said over and over, which keeps a rule trying and failing."""
    chance, slowest = random.Random(0), (0.0, "")
    for unit in [*ODD, *(case.text[: chance.randint(1, len(case.text))] for case in chance.sample(cases, 40))]:
        seconds = []
        for size in (20_000, 160_000):
            start = time.process_time()
            redactor.redact(f"password={unit * (size // len(unit))}")
            seconds.append(time.process_time() - start)
        slowest = max(slowest, (seconds[1] / seconds[0], unit))
    return report("time for 8 times the odd input", slowest[0], "x", at_most=16, detail=f"at worst, for {slowest[1]!r}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="?", type=Path)
    parser.add_argument("--repos", nargs="+", type=Path, default=[])
    arguments, redactor = parser.parse_args(), Redactor()
    redactor.check_scanner()
    for repo in arguments.repos:
        measure_repo(redactor, repo)
    if arguments.cases:
        return 0 if measure_cases(redactor, read_cases(arguments.cases)) else 1
    if arguments.repos:
        return 0
    fixtures = [
        Case(**case) for kind in ("secret", "harmless") for case in fixture_cases(kind, folder=FOLDER / "unseen")
    ]
    return 0 if measure_cases(redactor, fixtures) & measure_growth(redactor, fixtures) else 1


if __name__ == "__main__":
    sys.exit(main())
