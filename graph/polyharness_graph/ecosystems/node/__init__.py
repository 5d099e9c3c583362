"""npm, pnpm, Yarn and Bun."""

from polyharness_graph.ecosystems.definition import Definition
from polyharness_graph.versions.semver import SemverRules

NODE = Definition("npm", SemverRules(), ("package.json",), f"{__name__}.reader", exports=f"{__name__}.exports")
