"""What people have reviewed."""
