"""`poly graph`."""

import io
import sys
import time
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from polyharness.base.errors import UsageError
from polyharness.base.home import Home
from polyharness.base.text import age, plural
from polyharness.cli import terminal
from polyharness.cli.options import AsJson
from polyharness.cli.output import Piece, emit, print_json, say
from polyharness.repos.questions import GraphView, view_graph
from polyharness_graph.export.diagram import Arrow, Diagram
from polyharness_graph.export.notations import to_dot, to_mermaid
from polyharness_graph.export.outline import Row, outline
from polyharness_graph.export.page import to_html
from polyharness_graph.model import EdgeKind

commands = typer.Typer()


Format = Literal["tree", "json", "dot", "mermaid", "html"]


_SUFFIXES: dict[str, Format] = {f".{form}": form for form in get_args(Format)}
_SUFFIXES |= {".txt": "tree", ".gv": "dot", ".mmd": "mermaid"}
_MERMAID_ARROWS = 500


@commands.command()
def graph(
    repos: Annotated[
        list[str] | None,
        typer.Argument(metavar="REPO", help="Show only these repos, with their upstreams and downstreams."),
    ] = None,
    form: Annotated[
        Format | None,
        typer.Option(
            "--format", "-f", metavar="FORMAT", help="The output format: tree (default), json, dot, mermaid or html."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write to this file. Its extension sets the format."),
    ] = None,
    kinds: Annotated[
        list[EdgeKind] | None,
        typer.Option("--kind", metavar="KIND", help="Show only package, api, queue, runtime or manual edges."),
    ] = None,
    projects: Annotated[bool, typer.Option("--projects", help="Draw each service of a monorepo separately.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show how the repos depend on each other: as a tree, JSON, DOT, Mermaid or an interactive page."""
    form = _choose_format(form, output, as_json)
    with terminal.progress():
        view = view_graph(Home.from_environment(), repos or [], kinds or [])
    if output is None:
        _show(view, form, projects)
        return
    with redirect_stdout(io.StringIO()) as text:
        _show(view, form, projects)
    output.write_text(text.getvalue(), encoding="utf-8")
    emit({"path": output.resolve(), "format": form}, as_json, lambda _: say(f"Wrote {output}."))


def _choose_format(form: Format | None, output: Path | None, as_json: bool) -> Format:
    if output:
        if chosen := form or _SUFFIXES.get(output.suffix.lower()):
            return chosen
        raise UsageError(f"poly cannot tell the format from the name {output.name}.", hint="Choose one with --format.")
    if as_json and form not in (None, "json"):
        raise UsageError(f"--json and --format {form} both write to stdout.", hint="Drop one, or add --output FILE.")
    return form or ("json" if as_json else "tree")


def _show(view: GraphView, form: Format, projects: bool) -> None:
    if form == "json":
        print_json(view.selection)
        return
    diagram = Diagram.of(view.selection, projects=projects)
    match form:
        case "tree":
            _show_trees(view, diagram)
        case "dot":
            sys.stdout.write(to_dot(diagram))
        case "html":
            sys.stdout.write(to_html(view.graph, view.around, view.kinds, projects=projects))
        case "mermaid":
            sys.stdout.write(to_mermaid(diagram))
            if len(diagram.arrows) > _MERMAID_ARROWS:
                advice = f"Mermaid draws at most {_MERMAID_ARROWS} arrows. Name a repo, or use --format html."
                say(("note: ", "yellow"), advice, stderr=True)


def _show_trees(view: GraphView, diagram: Diagram) -> None:
    for repo in view.around:
        boxes = [box for box, holder in diagram.repo_of.items() if holder == repo]
        for heading, consumers in (("Upstream:", False), ("Downstream:", True)):
            say((heading, "dim"))
            _show_rows(outline(diagram, boxes, consumers=consumers))
            say()
    if not view.around:
        _show_rows(outline(diagram))
        if unconnected := diagram.unconnected():
            say(("Unconnected: ", "dim"), ", ".join(unconnected))
        say()
    _show_summary(view, diagram)


def _show_rows(rows: Iterable[Row]) -> None:
    for row in rows:
        pieces: list[Piece] = [(row.branches, "dim"), (row.box.replace("\n", " "), "" if row.arrow else "bold")]
        if row.arrow:
            pieces += [(f"  {details}", "dim")] if (details := _details(row.arrow)) else []
        if row.remark:
            pieces.append((f"  ({row.remark})", "yellow" if row.remark == "cycle" else "dim"))
        say(*pieces)


def _details(arrow: Arrow) -> str:
    details = [
        "" if arrow.label == arrow.producer.rpartition("/")[2] else arrow.label,
        "dev" if all(edge.scope == "dev" for edge in arrow.edges) else "",
        f"confidence {arrow.confidence:.0%}" if arrow.confidence < 1 else "",
    ]
    return ", ".join(filter(None, details))


def _show_summary(view: GraphView, diagram: Diagram) -> None:
    selection = view.selection
    indexed = f", indexed {age(time.time() - view.indexed_at)}" if view.indexed_at else ""
    say(
        f"{plural(len(selection.repos), 'repo')}, {plural(len(diagram.arrows), 'dependency', 'dependencies')}{indexed}."
    )
    if hidden := len(selection.edges) - sum(len(arrow.edges) for arrow in diagram.arrows):
        say(f"--projects shows the {plural(hidden, 'edge')} between services of one repo.")
    if selection.problems:
        count = plural(len(selection.problems), "problem")
        say((f"{count} may have caused edges to be missed. `poly graph --json` lists each one.", "yellow"))
