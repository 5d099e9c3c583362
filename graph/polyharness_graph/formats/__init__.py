"""File formats, loaded within limits. Strings remember their place, and a fault is an `UnreadableError`."""
