"""The commands that find earlier work."""
