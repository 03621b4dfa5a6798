"""Parts of the vein studies."""
