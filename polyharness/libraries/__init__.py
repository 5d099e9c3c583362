"""Libraries: git repos of lessons, through which organisations share what they have worked out."""
