"""Which of the person's environment variables a repo's code may have."""
