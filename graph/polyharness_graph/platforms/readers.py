"""Every platform's reader."""

from polyharness_graph.platforms import actions, compose, dockerfile, helm, publishing, submodules, terraform
from polyharness_graph.protocols import Reader

READERS: tuple[Reader, ...] = (actions, dockerfile, compose, publishing, helm, terraform, submodules)
