"""Composer."""

from polyharness_graph.ecosystems.definition import Definition
from polyharness_graph.ecosystems.php.rules import ComposerRules

PHP = Definition("composer", ComposerRules(), ("composer.json",), f"{__name__}.reader", aliases=("php", "packagist"))
