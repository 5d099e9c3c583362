"""Maven and Gradle, which share their names and their registries."""

from polyharness_graph.ecosystems.definition import Definition
from polyharness_graph.ecosystems.jvm.rules import MavenRules

JVM = Definition(
    "maven",
    MavenRules(),
    ("pom.xml", "build.gradle", "build.gradle.kts"),
    f"{__name__}.gradle",
    f"{__name__}.maven",
    aliases=("gradle",),
)
