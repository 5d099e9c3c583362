"""Maven and Gradle, which share one ecosystem."""
