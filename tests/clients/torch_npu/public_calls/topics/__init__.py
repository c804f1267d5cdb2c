"""The cases, a topic to a file."""
