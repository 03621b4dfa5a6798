"""Scans on the phantom: running them, and scoring them against the truth."""
