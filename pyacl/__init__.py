"""Ascend's ACL on any CPU."""
