"""All that reads a repo: for the ecosystems, the APIs and the platforms."""

from pkgutil import resolve_name

from polyharness_graph.apis import linker as apis
from polyharness_graph.ecosystems import unread
from polyharness_graph.ecosystems.registry import DEFINITIONS
from polyharness_graph.platforms import conventions
from polyharness_graph.platforms import readers as platforms
from polyharness_graph.protocols import ClaimReader, Linker, Reader

READERS: tuple[Reader, ...] = (*(resolve_name(one.reader) for one in DEFINITIONS), *platforms.READERS)
LINKERS: tuple[Linker, ...] = (
    *(resolve_name(one.linker) for one in DEFINITIONS if one.linker),
    apis,
    conventions,
    unread,
)
CLAIM_READERS: dict[str, list[ClaimReader]] = {
    one.name: [resolve_name(module) for module in (one.reader, one.linker) if module] for one in DEFINITIONS
}
