"""A stand-in agent, in config or as an adapter in a registry on this machine, which the real npm installs from."""

import io
import json
import shlex
import sys
import tarfile
from contextlib import contextmanager

from tests.agents import strict_agent
from tests.support.ecosystems import ecosystem
from tests.support.org import write
from tests.support.real_agents import CATALOGUE


def strict_command(**settings):
    return [sys.executable, "-P", strict_agent.__file__, json.dumps(settings, default=str)]


def program(machine, name, body="true"):
    (machine.bin / name).unlink(missing_ok=True)
    (machine.bin / name).write_text(f"#!/bin/sh\n{body}\n")
    (machine.bin / name).chmod(0o755)


@contextmanager
def without_its_adapter(machine, name):
    """The agent's own program is on the machine, and its adapter is only in the registry."""
    agent = CATALOGUE[name]
    manifest = {"name": agent.package, "version": agent.tested, "bin": {agent.command[0]: "start"}}
    manifest["scripts"] = {"postinstall": "exit 1"}
    start = f"#!/bin/sh\nexec {shlex.join(strict_command(version=agent.tested))}\n"
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for file, text in (("package.json", json.dumps(manifest)), ("start", start)):
            entry = tarfile.TarInfo(f"package/{file}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    program(machine, agent.adapter_for)
    with ecosystem(machine, "npm") as npm:
        version = manifest | {"dist": {"tarball": f"{npm.url}/adapter.tgz"}}
        listing = {"name": agent.package, "dist-tags": {"latest": agent.tested}, "versions": {agent.tested: version}}
        write(npm.registry, {"adapter.tgz": packed.getvalue(), agent.package: json.dumps(listing)})
        yield npm
