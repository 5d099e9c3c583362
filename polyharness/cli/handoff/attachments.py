"""`poly file`."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from polyharness.base.errors import PolyError
from polyharness.base.text import age, plural
from polyharness.cli.choosing import meant_session
from polyharness.cli.options import AsJson, SessionRef
from polyharness.cli.output import emit, say, table
from polyharness.handoff.attachments import attach_file, attachments, read_attachment

commands = typer.Typer()
files = typer.Typer(help="Keep files with the session, such as a design, a log or a screenshot.")
commands.add_typer(files, name="file")


@files.command()
def add(
    path: Annotated[Path, typer.Argument(help="The file to attach, up to 50 MB.")],
    name: Annotated[
        str | None,
        typer.Option(
            help="The attachment's name. Defaults to the file's name. An attachment with the same name is replaced."
        ),
    ] = None,
    allow_secrets: Annotated[
        bool, typer.Option("--allow-secrets", help="Attach the file even if it seems to contain a secret.")
    ] = False,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Attach a file. It is shared with the session."""
    attachment = attach_file(meant_session(session), path, name=name, allow_secrets=allow_secrets)
    emit(attachment, as_json, lambda one: say(f"Attached {one.name}."))


@files.command("list")
def list_files(session: SessionRef = None, as_json: AsJson = False) -> None:
    """List the attached files."""
    found = attachments(meant_session(session).state())
    rows = [[one.name, plural(one.size, "byte"), one.author, age(time.time() - one.time.timestamp())] for one in found]
    emit({"files": found}, as_json, lambda _: table(["file", "size", "by", "added"], rows, empty="No files."))


@files.command()
def get(
    name: str,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Where to save the file. Defaults to its name, in the current folder."),
    ] = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Save a copy of an attached file. `-o -` prints it."""
    content = read_attachment(meant_session(session), name)
    if output == Path("-"):
        text = content.decode(errors="replace")
        if as_json or sys.stdout.isatty():
            emit({"name": name, "text": text}, as_json, lambda _: say(text, end=""))
        else:
            sys.stdout.buffer.write(content)
        return
    target = output / name if output and output.is_dir() else output or Path(name)
    try:
        with target.open("wb" if target == output else "xb") as file:
            file.write(content)
    except FileExistsError as error:
        raise PolyError(
            f"{target} already exists.", hint="Choose a path with -o, which overwrites an existing file."
        ) from error
    emit({"name": name, "path": target.resolve()}, as_json, lambda _: say(f"Wrote {target}."))
