"""Each tool's minimum release age, with the real tool as the judge of what poly foresaw."""

import re
from contextlib import nullcontext

import pytest

from polyharness.base.errors import PolyError
from polyharness.ecosystems.releases import Release, TooNewError
from polyharness.linking.consumer import Consumer
from polyharness.runner.running import Runner
from tests.support.ecosystems import cases, ecosystem
from tests.support.org import git, write
from tests.support.tools import python_tool

pytestmark = [pytest.mark.slow, pytest.mark.contract]

PNPM = ("pnpm-workspace.yaml", "", "minimumReleaseAgeExclude: ['u*']\n", "minimumReleaseAgeExclude")
NPM = (".npmrc", "min-release-age=3\n", "min-release-age-exclude[]=u*\n", "min-release-age-exclude")
# The file, what sets the limit there unless it is a default, what exempts `ui`, and the setting to be named.
SETTINGS = {
    "npm": NPM,
    "npm11": NPM,
    "pnpm": PNPM,
    "pnpm11": PNPM,
    "pnpm10": (PNPM[0], "minimumReleaseAge: 60\n", "minimumReleaseAgeExclude: [ui@2.0.0]\n", PNPM[3]),
    "berry": (".yarnrc.yml", "", "npmPreapprovedPackages: ['ui@^2']\n", "npmPreapprovedPackages"),
    "bun": (
        "bunfig.toml",
        "[install]\nminimumReleaseAge = 3600\n",
        'minimumReleaseAgeExcludes = ["ui"]\n',
        "minimumReleaseAgeExcludes",
    ),
    "uv": (
        "uv.toml",
        'exclude-newer = "3 days"\n',
        "exclude-newer-package = { ui = false }\n",
        "exclude-newer-package",
    ),
    "poetry": (
        "poetry.toml",
        "[solver]\nmin-release-age = 3\n",
        'min-release-age-exclude = ["UI"]\n',
        "min-release-age-exclude",
    ),
}


def app_of(world, org, tmp_path, files=None, **variables):
    world.release("ui")
    world.add_repo(org, "app", needs={"ui": "1.0.0"})
    org.push("app", files or {"README": "An app"})
    return Consumer(Runner(org.clones / "app", tmp_path / "log", variables))


@pytest.mark.parametrize("tool", cases(*SETTINGS))
def test_a_limit_is_found_before_the_release_and_only_a_persons_exemption_lifts_it(tool, machine, org, tmp_path):
    file, limit, exemption, setting = SETTINGS[tool]
    with ecosystem(machine, tool) as world:
        consumer, new = app_of(world, org, tmp_path, limit and {file: limit}), Release(world.name, "ui", "2.0.0")
        with pytest.raises(TooNewError) as foreseen:
            consumer.check_age(new)
        assert setting in foreseen.value.hint

        world.release("ui", "1.1.0")
        consumer.check_age(Release(world.name, "ui", "1.1.0"))
        world.publish_from_now_on()
        world.release("ui", "2.0.0")
        with pytest.raises(TooNewError):
            consumer.move_to([new])
        assert git(org.clones / "app", "status", "--porcelain") == ""

        org.push("app", {file: limit + exemption})
        consumer.move_to([new])
        assert consumer.uses(world.name, "ui")[0].row.locked == ("2.0.0",)
        assert (org.clones / "app" / file).read_text() == limit + exemption


@pytest.mark.parametrize("tool", cases("pnpm", "pnpm11", "berry"))
def test_a_tool_is_not_left_to_lift_its_own_limit(tool, machine, org, tmp_path):
    """pnpm would exempt the new dependency, and Yarn would switch its limit off as it upgrades an older lockfile."""
    file, _, exemption, _ = SETTINGS[tool]
    with ecosystem(machine, tool) as world:
        consumer = app_of(world, org, tmp_path, {file: exemption})
        if tool == "berry":
            lockfile = (org.clones / "app/yarn.lock").read_text()
            org.push("app", {"yarn.lock": re.sub(r"version: \d+\n", "version: 8\n", lockfile, count=1)})
        world.publish_from_now_on()
        world.release("stranger")
        world.release("ui", "2.0.0", needs={"stranger": "1.0.0"})
        with pytest.raises(PolyError, match="stranger"):
            consumer.move_to([Release("npm", "ui", "2.0.0")])
        assert not re.search("stranger|AgeGate", (org.clones / "app" / file).read_text())


