"""The topics that code publishes and subscribes to."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from polyharness_graph.apis import brokers
from polyharness_graph.apis.brokers import Ask, AskType, Bind, Publish, PublishType, Subscribe, SubscribeType
from polyharness_graph.apis.comments import CodeSearch
from polyharness_graph.apis.findings import AWAITS_REPLY, Mention, Role
from polyharness_graph.apis.idioms import Idiom
from polyharness_graph.apis.names import is_telling
from polyharness_graph.apis.signs import Sign
from polyharness_graph.apis.syntax import Call, SourceFile, folded, line_of, own_name, parts
from polyharness_graph.apis.templates import template

_PUBLISHER, _SUBSCRIBER = "(?:Publisher|Producer)$", "(?:Listener|Consumer|Subscriber)$"
_HANDLERS, _FACTS = CodeSearch(brokers.HANDLERS), CodeSearch(brokers.FACTS)
_MESSAGES = CodeSearch(brokers.MESSAGES, sign=r"Event\s*[({]")
_BINDING_BUILDER = Sign("BindingBuilder")
_MESSAGING_CLASS = Sign(r"(?i)class \w+(?:publisher|producer|listener|consumer|subscriber)\b")
_BUS_OF_TYPES = Sign("(?i)axonframework|eventuate")


def read(source: SourceFile) -> Iterator[Mention]:
    for row, call in (*brokers.CALLS.matches(source), *brokers.ANNOTATIONS.matches(source)):
        yield from _mentions(source, row, call)
    if source.shows(_BINDING_BUILDER):
        yield from _built_bindings(source)
    if source.shows(_MESSAGING_CLASS):
        yield from _topic_fields(source)
    if source.language == "csharp" or (source.language in ("java", "kotlin") and source.shows(_BUS_OF_TYPES)):
        yield from _types("calls", _HANDLERS, source)
        yield from _types("serves", _MESSAGES, source)
        yield from (_types("serves", _FACTS, source) if source.mentions("Events;", ".events.", "eventuate") else ())


def _mentions(source: SourceFile, row: Idiom, call: Call) -> Iterator[Mention]:
    def text(where: str) -> str:
        node = source.argument(call, where)
        return "" if node and source.is_a(node, "functions") else template(source, node)

    if isinstance(row, Bind):
        yield Mention("binds", "queue", text(row.at), call.line, text(row.exchange), value=text(row.queue))
    elif isinstance(row, Ask | AskType):
        yield Mention(
            "calls",
            "queue",
            text(row.at) if isinstance(row, Ask) else "".join(call.types[:1]),
            call.line,
            value=AWAITS_REPLY,
        )
    elif isinstance(row, Subscribe) and "QueueBinding" in call.tail:
        yield from _annotated_bindings(source, call)
    elif isinstance(row, Publish | Subscribe):
        role: Role = "serves" if isinstance(row, Publish) else "calls"
        yield Mention(role, "queue", text(row.at), call.line, text(row.exchange))
    elif isinstance(row, SubscribeType) and (listed := re.findall(r"typeof\((?:\w+\.)*(\w+)\)", call.tail)):
        yield from (Mention("calls", "queue", name, call.line) for name in listed if is_telling(name))
    elif isinstance(row, PublishType | SubscribeType):
        if is_telling(name := _message_type(source, call)):
            yield Mention("serves" if isinstance(row, PublishType) else "calls", "queue", name, call.line)
        elif len(call.arguments) > 1 and isinstance(row, PublishType):
            yield Mention("serves", "queue", text("0"), call.line)


def _message_type(source: SourceFile, call: Call) -> str:
    if call.types:
        return call.types[0]
    if not call.arguments:
        handler = source.annotated_by(call) if call.node.text().startswith("@") else None
        first = (
            re.search(r"\w\(\s*(?:final |\w+: ?)?([A-Z]\w+)", handler.text()[len(call.node.text()) :])
            if handler
            else None
        )
        return first[1] if first else ""
    # A wrapper may take the type's name first, as in `Publish(event.Type, event)`.
    message = call.arguments[
        1 if len(call.arguments) > 1 and re.search("Type|Name", call.arguments[0].text()[-20:]) else 0
    ]
    if named := re.fullmatch(r"(\w+)(?:\.|::)class(?:\.java)?", message.text()):
        return named[1]
    maker = source.as_call(source.value(message))
    if maker and "creation" in maker.node.kind() and maker.name != "new":
        return maker.name
    return maker.types[-1] if maker and maker.types else source.type_of(message.text().partition("(")[0])


def _types(role: Role, search: CodeSearch, source: SourceFile) -> Iterator[Mention]:
    found = search.matches(source)
    yield from (Mention(role, "queue", match[1], line) for match, line in found if is_telling(match[1]))


def _built_bindings(source: SourceFile) -> Iterator[Mention]:
    """Spring's `BindingBuilder.bind(queue).to(exchange).with(key)`."""
    for call in source.calls_named({"bind"}):
        if call.receiver and call.receiver.text() == "BindingBuilder":
            links = {link.name: template(source, source.argument(link, "0")) for link in source.later_links(call)}
            queue = template(source, source.argument(call, "0"))
            yield Mention("binds", "queue", links.get("with", ""), call.line, links.get("to", ""), value=queue)


def _annotated_bindings(source: SourceFile, listener: Call) -> Iterator[Mention]:
    """Spring's `@QueueBinding(value = @Queue("q"), exchange = @Exchange("e"), key = "k")`."""

    def text(node: SgNode | None) -> str:
        inner = next((one for one in (*source.annotations, *source.calls) if node and one.node == node), None)
        return template(source, source.argument(inner, "value name 0") if inner else node)

    for call in (*source.annotations, *source.calls):
        if call.name == "QueueBinding" and listener.node in call.node.ancestors():
            key, exchange, queue = (text(source.argument(call, where)) for where in ("key", "exchange", "value"))
            yield Mention("calls", "queue", key, listener.line, exchange)
            yield Mention("calls", "queue", queue, listener.line)


def _topic_fields(source: SourceFile) -> Iterator[Mention]:
    """A class that only says its topic, and leaves the rest to a base class from a shared package."""
    for name, value, node in source.bindings:
        if folded(own_name(name)) in ("subject", "topic", "topicname", "channel") and not source.as_call(value):
            holder = next(source.around(node, "classes"), None)
            inherits = holder and any(
                re.search("heritage|super|base_list|argument_list", p.kind()) for p in parts(holder)
            )
            if not inherits or any(source.around(node, "functions")):
                continue
            if re.search(_PUBLISHER, source.class_name(node)):
                yield Mention("serves", "queue", template(source, value), line_of(node))
            elif re.search(_SUBSCRIBER, source.class_name(node)):
                yield Mention("calls", "queue", template(source, value), line_of(node))
