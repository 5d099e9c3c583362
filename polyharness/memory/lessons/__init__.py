"""Small findings that are carried from one piece of work to another."""
