"""Taking all of a session's repos back to before a turn, in place, and forward again."""
