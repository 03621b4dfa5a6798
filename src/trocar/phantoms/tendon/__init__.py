"""A simulated Micro-IGES-like tool, with its tracker, force sensor and master."""
