"""The diagram in DOT and in Mermaid. Arrows lead from consumer to producer, and inferred ones are dashed."""

import re

from polyharness_graph.export.diagram import Diagram


def to_dot(diagram: Diagram) -> str:
    ids = _ids(diagram)
    lines = ["rankdir=LR;", 'node [shape=box, style=rounded, fontname="sans-serif"];']
    lines += ['edge [fontname="sans-serif", fontsize=9];']
    lines += [f"{ids[box]} [label={_dot_text(box)}];" for box in ids]
    for arrow in diagram.arrows:
        style = ", style=dashed" if arrow.confidence < 1 else ""
        lines.append(f"{ids[arrow.consumer]} -> {ids[arrow.producer]} [label={_dot_text(arrow.label)}{style}];")
    return "digraph repos {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def to_mermaid(diagram: Diagram) -> str:
    ids = _ids(diagram)
    lines = [f"{ids[box]}[{_mermaid_text(box)}]" for box in ids]
    for arrow in diagram.arrows:
        shaft = "-.->" if arrow.confidence < 1 else "-->"
        lines.append(f"{ids[arrow.consumer]} {shaft}|{_mermaid_text(arrow.label)}| {ids[arrow.producer]}")
    return "flowchart LR\n" + "".join(f"  {line}\n" for line in lines)


def _ids(diagram: Diagram) -> dict[str, str]:
    return {box: f"n{number}" for number, box in enumerate(diagram.repo_of)}


def _dot_text(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", _one_line(text)).replace("&", "&amp;") + '"'


def _mermaid_text(text: str) -> str:
    return '"' + re.sub(r"[^\w ./,+@-]|_", lambda found: f"#{ord(found[0])};", _one_line(text) or " ") + '"'


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
