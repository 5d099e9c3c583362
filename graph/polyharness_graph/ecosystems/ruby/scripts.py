"""Gemfiles and gemspecs. Every branch counts, since some machine takes it."""

import re
from dataclasses import dataclass, field

from polyharness_graph.ecosystems.ruby.values import OWN_VERSION, Value, value_of, values_of
from polyharness_graph.formats.source import Syntax, load_source
from polyharness_graph.formats.text import Located, UnreadableError

Options = dict[str, list[str]]

_ADDING: dict[str, Options] = {
    "gem": {},
    "add_dependency": {},
    "add_runtime_dependency": {},
    "add_development_dependency": {"group": ["development"]},
}
_LOOPS = ("each", "each_pair", "map")
_BRANCHES = ("if_modifier", "unless_modifier", "else", "elsif")
_MOST_STEPS = 200_000


@dataclass(frozen=True)
class GemUse:
    name: str
    line: int
    requirements: Value
    options: Options
    written: str | None
    """Its requirements as one piece of the file, with any quotes and commas between them."""


@dataclass
class RubyScript:
    uses: list[GemUse] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)
    """Those of a gemspec, such as `name`."""
    included: list[str] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)
    """By line."""


def parse_script(text: str) -> RubyScript:
    root, reader = load_source(text, "ruby"), _Reader()
    reader.visit(root, {})
    if line := root.fault():
        reader.script.faults[line] = "not valid Ruby"
    return reader.script


class _Reader:
    def __init__(self) -> None:
        self.script = RubyScript()
        self._names: dict[str, Value] = {}
        self._steps = self._branches = 0

    def visit(self, node: Syntax, options: Options) -> None:
        """`options` come from the blocks around it."""
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise UnreadableError("its loops repeat too often", node.line)
        if node.kind in ("assignment", "operator_assignment") and len(node.children) == 2:
            self._assign(*node.children)
        is_a_branch = node.kind in _BRANCHES
        self._branches += is_a_branch
        for child in () if node.kind == "call" and self._call(node, options) else node.children:
            self.visit(child, options)
        self._branches -= is_a_branch

    def _assign(self, target: Syntax, expression: Syntax) -> None:
        """The value that a name has anyway is kept over one that it has only sometimes."""
        if self._branches and self._names.get(target.text) is not None:
            return
        value = self._names[target.text] = value_of(expression, self._names)
        if target.kind == "call" and (name := target.children[-1].text) in ("name", "version"):
            self._names[target.text] = value = value or ([OWN_VERSION] if name == "version" else None)
            self.script.fields.setdefault(name, value[0] if value else "")

    def _call(self, call: Syntax, options: Options) -> bool:
        """Whether it has been read to its end."""
        *receiver, method = (one for one in call.children if one.kind not in ("argument_list", "block", "do_block"))
        arguments, given = self._arguments(call)
        name, block = method.text, call.child("block", "do_block")
        if name in _ADDING and arguments and (name == "gem") != bool(receiver):
            self._add(call.line, arguments, _merged(options, _ADDING[name] | given))
        elif name == "eval_gemfile" and arguments:
            self.script.included += [part.text for part in arguments[0].all("string_content")][:1]
        elif name == "new" and receiver and receiver[0].text.endswith("Specification"):
            values = zip(("name", "version"), (value_of(one, self._names) for one in arguments), strict=False)
            self.script.fields |= {key: value[0] for key, value in values if value}
        elif block and name in ("group", "git", "github", "path") and not receiver:
            self.visit(block, _merged(options, {name: values_of(arguments, self._names) or [], **given}))
            return True
        elif block and name in _LOOPS and receiver:
            return self._loop(receiver[0], block, options)
        return False

    def _arguments(self, call: Syntax) -> tuple[list[Syntax], Options]:
        arguments = listed.children if (listed := call.child("argument_list")) else []
        pairs = [pair for one in arguments for pair in (one.children if one.kind == "hash" else [one])]
        keyed = ((pair.children[0].text, pair.children[-1]) for pair in pairs if pair.kind == "pair")
        given = {key.strip(":\"'"): value_of(value, self._names) or [] for key, value in keyed}
        return [one for one in arguments if one.kind not in ("pair", "hash", "hash_splat_argument")], given

    def _add(self, line: int, arguments: list[Syntax], options: Options) -> None:
        names, requirements = value_of(arguments[0], self._names), values_of(arguments[1:], self._names)
        if not names or OWN_VERSION in names[0]:
            self.script.faults[line] = "this dependency is computed, and Ruby is never run"
            return
        if requirements is None:
            self.script.faults[line] = f"the version of {names[0]} is computed, and Ruby is never run"
        own_line = names[0].line if isinstance(names[0], Located) and arguments[0].kind == "identifier" else line
        self.script.uses.append(
            GemUse(str(names[0]), own_line, requirements, options, _as_written(arguments[0].source, requirements))
        )

    def _loop(self, over: Syntax, block: Syntax, options: Options) -> bool:
        parameters = [one.text for one in listed.children] if (listed := block.child("block_parameters")) else []
        rounds: list[list[Value]]
        if over.kind == "hash":
            rounds = [[value_of(part, self._names) for part in pair.children] for pair in over.children]
        else:
            rounds = [[[item]] for item in value_of(over, self._names) or ()]
        for values in rounds:
            self._names |= dict.fromkeys(parameters) | dict(zip(parameters, values, strict=False))
            self.visit(block, options)
        self._names |= dict.fromkeys(parameters)
        return bool(rounds)


def _as_written(source: str, requirements: Value) -> str | None:
    places = [(one.line, one.start) for one in requirements or () if isinstance(one, Located) and one.start is not None]
    if not requirements or len(places) < len(requirements):
        return None
    text = source[places[0][1] : places[-1][1] + len(requirements[-1])]
    is_one_piece = re.fullmatch(r"""["'],\s*["']""".join(map(re.escape, requirements)), text)
    return Located.at(text, *places[0]) if is_one_piece else None


def _merged(outer: Options, inner: Options) -> Options:
    groups = [group for one in (outer, inner) for key in ("group", "groups") for group in one.get(key, ())]
    return {**outer, **inner, "group": groups, "groups": []}
