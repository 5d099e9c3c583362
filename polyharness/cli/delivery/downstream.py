"""`poly ci downstream`."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyharness.base.errors import PolyError, UsageError
from polyharness.base.home import Home
from polyharness.base.jsonable import jsonable
from polyharness.base.text import plural, shorten
from polyharness.cli import terminal
from polyharness.cli.options import AsJson
from polyharness.cli.output import ExitCode, emit, say, show_error, table

if TYPE_CHECKING:
    from polyharness.delivery.downstream.result import Consumer, Downstream, DownstreamPlan

_STYLES = {"failed": "red", "upstream_break": "red", "passed": "green", "pass": "green"}
_MOST_LISTED = 20


def downstream(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...",
            help="Where to look for consumers, as for `poly index`. Defaults to the team's graph.",
        ),
    ] = None,
    from_file: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Read sources from a file, one per line, or from stdin with -."),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="REV", help="The commit to compare with. Defaults to the base of this CI job's change."),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--pr", metavar="URL", help="The pull request to test. Defaults to the one that this CI job runs for."
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            "--repo",
            "-r",
            metavar="REPO",
            help="Test only the consumers that match this name or glob. Can be repeated.",
        ),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="REPO", help="Skip the consumers that match this name or glob. Can be repeated."),
    ] = None,
    all_packages: Annotated[
        bool, typer.Option("--all-packages", help="In a monorepo, also test the users of unchanged packages.")
    ] = False,
    breaking: Annotated[
        bool, typer.Option("--breaking", help="Declare that this is an intended breaking change.")
    ] = False,
    allow_untested: Annotated[
        bool, typer.Option("--allow-untested", help="Exit with 0 even if some consumers could not be tested.")
    ] = False,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Split the consumers into N shards, and test shard I.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the result to this file, for --combine.")
    ] = None,
    combine: Annotated[
        bool,
        typer.Option(
            "--combine",
            help="Combine saved results instead of testing. The arguments are result files, or folders of them.",
        ),
    ] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a JUnit XML report to this file.")] = None,
    summary: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Append a Markdown summary to this file. Defaults to the CI job's summary."),
    ] = None,
    post: Annotated[
        bool,
        typer.Option("--post", help="Post the result as a comment on the pull request, or update the earlier comment."),
    ] = False,
    show_private: Annotated[
        bool,
        typer.Option(
            "--show-private", help="Show the names of private repos. Use this only where nobody else reads the output."
        ),
    ] = False,
    trust: Annotated[
        bool, typer.Option("--trust", help="Trust a pull request from a fork as if it came from this repo.")
    ] = False,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, metavar="N", help="Test this many consumers at once.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the consumers, and test nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """In a CI job: test this repo's consumers against this checkout. Exit 1 if one breaks, or 8 if in doubt."""
    from polyharness.cli.graph.index import listed_in
    from polyharness.delivery.downstream import api
    from polyharness.delivery.downstream.junit import as_junit
    from polyharness.delivery.downstream.markdown import as_markdown
    from polyharness.delivery.downstream.setting import Setting
    from polyharness.delivery.downstream.shards import parse_shard

    place = None if shard is None else parse_shard(shard)
    if post and place and place[1] > 1:
        hint = "Give each shard --save FILE, and then run `poly ci downstream --combine FILE... --post` once."
        raise UsageError("--post needs the results of all shards, and this is only one of them.", hint=hint)
    if combine and not sources:
        raise UsageError("--combine needs the files that the shards saved.", hint="Give them, or their folder.")
    if combine and (place or from_file or base or only or exclude or all_packages or breaking or dry_run):
        raise UsageError(
            "--combine runs no tests, so it takes no options that select them.",
            hint="Pass those options to the shards instead.",
        )
    texts = [*(sources or ()), *(listed_in(from_file) if from_file else ())]
    options = api.DownstreamOptions(
        texts, base, place, only or (), exclude or (), breaking, all_packages, trust, post, jobs
    )
    # If this run fails, an earlier one's result must not stand in for it.
    for file in () if dry_run else (junit, None if combine else save):
        if file and file.is_file() and not file.is_symlink():  # /dev/stdout is one.
            with suppress(OSError):  # Writing it will say why.
                file.unlink()
    with terminal.progress():
        setting = Setting.read(Home.from_environment(), Path.cwd(), url, posts=post, show_private=show_private)
        if dry_run:
            plan = api.plan_downstream(setting, options)
        elif combine:
            result = api.combine_shards(setting, list(map(Path, texts)))
        else:
            result = api.check_downstream(setting, options)
    if dry_run:
        emit(plan, as_json, _show_plan)
        return
    emit(result, as_json, _show)
    markdown, code = as_markdown(result, setting.linkable_hosts, setting.job.url), _exit_code(result, allow_untested)
    try:
        _write(save, json.dumps(result, default=jsonable) + "\n")
        _write(junit, as_junit(result, allow_untested=allow_untested))
        _write(summary or setting.job.summary, markdown, mode="a")
        if post:
            with terminal.progress():
                setting.post(result, markdown)
    except PolyError as error:  # The result is out, and --json prints one document.
        show_error(error)
        code = ExitCode.FAILED
    raise typer.Exit(code)


