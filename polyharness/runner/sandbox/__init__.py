"""Keeping a repo's code away from the rest of the machine. docs/reference/sandbox.md has the rules."""
