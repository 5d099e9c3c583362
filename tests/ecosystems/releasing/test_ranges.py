"""Ranges move, and nothing around them does."""

import pytest

from polyharness.base.errors import PolyError
from polyharness.ecosystems.jvm.releases import moved_interval
from polyharness.ecosystems.ranges import moved_range
from polyharness.ecosystems.releases import Release
from polyharness.linking.consumer import Consumer
from polyharness.runner.running import Runner
from polyharness_graph.ecosystems.registry import rules_for
from tests.support.org import git, write


@pytest.mark.parametrize(
    ("old", "version", "new"),
    [
        ("^1.2.0", "2.0.0", "^2.0.0"),
        ("~1.2", "1.3.1", "~1.3.1"),
        ("1.x", "2.1.0", "2.x"),
        ("*", "2.1.0", "*"),
        (">=1.2.0 <2.0.0", "2.1.0", ">=2.1.0 <3.0.0"),
        (">= 1.2, < 4", "2.1.0", ">= 2.1.0, < 4"),
        (">0.1,<=0.2,!=0.1.5", "0.3.0", ">=0.3.0,<0.4,!=0.1.5"),
        ("~=1.2", "2.1.3", "~=2.1"),
        ("==1.4.*", "2.1.3", "==2.1.*"),
        (">=2.0", "2.0.0", ">=2.0"),
        ("^1.0.0 || ^2.0.0 || ^3.0.0", "2.1.0", "^2.1.0 || ^3.0.0"),
        ("^1.0.0 || ^2.0.0", "3.0.0", "^3.0.0"),
        ("1.0.0 - 1.9.0", "2.0.0", "^2.0.0"),
        ("^1.0.0", "2.0.0-rc.1", "^2.0.0-rc.1"),
    ],
)
@pytest.mark.parametrize("rules", [rules_for("npm"), rules_for("pypi")], ids=["semver", "pep440"])
def test_a_range_keeps_its_style_and_moves_only_once(old, version, new, rules):
    assert moved_range(old, version, rules) == new
    assert moved_range(new, version, rules) == new


@pytest.mark.parametrize(("old", "new"), [("1.0", "2.1"), ("[1.0,2.0)", "[2.1,3.0)"), ("[1,)", "[2.1,)")])
def test_a_maven_range_keeps_its_style(old, new):
    assert moved_interval(old, "2.1") == new


def pom(body, artifact="app"):
    own = f"<groupId>acme</groupId><artifactId>{artifact}</artifactId><version>1.0.0</version>"
    return f"<project>\n{own}\n{body}\n</project>\n"


def dependency(group, artifact, version):
    return f"<dependency>\n <groupId>{group}</groupId>\n <artifactId>{artifact}</artifactId>\n {version}\n</dependency>"


