"""A toolkit for guided robotic surgery research."""

__version__ = "0.1.0"
