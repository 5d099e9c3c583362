"""Faults that have ended in a false green or a wrong blame, each planted in a small organisation of real packages.

Each takes a `Plot`, builds the organisation around it, opens the session and makes the change. It returns the repos
that may be blamed, or None if the change is sound and must land.
"""

import json
import random
import subprocess
from dataclasses import dataclass

from tests.support.org import git, write
from tests.verify.scenes import Scene

FAULTS = {}
PLANTED = "a planted fault"


def fault(*tools):
    def register(plant):
        FAULTS[plant.__name__] = plant, tools
        return plant

    return register


@dataclass
class Plot:
    """`app` uses `lib`. By chance it has other code, another upstream, and changes of no consequence."""

    scene: Scene
    chance: random.Random

    def __post_init__(self):
        self.kit, self.is_node = self.scene.kit, self.scene.kit.name == "npm"
        self.own, self.has_bystander = self.chance.randrange(100, 900), self.chance.random() < 0.5
        self.needs = {"lib": "1.0.0"} | ({"side": "1.0.0"} if self.has_bystander else {})
        self.total = self.own + len(self.needs)
        self.app = {"number": self.own, "needs": self.needs, "tests": {"total": self.total}}

    def build(self, *, lib=None, app=None, then=lambda: None):
        """`lib` and `app` are files for their default branches."""
        for name in self.needs:
            self.scene.add(name)
        self.scene.add("app", **self.app)
        for name, files in {"lib": lib, "app": app}.items():
            if files:
                self.scene.push(name, files)
        then()
        self.scene.open()
        if self.has_bystander:
            self.scene.edit("side", version="1.0.1")
        if self.chance.random() < 0.5:
            self.scene.edit("app", {"README.md": "Of no consequence\n"})

    def manifest(self, name, version="1.0.0", **more):
        spec = self.app if name == "app" else {}
        own = json.loads(self.kit.files(name, version, **spec)["package.json"])
        return {"package.json": json.dumps(own | more, indent=2)}

    def checking(self, expression):
        """Files that give `app` one more test."""
        if self.is_node:
            return {
                "test.js": f"{self.kit.files('app', **self.app)['test.js']}test('more', () => assert({expression}))\n"
            }
        case = f"    def test_more(self):\n        assert {expression}\n"
        return {"tests/test_more.py": f"import os, tempfile, unittest\nclass More(unittest.TestCase):\n{case}"}


@fault("uv", "npm")
def none(plot):
    plot.build()
    plot.scene.edit("lib", version="1.1.0")


@fault("uv", "npm")
def an_unannounced_break(plot):
    plot.build()
    plot.scene.edit("lib", version="1.1.0", number=2)
    return {"lib"}


@fault("npm", "uv")
def a_hotfix_that_lacks_the_change(plot):
    """`lib` keeps its version, as under a release tool, and another is published from an older commit."""
    plot.build()
    source = "index.js" if plot.is_node else "lib/__init__.py"
    more = "module.exports.more = 1\n" if plot.is_node else "more = 1\n"
    plot.scene.edit("lib", {source: plot.kit.files("lib")[source] + more})
    plot.scene.edit("app", plot.checking("require('lib').more" if plot.is_node else "__import__('lib').more"))
    plot.hotfix = lambda: plot.kit.release("lib", "1.0.1")
    return set()


@fault("npm", "uv")
def code_in_another_language(plot):
    name = plot.chance.choice(["lib/server.ex", "src/Main.java", "jobs/run.rb", "core/main.zig"])
    plot.build(app={name: "fine\n"})
    plot.scene.edit("app", {name: PLANTED})
    return set()


@fault("npm")
def a_build_that_fails_while_the_tests_pass(plot):
    check = "node -e \"if (!require('fs').readFileSync('node_modules/lib/index.d.ts', 'utf8').includes('Total')) throw Error('TS2305')\""  # noqa: E501
    script = plot.chance.choice(["build", "typecheck"])
    shipping = {"files": ["index.js", "index.d.ts"]}

    def release():
        plot.kit.publish(plot.scene.org.clones / "lib")
        (plot.scene.org.clones / "app/package-lock.json").unlink()
        subprocess.run(["rm", "-r", plot.scene.org.clones / "app/node_modules"], check=True)
        plot.kit.lock(plot.scene.org.clones / "app")
        plot.scene.org.push("app", {})

    lib = plot.manifest("lib", "1.0.1", **shipping) | {"index.d.ts": "export type Total = number\n"}
    plot.build(lib=lib, app=plot.manifest("app", scripts={"test": "node test.js", script: check}), then=release)
    plot.scene.edit("lib", plot.manifest("lib", "1.1.0", **shipping) | {"index.d.ts": "export type Sum = number\n"})
    return {"lib"}