# Each § is 1.0.0 before and 2.0.0 after. Every other 1.0.0 must stay.
MANIFESTS = {
    "npm": (
        "npm",
        "ui",
        {
            "package.json": '{\r\n\t"name":"app", "config": {"ui": "1.0.0"},\r\n\t"dependencies" : {"ui" : "^§",'
            ' "ui-kit": "^1.0.0"},\r\n"peerDependencies": {"ui": ">=§"}}'
        },
    ),
    "pnpm catalog": (
        "npm",
        "@acme/ui",
        {
            "pnpm-workspace.yaml": "packages: [web]\ncatalog:\n  '@acme/ui': ^§  # ours\n  ui: ^1.0.0\n",
            "web/package.json": '{"name": "web", "dependencies": {"@acme/ui": "catalog:"}}',
        },
    ),
    "npm override": ("npm", "ui", {"package.json": '{"dependencies": {"ui": "^§"}, "resolutions": {"ui": "§"}}'}),
    "npm from git": (
        "npm",
        "ui",
        {"package.json": '{"dependencies": {"ui": "git+ssh://git@git.example/a/ui.git#v§"}}'},
    ),
    "pyproject": (
        "pypi",
        "acme-ui",
        {
            "pyproject.toml": "[project]\nname = 'app'\nversion = '1.0.0'\ndependencies = [\n"
            "  'Acme_UI[dark] >= § ; python_version > \"3.8\"',  # acme-ui>=1.0.0\n  'old-acme-ui>=1.0.0',\n]\n"
        },
    ),
    "poetry": (
        "pypi",
        "ui",
        {
            "pyproject.toml": '[tool.poetry]\nname = "app"\nversion = "1.0.0"\n[tool.poetry.dependencies]\n'
            'ui = { extras = ["dark"], version = "^§" }\ngui = "^1.0.0"\n[tool.poetry.group.x.dependencies]\nui="~§"\n'
        },
    ),
    "requirements": ("pypi", "ui", {"requirements.txt": "gui==1.0.0\r\nui==§  # café\r\n"}),
    "python from git": ("pypi", "ui", {"requirements.txt": "ui @ git+https://git.example/a/ui.git@v§\n"}),
    "cargo": (
        "cargo",
        "ui",
        {
            "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\nui  = "§" # x\ngui = "1.0.0"\n'
            '[dev-dependencies]\nkit = { version = "=§", package = "ui" }\n[build-dependencies.ui]\nversion = "§"\n'
        },
    ),
    "cargo workspace": (
        "cargo",
        "ui",
        {
            "Cargo.toml": '[workspace]\nmembers = ["app"]\n[workspace.dependencies]\nui = { version = "§" }\n',
            "app/Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\nui.workspace = true\n',
        },
    ),
    "maven": (
        "maven",
        "acme:ui",
        {
            "pom.xml": pom(
                f"<dependencies><!-- {dependency('acme', 'ui', '<version>1.0.0</version>')} -->"
                f"{dependency('acme', 'ui', '<version>§</version>')}"
                f"{dependency('other', 'ui', '<version>1.0.0</version>')}</dependencies>"
            )
        },
    ),
    "maven property of a parent": (
        "maven",
        "acme:ui",
        {
            "pom.xml": pom("<properties><ui.version>§</ui.version></properties>", "top"),
            "app/pom.xml": pom(
                "<parent><groupId>acme</groupId><artifactId>top</artifactId><version>1.0.0</version></parent>"
                f"<dependencies>{dependency('acme', 'ui', '<version>${ui.version}</version>')}</dependencies>"
            ),
        },
    ),
    "gradle": ("maven", "acme:ui", {"build.gradle": "dependencies {\n  implementation 'acme:ui:§'\n}\n"}),
}


@pytest.fixture
def consumer(home, tmp_path):
    git(tmp_path, "init", "--quiet", "app")
    return Consumer(home, Runner(tmp_path / "app", tmp_path / "log"))


@pytest.mark.parametrize("kind", MANIFESTS)
def test_only_the_range_changes(kind, consumer):
    ecosystem, package, files = MANIFESTS[kind]
    write(consumer.runner.folder, {name: text.replace("§", "1.0.0") for name, text in files.items()})
    consumer.move_to([Release(ecosystem, package, "2.0.0", "v2.0.0")])
    for name, text in files.items():
        assert (consumer.runner.folder / name).read_bytes().decode() == text.replace("§", "2.0.0")


def test_a_property_that_a_strangers_artifact_shares_is_not_moved(consumer):
    both = "".join(dependency(group, "ui", "<version>${shared}</version>") for group in ("acme", "other"))
    body = f"<properties><shared>1.0.0</shared></properties><dependencies>{both}</dependencies>"
    write(consumer.runner.folder, {"pom.xml": pom(body)})
    with pytest.raises(PolyError, match="cannot move the range of acme:ui in pom"):
        consumer.move_to([Release("maven", "acme:ui", "2.0.0")])


def test_a_lockfile_whose_tool_is_missing_is_never_left_stale(consumer):
    write(consumer.runner.folder, {"pyproject.toml": '[project]\nname = "app"\ndependencies=["ui>=1"]', "pdm.lock": ""})
    with pytest.raises(PolyError, match="pdm is not installed"):
        consumer.move_ranges([Release("pypi", "ui", "2.0.0")])
