"""Whole resections on the phantom."""
