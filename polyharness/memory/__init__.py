"""Past work, made findable: the search index, imports, lessons and blame."""
