"""Pull requests and their checks."""

from polyharness.mcp.tool import Tool

TOOLS: list[Tool] = []
