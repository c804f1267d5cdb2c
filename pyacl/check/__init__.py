"""Turns what checked processes record into findings that people and programs can read."""
