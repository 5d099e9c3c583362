"""Checking what the agents changed."""
