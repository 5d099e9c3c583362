"""The process that owns a session's agents, and its client."""
