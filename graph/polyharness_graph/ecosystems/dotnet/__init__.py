"""NuGet."""

from polyharness_graph.ecosystems.definition import Definition
from polyharness_graph.ecosystems.dotnet.rules import NuGetRules

PROJECT_FILES = ("*.csproj", "*.fsproj", "*.vbproj")
DOTNET = Definition("nuget", NuGetRules(), PROJECT_FILES, f"{__name__}.reader", aliases=("dotnet", "csharp"))
