"""The search index: a cache of documents, by their words and their vectors."""
