"""Readers and writers of the files that labs have."""
