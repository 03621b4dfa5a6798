"""Rig files, the control loop, recording and replay."""
