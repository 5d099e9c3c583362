"""MSBuild's conditions, as far as the files themselves decide them."""

import re
from collections.abc import Callable

from polyharness_graph.formats.text import MAX_DEPTH

Expand = Callable[[str], str | None]
"""None for a text that depends on the machine, on the target or on running code."""

_OPERAND = r"""'(?:\$\((?:[^()]|\([^()]*\))*\)|[^']|(?!))*+'|\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"""
_TOKEN = re.compile(rf"{_OPERAND}|[=!<>]=|[\w.]+|\S")


def holds(condition: str, expand: Expand, exists: Callable[[str], bool]) -> bool | None:
    """None if it holds in some builds, or if that cannot be told."""
    tokens = _TOKEN.findall(condition)
    return _Condition(tokens, expand, exists).either() if 0 < len(tokens) <= MAX_DEPTH else None if tokens else True


class _Condition:
    def __init__(self, tokens: list[str], expand: Expand, exists: Callable[[str], bool]) -> None:
        self._tokens, self._expand, self._exists = tokens[::-1], expand, exists

    def either(self) -> bool | None:
        answers = [self._both()]
        while self._takes("or"):
            answers.append(self._both())
        return True if True in answers else None if None in answers else False

    def _both(self) -> bool | None:
        answers = [self._one()]
        while self._takes("and"):
            answers.append(self._one())
        return False if False in answers else None if None in answers else True

    def _one(self) -> bool | None:
        if self._takes("!"):
            return None if (answer := self._one()) is None else not answer
        if self._takes("("):
            answer = self.either()
            return answer if self._takes(")") else None
        left = self._operand()
        if self._takes("("):
            argument = self._operand()
            return (
                self._exists(argument)
                if self._takes(")") and argument is not None and left and left.lower() == "exists"
                else None
            )
        if sign := self._takes("==", "!=", "<", ">", "<=", ">="):
            right = self._operand()
            is_known = left is not None and right is not None and sign in ("==", "!=")
            return (str(left).lower() == str(right).lower()) == (sign == "==") if is_known else None
        return {"true": True, "false": False}.get((left or "").lower())

    def _operand(self) -> str | None:
        return self._expand(self._tokens.pop().strip("'")) if self._tokens else None

    def _takes(self, *wanted: str) -> str | None:
        return self._tokens.pop() if self._tokens and self._tokens[-1].lower() in wanted else None
