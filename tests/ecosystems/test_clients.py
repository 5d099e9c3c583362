"""Which package manager a project gets. No other may stand in for it."""

import json

import pytest

from polyharness.base.errors import PolyError
from polyharness.config.repos import RepoSettings
from polyharness.linking.installation import Installation
from tests.support.org import write


@pytest.mark.parametrize(
    ("manifest", "files", "message", "hint"),
    [
        ({}, {"bun.lock": "{}"}, "bun is not installed, and bun.lock needs it", "--global bun"),
        ({}, {"bun.lockb": "", "yarn.lock": ""}, "bun.lockb needs it", "--global bun"),
        ({}, {"pnpm-lock.yaml": "", "package-lock.json": "{}"}, "pnpm-lock.yaml needs it", "--global pnpm"),
        ({"packageManager": "bun@1.5.0"}, {}, "bun is not installed, and package.json needs it", "--global bun"),
        ({"devEngines": {"packageManager": {"name": "pnpm"}}}, {}, "pnpm is not installed", "--global pnpm"),
        ({}, {"yarn.lock": "#\n__metadata:\n"}, "yarn.lock is for Yarn 2 or newer, but `yarn` is Yarn 1", "corepack"),
        ({}, {"deno.lock": "{}"}, "deno.lock asks for deno", "`setup = "),
    ],
)
def test_a_missing_client_is_an_error_with_the_next_step(machine, org, tmp_path, manifest, files, message, hint):
    write(machine.bin, {"yarn": "#!/bin/sh\necho 1.22.22\n"})
    (machine.bin / "yarn").chmod(0o755)
    org.add("app", {"package.json": json.dumps(manifest), **files})

    with pytest.raises(PolyError, match=message) as refusal:
        Installation("app", org.clones / "app", RepoSettings(), tmp_path / "log").install()

    assert hint in refusal.value.hint
