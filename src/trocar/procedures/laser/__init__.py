"""Laser incision depth."""
