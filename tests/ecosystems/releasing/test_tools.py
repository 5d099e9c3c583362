"""Each ecosystem's real tool, against a registry on this machine."""

import json
import re
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree
from polyharness.ecosystems.releases import Release
from polyharness.linking.consumer import Consumer
from polyharness.runner.running import Runner
from tests.ecosystems.releasing.test_ranges import dependency, pom
from tests.support.ecosystems import TOOLS, cases, ecosystem
from tests.support.org import git, write
from tests.support.tools import npm_tool, system_program

pytestmark = [pytest.mark.slow, pytest.mark.contract]


@pytest.mark.parametrize("tool", cases())
def test_a_release_is_found_and_locked_and_nothing_else_moves(tool, machine, org, tmp_path):
    with ecosystem(machine, tool) as world:
        for name in ("ui", "other"):
            world.release(name)
        world.add_repo(org, "app", needs={"ui": "1.0.0", "other": "1.0.0"})
        consumer = Consumer(Runner(org.clones / "app", tmp_path / "log"))
        version, package = "1.1.0" if tool == "go" else "2.0.0", world.package_name("ui")
        [use] = consumer.uses(world.name, package)
        assert consumer.find(use, version) is None

        world.release("ui", version)
        world.release("other", "1.5.0")
        assert (consumer.find(use, version), consumer.find(use)) == (version, version), consumer.runner.log.read_text()
        # These take the newest that a range admits. So does Cargo, when its registry is a plain folder.
        if tool not in ("yarn", "berry", "bun", "cargo"):
            world.release("ui", version.replace(".0", ".1", 1))
        consumer.move_to([Release(world.name, package, version)])

        [moved], [other] = (consumer.uses(world.name, world.package_name(name)) for name in ("ui", "other"))
        assert version in moved.row.range
        locked = [[one.removeprefix("v") for one in use.row.locked] for use in (moved, other)]
        assert locked == ([[], []] if tool in ("pip", "maven") else [[version], ["1.0.0"]])
        assert not tool.startswith("npm") or f'"ui": "^{version}"' in (org.clones / "app/package-lock.json").read_text()
        assert "pnpm" not in tool or f"specifier: ^{version}" in (org.clones / "app/pnpm-lock.yaml").read_text()
        assert tool != "go" or f"{package} v{version}" in (org.clones / "app/go.sum").read_text()


@pytest.mark.parametrize("version", ["1.0.1", "2.0.0"])
@pytest.mark.parametrize("tool", cases("yarn", "pnpm"))
def test_npms_lockfile_beside_another_still_installs(tool, version, machine, org, tmp_path):
    with ecosystem(machine, tool) as world:
        world.release("ui")
        world.add_repo(org, "app", needs={"ui": "1.0.0"})
        runner = Runner(app := org.clones / "app", tmp_path / "log")
        remove_tree(app / "node_modules")
        runner.run(["npm", "install", "--package-lock-only"])
        git(app, "checkout", "--", ".")
        world.release("ui", version)

        Consumer(runner, raises_floors=False).move_to([Release("npm", "ui", version)])

        assert json.loads((app / "package-lock.json").read_text())["packages"]["node_modules/ui"]["version"] == version
        runner.run(["npm", "ci", "--dry-run"])


@pytest.mark.parametrize("tool", cases("uv", "poetry", "npm", "pnpm", "yarn", "berry", "bun", "cargo"))
def test_a_library_whose_range_admits_the_release_moves_only_its_lockfile(tool, machine, org, tmp_path):
    with ecosystem(machine, tool) as world:
        for name in ("ui", "other"):
            world.release(name)
        world.add_repo(org, "kit", needs={"ui": "1.0.0", "other": "1.0.0"})
        for name in ("ui", "other"):
            world.release(name, "1.5.0")
        consumer = Consumer(Runner(org.clones / "kit", tmp_path / "log"), raises_floors=False)

        assert consumer.move_to([Release(world.name, "ui", "1.5.0")])

        assert [consumer.uses(world.name, name)[0].row.locked for name in ("ui", "other")] == [("1.5.0",), ("1.0.0",)]
        [changed] = git(org.clones / "kit", "diff", "--name-only").split()
        assert "lock" in changed
        assert not re.search(
            r'specifier: 1\.5|"ui": "1\.5|ui@1\.5\.0"?[:,]$', (org.clones / "kit" / changed).read_text()
        )


