"""The vector: every check of every repo in a session, read as one result."""
