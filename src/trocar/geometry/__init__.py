"""Rotations, poses, and coordinates on a surface."""