@pytest.mark.parametrize(
    "tool", cases("uv", "poetry", "npm", "pnpm", "yarn", "berry", "bun", "cargo", "go", "bundler", "composer")
)
def test_a_package_that_only_another_asks_for_is_raised_in_the_lockfile(tool, machine, org, tmp_path):
    with ecosystem(machine, tool) as world:
        for name in ("ui", "other"):
            world.release(name)
        world.release("kit", needs={"ui": "1.0.0"})
        world.add_repo(org, "app", needs={"kit": "1.0.0", "other": "1.0.0"})
        write(org.clones / "app", {"test/sample/package.json": '{"name": "sample"}'})
        consumer = Consumer(Runner(org.clones / "app", tmp_path / "log"), raises_floors=False)
        release = Release(world.name, world.package_name("ui"), "1.5.0")
        with pytest.raises(PolyError):
            consumer.raise_indirect(release)
        assert not git(org.clones / "app", "diff", "--name-only")
        for name in ("ui", "other"):
            world.release(name, "1.5.0")
        if tool in ("uv", "poetry"):
            world.release("ui", "1.6.0")
        assert len(consumer.indirect_uses(release)) == 1

        assert consumer.raise_indirect(release)

        assert not consumer.indirect_uses(release)
        assert not consumer.uses(world.name, release.package)
        [other] = consumer.uses(world.name, world.package_name("other"))
        assert [one.removeprefix("v") for one in other.row.locked] == ["1.0.0"]
        assert "1.5.0" in git(org.clones / "app", "diff")
        assert "pyproject.toml" not in git(org.clones / "app", "diff", "--name-only")


@pytest.mark.exhaustive
def test_raising_the_copy_for_an_old_python_does_not_lower_the_one_for_a_new(machine, org, tmp_path):
    with ecosystem(machine, "uv") as world:
        for version in ("1.0.0", "2.0.0"):
            world.release("ui", version)
        ranges = ['ui<2; python_version < "3.10"', 'ui; python_version >= "3.10"']
        with patch.object(world, "_requirements", return_value=ranges):
            world.release("kit")
        world.add_repo(org, "app", needs={"kit": "1.0.0"})
        world.release("ui", "1.5.0")
        consumer = Consumer(Runner(org.clones / "app", tmp_path / "log"), raises_floors=False)

        def locked():
            return re.findall(r'(?m)^name = "ui"\nversion = "(.+)"', (org.clones / "app/uv.lock").read_text())

        assert locked() == ["1.0.0", "2.0.0"]
        assert consumer.raise_indirect(Release("pypi", "ui", "1.5.0"))
        assert locked() == ["1.5.0", "2.0.0"]


@pytest.mark.exhaustive
def test_a_later_version_that_the_lockfile_had_already_is_not_taken_back(machine, org, tmp_path):
    with ecosystem(machine, "cargo") as world:
        for version in ("1.0.0", "2.0.0", "2.3.0"):
            world.release("ui", version)
        world.release("kit", needs={"ui": "2.0.0"})
        world.add_repo(org, "app", needs={"ui": "1.0.0", "kit": "1.0.0"})
        consumer = Consumer(Runner(org.clones / "app", tmp_path / "log"))
        consumer.move_to([Release("cargo", "ui", "2.0.0")])
        assert [(use.row.range, use.row.locked) for use in consumer.uses("cargo", "ui")] == [("2.0.0", ("2.3.0",))]


def test_a_compiled_file_and_the_one_that_it_includes_both_get_exactly_the_release(machine, org, tmp_path):
    with ecosystem(machine, "uv") as world:
        world.release("ui")
        world.release("kit", needs={"ui": "1.0.0"})
        world.add_repo(org, "app")
        runner = Runner(org.clones / "app", tmp_path / "log")
        write(runner.folder, {"requirements/docs.in": "kit\n", "requirements/dev.in": "-r docs.txt\n"})
        for name in ("docs", "dev"):
            runner.run(f"uv pip compile requirements/{name}.in -o requirements/{name}.txt")
        for version in ("1.5.0", "1.6.0"):
            world.release("ui", version)

        Consumer(runner, raises_floors=False).move_to([Release("pypi", "ui", "1.5.0")])

        for name in ("docs", "dev"):
            assert "\nui==1.5.0" in (runner.folder / f"requirements/{name}.txt").read_text()


