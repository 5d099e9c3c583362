"""What a change takes away from a repo's contract, and the lines that still use it."""
