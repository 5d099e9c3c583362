"""The command line: parse, call an operation, show its result."""
