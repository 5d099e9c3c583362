"""Which edits to an npm manifest need another install."""

import json

import pytest

from polyharness.ecosystems.node.overrides import essentials

APP = {"name": "app", "version": "1.0.0", "dependencies": {"lib": "^1.0.0", "other": "^1.0.0"}}


def needs_install(before, after):
    return len({essentials(json.dumps(document).encode(), ["lib"]) for document in (before, after)}) == 2


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"version": "2.0.0"}, False),
        ({"dependencies": {"lib": "^2.0.0", "other": "^1.0.0"}}, False),
        ({"dependencies": {"lib": "^1.0.0", "other": "^2.0.0"}}, True),
        ({"dependencies": {"lib": "npm:fork@^1.0.0", "other": "^1.0.0"}}, True),
        ({"dependencies": {"other": "^1.0.0"}}, True),
        ({"peerDependencies": {"lib": "^2.0.0"}}, True),
    ],
)
def test_only_its_own_version_and_a_linked_range_are_free_to_change(edit, expected):
    assert needs_install(APP, APP | edit) == expected
    assert needs_install({"packages": {"": APP}}, {"packages": {"": APP | edit}}) == expected


def test_a_workspace_and_what_cannot_be_read_count_in_full():
    root = APP | {"workspaces": ["packages/*"]}
    assert needs_install(root, root | {"version": "2.0.0"})
    assert [essentials(text, ["lib"]) for text in (b"{", b"[1]", b"\xff")] == [b"{", b"[1]", b"\xff"]
