"""Whether a failed check is the failure that a repo has with its released upstreams, or has a cause of its own."""

import re
from collections.abc import Iterable

from polyharness.runner.excerpts import cut_to_failure, failure_lines
from polyharness.session.events.delivery import ChecksExplained

_PAPERWORK = "dco|cla|licen[cs]es?|changelog|commitlint|title|secrets?|gitleaks|spell(?:ing|check)?|codespell|typos"
_STYLE = r"\w*lint(?:er|ing)?|format(?:ter|ting)?|\w*fmt|style|prettier|ruff|black|flake8|isort|pre-commit"
_USES_THE_CODE = r"tests?|build|types?|typecheck"
_STEP_LINES = 2_000


def accounts_for(trial: ChecksExplained, check: str, log: str | None) -> bool:
    """The log decides where there is one. Otherwise the check's name can only rule it out."""
    cannot_install = trial.with_releases == "cannot_install"
    if not cannot_install and trial.with_releases != "fails":
        return False
    if log:
        step = cut_to_failure(log, _STEP_LINES)
        words = set(re.findall(r"\w+", step))
        # A step that fails for any reason can list the package among those that it installed.
        blamed = cut_to_failure(log) if cannot_install else "\n".join(failure_lines(step))
        if names_any(blamed, trial.packages) or any(own and own <= words for own in map(_words_of, trial.failures)):
            return True
        if cannot_install or trial.failures:
            return False
    job = check.rpartition(" / ")[2]  # Less its workflow's name.
    unrelated = _PAPERWORK if cannot_install else f"{_PAPERWORK}|{_STYLE}"
    return _has_word(job, _USES_THE_CODE) or not _has_word(job, unrelated)


def names_any(text: str, packages: Iterable[str]) -> bool:
    spellings = ("[-_.]".join(map(re.escape, re.split("[-_.]", name))) for name in packages if name)
    return any(re.search(rf"(?<![\w/-]){one}(?![\w-])", text, re.IGNORECASE) for one in spellings)


def _has_word(name: str, pattern: str) -> bool:
    return re.search(rf"(?<![a-z])(?:{pattern})(?![a-z])", name, re.IGNORECASE) is not None


def _words_of(test: str) -> set[str]:
    """Of its own name, less its file and groups, which each runner writes in its own way."""
    name = re.split("::| > ", test)[-1].partition("[")[0]
    if "/" in name and " " not in name:
        name = re.sub(r"\.(py|[cm]?[jt]sx?)$", "", name.rpartition("/")[2])
    return set(re.findall(r"\w+", name if " " in name else name.rpartition(".")[2]))
