"""Delegating to repo agents, and messages."""

from polyharness.mcp.tool import Tool

TOOLS: list[Tool] = []
