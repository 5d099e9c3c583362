"""What holds for every manifest. A new ecosystem adds a sample."""

import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyharness_graph.files import MANIFEST_BYTES
from tests.graph.trees import consumed, faults, graph_of

# Each asks for `ui` on its third line, and is broken from the line that is added after it.
SAMPLES = {
    "package.json": '{"description": "café",\n"dependencies": {\n"ui": "1.0.0"}}\n',
    "pyproject.toml": '[project] # café\ndependencies = [\n"ui==1.0.0"]\n',
    "setup.cfg": "[options]\n# café\ninstall_requires = ui==1.0.0\n",
    "setup.py": 'setup(  # café\n  install_requires=[\n"ui==1.0.0"])\n',
    "requirements.txt": "# café\n\nui==1.0.0\n",
    "Pipfile": '[packages]\n# café\nui = "==1.0.0"\n',
    "go.mod": "module app\n// café\nrequire ui v1.0.0\n",
    "Cargo.toml": 'package.name = "app" # café\n[dependencies]\nui = "1.0.0"\n',
    "pom.xml": (
        '<?xml version="1.0" encoding="UTF-8"?><project><artifactId>app</artifactId>\n<!-- café --><dependencies>\n'
        "<dependency><groupId>a</groupId><artifactId>ui</artifactId><version>1</version></dependency></dependencies>"
        "</project>\n"
    ),
    "build.gradle": "// café\ndependencies {\napi 'a:ui:1.0.0' }\n",
    "app.csproj": "<Project>\n<!-- café --><ItemGroup>\n"
    '<PackageReference Include="ui" Version="1" /></ItemGroup></Project>\n',
    "packages.config": '<packages>\n<!-- café -->\n<package id="ui" version="1" /></packages>\n',
    "Gemfile": '# café\n\ngem "ui", "1.0.0"\n',
    "app.gemspec": 'Gem::Specification.new do |s|\n# café\ns.add_dependency "ui", "1.0.0" end\n',
    "composer.json": '{"description": "café",\n"require": {\n"a/ui": "1.0.0"}}\n',
    "pubspec.yaml": "# café\ndependencies:\n  ui: 1.0.0\n",
    "mix.exs": '# café\ndefp deps, do: [\n{:ui, "1.0.0"}]\n',
    "Package.swift": "import PackageDescription // café\nlet all = [\n"
    '.package(url: "https://a.example/ui", from: "1.0.0")]\n',
}
SAVED_AS = {
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be without a mark": lambda text: text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_manifest_reads_the_same_however_it_was_saved_or_named(name):
    clean = graph_of(app={name: SAMPLES[name]})
    expected = consumed(clean, "range", "line")
    assert [line for _, line in expected.values()] == [3]
    for how, save in SAVED_AS.items():
        graph = graph_of(app={name.upper(): save(SAMPLES[name])})
        assert (consumed(graph, "range", "line"), faults(graph)) == (expected, []), how


@pytest.mark.parametrize("name", sorted(SAMPLES.keys() - {"build.gradle"}))
def test_a_broken_manifest_is_a_problem_with_its_line_and_the_rest_is_read(name):
    graph = graph_of(app={name: SAMPLES[name] + "]] ?\n", "other/go.mod": "module other"})
    assert [fault[:2] for fault in faults(graph)] == [(name, 4)]
    assert "other" in [row.package for row in graph.produces]


@given(
    st.sampled_from(sorted(SAMPLES)),
    st.integers(0, 200),
    st.integers(0, 5),
    st.text("[]{}\"'=:,<>/\\\n 1a", max_size=3),
)
def test_no_edit_makes_a_reader_fail(name, start, length, inserted):
    text = SAMPLES[name]
    start %= len(text)
    graph = graph_of(app={name: text[:start] + inserted + text[start + length :]})
    assert not [reason for _, _, reason in faults(graph) if "read in part" in reason]


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("package.json", b" " * (MANIFEST_BYTES + 1), "larger than the limit of 5 MB"),
        ("package.json", "[" * 100_000, "nested"),
        ("package.json", '{"dependencies": ["ui"]}', "dependencies is not a table"),
        ("package.json", "", "the file is empty"),
        ("package.json", "{ // ours\n}", "no comments"),
        ("package.json", '{"name": "a",\n}', "comma"),
        ("Cargo.toml", '[package]\n[dependencies]\nui = "1"', "no name"),
        ("package.json", b"\x89PNG\r\n\x1a\n\0\0\0", "not a text file"),
        ("package-lock.json", "version https://git-lfs.example/spec/v1\n", "Git LFS"),
        ("yarn.lock", "<<<<<<< ours\na@1:\n=======\n>>>>>>> theirs\n", "merge conflict"),
        ("yarn.lock", 'a@1:\n  version "1"\nb@1:\n', "not an entry"),
        ("pnpm-lock.yaml", LAUGHS, "aliases expand"),
        ("pnpm-lock.yaml", "[" * 100_000, "nest"),
        ("Cargo.toml", "a = " + "[" * 5000, "nested"),
        ("pom.xml", '<!DOCTYPE p [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><project>&b;</project>', "XML entities"),
        ("pom.xml", "<a>" * 100_000, "nested"),
        ("setup.py", "a = ['x']\n" + "a = a + a\n" * 60 + "setup(install_requires=a)", "more than 20,000 items"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_names_its_cause(name, content, cause):
    [(path, _, reason)] = faults(graph_of(app={name: content}))
    assert path == name
    assert cause in reason


def test_fixtures_examples_and_vendored_code_produce_nothing():
    folders = [
        "test/fixtures/a",
        "examples/b",
        "node_modules/c",
        "tests/cases/d",
        "packages/examples/e",
        "e2e",
        "packages/test",
    ]
    graph = graph_of(
        app={f"{folder}/package.json": {"name": folder, "dependencies": {"ui": "1"}} for folder in folders}
    )
    assert [row.package for row in graph.produces] == ["packages/test"]
    assert [(row.manifest, row.scope) for row in graph.consumes] == [
        ("e2e/package.json", "dev"),
        ("packages/test/package.json", "runtime"),
    ]


def test_a_project_that_is_named_like_a_test_is_real_unless_it_is_private():
    graph = graph_of(
        app={"app-test/package.json": {"name": "kit"}, "tests-build/package.json": {"name": "ui", "private": True}}
    )
    assert [row.package for row in graph.produces] == ["kit"]
