"""Generated ranges and versions, judged by poly and by each ecosystem's own code."""

import random
import subprocess

import pytest

from polyharness_graph.ecosystems.registry import rules_for
from tests.support import tools
from tests.support.org import write

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive, pytest.mark.contract]

CASES = 4000
# Each reads lines of a range and a version, and prints 1, 0, or ? for what it refuses.
RUBY = """STDIN.each_line { |line| range, version = line.chomp.split("\\t")
  puts((Gem::Requirement.new(range.split(",")).satisfied_by?(Gem::Version.new(version)) ? 1 : 0 rescue "?")) }"""
PHP = """require "Composer/Semver/autoload.php";
while ($line = fgets(STDIN)) { [$range, $version] = explode("\\t", rtrim($line, "\\n"));
  try { echo (int) Composer\\Semver\\Semver::satisfies($version, $range), "\\n"; }
  catch (Exception) { echo "?\\n"; } }"""
ELIXIR = """for line <- IO.stream(), [range, version] = String.split(String.trim(line), "\\t") do
  IO.puts(try do if Version.match?(version, range, allow_pre: false), do: 1, else: 0 rescue _ -> "?" end) end"""
CSHARP = """using NuGet.Versioning;
while (System.Console.ReadLine()?.Split('\\t') is [var text, var version]) System.Console.WriteLine(
  VersionRange.TryParse(text, out var range) ? range.Satisfies(NuGetVersion.Parse(version)) ? "1" : "0" : "?");"""
PROJECT = """<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType>
<TargetFramework>net10.0</TargetFramework><UseAppHost>false</UseAppHost>
</PropertyGroup><ItemGroup><Reference Include="$(MSBuildExtensionsPath)NuGet.Versioning.dll" /></ItemGroup></Project>"""


class Cases:
    def __init__(self, suffixes, lengths=(3,)):
        self.pick, self.suffixes, self.lengths = random.Random(20).choice, suffixes, lengths

    def numbers(self, lengths=None):
        return ".".join(self.pick("00112") for _ in range(self.pick(lengths or self.lengths)))

    def version(self):
        return self.numbers() + self.pick(["", self.pick(self.suffixes)])

    def bound(self, *signs):
        return self.pick(signs) + self.version()

    def joined(self, part, *separators):
        return self.pick([part(), part(), part() + self.pick(separators) + part()])


def gem(folder):
    make = Cases([".pre", ".rc1", ".rc.2", ".beta10", "-alpha", ".a"], (1, 2, 3, 3, 4))
    signs = ("", "= ", "!= ", "> ", ">=", "< ", "<= ", "~> ", "~>")
    return (
        make,
        lambda: make.joined(lambda: make.bound(*signs), ", "),
        [tools.conda_tool("ruby=4.0.6") / "ruby", "-e", RUBY],
    )


def composer(folder):
    make = Cases(["-dev", "-alpha1", "-beta2", "-beta10", "-RC1", "-p1"], (1, 2, 3, 3, 4))

    def part():
        others = [f"{make.numbers((1, 2))}.*", f"{make.version()} - {make.version()}", f"^{make.numbers()}@beta", "*"]
        return make.pick(
            [make.bound("", "v", "=", "!=", ">", ">=", ">= ", "<", "<=", "^", "^", "~", "~")] * 12 + others
        )

    tools.system_program("composer")
    return make, lambda: make.joined(part, " ", ", ", " || ", "|"), [tools.system_program("php"), "-r", PHP]


def hex(folder):
    make, programs = Cases(["-rc.1", "-rc.10", "-dev", "-0", "+build"]), tools.conda_tool("elixir=1.19.5")

    def part():
        return make.pick([make.bound("", "== ", "> ", ">= ", "< ", "<= ", "~> "), f"~> {make.numbers((2,))}"])

    return (
        make,
        lambda: make.joined(part, " and ", " or "),
        ["env", f"PATH={programs}:/usr/bin:/bin", "elixir", "-e", ELIXIR],
    )


def nuget(folder):
    make = Cases(["-alpha", "-Beta.2", "-beta.10", "-rc1", "-0", "+build"], (1, 2, 3, 3, 4))
    dotnet = tools.conda_tool("dotnet-sdk=10.0.401").parent / "lib/dotnet/dotnet"
    write(folder, {"judge.cs": CSHARP, "judge.csproj": PROJECT})
    write(folder, {"nuget.config": "<configuration><packageSources><clear /></packageSources></configuration>"})
    quiet = ["env", "DOTNET_CLI_TELEMETRY_OPTOUT=1", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1", dotnet]
    subprocess.run([*quiet, "build", "--disable-build-servers", "-o", "out"], cwd=folder, check=True)

    def range():
        lowest, highest = (make.pick([make.version(), make.version(), ""]) for _ in "ab")
        floating = make.pick(
            [f"{make.numbers((1, 2))}.*", f"{make.numbers((3,))}-*", f"{make.numbers((3,))}-beta.*", "*"]
        )
        interval = f"{make.pick('[(')}{lowest}, {highest}{make.pick('])')}"
        return make.pick([make.version(), f"[{make.version()}]", floating, interval, interval])

    return make, range, [*quiet, folder / "out/judge.dll"]


@pytest.mark.parametrize("ecosystem", [gem, composer, hex, nuget])
def test_a_range_admits_what_its_own_tool_says(ecosystem, tmp_path):
    make, new_range, judge = ecosystem(tmp_path)
    cases = [(new_range(), make.version()) for _ in range(CASES)]
    lines = "".join(f"{range}\t{version}\n" for range, version in cases)
    answers = subprocess.run(judge, input=lines, stdout=subprocess.PIPE, text=True, check=True).stdout.split()
    theirs = {case: answer == "1" for case, answer in zip(cases, answers, strict=True) if answer != "?"}
    rules = rules_for(ecosystem.__name__)
    assert [(*case, admits) for case, admits in theirs.items() if rules.admits(*case) != admits] == []
    assert min(sum(theirs.values()), len(theirs) - sum(theirs.values())) > CASES / 10
