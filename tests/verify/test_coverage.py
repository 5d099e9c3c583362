"""Which changed files count as not tested."""

import pytest

from polyharness.linking.testing import Cover
from polyharness.verify.coverage import unchecked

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
