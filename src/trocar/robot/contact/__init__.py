"""Holding a force against tissue."""
