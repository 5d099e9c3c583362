"""An agent's form, such as its multiple-choice questions, as questions to put one by one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from polyharness.agents.menus import Choice
from polyharness.base.errors import UsageError

_YES_OR_NO = (Choice("true", "Yes"), Choice("false", "No"))


@dataclass(frozen=True)
class FormQuestion:
    field: str
    text: str
    type: str
    """As in JSON Schema. An `array` takes several choices."""
    choices: Sequence[Choice] = ()
    own_words: str | None = None
    """The field that takes an answer which is none of the choices."""
    is_required: bool = False
    is_secret: bool = False

    def fill(self, answer: str) -> dict[str, Any]:
        """`answer` is choices by their numbers or names, or the person's own words."""
        if picked := [choice.value for choice in self.picked(answer)]:
            value = picked if self.type == "array" else picked[0] == "true" if self.type == "boolean" else picked[0]
            return {self.field: value}
        if self.own_words:
            # Where a choice is required, the last is the one that means none of the others.
            return {self.own_words: answer} | ({self.field: self.choices[-1].value} if self.is_required else {})
        if self.choices:
            raise UsageError("That is not one of the choices.", hint=f"Give a number from 1 to {len(self.choices)}.")
        try:
            return {
                self.field: int(answer)
                if self.type == "integer"
                else float(answer)
                if self.type == "number"
                else answer
            }
        except ValueError:
            raise UsageError(f"{answer!r} is not a number.", hint="The agent asked for a number.") from None

    def picked(self, answer: str) -> list[Choice]:
        known = {str(number): choice for number, choice in enumerate(self.choices, 1)}
        by_name = [choice for choice in self.choices if choice.name.casefold() == answer.strip().casefold()]
        numbers = re.split(r"[,\s]+", answer.strip()) if self.type == "array" else [answer.strip()]
        return [known[one] for one in dict.fromkeys(numbers)] if all(one in known for one in numbers) else by_name[:1]


def questions_in(message: str, form: Mapping[str, Any]) -> list[FormQuestion]:
    """`form` is a JSON Schema."""
    questions: list[FormQuestion] = []
    required = form.get("required") or ()
    for name, field in (form.get("properties") or {}).items():
        choices, last = _choices(field), questions[-1] if questions else None
        if last and last.choices and not choices and name.startswith(last.field) and name not in required:
            questions[-1] = replace(last, own_words=name)
            continue
        # Agents differ in which of the two holds the question, and which a short heading.
        text = max(field.get("title") or name, field.get("description") or "", key=len)
        is_secret = bool(((field.get("_meta") or {}).get("codex") or {}).get("isSecret"))
        questions.append(FormQuestion(name, text, field.get("type"), choices, None, name in required, is_secret))
    if len(questions) == 1 and not questions[0].text.endswith("?"):
        only = questions[0]
        return [replace(only, text=message if only.choices else f"{message}\n{only.text}")]
    return questions


def _choices(field: Mapping[str, Any]) -> Sequence[Choice]:
    if field.get("type") == "boolean":
        return _YES_OR_NO
    field = field.get("items") or field
    titled = field.get("oneOf") or field.get("anyOf") or [{"const": value} for value in field.get("enum") or ()]
    return [Choice(one["const"], one.get("title") or one["const"], one.get("description") or "") for one in titled]
