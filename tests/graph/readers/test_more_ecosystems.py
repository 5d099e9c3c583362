"""Composer, pub, Hex and Swift, and the ecosystems that are not read."""

import pytest

from polyharness_graph.ecosystems.registry import rules_for
from tests.graph.trees import consumed, faults, graph_of, ties


def test_composer():
    require = {"php": ">=8.2", "ext-json": "*", "Acme/Log": "^2.0 || ^3.0", "acme/admin": "@dev"}
    admin = {"name": "acme/admin", "version": "dev-main", "dist": {"type": "path", "url": "../admin"}}
    lockfile = {"packages": [{"name": "acme/log", "version": "v3.1.0"}, admin], "packages-dev": []}
    graph = graph_of(
        app={"composer.json": {"require": require, "require-dev": {"acme/unit": "~9.5"}}, "composer.lock": lockfile},
        framework={"composer.json": {"name": "acme/framework", "replace": {"acme/log": "self.version"}}},
    )
    assert consumed(graph, "range", "scope", "locked", "location") == {
        "acme/log": ("^2.0 || ^3.0", "runtime", ("v3.1.0",), None),
        "acme/admin": ("@dev", "runtime", (), "../admin"),
        "acme/unit": ("~9.5", "dev", (), None),
    }
    assert (ties(graph), graph.affected("acme/log@3.1.0").direct[0].in_use) == ({("app", "framework")}, True)


def test_pub():
    pubspec = """
        name: app
        publish_to: none
        resolution: workspace
        dependencies:
          flutter: {sdk: flutter}
          http: ^1.1.0
          anything:
          own: {hosted: "https://pub.example", version: ">=1.0.0 <3.0.0"}
          ui: {git: {url: "https://git.example/ui.git", ref: v2}}
        dev_dependencies:
          kit: {path: ../kit}
    """
    lockfile = 'packages:\n  http: {source: hosted, version: "1.2.0"}\n  flutter: {source: sdk, version: "0.0.0"}\n'
    graph = graph_of(app={"apps/app/pubspec.yaml": pubspec, "pubspec.lock": lockfile})
    assert consumed(graph, "range", "scope", "locked", "origin") == {
        "http": ("^1.1.0", "runtime", ("1.2.0",), "registry"),
        "anything": ("", "runtime", (), "registry"),
        "own": (">=1.0.0 <3.0.0", "runtime", (), "registry"),
        "ui": ("", "runtime", (), "git"),
        "kit": ("", "dev", (), "path"),
    }
    assert [(one.package, one.private) for one in graph.produces] == [("app", True)]


def test_hex():
    project = """
        defmodule App.MixProject do
          @version "1.4.0"
          def project, do: [app: :app, version: @version, deps: deps(), package: package()]
          defp package, do: [name: "acme_app"]
          defp deps do
            {:ok, "fine"} = {:ok, "fine"}
            [
              {:core, "~> #{@version}"},
              {:json, json_version(), hex: :jason, optional: true},
              {:docs, ">= 0.0.0", only: [:dev, :test]},
              {:ui, github: "acme/ui", tag: "v1"},
              {:odd, version_of(:odd)}
            ]
          end
          defp json_version do
            System.get_env("JSON", "~> 1.0 or ~> 2.0")
          end
        end
    """
    lockfile = '%{\n  "json": {:hex, :jason, "1.4.1", "ab", [:mix], [], "hexpm"},\n  "ui": {:git, "x", "ab", []},\n}\n'
    graph = graph_of(app={"mix.exs": project, "mix.lock": lockfile})
    assert consumed(graph, "range", "scope", "locked", "origin") == {
        "core": ("~> 1.4.0", "runtime", (), "registry"),
        "jason": ("~> 1.0 or ~> 2.0", "optional", ("1.4.1",), "registry"),
        "docs": (">= 0.0.0", "dev", (), "registry"),
        "ui": ("", "runtime", (), "git"),
        "odd": (None, "runtime", (), "registry"),
    }
    assert [(one.package, one.version, one.private) for one in graph.produces] == [("acme_app", "1.4.0", False)]
    assert faults(graph) == [("mix.exs", 12, "the version of odd is computed, and Elixir is never run")]


