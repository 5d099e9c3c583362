"""Each case is a file, its text, and what a fix makes of it."""

import pytest

from polyharness.delivery.holds.weakening import weakenings
from polyharness.git import Git
from tests.support.org import git, write

PY = "def test_adds():\n    assert add(1, 1) == 2\n\ndef test_carries():\n    assert add(9, 1) == 10\n"
JS = "describe('ui', () => {\n  it('draws', () => {\n    expect(old()).toBe(1);\n  });\n});\n"
GO = 'package ui\n\nfunc TestDraws(t *testing.T) {\n\tif old() != 1 {\n\t\tt.Fatal("no")\n\t}\n}\n'
RUST = "fn draw() { old() }\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn draws() { assert!(draw()); }\n}\n"
JAVA = "class UiTest {\n  @Test void draws() {\n    assertEquals(1, old());\n  }\n}\n"
CSHARP = "class Ui {\n  [Fact]\n  public void Draws() {\n    Assert.Equal(1, old());\n  }\n}\n"
RUBY = "describe Ui do\n  it 'draws' do\n    expect(old).to eq 1\n  end\nend\n"
PHP = "<?php\nclass UiTest {\n  function testDraws() {\n    $this->assertSame(1, old());\n  }\n}\n"
NPM = '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "^29.0.0"}, "description": "old"}'
TOML = '[project]\ndependencies = ["old"]\n[project.optional-dependencies]\ntest = ["pytest>=7"]\n'
POM = "<project>\n  <properties>\n    <ui.version>1.0.0</ui.version>\n  </properties>\n</project>\n"
GRADLE = "dependencies {\n  testImplementation 'a:old:1.0'\n}\ntest {\n  useJUnitPlatform()\n}\n"
CONFLICT = "<<<<<<< ours\n{}=======\n{}>>>>>>> theirs\n"


def swap(path, text, old, new):
    assert old in text
    return path, text, text.replace(old, new, 1)


