"""The commands that open, read and change a session."""
