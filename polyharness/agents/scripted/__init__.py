"""An ACP agent that follows a script and calls no model. The demo and the tests use it.

It needs only the standard library, so that it starts at once. CONTRIBUTING.md describes the script.
"""
