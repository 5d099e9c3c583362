"""Finding and reusing earlier work."""
