"""Which changed files count as not tested."""

import pytest

from polyharness.config.repos import RepoSettings
from polyharness.linking.installation import Installation
from polyharness.linking.testing import Cover, run_tests, silence_of
from polyharness.verify.coverage import how_to_cover, unchecked
from tests.support.org import git, write

WEB = Cover("web", [".js", ".ts"], ["package.json"], None)
PYTHON = Cover(".", [".py"], ["pyproject.toml"], None)
TOOLING = Cover(".", [".js"], ["package.json"], "its project has no tests")
EVERYTHING = Cover(".", None, [], None)


@pytest.mark.parametrize(
    ("covers", "path", "reason"),
    [
        ([WEB], "web/src/page.ts", None),
        ([WEB], "web/styles/page.css", None),
        ([WEB], "README.md", None),
        ([WEB], "docs/conf.py", None),
        ([WEB], ".github/workflows/ci.yml", None),
        ([WEB], "deploy/values.yaml", None),
        ([WEB], "web/test/fixtures/input.rb", None),
        ([WEB], "lib/server.ex", "no project"),
        ([WEB], "lib/settings.json", "no project"),
        ([WEB], "db/001.sql", "no project"),
        ([WEB], "bin/todo", "no project"),
        ([WEB], "web/latest/data/load.rb", "cannot run .rb files"),
        ([WEB], "never/seen.xyzzy", "no project"),
        ([WEB], ".github/scripts/release.py", "no project"),
        ([WEB], "web/worker.rb", "cannot run .rb files"),
        ([WEB], "web/Dockerfile", "cannot run it"),
        ([WEB, PYTHON], "web/tool.py", "cannot run .py files"),
        ([PYTHON, TOOLING], "app/views.py", None),
        ([PYTHON, TOOLING], "app/page.html", None),
        ([PYTHON, TOOLING], "app/static/page.js", "has no tests"),
        ([PYTHON, TOOLING], "package.json", "has no tests"),
        ([PYTHON, Cover("apps/docs", [".js"], [], "it has no tests")], "apps/docs/index.js", "has no tests"),
        ([PYTHON, Cover("vendor/zlib", None, [], "could not be fetched")], "vendor/zlib", "could not be fetched"),
        ([EVERYTHING], "lib/server.ex", None),
    ],
)
def test_a_changed_file_needs_a_suite_that_can_run_it(covers, path, reason):
    found = unchecked([path], covers, [path, "lib/server.ex"])
    assert [(one.path, reason in one.reason) for one in found] == ([(path, True)] if reason else [])


def installed(folder, files, **settings):
    git(folder, "init", "--quiet", "app")
    write(folder / "app", files)
    return Installation("app", folder / "app", RepoSettings(**settings), folder / "log")


def test_the_tests_around_them_cover_neither_a_browser_suite_nor_a_project_with_no_tests(machine, tmp_path):
    files = {"e2e/package.json": '{"scripts": {"test": "cypress run"}}', "e2e/a.cy.ts": "", "site/a.js": "", "a.js": ""}
    runs = run_tests(installed(tmp_path, files, test="true", projects={"site": {"test": False}}))
    assert [one.path for one in unchecked(["a.js", "e2e/a.cy.ts", "site/a.js"], runs.covers, files)] == [
        "e2e/a.cy.ts",
        "site/a.js",
    ]
    assert ([one.project for one in runs.suites], "in e2e were not run" in runs.notes[0]) == (["."], True)


def test_a_repo_that_is_said_to_have_no_tests_does_not_pass(machine, tmp_path):
    runs = run_tests(installation := installed(tmp_path, {"Makefile": "test:\n\ttrue\n"}, test=False))
    assert (runs.suites, silence_of(installation, runs).message) == (
        [],
        "config.toml says that there are no tests in app.",
    )


def test_the_hint_names_a_project_that_the_repos_own_command_would_not_cover():
    covers = [Cover(".", [".py"], [], None), Cover("e2e", None, [], "it was not run")]
    assert '`[repos."app".projects."e2e"]`' in how_to_cover("app", "e2e/login.js", covers)
    assert '`[repos."app"]`' in how_to_cover("app", "deploy.sh", covers)
