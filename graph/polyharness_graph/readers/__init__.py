"""One reader for each ecosystem. They turn a repo's files into facts."""
