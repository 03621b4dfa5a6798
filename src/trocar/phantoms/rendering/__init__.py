"""Simulated images for the phantoms and for training."""
