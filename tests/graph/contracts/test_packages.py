import pytest

from tests.graph.contracts.changes import change, contracts, unknown, uses
from tests.support.org import pyproject


def python(before, after, consumer):
    repos = {
        "lib": {"pyproject.toml": pyproject("the-lib"), **before},
        "app": {"pyproject.toml": pyproject("app", needs=["the-lib"]), "app.py": consumer},
    }
    return change(repos, lib=after)


def script(before, after, consumer, manifest=None, name="app.tsx"):
    repos = {
        "ui": {"package.json": {"name": "ui", "main": "dist/index.js", **(manifest or {})}, **before},
        "app": {"package.json": {"name": "app", "dependencies": {"ui": "^1"}}, name: consumer},
    }
    return change(repos, ui=after)


URLS = {"src/kit/__init__.py": "", "src/kit/urls.py": "import os\ndef quote(): ...\ndef join(): ...\n"}


@pytest.mark.parametrize(
    ("consumer", "lines"),
    [
        ("from kit.urls import (\n  join,\n  quote as q,\n)\nq()\njoin()", ["app.py:3", "app.py:5"]),
        ("import kit.urls\nkit.urls.quote()\nkit.urls.join()", ["app.py:2"]),
        ("from kit import urls as u\nu.quote()", ["app.py:2"]),
        ("from kit.urls import *\nquote()", ["app.py:2?"]),
        ("try:\n  from kit.urls import quote\nexcept ImportError:\n  from urllib.parse import quote", ["app.py:2?"]),
        ("try:\n  from kit import urls\nexcept ImportError:\n  urls = None\nurls.quote()", ["app.py:5"]),
        ("import kit\nfrom urllib.parse import quote\nquote()\n# kit.urls.quote\nthing.quote()", []),
    ],
)
def test_a_lost_name_is_followed_through_imports(consumer, lines):
    found = python(URLS, {"src/kit/urls.py": "def join(): ...\n"}, consumer)
    assert uses(found) == {"kit.urls.quote is gone": lines}


@pytest.mark.parametrize(
    "line", ["from markupsafe import Markup as Markup", "from .text import Markup", "from .text import *"]
)
def test_a_lost_re_export_counts(line):
    found = python(
        {"kit/__init__.py": line, "kit/text.py": "class Markup: ..."}, {"kit/__init__.py": ""}, "from kit import Markup"
    )
    assert uses(found) == {"kit.Markup is gone": ["app.py:1"]}


def test_a_name_that_leaves_all_is_lost_to_whoever_imports_star():
    files = {"kit/__init__.py": "from .a import *", "kit/a.py": "__all__ = ['x', 'y']\nx = y = 1"}
    assert uses(python(files, {"kit/a.py": "__all__ = ['x']\nx = y = 1"}, "from kit import y")) == {
        "kit.y is gone": ["app.py:1"]
    }


def test_a_lost_module_and_a_private_name_that_is_imported_count():
    assert uses(python(URLS, {"src/kit/urls.py": None}, "import kit.urls")) == {"kit.urls is gone": ["app.py:1"]}
    files = {"kit.py": "_used = _unused = 1"}
    assert uses(python(files, {"kit.py": ""}, "from kit import _used")) == {"kit._used is gone": ["app.py:1"]}


@pytest.mark.parametrize(
    "after",
    [
        {"kit/__init__.py": "from .sansio.app import App", "kit/sansio/app.py": "class App: ..."},
        {"kit/__init__.py": "from .sansio.app import *", "kit/sansio/app.py": "class App: ..."},
        {"kit/__init__.py": "class App:\n  def __getattr__(self, name): return 1"},
        {"kit/__init__.py": "App, Other = make()"},
        {"kit/__init__.py": "def __getattr__(name):\n  if name == 'App':\n    return 1\n  raise AttributeError(name)"},
        {"kit/__init__.py": None, "src/kit/__init__.py": "class App: ..."},
    ],
)
def test_what_is_only_rearranged_and_the_members_of_classes_are_no_loss(after):
    before = {"kit/__init__.py": "class App(dict):\n  def route(self): ..."}
    found = python(before, after, "from kit import App\nApp().pop()\nApp.route")
    assert (uses(found), unknown(found)) == ({}, "")


@pytest.mark.parametrize(
    ("after", "line"),
    [
        ("def __getattr__(name):\n  if name == '__version__':\n    return 1\n  raise AttributeError(name)", "app.py:1"),
        ("def __getattr__(name):\n  return load(name)", "app.py:1?"),
        ("from elsewhere import *", "app.py:1?"),
        ("def broken(:", "app.py:1?"),
        ("if TYPE_CHECKING:\n  from .a import App", "app.py:1"),
    ],
)
def test_a_module_that_may_serve_any_name_is_unknown(after, line):
    found = python(
        {"kit/__init__.py": "App = 1"},
        {"kit/__init__.py": f"from typing import TYPE_CHECKING\n{after}"},
        "from kit import App",
    )
    assert uses(found) == {"kit.App is gone": [line]}
    assert ("not all names of kit are known" in unknown(found)) == line.endswith("?")