def test_generated_files_are_made_again_by_their_tool(machine, org, tmp_path):
    with ecosystem(machine, "uv") as world:
        world.release("ui")
        world.add_repo(org, "app", needs={"ui": "1.0.0"})
        runner = Runner(org.clones / "app", tmp_path / "log")
        write(runner.folder, {"requirements/tools.in": "ui>=1,<2\n"})
        runner.run("uv export --no-emit-project -o requirements.txt")
        runner.run("uv pip compile --generate-hashes requirements/tools.in -o requirements/tools.txt")
        for version in ("2.0.0", "2.1.0"):
            world.release("ui", version)

        Consumer(runner, raises_floors=False).move_to([Release("pypi", "ui", "2.0.0")])

        assert (runner.folder / "requirements/tools.in").read_text() == "ui>=2.0.0,<3\n"
        made = {name: (runner.folder / name).read_text() for name in ("requirements.txt", "requirements/tools.txt")}
        assert all("\nui==2.0.0" in text for text in made.values()), made
        assert "--hash=" in made["requirements/tools.txt"]


def test_the_package_manager_that_a_repo_pins_is_fetched(machine, org, tmp_path):
    with ecosystem(machine, "yarn") as world:
        world.publish(npm_tool("yarn@1.22.22", held=True) / "yarn")
        world.release("ui")
        world.add_repo(org, "app", needs={"ui": "1.0.0"})
        world.release("ui", "2.0.0")
        Path(shutil.which("yarn")).unlink()
        consumer = Consumer(Runner(org.clones / "app", tmp_path / "log"), tools=tmp_path / "tools")
        assert consumer.find(consumer.uses("npm", "ui")[0]) == "2.0.0"
        consumer.move_to([Release("npm", "ui", "2.0.0")])
        assert consumer.uses("npm", "ui")[0].row.locked == ("2.0.0",)


def test_a_lockfile_that_cannot_have_the_release_says_why(machine, org, tmp_path):
    with ecosystem(machine, "uv") as world:
        for version in ("1.0.0", "2.0.0"):
            world.release("other", version)
        world.release("ui")
        world.add_repo(org, "kit", needs={"ui": "1.0.0", "other": "1.0.0"})
        world.release("ui", "1.5.0", needs={"other": "2.0.0"})
        consumer = Consumer(Runner(org.clones / "kit", tmp_path / "log"), raises_floors=False)
        with pytest.raises(
            PolyError, match=r"(?s)stays at 1\.0\.0, not ui 1\.5\.0\. The package manager says:.*other>=2"
        ):
            consumer.move_to([Release("pypi", "ui", "1.5.0")])


@pytest.mark.parametrize("tool", ["uv", "go", pytest.param("npm", marks=pytest.mark.exhaustive)])
def test_a_project_that_takes_the_edited_one_from_its_folder_still_installs(tool, machine, org, tmp_path):
    with ecosystem(machine, tool) as world:
        world.release("ui")
        org.add("mono", {f"kit/{name}": text for name, text in world.files("kit", needs={"ui": "1.0.0"}).items()})
        files, top = world.files("app", needs={"kit": "1.0.0"}), org.clones / "mono"
        if tool == "npm":
            files["package.json"] = files["package.json"].replace("^1.0.0", "file:../kit")
        elif tool == "go":
            files["go.mod"] += "replace go.example/kit => ../kit\n"
        else:
            files["pyproject.toml"] += '[tool.uv.sources]\nkit = { path = "../kit" }\n'
        write(top / "app", files)
        for name in ("kit", "app"):
            world.lock(top / name)
        version = "1.1.0" if tool == "go" else "2.0.0"
        world.release("ui", version)

        Consumer(runner := Runner(top, tmp_path / "log")).move_to(
            [Release(world.name, world.package_name("ui"), version)]
        )

        check = {"uv": "uv lock --check", "go": "go build -mod=readonly", "npm": "grep -F ^2.0.0 package-lock.json"}
        assert runner.at(top / "app").status(check[tool]) == 0, runner.log.read_text()


