"""A toolkit for guided robotic surgery research."""

__version__ = "0.3.0"
RELEASE = f"trocar {__version__}"
"""What stored files name as their writer."""
