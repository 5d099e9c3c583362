"""`poly fix`."""

from typing import Annotated

import typer

from polyharness.base.progress import sent_to
from polyharness.base.text import plural
from polyharness.cli.agents.conversation import with_picker
from polyharness.cli.agents.prompting import AgentName, Approval
from polyharness.cli.agents.streaming import BetweenTurns, TerminalAudience, show_waiting
from polyharness.cli.delivery.verdict_text import show_verdicts
from polyharness.cli.delivery.verify import Downstream, Jobs, On
from polyharness.cli.options import AsJson, SessionRef
from polyharness.cli.output import ExitCode, emit, say
from polyharness.cli.trusting import session_to_run_in
from polyharness.delivery import fix as operations
from polyharness.session.local import LocalSession
from polyharness.verify.api import VerifyOptions

commands = typer.Typer()

_EXIT_CODES = {"passed": ExitCode.DONE, "failed": ExitCode.FAILED, "pending": ExitCode.PENDING}


@commands.command()
def fix(
    rounds: Annotated[int, typer.Option(min=1, metavar="N", help="Give up after this many rounds.")] = 3,
    no_forge: Annotated[
        bool, typer.Option("--no-forge", help="Do not send failed CI checks and review comments to the agents.")
    ] = False,
    downstream: Downstream = False,
    agent: AgentName = None,
    approve: Approval = None,
    jobs: Jobs = None,
    on: On = None,
    session: SessionRef = None,
    as_json: AsJson = False,
) -> None:
    """Send each failure to the agent of the repo that has to fix it, until everything passes."""
    local = session_to_run_in(session)
    with TerminalAudience(local, stderr=as_json) as audience, sent_to(BetweenTurns(audience)):
        result = with_picker(
            local,
            lambda: operations.fix(
                local,
                VerifyOptions(downstream=downstream, jobs=jobs, on=on),
                rounds=rounds,
                forge=not no_forge,
                agent=agent,
                approve=approve,
                audience=audience,
            ),
        )
    emit(result, as_json, lambda _: _show(local, result))
    raise typer.Exit(_EXIT_CODES[result.state])


def _show(local: LocalSession, result: operations.Fixing) -> None:
    if result.ending == "waiting":
        show_waiting(local, result.requests)
        say("The agents have not finished. Run `poly fix` again when they have.")
        return
    say()
    show_verdicts(result.repos)
    rounds = plural(len(result.rounds), "round")
    endings = {
        "green": f"Everything passes after {rounds}." if result.rounds else "There is nothing to fix.",
        "nothing_to_send": (
            "The remaining failures were not traced to a repo in this session, so they were not sent to an agent."
        ),
        "out_of_rounds": f"Still failing after {rounds}. Run `poly fix` again to continue.",
        "checks_still_fail": "A check still fails in CI, and its agent changed nothing. `poly ci --rerun` reruns it.",
        "agent_failed": "An agent did not finish. Fix what it reported, and run `poly fix` again.",
    }
    say(f"\n{endings[result.ending]}")
    if result.state == "failed" and any(turn.refused for one in result.rounds for turn in one.turns):
        say("Some of the agents' actions were refused. `--approve edits` or `--approve all` allows them.")
    if any(sent.source != "verify" for one in result.rounds for sent in one.sent):
        say("Nothing was pushed. `poly pr` pushes the fixes, and CI then runs again.")
