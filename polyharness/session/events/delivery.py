"""Pushes and pull requests: an intent before each effect, and an outcome after."""
