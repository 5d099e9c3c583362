"""The commands that test, propose and land a change."""
