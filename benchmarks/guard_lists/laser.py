"""The guards of `laser`, as guards.py reads them."""

GUARDS = {}