@fault("uv", "npm")
def a_module_that_the_package_leaves_out(plot):
    plot.build()
    plot.scene.edit("lib", version="1.1.0")
    if plot.is_node:
        plot.scene.edit(
            "lib", {"index.js": "module.exports = require('./more')\n", "more.js": "module.exports = () => 1\n"}
        )
    else:
        plot.scene.edit(
            "lib", {"lib/__init__.py": "from lib_more import total\n", "lib_more.py": "total = lambda: 1\n"}
        )
    return {"lib"}


@fault("uv", "npm")
def an_edit_in_a_submodule(plot):
    org = plot.scene.org
    git(plot.kit.machine.root, "config", "--global", "protocol.file.allow", "always")

    def add_submodule():
        git(org.clones / "app", "submodule", "add", "--quiet", org.add("data", {"value": "1"}), "data")
        org.push("app", {})

    read = "require('fs').readFileSync('data/value', 'utf8')" if plot.is_node else "open('data/value').read()"
    plot.build(app=plot.checking(f"{read} == '1'"), then=add_submodule)
    git(plot.scene.path("app"), "submodule", "update", "--init", "--quiet")
    assert plot.scene.judge("app").verdict == "pass"
    plot.scene.edit("app", {"data/value": "2", "README.md": "With the new value\n"})
    return {"app"}


@fault("uv", "npm")
def a_variable_that_changed_since_the_last_run(plot):
    plot.build()
    plot.scene.edit("app", plot.checking("!process.env.MODE" if plot.is_node else "not os.environ.get('MODE')"))
    assert plot.scene.judge("app").verdict == "pass"
    plot.variables = {"MODE": "strict"}
    return {"app"}


@fault("npm")
def nothing_in_a_monorepo_that_builds_from_its_root(plot):
    scene, lib = plot.scene, plot.kit.files("lib")
    member = plot.manifest("lib", main="dist/index.js", files=["dist"], scripts={"test": "node test.js"})
    member |= {"source.js": lib["index.js"], "test.js": lib["test.js"]}
    root = {"private": True, "workspaces": ["packages/*"]}
    root["scripts"] = {"build": "mkdir -p packages/lib/dist && cp packages/lib/source.js packages/lib/dist/index.js"}
    files = {f"packages/lib/{name}": text for name, text in member.items()}
    scene.org.add("lib", files | {"package.json": json.dumps(root), ".gitignore": "dist\nnode_modules\n"})
    plot.kit.release("lib")
    scene.add("app", number=plot.own, needs={"lib": "1.0.0"}, tests={"total": plot.own + 1})
    scene.open("lib", "app")
    scene.configure("lib", released_by="merge")
    scene.edit("lib", {"packages/lib/source.js": f"// A comment\n{lib['index.js']}"})


@fault("uv")
def a_migration_of_a_database_in_the_temporary_folder(plot):
    database = "tempfile.gettempdir() + '/migrated'"
    plot.build(app=plot.checking(f"not os.path.exists({database})"))
    plot.scene.edit(
        "app", {"tests/test_a_migration.py": f"import tempfile, unittest\nunittest.TestCase\nopen({database}, 'w')\n"}
    )
    return {"app"}


@fault("npm", "uv")
def a_broken_consumer_in_apps_docs(plot):
    scene = plot.scene
    scene.add("lib")
    files = plot.kit.files("app", number=plot.own, needs={"lib": "1.0.0"}, tests={"total": plot.own + 1})
    scene.org.add("app", {f"apps/docs/{name}": text for name, text in files.items()})
    scene.open("lib", "app")
    scene.edit("lib", version="1.1.0", number=2)
    return {"lib"}


@fault("uv")
def a_suite_whose_only_test_skips_itself(plot):
    skipping = "import unittest\nclass A(unittest.TestCase):\n    def test_it(self):\n        self.skipTest('no db')\n"
    plot.build(app={"tests/test_total.py": skipping})
    plot.scene.edit("app", {"app/__init__.py": f"def total():\n    raise Exception('{PLANTED}')\n"})
    return set()


@fault("npm", "uv")
def a_dependency_that_is_missing_from_the_lockfile(plot):
    """Its tests pass in an install that mends the lockfile as it goes. A clone that installs from it fails."""
    plot.kit.release("extra", number=0)
    plot.build()
    name = "package.json" if plot.is_node else "pyproject.toml"
    write(plot.scene.path("app"), {name: plot.kit.files("app", needs=plot.needs | {"extra": "1.0.0"})[name]})
    plot.scene.undo(*plot.needs)
    return set()
