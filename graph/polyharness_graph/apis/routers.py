"""Names for router objects that hold across files, so that a prefix in one file reaches the routes in another."""

from collections.abc import Iterator, Mapping

from ast_grep_py import SgNode

from polyharness_graph.apis.findings import DEFAULT_EXPORT, Mount
from polyharness_graph.apis.syntax import SourceFile, line_of, parts, unwrap


class RouterNames:
    def __init__(self, source: SourceFile, imports: Mapping[str, str]) -> None:
        """`imports` gives the `module#name` of each imported name."""
        self._source = source
        self._imports = imports

    def of(self, node: SgNode) -> str:
        node = unwrap(node)
        if self._source.as_call(node) and (factory := node.field("function")):
            return self.of(factory)
        if node.text() in self._imports:
            return self._imports[node.text()]
        holder, member = self._source.split_member(node)
        if holder and (imported := self.of(holder)) and not imported.startswith("#"):
            module, _, name = imported.partition("#")
            return f"{module if name == DEFAULT_EXPORT else f'{module}/{name}'}#{member.text()}"
        binding = self._source.binding(node)
        if binding and binding.function and not holder:
            return f"#{node.text()}@{line_of(binding.value)}"
        return f"#{member.text()[:100]}"

    def factories(self) -> Iterator[Mount]:
        """A function that returns a router stands for that router."""
        for statement in self._source.nodes("return_statement"):
            value = next(map(unwrap, parts(statement)), None)
            if value and value.kind() == "identifier" and (function := self._source.function_around(statement)):
                holder = function.parent()
                name = function.field("name") or (holder and holder.field("name"))
                yield Mount(f"#{name.text() if name else DEFAULT_EXPORT}", self.of(value))