def test_layers_of_compiled_files_are_made_again_from_the_bottom(machine, org, tmp_path):
    with ecosystem(machine, "uv") as world:
        world.release("ui")
        org.add("app", {"requirements/main.in": "ui<2\n", "requirements/dev.in": "-c main.txt\nui<2\n"})
        runner = Runner(org.clones / "app", tmp_path / "log")
        runner.run("cd requirements && uv pip compile main.in -o main.txt && uv pip compile dev.in -o dev.txt")
        world.release("ui", "2.0.0")
        Consumer(runner).move_to([Release("pypi", "ui", "2.0.0")])
        assert {use.row.locked for use in Consumer(runner).uses("pypi", "ui")} == {("2.0.0",)}


def test_a_committed_cache_of_yarns_follows_the_lockfile(machine, org, tmp_path):
    with ecosystem(machine, "berry") as world:
        world.release("ui")
        settings = {".gitignore": ".yarn/*\n!.yarn/cache\n", ".yarnrc.yml": "enableGlobalCache: false\n"}
        org.add("app", world.files("app", needs={"ui": "1.0.0"}) | settings)
        world.lock(app := org.clones / "app")
        git(app, "add", "--all")
        world.release("ui", "2.0.0")
        Consumer(Runner(app, tmp_path / "log")).move_to([Release("npm", "ui", "2.0.0")])
        assert [file.name[:12] for file in app.glob(".yarn/cache/*.zip")] == ["ui-npm-2.0.0"]
        assert "npm:1.0.0" not in (app / ".pnp.cjs").read_text()


@pytest.mark.parametrize("overrides", [{}, pytest.param({"ui": "^1.0.0"}, marks=pytest.mark.exhaustive)])
def test_npm_moves_a_members_dependency_where_it_lies(overrides, machine, org, tmp_path):
    with ecosystem(machine, "npm") as world:
        world.release("ui")
        top = {"package.json": json.dumps({"private": True, "workspaces": ["kit"], "overrides": overrides})}
        org.add("mono", top | {"kit/package.json": world.files("kit", needs={"ui": "1.0.0"})["package.json"]})
        world.lock(mono := org.clones / "mono")
        for version in ("1.5.0", *["1.6.0"] * (not overrides)):
            world.release("ui", version)
        Consumer(Runner(mono, tmp_path / "log"), raises_floors=False).move_to([Release("npm", "ui", "1.5.0")])
        packages = json.loads((mono / "package-lock.json").read_text())["packages"]
        assert (packages["node_modules/ui"]["version"], packages["kit"]["dependencies"]) == ("1.5.0", {"ui": "^1.0.0"})


def test_the_format_and_indentation_of_npms_lockfile_are_kept(machine, org, tmp_path):
    with ecosystem(machine, "npm") as world:
        world.release("ui")
        world.lock_command = "npm install --lockfile-version=1"
        world.add_repo(org, "app", needs={"ui": "1.0.0"})
        lockfile = org.clones / "app/package-lock.json"
        lockfile.write_text(json.dumps(json.loads(lockfile.read_text()), indent=3) + "\n")
        world.release("ui", "2.0.0")
        Consumer(Runner(org.clones / "app", tmp_path / "log")).move_to([Release("npm", "ui", "2.0.0")])
        lock = json.loads(lockfile.read_text())
        assert lockfile.read_text() == json.dumps(lock, indent=3) + "\n"
        assert (lock["lockfileVersion"], lock["dependencies"]["ui"]["version"]) == (1, "2.0.0")


@pytest.mark.parametrize("tool", ["npm", "yarn"])
def test_a_lockfile_keeps_the_public_registry_that_a_mirror_stands_in_for(tool, machine, org, tmp_path):
    with ecosystem(machine, tool) as world:
        for name in ("ui", "new"):
            world.release(name)
        world.add_repo(org, "app", needs={"ui": "1.0.0"})
        runner = Runner(org.clones / "app", tmp_path / "log")
        public = re.search(r'; registry = "(.+?)/"', runner.read("npm config ls --long"))[1]
        mirror, lockfile = world.url.rstrip("/"), next(runner.folder.glob("[py]*lock*"))
        lockfile.write_text(lockfile.read_text().replace(mirror, public))
        world.release("ui", "2.0.0", needs={"new": "1.0.0"})

        Consumer(runner).move_to([Release("npm", "ui", "2.0.0")])

        assert mirror not in lockfile.read_text()
        assert all(f"{public}/{name}/-/" in lockfile.read_text() for name in ("ui", "new"))


