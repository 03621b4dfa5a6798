"""Learned, adaptive kinematics and control of tendon-driven tools."""
