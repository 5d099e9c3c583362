"""Keeping a repo's code away from the rest of the machine. docs/sandbox.md has the rules."""
