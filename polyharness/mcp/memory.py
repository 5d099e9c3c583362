"""Earlier sessions and lessons."""

from polyharness.mcp.tool import Tool

TOOLS: list[Tool] = []
