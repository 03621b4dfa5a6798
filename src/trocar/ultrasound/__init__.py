"""Ultrasound in space: probe calibration, volumes, outlines, and following a target."""
