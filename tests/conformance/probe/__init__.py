"""Asks an installation what its chip refuses, and writes tables. See docs/conformance.md."""
