"""The check that `make lint` runs."""

import pytest

from polyharness.ecosystems.registry import ECOSYSTEMS
from polyharness_graph.ecosystems.registry import DEFINITIONS
from tests import ecosystem_names
from tests.support.org import write


@pytest.fixture
def faults_in(tmp_path, monkeypatch):
    def faults_in(files, allowed=()):
        monkeypatch.setattr(ecosystem_names, "ALLOWED", {"A reason": allowed})
        write(tmp_path, files)
        return ecosystem_names.faults(tmp_path)

    return faults_in


@pytest.mark.parametrize(
    "line",
    [
        'is_special = row.ecosystem == "go"',
        'is_special = command.startswith("npm ")',
        'FILES = ("Cargo.toml",)',
        'pattern = rf"{folder}/go\\.sum$"',
        'variables = {"UV_NO_SYNC": "1"}',
        "from polyharness.ecosystems.python.venv import Venv",
        "from polyharness_graph.ecosystems import jvm",
    ],
)
def test_generic_code_that_names_an_ecosystem_fails(faults_in, line):
    [fault] = faults_in({"polyharness/delivery/plan.py": f"\n{line}\n", "polyharness/ecosystems/go/x.py": line})
    assert fault.startswith("polyharness/delivery/plan.py:2: ")


def test_words_for_people_may_name_one(faults_in):
    source = '"""For npm."""\noption = Option(help="npm or pypi")  # Or cargo.\nhint = "Fix it and go on."\n'
    assert faults_in({"polyharness/cli/x.py": source}) == []


def test_an_allowance_covers_only_its_name_and_must_be_needed(faults_in):
    files = {"polyharness/x.py": 'SKIPPED = "node_modules"\nOTHER = "pom.xml"\n'}
    assert faults_in(files, ("polyharness/x.py:SKIPPED", "polyharness/y.py")) == [
        "polyharness/x.py:2: pom.xml belongs in its ecosystem's folder",
        "polyharness/y.py is allowed to name an ecosystem, and names none",
    ]


def test_both_registries_hold_the_same_ecosystems():
    assert set(ECOSYSTEMS) <= {one.name for one in DEFINITIONS}
