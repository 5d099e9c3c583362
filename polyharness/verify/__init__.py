"""The experiments that find who is at fault when a repo fails."""
