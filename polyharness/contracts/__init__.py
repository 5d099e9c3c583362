"""What a session takes away from its repos' contracts, and who still uses that."""
