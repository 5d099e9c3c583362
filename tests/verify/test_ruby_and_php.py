"""Verdicts with the real Bundler and Composer."""

import json

import pytest

from polyharness.ecosystems.results import read_output
from polyharness.ecosystems.ruby.steps import steps_in
from polyharness.ecosystems.tally import Tally
from tests.support.org import write
from tests.verify.scenes import summary, with_heavy_tools


@with_heavy_tools("bundler", "composer")
def test_a_major_step_reaches_through_a_release_and_an_upstream_may_gain_a_dependency(scene):
    scene.add("lib")
    scene.kit.release("mid", number=10, needs={"lib": "1.0.0"})
    scene.kit.release("more", number=1)
    scene.add("app", number=100, needs={"mid": "1.0.0", "lib": "1.0.0"}, tests={"total": 112})
    scene.open()
    scene.edit("lib", number=0, needs={"more": "1.0.0"})
    assert scene.judge("app").verdict == "pass"

    scene.edit("lib", number=2, version="2.0.0")
    found = scene.judge("app")
    assert (*summary(found), found.new_failures) == (
        "needs_adapting",
        ["app"],
        False,
        [scene.kit.test_id("app", "total")],
    )


@with_heavy_tools("composer")
def test_composer_install_puts_the_release_back_and_is_caught(pair):
    pair.open()
    pair.edit("lib", number=2)
    pair.configure("app", test="composer install && phpunit")
    found = pair.judge("app")
    assert (found.verdict, "vendor has 1.0.0" in found.reason) == ("untested", True)


@with_heavy_tools("composer")
def test_what_is_kept_out_of_a_composer_release_is_not_linked(pair):
    pair.open()
    pair.edit("lib", {".gitattributes": "/src export-ignore\n"})
    assert "its package lacks src/total.php" in pair.judge("app").reason


@with_heavy_tools("bundler")
def test_ruby_without_bundler_loads_the_release_and_is_caught(pair, machine):
    installed = machine.root / "gems"
    pair.kit._run(f"gem install --local --install-dir {installed} {pair.kit.registry}/gems/lib-1.0.0.gem", machine.root)
    pair.open()
    pair.edit("lib", number=2)
    pair.configure("app", test=f"GEM_HOME={installed} ruby -Ilib test/total_test.rb")
    found = pair.judge("app")
    assert (found.verdict, f"loaded it from {installed}" in found.reason) == ("untested", True)


@with_heavy_tools("bundler")
def test_a_file_that_the_gemspec_leaves_out_breaks_its_consumers(pair):
    pair.open()
    pair.edit("lib", {"lib/lib.rb": 'require "lib/total"\n', "lib/lib/total.rb": "def total_of_lib = 1\n"})
    assert summary(pair.judge("app")) == ("upstream_break", ["lib"], False)


def add_without_lockfile(scene, name, files):
    scene.org.add(name, files)
    scene.specs[name] = {}


@with_heavy_tools("bundler")
def test_a_gem_without_a_lockfile_is_linked_out_of_its_range_from_gems_rb_and_with_its_own_json(scene):
    scene.add("lib")
    scene.kit.release("json", version="9.0.0")
    files = scene.kit.files("app", number=100, needs={"lib": "1.0.0"}, tests={"total": 102})
    add_without_lockfile(scene, "app", {"gems.rb": files.pop("Gemfile") + 'gem "json"\n'} | files)
    scene.open()
    scene.edit("lib", number=2, version="2.0.0")
    found = scene.judge("app")
    assert found.verdict == "pass", found.reason


