"""A step that runs once, in the real checkout, stands for a person who works there while set-up runs."""

import pytest

from polyharness.linking.api import set_up
from tests.support.org import git, write
from tests.support.sessions import open_session

pytestmark = pytest.mark.slow

LINES = "".join(f"line {number}\n" for number in range(9))


@pytest.fixture
def run_setup(machine, org, tmp_path):
    local = open_session(
        machine, org.add("app", {"README.md": LINES, "Gemfile": LINES, ".gitignore": "node_modules\n"})
    )

    def run(tools, meanwhile="true"):
        person = f"test -e {tmp_path}/done || (touch {tmp_path}/done && cd {run.checkout} && {meanwhile})"
        machine.configure(repos={"app": {"setup": f"{tools} && ({person})"}})
        assert set_up(local).succeeded
        return git(run.checkout, "status", "--porcelain", "-uall").split()

    run.checkout = local.workspace / "app"
    return run


def test_what_is_written_meanwhile_stays_in_sight_and_what_the_tools_wrote_does_not(run_setup):
    tools = "mkdir -p src && touch src/generated.py && echo built > README.md && sed -i.bak s/1/tool/ Gemfile"
    status = run_setup(tools, meanwhile="touch src/feature.py && echo mine >> Gemfile")

    assert status == ["M", "Gemfile", "??", "src/feature.py"]
    assert (run_setup.checkout / "Gemfile").read_text() == LINES + "mine\n"
    write(run_setup.checkout, {"src/later.py": ""})
    assert "src/later.py" in git(run_setup.checkout, "status", "--porcelain", "-uall")


def test_an_earlier_edit_outlasts_a_build_that_writes_something_new_each_time(run_setup):
    write(run_setup.checkout, {"README.md": "mine\n"})
    assert run_setup('echo "built in $PWD" > README.md') == ["M", "README.md"]
    assert (run_setup.checkout / "README.md").read_text() == "mine\n"


def test_an_edit_to_the_very_line_that_the_tools_rewrite_is_left_alone(run_setup):
    run_setup("echo built > README.md", meanwhile="echo mine > README.md")
    assert (run_setup.checkout / "README.md").read_text() == "mine\n"


def test_output_whose_name_varies_is_not_the_persons(run_setup):
    assert run_setup("echo built > bundle.$$.js", meanwhile="echo mine > bundle.own.js") == ["??", "bundle.own.js"]


def test_a_large_folder_of_output_takes_one_pattern(run_setup):
    assert run_setup("mkdir -p env && cd env && touch $(seq 150)") == []
    assert (run_setup.checkout / ".git/info/exclude").read_text().count("/env") == 1


def test_a_patch_to_a_dependency_is_kept_when_installing_replaces_it(run_setup):
    install = "rm -rf node_modules && mkdir node_modules && echo released > node_modules/index.js"
    run_setup(install)
    write(run_setup.checkout, {"node_modules/index.js": "patched"})
    run_setup(install)
    assert [path.read_text() for path in run_setup.checkout.glob(".git/poly/kept/**/index.js")] == ["patched"]


def test_an_upstream_that_a_link_command_builds_shows_no_change(machine, org):
    local = open_session(machine, org.add("lib"), org.add("app", needs=["lib"]))
    write(local.workspace / "lib", {"README.md": "mine\n"})
    link = {"link": 'cd "$POLY_UPSTREAM" && echo built | tee README.md > out.txt', "link_proof": "true"}
    machine.configure(repos={"lib": {"setup": "true"}, "app": {"setup": "true", **link}})
    assert set_up(local).succeeded
    assert git(local.workspace / "lib", "status", "--porcelain") == "?? README.md"
    assert (local.workspace / "lib/README.md").read_text() == "mine\n"
