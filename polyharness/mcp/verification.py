"""Linking and verifying."""

from polyharness.mcp.tool import Tool

TOOLS: list[Tool] = []