@with_heavy_tools("bundler")
def test_an_upstreams_extension_is_built(pair):
    pair.open()
    gemspec = pair.kit.files("lib")["lib.gemspec"].replace("end\n", '  s.extensions = ["ext/extconf.rb"]\nend\n')
    recipe = r"all clean:\ninstall:\n\techo 'def total_of_lib = 1' > $(sitearchdir)/made.rb\n"
    files = {"lib.gemspec": gemspec, "ext/extconf.rb": f'File.write("Makefile", "{recipe}")'}
    pair.edit("lib", files | {"lib/lib.rb": 'require "made"\n'})
    found = pair.judge("app")
    assert found.verdict == "pass", found.reason


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"spec/a_spec.rb": "", "Gemfile": 'gem "rspec-rails"'}, "rspec"),
        ({"spec/a_spec.rb": "", "Gemfile": "# not rspec", "Rakefile": 'task "spec" do\nend'}, "rake spec"),
        ({"spec/a_spec.rb": ""}, """ruby -Ilib -Itest -Ispec -e 'Dir["{spec/**/*_spec.rb}"]"""),
        ({"test/spec_a.rb": "", "Rakefile": 'Rake::TestTask.new("test:some")\ntask test: "test:some"'}, "rake test"),
        ({"test/a_test.rb": "", "Rakefile": 'Rake::TestTask.new(:unit)\ntask "test:docs"'}, "rake unit"),
        ({"test/a_test.rb": "", "Rakefile": "Minitest::TestTask.create # all of them"}, "rake test"),
    ],
)
def test_a_ruby_project_is_tested_by_the_framework_and_the_task_that_it_has(tmp_path, files, command):
    write(tmp_path, files)
    [step] = steps_in(tmp_path)
    assert step.command.partition(".each")[0] == f"bundle exec {command}"


def with_settings(files, **settings):
    return files | {"composer.json": json.dumps(json.loads(files["composer.json"]) | settings)}


@with_heavy_tools("composer")
def test_a_library_that_its_own_tools_need_is_installed_and_linked_in_a_vendor_folder_of_its_choice(scene):
    scene.add("lib")
    scene.kit.release("tool", needs={"app": "1.2.0", "lib": "1.0.0"})
    files = scene.kit.files("app", number=100, needs={"lib": "1.0.0"}, tests={"total": 102})
    settings = {"require-dev": {"acme/tool": "*"}, "extra": {"branch-alias": {"dev-main": "1.2.x-dev"}}}
    files = with_settings(files, **settings, version=None, config={"vendor-dir": "deps", "lock": False})
    files["composer.json"] = files["composer.json"].replace('"version": null, ', "")
    files["phpunit.xml"] = files["phpunit.xml"].replace("vendor", "deps")
    add_without_lockfile(scene, "app", files | {".gitignore": "/deps/\n"})
    scene.open()
    scene.edit("lib", number=2, version="2.0.0")
    found = scene.judge("app")
    assert found.verdict == "pass", found.reason


@with_heavy_tools("composer")
def test_a_locked_project_runs_its_scripts_for_an_install_and_keeps_its_record_of_recipes(pair, tmp_path):
    seen = tmp_path / "seen"
    scripts = {"post-update-cmd": "false", "post-install-cmd": f"echo $SYMFONY_LOCKFILE > {seen}"}
    pair.push("app", with_settings(pair.kit.files("app", **pair.specs["app"]), scripts=scripts))
    pair.open()
    pair.edit("lib", {"README": "More"})
    assert (pair.judge("app").verdict, seen.read_text()) == ("pass", "symfony.lock\n")


RSPEC = """
4 examples, 1 failure, 1 pending

Failed examples:

rspec ./spec/cart_spec.rb:12 # Cart#total adds the tax
"""
TEST_UNIT = """
Failure: test_total(CartTest)
3 tests, 3 assertions, 1 failures, 0 errors, 0 pendings, 1 omissions, 0 notifications
"""
PHPUNIT = """
There was 1 failure:

1) Shop\\CartTest::testTotal with data set #2 (1, 2)
Failed asserting that 2 is identical to 3.

--

There was 1 risky test:

1) Shop\\CartTest::testNothing

FAILURES!
Tests: 5, Assertions: 4, Failures: 1, Skipped: 1, Risky: 1.
"""
PEST = """
   FAILED  Tests\\Unit\\CartTest > it adds the tax        ErrorException

  Tests:    1 failed, 1 skipped, 2 passed (3 assertions)
"""


@pytest.mark.parametrize(
    ("output", "failure", "passes"),
    [
        (RSPEC, "spec/cart_spec.rb > Cart#total adds the tax", 2),
        (TEST_UNIT, "CartTest#test_total", 1),
        (PHPUNIT, "Shop\\CartTest::testTotal with data set #2", 3),
        (PEST, "Tests\\Unit\\CartTest > it adds the tax", 2),
    ],
    ids=["rspec", "test-unit", "phpunit", "pest"],
)
def test_their_runners_name_what_failed(output, failure, passes):
    assert read_output(output) == Tally(frozenset([failure]), passes, 1)
