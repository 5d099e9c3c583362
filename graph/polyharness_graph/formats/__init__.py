"""File formats, loaded within limits. Strings remember their line, and a fault is an `UnreadableError`."""