@pytest.mark.parametrize(
    ("tool", "files", "variables", "found"),
    [
        ("pnpm", {"pnpm-workspace.yaml": "minimumReleaseAge: 0\n"}, {}, None),
        ("pnpm", {}, {"pnpm_config_minimum_release_age": "120"}, "minimumReleaseAge is 2 hours"),
        ("pnpm", {"pnpm-workspace.yaml": "minimumReleaseAgeExclude: [ui@1.9.0]\n"}, {}, "minimumReleaseAge is 1 day"),
        ("pnpm10", {}, {}, None),
        ("npm", {".npmrc": "before=2021-01-01\n"}, {}, "before is 2021-01-01"),
        ("uv", {}, {"UV_EXCLUDE_NEWER": "2021-01-01T00:00:00Z"}, "exclude-newer is 2021-01-01"),
        ("uv", {}, {"UV_EXCLUDE_NEWER": "2999-01-01"}, None),
        ("uv", {"uv.toml": 'exclude-newer-package = { ui = "1 day" }\n'}, {}, "exclude-newer is 1d"),
        ("uv", {"uv.toml": 'exclude-newer = "1 day"\n[[index]]\nurl = "URL"\nexclude-newer = false\n'}, {}, None),
        ("cargo", {".cargo/config.toml": '[registry]\nglobal-min-publish-age = "0"\n'}, {}, None),
        (
            "cargo",
            {".cargo/config.toml": '[unstable]\nmin-publish-age = true\n[registry]\nglobal-min-publish-age = "7 days"'},
            {},
            "global-min-publish-age is 7 days",
        ),
    ],
)
def test_the_setting_that_is_in_effect_counts(tool, files, variables, found, machine, org, tmp_path):
    with ecosystem(machine, tool) as world:
        files = {name: text.replace("URL", world.url) for name, text in files.items()}
        consumer = app_of(world, org, tmp_path, files, **variables)
        with pytest.raises(TooNewError, match=found) if found else nullcontext():
            consumer.check_age(Release(world.name, "ui", "2.0.0"))


@pytest.mark.parametrize(
    ("files", "variables", "found"),
    [
        ({}, {"PIP_UPLOADED_PRIOR_TO": "P3D"}, "pip .* uploaded-prior-to is P3D"),
        ({"pdm.lock": ""}, {}, "PDM .* exclude-newer is 7d"),
        ({"Pipfile": '[packages]\nui = ">=1"\n[pipenv]\ncool-down-period = "30d"\n'}, {}, "Pipenv .* is 30d"),
    ],
    ids=["pip", "pdm", "pipenv"],
)
def test_the_other_python_tools(files, variables, found, machine, org, tmp_path):
    with ecosystem(machine, "pip") as world:
        path = f"{python_tool('pdm==2.29.4', 'pip==26.3.1')}:{machine.env['PATH']}"
        consumer = app_of(world, org, tmp_path, files, PATH=path, **variables)
        manifest = (org.clones / "app/pyproject.toml").read_text()
        write(org.clones / "app", {"pyproject.toml": manifest + '[tool.pdm.resolution]\nexclude-newer = "7d"\n'})
        with pytest.raises(TooNewError, match=found):
            consumer.check_age(Release("pypi", "ui", "2.0.0"))
        world.publish_from_now_on()
        world.release("ui", "2.0.0")
        assert bool(consumer.find(consumer.uses("pypi", "ui")[0], "2.0.0")) == (not variables)
