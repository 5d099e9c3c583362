"""RubyGems."""

from polyharness_graph.ecosystems.definition import Definition
from polyharness_graph.ecosystems.ruby.rules import GemRules

RUBY = Definition("gem", GemRules(), ("Gemfile",), f"{__name__}.reader", aliases=("ruby", "rubygems", "bundler"))
