"""Asking a project's client about a package, so that its own registry and credentials are used."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from polyharness.ecosystems.node.clients import BUN, NPM, YARN_BERRY, YARN_CLASSIC, Client
from polyharness.runner.running import CommandError, Runner


def registry_field(client: Client, runner: Runner, package: str, field: str) -> Any:
    """One field of the registry's record of the package, such as `versions` or `time`. None if it has no such field."""
    if client is YARN_BERRY:
        return json_from(runner, ["yarn", "npm", "info", package, "--fields", field, "--json"]).get(field)
    if client is YARN_CLASSIC:
        return _from_yarn_classic(runner, package, field)
    fresh = ["--prefer-online", "--no-workspaces"] if client is NPM else []
    found = json_from(runner, [client.program, "info" if client is BUN else "view", package, field, "--json", *fresh])
    # npm 12 puts a table in a list, and older ones take a single version out of its list.
    return found[0] if isinstance(found, list) and found and isinstance(found[0], dict) else found


def json_from(runner: Runner, command: Sequence[str]) -> Any:
    """Clients print their warnings around it."""
    output = runner.read(command)
    for line in re.finditer(r"^(?=\S)", output, re.MULTILINE):
        with suppress(ValueError):
            return json.JSONDecoder().raw_decode(output, line.start())[0]
    raise CommandError(f"`{' '.join(command)}` printed no JSON.", said=runner.redactor.redact(output))


def _from_yarn_classic(runner: Runner, package: str, field: str) -> Any:
    """It exits with 0 when it fails, and gives the registry's status only among its verbose lines."""
    output = runner.read(["yarn", "info", package, field, "--json", "--verbose"])
    events = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    for event in events:
        if event["type"] == "inspect":
            return event.get("data")
    said = [str(event["data"]) for event in events if re.match("Request |Error", str(event.get("data")))]
    raise CommandError(f"`yarn info {package}` got no answer from the registry.", said="\n".join(said))
