"""Verdicts with the real .NET SDK."""

from types import SimpleNamespace

import pytest

from polyharness.ecosystems.base import UpstreamPackage
from polyharness.ecosystems.dotnet import linking
from polyharness.ecosystems.dotnet.projects import commands_for
from polyharness.ecosystems.results import read_output
from polyharness.ecosystems.tally import Tally
from tests.support.org import write
from tests.verify.scenes import summary, with_heavy_tools


@with_heavy_tools("nuget")
def test_a_package_that_comes_only_through_a_release_is_linked_and_the_own_cache_stays_clean(scene, machine):
    scene.add("lib")
    scene.kit.release("mid", number=10, needs={"lib": "1.0.0"})
    scene.add("app", number=100, needs={"mid": "1.0.0"}, tests={"total": 111})
    scene.open()
    scene.edit("lib", number=2)
    found = scene.judge("app")
    assert (*summary(found), found.new_failures) == ("upstream_break", ["lib"], False, ["test_total"])
    assert [one.name for one in (machine.root / ".nuget/packages/lib").iterdir()] == ["1.0.0"]


@with_heavy_tools("nuget")
def test_a_restore_that_puts_the_release_back_is_caught(pair):
    pair.open()
    pair.edit("lib", number=2)
    pair.configure("app", test="env -u CustomAfterMicrosoftCommonTargets dotnet test")
    found = pair.judge("app")
    assert (found.verdict, "restored with a release" in found.reason) == ("untested", True)


@with_heavy_tools("nuget")
def test_an_upstream_may_pack_as_it_builds_and_have_a_helper_that_is_no_package(pair):
    def project(settings, items=""):
        settings = f"<PropertyGroup><TargetFramework>net10.0</TargetFramework>{settings}</PropertyGroup>"
        return f'<Project Sdk="Microsoft.NET.Sdk">{settings}<ItemGroup>{items}</ItemGroup></Project>'

    pair.open()
    pair.edit("lib", number=2)
    items = '<ProjectReference Include="helper/helper.csproj" PrivateAssets="all" /><Compile Remove="helper/**" />'
    own = project("<GeneratePackageOnBuild>true</GeneratePackageOnBuild>", items)
    pair.edit("lib", {"lib.csproj": own, "helper/helper.csproj": project("<IsPackable>false</IsPackable>")})
    assert pair.judge("app").new_failures == ["test_total"]


def test_a_project_that_no_restore_reaches_is_not_proven_to_have_the_link(tmp_path):
    site = SimpleNamespace(folder=tmp_path / "app", scratch=tmp_path / "scratch", throwaway=True)
    write(site.folder, {"old/packages.config": '<packages><package id="Lib" version="1.0.0" /></packages>'})
    write(site.scratch, {linking.TARGETS: "", "packages/lib/9999.0.0/lib.nuspec": ""})
    found = linking.proof(site, UpstreamPackage("lib", "nuget", "lib", tmp_path, tmp_path), tested=True)
    assert (found.proven, found.evidence) == (False, "old/packages.config references it, but it was not restored")


PLATFORM = {"global.json": '{"test": {"runner": "Microsoft.Testing.Platform"}}'}


@pytest.mark.parametrize(
    ("others", "command"),
    [
        ({"Shop.sln.DotSettings": ""}, "dotnet test"),
        ({"docker-compose.dcproj": ""}, "dotnet test ./Shop.sln"),
        ({"Web.slnf": "", **PLATFORM}, "dotnet test --solution ./Shop.sln"),
    ],
)
def test_the_solution_is_named_when_another_file_could_be_meant(tmp_path, others, command):
    write(tmp_path, {"Shop.sln": "", **others})
    assert commands_for(tmp_path)["test"] == command


VSTEST = """
  Failed Shop.CartTests.Total(count: 2) [3 ms]
  Error Message:
Failed!  - Failed:     1, Passed:     4, Skipped:     1, Total:     6, Duration: 9 ms - Shop.Tests.dll (net8.0)
Passed!  - Failed:     0, Passed:     2, Skipped:     0, Total:     2, Duration: 4 ms - Tax.Tests.dll (net8.0)
"""
TESTING_PLATFORM = """
failed Shop.CartTests.Total(count: 2) (3ms)

Test run summary: Failed!
  total: 8
  failed: 1
  succeeded: 6
  skipped: 1
"""


@pytest.mark.parametrize("output", [VSTEST, TESTING_PLATFORM], ids=["vstest", "testing-platform"])
def test_its_runners_name_what_failed(output):
    assert read_output(output) == Tally(frozenset(["Shop.CartTests.Total(count: 2)"]), 6, 1)