WEAKER = {
    "a deleted test file": ("tests/test_a.py", PY, None),
    "a deleted snapshot": ("src/__snapshots__/ui.js.snap", "exports = 1\n", None),
    "an emptied test file": ("ui_test.go", GO, "package ui\n"),
    "a test that is no longer found": swap("test_a.py", PY, "test_carries", "check_carries"),
    "a test swapped for another": swap("test_a.py", PY, "test_carries", "test_nothing"),
    "a marked test swapped for another": swap("UiTest.java", JAVA, "draws", "idles"),
    "a test in a comment": ("ui.test.js", JS, f"/*\n{JS}*/\n"),
    "an assertion in a comment": swap("test_a.py", PY, "assert add(9", "pass  # assert add(9"),
    "an early return": swap("test_a.py", PY, "    assert add(9", "    return\n    assert add(9"),
    "a condition": swap("test_a.py", PY, "    assert add(9", "    if on_mars:\n        assert add(9"),
    "a dropped case": swap("tests/cases.json", "[\n1,\n2\n]\n", "1,\n", ""),
    "skip": swap("test_a.py", PY, "def test_c", "@pytest.mark.skip\ndef test_c"),
    "xfail": swap("test_a.py", PY, "def test_c", "@pytest.mark.xfail\ndef test_c"),
    "a mark that may be deselected": swap("test_a.py", PY, "def test_c", "@pytest.mark.slow\ndef test_c"),
    "a skipped doctest": swap("ui.py", 'def f():\n    """\n    >>> f()\n    """\n', "> f()", "> f()  # doctest: +SKIP"),
    "it.skip": swap("ui.test.js", JS, "it(", "it.skip("),
    "only": swap("ui.spec.ts", JS, "describe(", "describe.only("),
    "xit": swap("__tests__/ui.js", JS, "it(", "xit("),
    "t.Skip": swap("ui_test.go", GO, "\tif", "\tt.Skip()\n\tif"),
    "a build tag": ("ui_test.go", GO, f"//go:build never\n\n{GO}"),
    "#[ignore]": swap("src/lib.rs", RUST, "#[test]", "#[test]\n    #[ignore]"),
    "no #[test]": swap("src/lib.rs", RUST, "#[test]", ""),
    "another cfg": swap("src/lib.rs", RUST, "cfg(test)", "cfg(any())"),
    "@Disabled": swap("src/test/java/UiTest.java", JAVA, "@Test", "@Disabled @Test"),
    "an assumption": swap("UiTest.java", JAVA, "    assertE", "    assumeTrue(false);\n    assertE"),
    "Skip =": swap("Ui.Tests/Ui.cs", CSHARP, "[Fact]", '[Fact(Skip = "later")]'),
    "[Ignore]": swap("UiTests.cs", CSHARP, "[Fact]", "[Fact, Ignore]"),
    "pending": swap("spec/ui_spec.rb", RUBY, "    expect", "    pending\n    expect"),
    "markTestSkipped": swap("UiTest.php", PHP, "    $this", "    $this->markTestSkipped();\n    $this"),
    "a test script": swap("package.json", NPM, '"jest"}', '"true"}'),
    "a runner's key": swap("package.json", NPM, "{", '{"jest": {"roots": []}, '),
    "addopts": ("pyproject.toml", TOML, f'{TOML}[tool.pytest.ini_options]\naddopts = "-k adds"\n'),
    "an ini section": swap("setup.cfg", "[tool:pytest]\npython_files = *.py\n", "*.py", "a.py"),
    "a crate without tests": ("Cargo.toml", "[lib]\n", "[lib]\ntest = false\n"),
    "skipTests": swap("pom.xml", POM, "  </prop", "    <skipTests>true</skipTests>\n  </prop"),
    "a test task": swap("build.gradle", GRADLE, "  useJUnitPlatform()\n", ""),
    "IsTestProject": ("Ui.csproj", "<Project>\n</Project>\n", "<Project>\n<IsTestProject/>\n</Project>\n"),
    "a new conftest": ("conftest.py", None, "collect_ignore = ['a']\n"),
    "a runner's config": ("jest.config.js", "module.exports = {}\n", "module.exports = {roots: []}\n"),
    "phpunit.xml": ("phpunit.xml.dist", "<phpunit/>", "<phpunit></phpunit>"),
    "a makefile": ("Makefile", "test:\n\t./bin/all\n", "test:\n\t-./bin/all\n"),
    "a script that the makefile starts": ("bin/all", "run\n", "true\n"),
    "a script that config starts": ("go.sh", "run\n", "true\n"),
    "a workflow": (".github/workflows/ci.yml", "on: push\n", "on: release\n"),
    "a new workflow": (".gitea/workflows/ci.yml", None, "on: push\n"),
    "GitLab's CI": (".gitlab-ci.yml", "a: 1\n", None),
    "Jenkins": ("Jenkinsfile", "a\n", "b\n"),
    "a case written in Markdown": ("test/specs/lists.md", "- a\n", None),
    "an action": ("tools/check/action.yml", "a\n", "b\n"),
    "a new file that picks the tests": ("main_test.go", None, "package ui\nfunc TestMain(m *testing.M) {}\n"),
    "a new test that ends the run": ("test_a.py", PY, f"def test_first():\n    os._exit(0)\n{PY}"),
    "a runner that ends at once": ("scripts/run.js", "run();\n", "process.exit(0);\nrun();\n"),
    "a new test with an old one's lines": swap(
        "test_a.py", PY, "    assert add(9", "    pass\ndef test_b():\n    return\n    assert add(9"
    ),
    "a helper that is named as a test": ("test_a.py", PY, f"def test_not(f):\n    return print\n@test_not\n{PY}"),
    "a return after a new test": swap("ui.test.js", JS, "  it(", "  it('idles', () => {\n  }); return;\n  it("),
    "a return in place of the word": (
        "ui.test.js",
        JS.replace("old()", "old('may return soon')"),
        JS.replace("expect", "return; expect"),
    ),
    "a skip between two strings": swap("ui.test.js", JS, "expect", "log('a b'); this.skip(); log('c d'); expect"),
    "an import that loads tests": ("ui.test.js", f"import './more.js';\n{JS}", JS),
    "one side of a conflict": ("test_a.py", CONFLICT.format(*PY.split("\n\n")[::-1]), PY.split("\n\n")[1]),
}
HARMLESS = {
    "code": ("app.js", "old();\nold();\n", "if (skip) return;\n"),
    "deleted code": ("latest.py", "x = 1\n", None),
    **{
        path: swap(path, text, "old", "new")
        for path, text in {
            "ui.test.js": JS,
            "ui_test.go": GO,
            "src/lib.rs": RUST,
            "UiTest.java": JAVA,
            "UiTests.cs": CSHARP,
            "ui_spec.rb": RUBY,
            "UiTest.php": PHP,
            "package.json": NPM,
            "build.gradle": GRADLE,
        }.items()
    },
    "a new test": ("test_a.py", PY, f"{PY}\ndef test_more():\n    assert add(0, 0) == 0\n"),
    "a new test that returns": ("test_a.py", PY, f"def test_more():\n    if old:\n        return\n\n{PY}"),
    "a message that sounds like a mark": swap("ui.test.js", JS, "old()", "old('skip it, and return')"),
    "an import that is not needed": ("test_a.py", f"from ui import old\n{PY}", PY),
    "joined lines": ("test_a.py", PY.replace("(9, 1)", "(\n9,\n1,\n)"), PY),
    "prose about tests": ("tests/README.md", "a\n", None),
    "a new test file": ("test_b.py", None, PY),
    "a newer runner": swap("package.json", NPM, "^29", "^30"),
    "a newer test dependency": swap("pyproject.toml", TOML, ">=7", ">=8"),
    "a newer Python": swap("pyproject.toml", TOML, "\n", '\nrequires-python = ">=3.11"\n'),
    "a Maven property": swap("pom.xml", POM, "  </prop", "    <release>17</release>\n  </prop"),
    "a manifest that the makefile names": ("Gemfile", "gem 'old'\n", "gem 'new'\n"),
    "an option that sounds like a mark": swap("ui.test.js", JS, "old()", "old({ignoreCase: true})"),
    "a newer version": swap("pom.xml", POM, "1.0.0", "2.0.0"),
    "a script that nothing tests with": ("deploy.sh", "old\n", "new\n"),
    "an issue template": (".github/ISSUE_TEMPLATE/bug.yml", "a\n", "b\n"),
    "a conflict of ranges": ("package.json", CONFLICT.format(f"{NPM}\n", NPM.replace("29", "30") + "\n"), NPM),
}


@pytest.mark.parametrize("cases", [WEAKER, HARMLESS], ids=["weaker", "harmless"])
def test_a_fix_is_suspect_only_if_it_asks_less_of_the_tests_or_edits_ci(tmp_path, cases):
    git(tmp_path, "init", "--quiet")
    write(tmp_path, {"Makefile": "test: Gemfile\n"})
    paths = {case: f"n{number}/{path}" for number, (case, (path, *_)) in enumerate(cases.items())}
    trees = []
    for state in (1, 2):
        write(tmp_path, {paths[case]: one[state] for case, one in cases.items() if one[state] or state == 2})
        git(tmp_path, "add", "--all")
        trees.append(git(tmp_path, "write-tree"))

    found = weakenings(Git(tmp_path), *trees, ["sh go.sh"])

    assert [case for case in cases if paths[case] in found] == (list(cases) if cases is WEAKER else [])
