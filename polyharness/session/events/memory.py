"""What memory offered a session, and what came of it."""
