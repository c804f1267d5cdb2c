"""The stand-ins, a topic to each module."""
