"""What a check's name says of what it does."""

import re

_PAPERWORK = "dco|cla|licen[cs]es?|changelog|commitlint|title|secrets?|gitleaks|spell(?:ing|check)?|codespell|typos"
_STYLE = r"\w*lint(?:er|ing)?|format(?:ter|ting)?|\w*fmt|style|prettier|ruff|black|flake8|isort|pre-commit"
_USES_THE_CODE = r"tests?|build|types?|typecheck"
_TESTS = r"(?:py|unit)?tests?|testing|unit|tox|nox"
_PLATFORM = r"ubuntu|linux|macos|windows|latest|python|py|node|go|java|on|\bx\b"


def runs_the_tests(check: str) -> bool:
    """Only where it says so. A job that is named for its platform goes by its workflow's name."""
    job = _job(check)
    is_for_a_platform = not re.sub(rf"(?i)[\W\d]|{_PLATFORM}", "", job)
    is_other_work = _has_word(job, f"{_PAPERWORK}|{_STYLE}|docs?|deploy|publish|release|upload")
    return not is_other_work and _has_word(check if is_for_a_platform else job, _TESTS)


def is_about_something_else(check: str, *, style_too: bool = True) -> bool:
    """Whether it is known not to use the code. A linter does need the dependencies installed."""
    unrelated = f"{_PAPERWORK}|{_STYLE}" if style_too else _PAPERWORK
    return _has_word(_job(check), unrelated) and not _has_word(_job(check), _USES_THE_CODE)


def _job(check: str) -> str:
    """Less its workflow's name."""
    return check.rpartition(" / ")[2]


def _has_word(name: str, pattern: str) -> bool:
    return re.search(rf"(?<![a-z])(?:{pattern})(?![a-z])", name, re.IGNORECASE) is not None
