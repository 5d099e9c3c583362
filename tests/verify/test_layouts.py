"""Monorepos, workspaces and older ways of packaging, on both sides of a link."""

import pytest

from tests.support.org import write
from tests.verify.scenes import summary

pytestmark = pytest.mark.slow

APP = {"number": 100, "needs": {"lib": "1.0.0"}, "tests": {"total": 101}}
WORKSPACES = {
    "uv": {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["packages/*"]\n'},
    "npm": {"package.json": '{"private": true, "workspaces": ["packages/*"]}'},
    "pnpm": {"package.json": '{"private": true}', "pnpm-workspace.yaml": "packages:\n  - packages/*\n"},
    "yarn": {"package.json": '{"private": true, "workspaces": ["packages/*"]}'},
    "berry": {"package.json": '{"workspaces": ["packages/*"]}', ".yarnrc.yml": "enableColors: false\n"},
    "bun": {"package.json": '{"private": true, "workspaces": ["packages/*"]}'},
    "cargo": {"Cargo.toml": '[workspace]\nresolver = "2"\nmembers = ["packages/*"]\n'},
    "go": {"go.work": "go 1.21\n"},
}


def inside(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def monorepo(kit, **packages):
    files = dict(WORKSPACES[kit.tool])
    for name, spec in packages.items():
        files |= inside(f"packages/{name}", kit.files(name, **spec))
        if "go.work" in files:
            files["go.work"] += f"use ./packages/{name}\n"
    return files


@pytest.mark.contract
@pytest.mark.parametrize("scene", WORKSPACES, indirect=True)
def test_a_package_of_one_workspace_is_linked_into_another(scene):
    scene.org.add("libs", monorepo(scene.kit, lib={}, extra={}))
    is_node = scene.kit.name == "npm"
    # A member that fails already must not hide the ones after it.
    scene.org.add("apps", monorepo(scene.kit, app=APP, aged={"tests": {"old": 0}} if is_node else {}))
    if is_node:
        scene.kit.release("lib")
        for name in ("libs", "apps"):
            scene.kit.lock(scene.org.clones / name)
            scene.org.push(name, {".gitignore": "node_modules\n.yarn\n.pnp.*\n"})
    scene.open("libs", "apps")
    scene.edit("libs", inside("packages/lib", scene.kit.files("lib", number=2)))
    if scene.kit.tool == "uv":
        scene.configure("apps", test="cd packages/app && python -m unittest")

    found = scene.judge("apps")

    assert summary(found) == ("upstream_break", ["libs"], False), found.experiments[0].log.read_text()


@pytest.mark.parametrize("scene", ["go"], indirect=True)
def test_a_command_at_the_root_of_a_go_workspace_sees_the_links(scene, machine):
    scene.add("lib")
    scene.org.add("apps", monorepo(scene.kit, app=APP | {"tests": {"total": 102}}, other={}))
    scene.open("lib", "apps")
    scene.edit("lib", number=2)

    machine.poly("setup", cwd=scene.path("apps"))

    machine.poly("exec", "--repo", "apps", "--", "go test ./packages/app", cwd=scene.path("apps"))


@pytest.mark.parametrize("scene", ["pnpm"], indirect=True)
def test_what_only_the_docs_site_uses_is_not_an_upstream(scene):
    scene.add("plugin")
    scene.add("lib")
    write(scene.org.clones / "lib/docs", scene.kit.files("site", needs={"plugin": "1.0.0"}))
    scene.kit.lock(scene.org.clones / "lib/docs")
    scene.org.push("lib", {})
    scene.open()

    found = scene.judge("lib")

    assert (found.verdict, found.upstreams) == ("pass", [])


def test_an_app_that_is_named_docs_is_a_project(scene):
    scene.add("lib")
    scene.org.add("apps", inside("apps/docs", scene.kit.files("app", **APP)))
    scene.open("lib", "apps")
    scene.edit("lib", number=2)

    assert summary(scene.judge("apps")) == ("upstream_break", ["lib"], False)


def test_each_project_of_a_monorepo_has_its_own_environment_and_settings(scene):
    kit = scene.kit
    scene.add("lib")
    samples = inside("examples/broken", kit.files("broken", tests={"total": 0}))
    samples |= {
        "pyproject.toml": "[tool.ruff]\n",
        "test_root.py": "def test_root(): pass\n",
        "pytest.ini": "[pytest]\nnorecursedirs = examples .*\n",
    }
    scene.org.add("apps", inside("app", kit.files("app", **APP)) | inside("other", kit.files("other")) | samples)
    scene.open("lib", "apps")
    scene.edit("lib", number=2)
    scene.configure("apps", projects={"other": {"test": "! python -c 'import lib' && test $A", "env": {"A": "1"}}})

    found = scene.judge("apps")

    assert summary(found) == ("upstream_break", ["lib"], False)
    assert found.experiments[-1].passed
    assert found.new_failures == [f"app (pypi) {kit.test_id('app', 'total')}"]


@pytest.mark.parametrize("scene", ["go"], indirect=True)
def test_a_vendored_go_module_with_another_inside_it(pair):
    app = pair.org.clones / "app"
    pair.kit.lock_command = "go mod vendor"
    pair.kit.lock(app)
    write(app, inside("tool", pair.kit.files("tool")))
    pair.org.push("app", {})
    pair.open()
    assert pair.judge("app").verdict == "pass"

    pair.edit("lib", number=2)
    assert summary(pair.judge("app")) == ("upstream_break", ["lib"], False)


def test_a_setup_py_upstream_and_a_consumer_with_only_requirements_files(scene):
    kit = scene.kit
    kit.release("lib")
    kit.release("extra")
    setup = (
        "from setuptools import setup\nsetup(name='lib', version='1.0.0', packages=['lib'], package_dir={'': 'src'})\n"
    )
    scene.org.add("lib", {"setup.py": setup, "src/lib/__init__.py": kit.files("lib")["lib/__init__.py"]})
    files = kit.files("app", number=100, needs={"lib": "1", "extra": "1"}, tests={"total": 102})
    del files["pyproject.toml"]
    scene.org.add("app", files | {"requirements.txt": "-r base.txt\nextra  # a comment\n", "base.txt": "lib==9.9\n"})
    scene.open("lib", "app")
    scene.edit("lib", {"src/lib/__init__.py": "def total():\n    return 2\n"})

    assert summary(scene.judge("app")) == ("upstream_break", ["lib"], False)


def test_a_version_kept_in_a_module_announces_a_break_and_reaches_the_metadata(scene, monkeypatch):
    def lib(version, number):
        return {"src/lib/__init__.py": f'__version__ = "{version}"\ndef total():\n    return {number}\n'}

    manifest = (
        '[project]\nname = "lib"\ndescription = "A toy"\ndynamic = ["version"]\n'
        '[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"\n'
    )
    scene.org.add("lib", {"pyproject.toml": manifest} | lib("1.0.0", 1))
    scene.add("app", released=False, number=100, needs={"lib": "1.0.0"}, tests={"total": 101})
    check = "import lib, importlib.metadata as m; assert m.version('lib') == lib.__version__"
    scene.configure("app", test=f'python -c "{check}" && python -m unittest')
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_FIND_LINKS", str(next(scene.kit.registry.glob("flit-core/*")).resolve().parent))
    scene.open("lib", "app")
    scene.edit("lib", lib("2.0.0", 2))
    assert summary(scene.judge("app")) == ("needs_adapting", ["app"], False)


@pytest.mark.parametrize("scene", ["uv"], indirect=True)
def test_a_package_with_no_code_of_its_own_is_linked_and_its_script_may_start_a_dependency(scene):
    def bundle(script):
        return {
            "pyproject.toml": '[project]\nname = "bundle"\nversion = "1.0.0"\ndependencies = ["lib"]\n'
            f'scripts = {{total = "{script}:total"}}\n[tool.setuptools]\npackages = []\n'
            '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n',
            "chores.py": "",
        }

    scene.add("lib")
    scene.org.add("bundle", bundle("lib"))
    files = scene.kit.files("app", **APP)
    scene.org.add("app", files | {"pyproject.toml": files["pyproject.toml"].replace('["lib', '["bundle", "lib')})
    scene.open("lib", "bundle", "app")
    scene.edit("bundle", {"chores.py": "# changed\n"})
    assert scene.judge("app").verdict == "pass"

    scene.edit("bundle", bundle("gone"))
    assert scene.judge("app").verdict == "untested"


@pytest.mark.parametrize("scene", ["uv"], indirect=True)
def test_a_workspace_root_may_pin_a_member_at_a_version_that_nobody_has(scene):
    files = scene.kit.files("app", **APP | {"needs": {"lib": "7.0.0"}})
    files["pyproject.toml"] += '[tool.uv]\nworkspace = {members = ["libs/*"]}\nsources = {lib = {workspace = true}}\n'
    scene.org.add("app", files | inside("libs/lib", scene.kit.files("lib")))
    scene.open("app")

    assert scene.judge("app").verdict == "pass"
