"""A patch of tissue with coordinates along and above it."""
