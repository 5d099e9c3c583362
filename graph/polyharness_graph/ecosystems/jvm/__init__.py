"""Maven and Gradle, which share their names and their registries."""

from typing import TYPE_CHECKING

from polyharness_graph.ecosystems.definition import Definition
from polyharness_graph.ecosystems.jvm.rules import MavenRules

if TYPE_CHECKING:
    from polyharness_graph.protocols import Linker, Reader


def _reader() -> "Reader":
    from polyharness_graph.ecosystems.jvm import gradle

    return gradle


def _linker() -> "Linker":
    from polyharness_graph.ecosystems.jvm import maven

    return maven


JVM = Definition(
    "maven", MavenRules(), ("pom.xml", "build.gradle", "build.gradle.kts"), _reader, _linker, aliases=("gradle",)
)
