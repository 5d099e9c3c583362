"""What poly makes of the ways in which repos say how they are installed and tested. Nothing is run."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from polyharness.config.repos import RepoSettings
from polyharness.ecosystems.base import Approach
from polyharness.linking.installation import Installation
from polyharness.linking.suites import find_suites
from tests.support.org import git, pyproject, write

PYTHON = {"pyproject.toml": pyproject("app"), "app.py": "", "tests/test_app.py": "def test_it(): pass\n"}
WORKFLOW = ".github/workflows/ci.yml"


def workflow(*lines):
    return {
        WORKFLOW: json.dumps({"jobs": {"check": {"steps": [{"uses": "checkout"}, *({"run": one} for one in lines)]}}})
    }


def package(scripts, **more):
    return {"package.json": json.dumps({"name": "app", "scripts": scripts, **more})}


@pytest.fixture
def project(machine, tmp_path):
    def made(files, **settings):
        git(tmp_path, "init", "--quiet", "app")
        write(tmp_path / "app", files)
        return Installation("app", tmp_path / "app", RepoSettings(**settings), tmp_path / "log")

    return made


def steps(installation):
    return [f"{suite.step.kind}: {suite.step.command}" for suite in find_suites(installation)]


def chosen(installation):
    return [choice.what for _, choice in installation.choices()]


@pytest.mark.parametrize(
    ("files", "adds", "command"),
    [
        (
            {"tox.ini": "[testenv]\ndeps =\n  -r {toxinidir}/ci.txt\n  old: six==1\n  trio  # async\nextras = cli\n"
             "commands =\n  coverage run --module \\\n    pytest -x --basetemp={envtmpdir} {posargs:tests}\n",
             "ci.txt": ""},
            "add ci.txt, trio, the extra cli",
            "python -m pytest tests",
        ),
        (
            {"noxfile.py": "DEPS = ['trio']\n@nox.session\ndef tests(session):\n"
             "  session.install('-U', *DEPS, '.[cli]')\n"
             "  session.run('pytest', '-m', 'not online', *session.posargs)\n"},
            "add trio, the extra cli",
            "python -m pytest -m 'not online'",
        ),
        (
            workflow("python -m pip install --upgrade pip tox 'trio>=1' -e .[cli] ${{ matrix.pin }}",
                     "pytest -v | tee log"),
            "add trio>=1, the extra cli",
            "python -m pytest",
        ),
        (
            {"Makefile": "PY ?= python3\ndeps:\n\tpip install trio\ntest: deps\n\t@$(PY) manage.py test --parallel\n"},
            "add trio",
            "python manage.py test --parallel",
        ),
        (
            {"setup.cfg": "[tool:pytest]\naddopts = -ra --maxfail=1 --cov=app\nasyncio_mode = auto\n"},
            "add pytest-cov, pytest-asyncio",
            "python -m pytest --maxfail=0 --no-cov",
        ),
        ({".travis.yml": "install: pip install trio\nscript:\n  - py.test tests\n"},
         "add trio", "python -m pytest tests"),
        ({"setup.py": "setup(tests_require=['mock==3.0.5'])\n",
          "tox.ini": "[testenv]\ndeps = trio\ncommands = coverage run --source=app setup.py test\n"},
         "add trio, mock==3.0.5", "python -m pytest"),
    ],
    ids=["tox", "nox", "workflow", "make", "options", "travis", "setuptools"],
)  # fmt: skip
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["clean", "windows"])
def test_a_python_project_is_tested_as_its_recipe_says(project, files, adds, command, saved):
    installation = project(PYTHON | {name: saved(text) for name, text in files.items()})
    assert (chosen(installation)[-1], steps(installation)) == (adds, [f"test: {command}"])


def test_tests_that_ci_splits_among_commands_all_run(project):
    files = PYTHON | {"more/test_more.py": ""} | workflow("pytest tests -m quick", "pytest more")
    assert steps(project(files)) == ["test: python -m pytest tests more"]


def test_a_name_that_ci_takes_from_another_index_is_not_asked_of_the_usual_one(project):
    files = PYTHON | workflow(
        "pip install --index-url https://packages.example acme-tools", "pip install trio", "pytest"
    )
    assert chosen(project(files))[-1] == "add trio"


@pytest.mark.parametrize("name", ["tox.ini", "tox.toml", "noxfile.py", "Makefile", WORKFLOW, ".travis.yml"])
@pytest.mark.parametrize(
    "text", ["[testenv\n\0{: '", "jobs: [1]\nscript: {a: 1}", "[env_run_base]\ncommands = 1\ndeps = [1]"]
)
def test_a_recipe_that_cannot_be_understood_gives_no_hints(project, name, text):
    assert steps(project(PYTHON | {name: text})) == ["test: python -m pytest"]


def test_a_type_check_and_a_build_count_where_the_project_has_them(project):
    files = PYTHON | {"mypy.ini": "[mypy]\nstrict = true\n"} | workflow("uv run --with build python -m build")
    assert [step.partition(" --")[0] for step in steps(project(files))] == [
        "test: python -m pytest",
        "types: python -m mypy app.py",
        "build: python -m pip wheel",
    ]


@pytest.mark.parametrize(("given", "is_isolated"), [("pytest", True), ("ui>=1", False)])
def test_mypy_sees_the_dependencies_only_if_the_hook_that_runs_it_does(project, given, is_isolated):
    hook = "repos:\n- repo: https://git.example/pre-commit/mirrors-mypy\n  hooks:\n  - id: mypy\n"
    files = {".pre-commit-config.yaml": f"{hook}    additional_dependencies: [{given}]\n", "mypy.ini": "[mypy]\n"}
    found = steps(project(PYTHON | files | {"pyproject.toml": pyproject("app", needs=["ui"])}))
    assert ("--no-site-packages" in found[1]) == is_isolated


def test_the_python_is_the_nearest_to_what_the_project_asks_for(project, machine):
    for minor in (8, 9):
        write(machine.root, {f".pyenv/versions/3.{minor}.1/bin/python3.{minor}": ""})
        (machine.root / f".pyenv/versions/3.{minor}.1/bin/python3.{minor}").chmod(0o755)
    installation = project(PYTHON | {".python-version": "3.8.18\n"})
    assert chosen(installation)[0] == "Python 3.8"

    write(installation.checkout, {".python-version": "3.6\n", "tox.ini": "[tox]\nenvlist = py38, py39\n"})
    assert chosen(installation)[0] == "Python 3.9"
    assert "asks for 3.6" in installation.choices()[0][1].why

    dated = replace(installation, approach=Approach(datetime(2020, 6, 1, tzinfo=UTC)))
    assert (chosen(dated)[0], chosen(dated)[2]) == ("Python 3.8", "dependencies as of 2020-06-01")


@pytest.mark.parametrize(
    ("scripts", "expected"),
    [
        ({"test": "mocha"}, ["test: npm test"]),
        ({"test": "xo && ava && tsd"}, ["types: tsd", "lint: xo", "test: ava"]),
        ({"pretest": "npm run lint", "lint": "eslint .", "test": "mocha --bail"}, ["lint: eslint .", "test: mocha"]),
        (
            {"build": "tsup", "test": "run-s test:*", "test:types": "tsc --noEmit", "test:unit": "jest -t 'a && b'"},
            ["build: npm run build", "types: tsc --noEmit", "test: jest -t 'a && b'"],
        ),
        ({"prepare": "husky", "typecheck": "tsc", "test:unit": "jest"},
         ["types: npm run typecheck", "test: npm run test:unit"]),
        ({"prepare": "tsc", "test": "cd a && eslint . && jest"}, ["build: npm run prepare", "test: npm test"]),
        ({"check": "eslint . && tsc --noEmit", "test": "tsc && node a.js && node b.js"},
         ["build: tsc", "types: tsc --noEmit", "test: node a.js; node b.js"]),
        ({"test": "pnpm run /^test:/", "test:lint": "eslint .", "test:unit": "uvu"}, ["lint: eslint .", "test: uvu"]),
        ({"test": "tap", "posttest": "npm run lint", "lint": "xo", "postlint": "house-rules"},
         ["lint: xo; house-rules", "test: tap"]),
        ({"test": "mocha", "lint": "xo && npm test"}, ["test: npm test"]),
        ({"test": "eslint ."}, ["lint: eslint ."]),
        ({"test": "npm test"}, ["test: npm test"]),
    ],
)  # fmt: skip
def test_each_kind_of_part_in_a_script_is_a_step_of_its_own(project, scripts, expected):
    assert steps(project(package(scripts))) == expected


def test_config_replaces_or_drops_a_detected_step(project):
    files = package({"build": "tsup", "types": "tsc", "test": "eslint . && jest"})
    assert steps(project(files, build=False, types="make types", test="make test")) == [
        "types: make types",
        "test: make test",
    ]


def test_members_that_no_test_reaches_are_left_out(project):
    files = package({}, workspaces=["*"]) | {
        "a/package.json": json.dumps({"name": "a", "scripts": {"test": "jest"}, "dependencies": {"b": "*"}}),
        "b/package.json": '{"name": "b"}',
        "c/package.json": '{"name": "c"}',
    }
    [suite] = find_suites(project(files))
    assert [folder.name for folder in suite.step.leaves_out] == ["c"]


@pytest.mark.parametrize(
    ("files", "client"),
    [
        (package({}, packageManager="pnpm@9.1.4+sha512.abc"), "pnpm 9.1.4"),
        (package({}) | {"pnpm-lock.yaml": "lockfileVersion: '6.0'\n"}, "pnpm 8"),
        (package({}, packageManager="pnpm@https://elsewhere.example/pnpm.tgz"), "pnpm"),
    ],
)
def test_the_client_is_the_version_that_the_project_needs(project, files, client):
    assert chosen(project(files))[1].removesuffix(", fetched by poly") == f"install with {client}"


def test_a_makefile_serves_a_repo_of_no_known_ecosystem(project):
    assert steps(project({"Makefile": "test:\n\t./check\n"})) == ["test: make test"]


def test_a_workspace_written_inline_is_one_project_that_uv_installs(project):
    root = {"pyproject.toml": pyproject("all") + '[tool.uv]\nworkspace = {members = ["packages/*"]}\n'}
    installation = project(root | {f"packages/app/{name}": text for name, text in PYTHON.items()})
    assert [what.partition(",")[0] for what in chosen(installation)[1:]] == ["install with uv"]


@pytest.mark.parametrize(
    ("more", "options"), [({}, " -c config/pytest.ini --rootdir=. --no-cov"), ({"pytest.ini": "[pytest]\n"}, "")]
)
def test_settings_in_a_config_folder_serve_if_pytest_would_find_none(project, more, options):
    files = PYTHON | {"config/pytest.ini": "[pytest]\naddopts = --cov\n"} | more
    assert steps(project(files)) == [f"test: python -m pytest{options}"]


def job(**more):
    step = {"run": "pytest", "env": {"DEBUG": True, "KEY": "${{ secrets.KEY }}"}}
    other = {"run": "mypy app.py", "env": {"OTHER": "1"}}
    return {WORKFLOW: json.dumps({"env": {"TZ": "UTC"}, "jobs": {"check": {"steps": [other, step], **more}}})}


@pytest.mark.parametrize(
    ("files", "variables"),
    [
        (
            {"Makefile": "check:\n\tDEBUG=True AT=$$PWD PATH=/bin python3 -m uv run python manage.py test apps\n"},
            {"DEBUG": "True"},
        ),
        ({"Makefile": "check:\n\tOTHER=1 ./prepare\n\tenv MODE='a b' pytest\n"}, {"MODE": "a b"}),
        ({"Makefile": "quick:\n\tSKIP_SLOW=1 DEBUG=1 pytest\nall:\n\tDEBUG=1 pytest\n"}, {"DEBUG": "1"}),
        (job(env={"TZ": "CET"}), {"TZ": "CET", "DEBUG": "true"}),
        (job(services={"db": {}}), {}),
    ],
)
def test_a_command_keeps_its_literal_variables(project, files, variables):
    assert [one.step.variables for one in find_suites(project(PYTHON | files)) if one.is_tests] == [variables]


def test_a_type_checker_is_preferred_to_a_check_of_the_package(project):
    assert steps(project(package({"lint:types": "attw --pack"}))) == ["types: npm run lint:types"]
    own = {"lint:types": "attw --pack", "test:types": "tsd"}
    assert steps(project(package(own))) == ["types: npm run test:types"]
    asking = {name: f"npm run {name} --workspaces" for name in own}
    files = package(asking, workspaces=["a"]) | {"a/package.json": json.dumps({"name": "a", "scripts": own})}
    assert steps(project(files)) == ["types: npm run test:types"]


@pytest.mark.parametrize(
    ("scripts", "more", "settings", "is_installed"),
    [
        ({"test": "cypress run"}, {}, {}, False),
        ({"test": "npm run ci", "ci": "playwright test"}, {}, {}, False),
        ({}, {"web/qa/playwright.config.ts": ""}, {}, False),
        ({"test": "playwright test", "build": "vite build"}, {}, {}, True),
        ({"test": "vitest && cypress run"}, {}, {}, True),
        ({"test": "cypress run"}, {}, {"projects": {"web/qa": {}}}, True),
        ({"test": "cypress run"}, package({"test": "npm run it", "it": "cd web/qa && npm test"}), {}, True),
    ],
)
def test_a_nested_browser_suite_is_installed_only_on_request(project, scripts, more, settings, is_installed):
    found = project({"web/qa/package.json": json.dumps({"scripts": scripts})} | more, **settings).projects
    assert (found[-1].ecosystem is not None) == is_installed