@pytest.mark.parametrize("tool", ["uv", "npm", "yarn"])
def test_a_persons_own_mirror_does_not_get_into_the_lockfile(tool, machine, org, tmp_path):
    with ecosystem(machine, tool) as world:
        world.release("ui")
        world.add_repo(org, "app", needs={"ui": "1.0.0"})
        lockfile = next((org.clones / "app").glob("[puy]*lock*"))
        world.url = mirror = world.url.replace("127.0.0.1", "localhost")
        world.release("ui", "2.0.0")
        consumer = Consumer(Runner(lockfile.parent, tmp_path / "log", {"UV_DEFAULT_INDEX": mirror}))
        with pytest.raises(PolyError, match=rf"{lockfile.name} would take ui from .*localhost.*, and no longer from"):
            consumer.move_to([Release(world.name, "ui", "2.0.0")])


@pytest.mark.parametrize("tool", cases())
def test_a_tool_that_cannot_tell_is_an_error_with_its_last_words(tool, machine, org, tmp_path):
    with ecosystem(machine, tool) as world:
        world.release("ui")
        world.add_repo(org, "app", needs={"ui": "1.0.0"})
        through_server = {"GOPROXY": world.url, "GOMODCACHE": str(tmp_path / "modules")}
        consumer = Consumer(Runner(org.clones / "app", tmp_path / "log", through_server))
        [use] = consumer.uses(world.name, world.package_name("ui"))
        if tool == "cargo":
            write(world.registry, {"ui-1.0.0/Cargo.toml": "[damaged"})
        # A registry answers 404 for a private package when the credentials are missing.
        for status in (403, 404) if use.row.locked else (403,):
            world.answer_only(status)
            causes = f"{status}|damaged|not found|not find|[Aa]uth|not fetch|Unable to load"
            with pytest.raises(PolyError, match=rf"(?s)cannot look up .*\n.*({causes})"):
                consumer.find(use, "1.1.0", patient=False)


@pytest.mark.parametrize("tool", cases(*(tool for tool in TOOLS if tool != "poetry" and not tool[-1].isdigit())))
def test_a_package_with_no_release_yet_is_no_error(tool, machine, org, tmp_path):
    with ecosystem(machine, tool) as world:
        world.release("other")
        world.add_repo(org, "app", needs={"other": "1.0.0"})
        org.push("app", world.files("app", needs={"other": "1.0.0", "ui": "1.0.0"}))
        consumer = Consumer(Runner(org.clones / "app", tmp_path / "log"))
        [use] = consumer.uses(world.name, world.package_name("ui"))
        assert (consumer.find(use, "1.0.0"), consumer.find(use)) == (None, None)


def test_maven_asks_the_repositories_of_the_pom(machine, tmp_path):
    for program in ("mvn", "java"):
        machine.install(system_program(program).resolve())
    registry, app = tmp_path / "registry", tmp_path / "app"
    only = f"<repositories><repository><id>central</id><url>{registry.as_uri()}</url></repository></repositories>"
    needs = f"<dependencies>{dependency('acme', 'ui', '<version>0.9</version>')}</dependencies>"
    # Maven finds the home folder without asking the environment.
    write(app, {"pom.xml": pom(only + needs), ".mvn/jvm.config": f"-Duser.home={machine.root}"})
    git(app, "init", "--quiet")
    consumer = Consumer(Runner(app, tmp_path / "log"))
    [use] = consumer.uses("maven", "acme:ui")
    assert consumer.find(use, "1.0.0") is None

    write(registry, {"acme/ui/1.0.0/ui-1.0.0.pom": pom("<modelVersion>4.0.0</modelVersion>", "ui")})
    assert consumer.find(use, "1.0.0") == "1.0.0", consumer.runner.log.read_text()
