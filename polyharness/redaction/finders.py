"""All of poly's own ways to find a secret. Their patterns take a while to compile, so this is imported on first use."""

from polyharness.redaction import blocks, names, nearby, pairs, rules

FINDERS = (blocks.private_key_spans, rules.rule_spans, pairs.pair_spans, blocks.block_spans, nearby.nearby_spans)
CUES = "|".join((names.CUES, blocks.CUES, nearby.CUES, *(rule.cue for rule in rules.RULES)))
"""A pattern in lower case for the words that they look for."""
