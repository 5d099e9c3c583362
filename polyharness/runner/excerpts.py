"""A job's log, cut down to its failure."""

import re
from collections import Counter

_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|section_(?:start|end):\d+:\S*\r")
_STAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z(?: [0-9a-f]{2}[OE][ +]| |$)")
_STEP = re.compile(r"(##\[group\]|::group::)Run |\$ \S")
_STEP_FAILED = re.compile(r"(##\[error\]|::error::)Process completed|ERROR: Job failed|\s*❌\s+Failure - ")
_AFTER_THE_STEPS = re.compile(r"Running after_script|Uploading artifacts for|Cleaning up project directory")
_GROUP_MARK = re.compile(r"##\[(end)?group\]|::(end)?group::")
_FAILURE = re.compile(
    r"^\s*(E {2,}|FAIL|--- FAIL|not ok|Traceback|panic:|[✖✕●×] |npm (ERR!|error)|\[ERROR\]|_{3,} .* _{3,}$)"  # noqa: RUF001
    r"|\b(\w*(Error|Exception)|error(\[\w+\]| TS\d+)?|ERROR|fatal):|\bFAILED\b|panicked at|\[error\]"
)
_FINDING = re.compile(r"^\s*\d+:\d+\s+error\b|^\[warn\] \S+$|:\d+:\d+:? .*\w|\bnot found$|No module named")
_NOISE = re.compile(
    r"^\s*(at |[$>] |npm (warn|notice|WARN)|npm (ERR!|error) (code|errno|path|command|A complete|workspace|location))"
    r"|ELIFECYCLE|Lifecycle script|Command failed with exit|^info Visit|^Traceback|^Node\.js v|^npm error \w+ info"
    r"|^\W*(Found )?\d+ (errors?|problems?)\b|^\W*(?i:warn(ing)?\b(?!\]))|(: |:\d+\s+)(warning|note)\b|\wWarning: "
)
_EXCEPTION = re.compile(
    r"""^\s*(?:E\s+)?([\w.]*(?:Error|Exception)\b(?: \[\w+\])?: .*|(?<=\s)(?:Failed: |assert |error: ['"]).*"""
    r"|\S+:\d+:in .* \([\w:]+Error\)$)"
)
# A type that is spelled out changes with any addition to it.
_SPELLED_OUT = re.compile(r"""'[^']*[{|<(][^']*'|"[^"]*[\[|(][^"]*\"""")
_NOT_THE_CAUSE = re.compile(r"ImportError: Failed to import test module|\s+assert ")
_UNSTEADY = re.compile(
    r"\(\d+,\d+\)|(?<=\w):\d+(:\d+)?|\d+:\d+(:[\d.]+)?|\b[0-9a-f]{8,}\b|\b[\d.]+ ?m?s\b|(?<=\.pnpm/)[^/]+"
)
_BEFORE, _AFTER = 3, 6
_LONGEST_LINE, _LONGEST_READ = 300, 2000


def cut_to_failure(log: str, most_lines: int = 40) -> str:
    """The failed step. If that is too long: its command, its first failures with their context, and its end."""
    lines = _failed_step([line for line in map(_as_shown, log.split("\n")) if line.strip()])
    lines = [text for line in lines if (text := _GROUP_MARK.sub("", line))]
    kept = {0, *range(len(lines) - most_lines // 4, len(lines))}
    for index in (index for index, line in enumerate(lines) if _FAILURE.search(line)):
        context = kept.union(range(max(index - _BEFORE, 0), min(index + _AFTER + 1, len(lines))))
        if len(context) > most_lines:
            break
        kept = context
    if len(lines) <= most_lines or len(kept) <= most_lines // 4 + 1:
        kept = {0, *range(len(lines) - most_lines + 1, len(lines))}
    shown, last = [], -1
    for index in (index for index in range(len(lines)) if index in kept):
        shown += [f"[{index - last - 1} lines left out]"] if index > last + 1 else []
        shown.append(lines[index])
        last = index
    return "\n".join(shown)


def failure_lines(log: str) -> list[str]:
    return [line for line in log.splitlines() if _FAILURE.search(line)]


def errors_in(output: str) -> list[str]:
    """The lines that best say what went wrong: its exceptions, or else its first complaint, or else its last words."""
    lines = [line for line in map(_as_shown, output.split("\n")) if line.strip()]
    exceptions = [found[1] for line in lines if (found := _EXCEPTION.match(line)) and not _NOT_THE_CAUSE.match(line)]
    telling = [number for number, line in enumerate(lines) if _FAILURE.search(line) and not _NOISE.search(line)]
    if exceptions or not telling:
        return list(dict.fromkeys(line.strip() for line in exceptions or lines[-1:]))
    first, *rest = lines[telling[0] : telling[0] + 3]
    causes = [line for line in rest if line.lstrip().startswith(("╰─▶", "├─▶", "Caused by", "cause:"))]
    return [" ".join(" ".join([first, *causes]).split())]


def first_error(output: str) -> str:
    return next(iter(errors_in(output)), "")


def findings(output: str) -> list[str]:
    """What a build or a checker complains of, in words that stay the same when lines move. Else its last words."""
    whole = (_SPELLED_OUT.sub("…", line[:_LONGEST_READ]) for line in output.split("\n"))
    lines = [line for line in map(_as_shown, whole) if line.strip() and not _NOISE.search(line)]
    found = [line for line in lines if _FAILURE.search(line) or _FINDING.search(line)] or lines[-1:]
    counts = Counter(" ".join(_UNSTEADY.sub("", line).split()) for line in found)
    return sorted(f"{line} ({n + 1})" if n else line for line, count in counts.items() for n in range(count))


def _as_shown(line: str) -> str:
    """A progress bar writes over its line."""
    text = _STAMP.sub("", _ESCAPE.sub("", line).rstrip("\r")).rpartition("\r")[2].rstrip()
    return text if len(text) <= _LONGEST_LINE else text[:_LONGEST_LINE].rpartition(" ")[0] + " …"


def _failed_step(lines: list[str]) -> list[str]:
    ends = [index + 1 for index, line in enumerate(lines) if _STEP_FAILED.match(line)][:1]
    ends += [index for index, line in enumerate(lines) if _AFTER_THE_STEPS.match(line)][:1]
    end = min(ends, default=len(lines)) or len(lines)
    starts = [index for index, line in enumerate(lines[:end]) if _STEP.match(line)] if ends else []
    return lines[max(starts, default=0) : end]
