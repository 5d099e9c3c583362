"""A session's life: opening, changing, sharing, resuming, closing and forgetting it."""
