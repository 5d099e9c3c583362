"""The session's services, for an agent that wants to try them."""

from typing import Annotated

from polyharness.base.errors import PolyError
from polyharness.mcp.caller import Caller, Tool, about


def up(caller: Caller, restart: Annotated[bool, about("Restart them to load your edits")] = False) -> str:
    """Start the session's services and give their addresses."""
    from polyharness.services.detached import up_detached
    from polyharness.services.record import Running, stop_services

    if restart and (running := Running.of(caller.local)) and not running.detached:
        raise PolyError("The person runs them in a terminal.", hint="Ask them to run `poly up` again.")
    if restart:
        stop_services(caller.local)
    return caller.local.redactor.redact("\n".join(one.describe() for one in up_detached(caller.local).services))


TOOLS = [Tool(up, for_repo_agents=True)]
