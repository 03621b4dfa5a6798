"""Ablating an area of curved tissue. Everything is in the tissue's frame, with z out of the tissue."""
