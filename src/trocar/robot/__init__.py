"""Kinematic chains and the final limit gate."""
