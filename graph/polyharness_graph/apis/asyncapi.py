"""AsyncAPI documents, each of which describes one application."""

from collections.abc import Iterator
from typing import Any

from polyharness_graph.apis.findings import Mention, Role
from polyharness_graph.formats.text import line_of, string, table


def read(document: dict[str, Any]) -> Iterator[Mention]:
    title, channels = str(string(document, "info", "title") or ""), table(document, "channels")
    # Version 2 speaks from the other side: `subscribe` is what others can do, so the application publishes.
    actions: dict[str, Role] = {"subscribe": "declares", "publish": "calls", "send": "declares", "receive": "calls"}
    for name, channel in channels.items():
        for action in (key for key in actions if isinstance(channel, dict) and key in channel):
            yield Mention(actions[action], "queue", str(name), line_of(name) or 1, title=title)
    for name, operation in table(document, "operations").items():
        key = (string(operation, "channel", "$ref") or "").rpartition("/")[2].replace("~1", "/")
        if key and (role := actions.get(string(operation, "action") or "")):
            yield Mention(role, "queue", str(string(channels, key, "address") or key), line_of(name) or 1, title=title)
