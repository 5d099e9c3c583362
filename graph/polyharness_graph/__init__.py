"""A dependency graph of many repositories, built from trees of paths and bytes."""
