"""Turns the ACP SDK's traceback for a notification that it does not know into one line, said once."""

import logging
from contextvars import ContextVar

import acp
from pydantic import ValidationError

from polyharness.base.text import printable, shorten

speaker: ContextVar[str] = ContextVar("speaker", default="An agent")
"""The SDK's tasks inherit it from the connection that started them."""

_said: set[str] = set()


def _plainly(record: logging.LogRecord) -> bool:
    error = record.exc_info and record.exc_info[1]
    if not (isinstance(error, acp.RequestError | ValidationError) and isinstance(record.args, tuple) and record.args):
        return True
    method = printable(shorten(str(record.args[0]), 80))
    record.msg = (
        f"{speaker.get()} sent a kind of `{method}` notification that poly does not know. "
        "It was ignored; if something is missing, upgrade poly."
    )
    record.args = record.exc_info = None
    is_news = record.msg not in _said
    _said.add(record.msg)
    return is_news


logging.getLogger("acp.connection").addFilter(_plainly)
