"""Which entries of a class path are taken for an upstream's artifact."""

from pathlib import Path

import pytest

from polyharness.ecosystems.jvm.artifacts import Artifact
from polyharness.ecosystems.jvm.linking import _is_copy_of


@pytest.mark.parametrize(
    ("entry", "is_a_copy"),
    [
        ("/m2/com/acme/lib/main-SNAPSHOT/lib-main-SNAPSHOT.jar", True),
        ("/caches/com.acme/lib/v1.2/0a1b/lib-v1.2.jar", True),
        ("/m2/org/other/lib/v1.2/lib-v1.2.jar", False),
        ("/m2/com/acme/lib-extra/1.2/lib-extra-1.2.jar", False),
    ],
)
def test_a_release_is_known_whatever_its_version_starts_with(entry, is_a_copy):
    assert _is_copy_of(Artifact("com.acme", "lib", "2", Path()), Path(entry)) is is_a_copy
