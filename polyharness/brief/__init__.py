"""What a fresh agent is told about a session."""
