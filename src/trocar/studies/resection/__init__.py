"""Whole resections on the phantom, and how they are scored."""
