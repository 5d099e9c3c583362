"""The commands that drive agents."""