def _exit_code(result: "Downstream", allow_untested: bool) -> ExitCode:
    from polyharness.delivery.downstream.result import may_be_excused

    if result.state == "incomplete" and not (allow_untested and may_be_excused(result)):
        return ExitCode.PENDING
    return ExitCode.FAILED if result.state == "failed" else ExitCode.DONE


def _write(path: Path | None, text: str, mode: str = "w") -> None:
    if path:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open(mode, encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise PolyError(f"Cannot write {path}: {error.strerror}.", hint="Give another path.") from error


def _show(result: "Downstream") -> None:
    from polyharness.delivery.downstream import wording

    rows = wording.rows(result)
    if rows:
        table(
            ["consumer", "verdict"],
            ([_inert(one.repo), (one.verdict, _STYLES.get(one.verdict, "yellow"))] for one in rows),
        )
    for one in (one for one in rows if one.notes or (one.reason and one.verdict != "pass")):
        _show_consumer(one)
    say()
    _show_remarks(result.gaps, [*result.notes, *wording.advice(result), wording.what_was_tested(result)])
    say((wording.headline(result), f"bold {_STYLES.get(result.state, 'yellow')}"))


def _show_consumer(one: "Consumer") -> None:
    from polyharness.delivery.downstream.wording import spelled

    say()
    say((f"{_inert(one.repo)}: ", "bold"), _inert(one.reason))
    for label, texts in (("at", list(map(spelled, one.lines))), ("failing", one.new_failures), ("note", one.notes)):
        for text in texts[:_MOST_LISTED]:
            say((f"  {label:<9}", "dim"), _inert(text))
        if more := len(texts[_MOST_LISTED:]):
            say((f"  {label:<9}and {more:,} more", "dim"))
    for label, remark in (("error", None if one.lines else one.error), ("hint", one.hint)):
        if remark:
            say((f"  {label:<9}", "dim"), _inert(remark))
    for line in (one.log or "").splitlines() if one.verdict != "already_broken" else ():
        say(("  | ", "dim"), _inert(line, as_it_is=True))


def _show_plan(plan: "DownstreamPlan") -> None:
    rows = [[one.repo, _inert(one.why)] for one in plan.consumers if one.repo]
    if unnamed := len(plan.consumers) - len(rows):
        rows.append([plural(unnamed, "private repo"), ""])
    table(["consumer", "why"], rows, empty="There is no consumer to test.")
    _show_remarks(plan.gaps, plan.notes)
    say(f"The base is {plan.tested.base[:12]}. Nothing was tested.")


def _show_remarks(gaps: list[str], notes: list[str]) -> None:
    for gap in gaps:
        say(("Incomplete: ", "yellow"), _inert(gap))
    for note in filter(None, notes):
        say(_inert(note))


def _inert(text: str | None, *, as_it_is: bool = False) -> str:
    """Actions obey a line of the log that starts with `::`, or that holds `##[`."""
    line = (text or "") if as_it_is else shorten(text or "", 1000)
    return (f"\\{line}" if line.startswith("::") else line).replace("##[", "## [")
