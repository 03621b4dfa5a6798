"""Where a target is, from a surrogate of breathing."""
