from polyharness_graph import MemoryTree
from polyharness_graph.editing import EditedTree
from polyharness_graph.model import Repo
from polyharness_graph.reading import read_claims
from tests.graph.trees import consumed, graph_of, ties


def project(items="", properties="", sdk="Microsoft.NET.Sdk", more=""):
    groups = f"<PropertyGroup>{properties}</PropertyGroup>\n<ItemGroup>{items}</ItemGroup>"
    return f'<Project Sdk="{sdk}">{more}\n{groups}</Project>'


CENTRAL = {
    "Directory.Build.props": project(properties="<Logging>8.0.1</Logging><VersionPrefix>2.1.0</VersionPrefix>"),
    "Directory.Packages.props": project(
        '<PackageVersion Include="Acme.Log" Version="$(Logging)" />'
        '<PackageVersion Include="Json" Version="[13.0,14)" />'
        '<PackageVersion Include="xunit" Version="2.9" /><GlobalPackageReference Include="Analyzers" Version="1.0" />'
    ),
    "src/Directory.Build.props": project(
        '<PackageReference Include="Json" Condition="!$(MSBuildProjectName.EndsWith(\'.Tests\'))" />',
        "<PackageId>Acme.$(MSBuildProjectName)</PackageId>",
        more="<Import Project=\"$([MSBuild]::GetPathOfFileAbove('Directory.Build.props', "
        "'$(MSBuildThisFileDirectory)../'))\" />",
    ),
    "src/Core/Core.csproj": project(
        '<PackageReference Include="acme.log" />\n<PackageReference Include="Polyfill" VersionOverride="1.*"'
        " Condition=\"'$(TargetFramework)' == 'net48'\" />\n"
        "<PackageReference Include=\"Never\" Condition=\"'$(Unset)' == 'true' and Exists('Core.csproj')\" />"
    ),
    "src/Core/packages.lock.json": {
        "dependencies": {"net8.0": {"Acme.Log": {"resolved": "8.0.1"}, "Deep": {"resolved": "3.0.0"}}}
    },
    "src/Core.Tests/Core.Tests.csproj": project(
        '<PackageReference Include="xunit" /><ProjectReference Include="..\\Core\\Core.csproj" />'
    ),
}


def test_central_versions_imports_and_conditions():
    graph = graph_of(core=CENTRAL, log={"Acme.Log.csproj": project()})
    assert consumed(graph, "range", "scope", "locked", "line", manifest="src/Core/Core.csproj") == {
        "acme.log": ("8.0.1", "runtime", ("8.0.1",), 3),
        "Polyfill": ("1.*", "runtime", (), 4),
        "Json": ("[13.0,14)", "runtime", (), None),
        "Analyzers": ("1.0", "build", (), None),
    }
    assert consumed(graph, "scope", "origin", manifest="src/Core.Tests/Core.Tests.csproj") == {
        "xunit": ("dev", "registry"),
        "Analyzers": ("dev", "registry"),
        "Acme.Core": ("dev", "path"),
    }
    assert [(one.package, one.version) for one in graph.produces if not one.private] == [
        ("Acme.Core", "2.1.0"),
        ("Acme.Log", None),
    ]
    assert (ties(graph), graph.problems) == ({("core", "log")}, [])
    assert [user.locked for user in graph.affected("deep").indirect] == [("3.0.0",)]


def test_a_version_is_placed_at_the_property_that_decides_it():
    tree = MemoryTree({path: text for path, text in CENTRAL.items() if isinstance(text, str)})
    places = {one.row.package: one.place for one in read_claims(Repo("core"), tree, "nuget").claims}
    edited = EditedTree(tree, {places["acme.log"]: "9.0.0", places["Json"]: "[14.0,15)"})
    assert b"<Logging>9.0.0</Logging>" in edited.read("Directory.Build.props")
    assert b'"Json" Version="[14.0,15)"' in edited.read("Directory.Packages.props")


def test_each_target_can_have_its_own_version_and_an_application_publishes_nothing():
    items = (
        '<PackageReference Include="Ui"><Version>8.0</Version></PackageReference><PackageReference Include="Gone" />'
        '<PackageReference Update="Ui" Version="9.0" Condition="\'$(TargetFramework)\' == \'net9.0\'" />'
        '<PackageReference Remove="Gone" /><PackageReference Include="Unknown" />'
    )
    graph = graph_of(web={"Web.csproj": project(items, sdk="Microsoft.NET.Sdk.Web")})
    assert [(row.package, row.range) for row in graph.consumes] == [("Ui", "8.0"), ("Ui", "9.0"), ("Unknown", None)]
    assert ([one.private for one in graph.produces], [one.kind for one in graph.problems]) == ([True], ["note"])


def test_only_what_one_of_its_frameworks_gets_counts_and_test_projects_are_read():
    newer = "$([MSBuild]::IsTargetFrameworkCompatible('$(TargetFramework)', 'net6.0'))"
    items = (
        f'<PackageReference Include="New" Version="1" Condition="{newer}" />'
        f'<PackageReference Include="Old" Version="1" Condition="!{newer}" />'
        '<PackageReference Include="Never" Version="1" Condition="\'$(TargetFramework)\' == \'net48\'" />'
    )
    both = project(items, "<TargetFrameworks>net8.0;netstandard2.0</TargetFrameworks>")
    tests = project(items, "<TargetFramework>net9.0</TargetFramework>")
    graph = graph_of(lib={"Lib.csproj": both, "test/Unit/Unit.csproj": tests, "test/fixtures/A/A.csproj": both})
    expected = [("New", "runtime"), ("Old", "runtime"), ("New", "dev")]
    assert [(row.package, row.scope) for row in graph.consumes] == expected


def test_a_nuspec_and_a_tool_manifest():
    nuspec = """<package><metadata><id>Acme.Old</id><version>$version$</version><dependencies><group>
        <dependency id="Ui" version="[1,2)" /></group></dependencies></metadata></package>"""
    graph = graph_of(old={"old.nuspec": nuspec, ".config/dotnet-tools.json": {"tools": {"fmt": {"version": "1.2.0"}}}})
    assert [(one.package, one.version) for one in graph.produces] == [("Acme.Old", None)]
    assert consumed(graph, "range", "scope") == {"Ui": ("[1,2)", "runtime"), "fmt": ("[1.2.0]", "dev")}
