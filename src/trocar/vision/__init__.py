"""Stereo, structured light and the networks' run-time side."""
