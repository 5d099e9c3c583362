"""Opening, reading, changing and closing a session."""