def test_the_package_is_never_imported(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    assert uses(python({"kit.py": code + "x = 1"}, {"kit.py": code}, "")) == {"kit.x is gone": []}
    assert not (tmp_path / "ran").exists()


def test_only_repos_that_depend_on_the_package_are_searched_and_an_unreadable_file_is_named():
    needing = {"pyproject.toml": pyproject("app", needs=["kit"])}
    others = {
        "user": needing | {"tests/unit/test_a.py": "from kit import x", "old.py": "import kit\nprint 1"},
        "namesake": needing | {"kit.py": "x = 1", "a.py": "from kit import x"},
        "stranger": {"a.py": "from kit import x"},
    }
    lib = {"pyproject.toml": pyproject("kit"), "kit.py": "x = 1"}
    impact = contracts({"kit": lib}, {"kit": {"kit.py": ""}}, others).impact()
    assert [(use.repo, use.file) for use in impact.repos[0].losses[0].uses] == [("user", "tests/unit/test_a.py")]
    assert [(one.repo, one.path) for one in impact.unsearched] == [("user", "old.py")]


def test_the_names_of_other_ecosystems_are_said_to_be_unknown():
    found = change({"lib": {"go.mod": "module lib.example/lib", "a.go": "package a"}}, lib={"a.go": "package b"})
    assert (found.compared, unknown(found)) == ([], "the names of go packages are not compared")


BUTTONS = {"src/index.ts": "export * from './button.js'", "src/button.tsx": "export const Button = 1, Link = 2"}


@pytest.mark.parametrize(
    ("consumer", "lines"),
    [
        ("import {\n Link,\n Button as B } from 'ui'\nconst a = <B/>", [3, 4]),
        ("import * as ui from 'ui'\nui.Link\nui.Button", [3]),
        ("const { Button } = require('ui')\nButton()", [1, 2]),
        ("const ui = require('ui')\nui.Button()", [2]),
        ("require('ui').Button", [1]),
        ("const { Button } = await import('ui')", [1]),
        ("export { Button as default } from 'ui'", [1]),
        ("import { Button } from 'ui/dist/button'", [1]),
        ("import { Button } from 'ui-other'\nimport { Link } from 'ui'", []),
    ],
)
def test_a_lost_export_is_followed_through_each_kind_of_import(consumer, lines):
    found = script(BUTTONS, {"src/button.tsx": "export const Link = 2"}, consumer)
    assert "Button from ui is gone" in uses(found)
    assert [line for its in uses(found).values() for line in its] == [f"app.tsx:{line}" for line in lines]


def test_each_line_that_uses_a_lost_default_export_counts():
    found = script({"src/index.ts": "export default 1"}, {"src/index.ts": "export {}"}, "import make from 'ui'\nmake()")
    assert uses(found) == {"default from ui is gone": ["app.tsx:1", "app.tsx:2"]}


def test_a_component_file_is_searched():
    consumer = "<template><Button/></template>\n<script setup>\nimport { Button } from 'ui'\n</script>"
    found = script(BUTTONS, {"src/button.tsx": "export const Link = 2"}, consumer, name="App.vue")
    assert uses(found) == {"Button from ui is gone": ["App.vue:3"]}


def test_export_star_is_followed_into_a_sibling_package_whose_entry_has_moved():
    before = {
        "index.js": "module.exports = require('./cjs/ui.js')",
        "modules/index.js": "export * from 'core'",
        "core/package.json": {"name": "core", "main": "cjs/core.js"},
        "core/modules/index.js": "export { Switch, Route } from './all'",
    }
    after = dict.fromkeys(["index.js", "modules/index.js", "core/modules/index.js"])
    after |= {"index.tsx": "export * from 'core'", "core/index.tsx": "export function Route() {}"}
    found = script(before, after, "import { Switch, Route } from 'ui'", {"main": "index.js"})
    assert uses(found)["Switch from ui is gone"] == ["app.tsx:1"]
    assert not any("Route" in loss for loss in uses(found))


@pytest.mark.parametrize(
    "source",
    [
        "export default 1; export function a() {}",
        "export default 1; export type a = 1",
        "export default 1; export const { a } = b",
        "export default 1; export * as a from './b'",
        "export default 1; export { b as a }",
        "export default 1; export declare const a: number",
    ],
)
def test_each_form_of_export_is_read(source):
    found = script({"src/index.ts": source}, {"src/index.ts": "export {}"}, "import ui, { a } from 'ui'")
    assert uses(found) == {"default from ui is gone": ["app.tsx:1"], "a from ui is gone": ["app.tsx:1"]}


@pytest.mark.parametrize(
    ("after", "lines"),
    [
        ("module.exports = { b }", ["app.tsx:1"]),
        ("exports.b = 1", ["app.tsx:1"]),
        ("module.exports = make()", ["app.tsx:1?"]),
        ("export * from 'elsewhere'", ["app.tsx:1?"]),
    ],
)
def test_commonjs_is_read_and_what_is_computed_is_in_doubt(after, lines):
    found = script(
        {"index.js": "module.exports = { a, b() {} }"}, {"index.js": after}, "require('ui').a", {"main": "index.js"}
    )
    assert uses(found)["a from ui is gone"] == lines


def test_an_entry_that_leaves_the_exports_map_is_lost():
    entries = {".": "./dist/index.js", "./button": {"import": "./dist/button.mjs"}, "./theme": "./theme.css"}
    after = {"package.json": {"name": "ui", "exports": "./dist/index.js"}}
    found = script(BUTTONS, after, "import 'ui/button'", {"exports": entries})
    assert uses(found) == {"ui/button is gone": ["app.tsx:1"]}


def test_a_package_whose_source_is_not_found_is_unknown():
    found = script({"code/all.js": "export const a = 1"}, {"code/all.js": ""}, "import { a } from 'ui'")
    assert found.compared == []
    assert "the source of its entry point was not found" in unknown(found)


def test_a_star_import_is_followed_into_another_package_of_the_repo():
    cli = {"cli/pyproject.toml": pyproject("the-cli"), "cli/tool/__init__.py": "from kit import *\nrun = 1"}
    before = cli | {"kit/__init__.py": "from tool import *\nApp = 1"}
    found = python(before, {"kit/__init__.py": "from tool import *"}, "from kit import App\nfrom kit import run")
    assert (uses(found)["kit.App is gone"], unknown(found)) == (["app.py:1"], "")
