"""The operator's browser page."""
