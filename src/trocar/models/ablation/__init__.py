"""How deep a laser cuts."""