def test_swift():
    package = """
        import PackageDescription
        let oldest = "0.9.0"
        let package = Package(name: "App", dependencies: [
            .package(url: "https://git.example/acme/Swift-Log.git", from: oldest),
            .package(url: "https://git.example/acme/nio", .upToNextMinor(from: "2.40.0")),
            .package(url: "https://git.example/acme/syntax", "509.0.0"..<"511.0.0"),
            .package(url: "https://git.example/acme/check", exact: "1.2.3"),
            .package(url: "https://git.example/acme/ui", branch: "main"),
            .package(url: address(), from: "1.0.0"),
        ], targets: [.testTarget(name: "T", dependencies: [.product(name: "Check", package: "check")])])
    """
    old_format = {
        "object": {"pins": [{"repositoryURL": "git@git.example:acme/nio.git", "state": {"version": "2.40.1"}}]}
    }
    graph = graph_of(
        app={"Package.swift": package, "Package.resolved": old_format},
        nio={"Package.swift": "import PackageDescription"},
    )
    assert consumed(graph, "range", "scope", "locked", "origin") == {
        "swift-log": ("0.9.0..<1.0.0", "runtime", (), "registry"),
        "nio": ("2.40.0..<2.41.0", "runtime", ("2.40.1",), "registry"),
        "syntax": ("509.0.0..<511.0.0", "runtime", (), "registry"),
        "check": ("1.2.3", "dev", (), "registry"),
        "ui": ("", "runtime", (), "git"),
    }
    assert (ties(graph), [line for _, line, _ in faults(graph)]) == ({("app", "nio")}, [9])
    assert graph.affected("pkg:swift/git.example/acme/nio@2.41.0").direct[0].verdict == "excludes"


@pytest.mark.parametrize(
    ("ecosystem", "range", "admitted", "excluded"),
    [
        ("gem", "~> 2.2, != 2.3", ["2.2", "2.9.1"], ["2.3.0", "3.0.0.rc1", "2.2.0.pre"]),
        ("nuget", "1.2", ["1.2.0.0", "9.0.0-rc.1"], ["1.2.0-beta"]),
        ("nuget", "(1.0,2.0]", ["2.0.0"], ["1.0.0", "2.0.0.1"]),
        ("composer", "^0.3 || ~2.1", ["v0.3.9", "2.9.0", "2.1.0-beta1"], ["0.4.0", "3.0.0-RC1"]),
        ("pub", "^0.0.3", ["0.0.9", "0.0.3+1"], ["0.1.0-dev"]),
        ("pub", ">=1.0.0 <2.0.0", ["1.5.0-dev"], ["2.0.0-dev"]),
        ("hex", "~> 1.2 or == 3.0.0", ["1.9.0", "3.0.0"], ["1.9.0-rc.1", "2.0.0"]),
        ("swift", "1.0.0-beta..<2.0.0", ["1.0.0-rc", "1.9.0"], ["2.0.0-beta", "2.0.0"]),
        ("swift", "1.0.0...2.0.0", ["2.0.0"], ["1.5.0-beta"]),
    ],
)
def test_ranges(ecosystem, range, admitted, excluded):
    answers = [rules_for(ecosystem).admits(range, version) for version in (*admitted, *excluded)]
    assert answers == [True] * len(admitted) + [False] * len(excluded)
    assert rules_for(ecosystem).admits("the latest", "1.0.0") is None


def test_a_file_that_is_not_read_is_a_problem_and_may_name_a_user(machine, org):
    org.add("billing", {"build.sbt": 'name := "billing"\nlibraryDependencies += "org.acme" %% "cats-core" % "2.9"\n'})
    org.add("ios", {"Podfile": "pod 'Charts'\n", "config/environment.yml": "region: eu\n", "DESCRIPTION": "An app"})
    org.add(
        "pom",
        {
            "pom.xml": "<project><artifactId>a</artifactId><dependencies><dependency><groupId>g</groupId>"
            "<artifactId>b</artifactId></dependency></dependencies></project>"
        },
    )
    indexed = machine.poly("index", org.remotes).stdout
    assert ("Not read: CocoaPods in 1 repo, sbt in 1 repo." in indexed, "problem" in indexed) == (True, False)

    answer = machine.json("affected", "org.acme:cats-core_2.13")
    assert answer["possible"] == [{"repo": "billing", "file": "build.sbt", "line": 2, "ecosystem": "sbt"}]
    assert sorted(problem["kind"] for problem in answer["problems"]) == ["note", "unread", "unread"]
    assert "build.sbt:2" in machine.poly("affected", "cats-core@2.9.0").stdout
    other = machine.poly("affected", "g:b").stdout
    assert ("Not read: CocoaPods" in other, "May use it" in other) == (True, False)
