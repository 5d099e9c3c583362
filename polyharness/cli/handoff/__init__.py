"""The commands that share and resume a session."""
