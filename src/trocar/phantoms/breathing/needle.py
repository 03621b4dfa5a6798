"""The reference needle: an elastic beam that pivots at the skin and is held by the layers that it passes."""

from typing import NamedTuple

import numpy as np

_BENDING_N_MM2 = 200e3 * np.pi / 64 * (1.27**4 - 0.84**4)  # Steel, 18 gauge.
_LENGTH_MM = 200.0
_STEP_MM = 2.0
_SKIN_N_MM = 2.0
# Thickness and sideways stiffness (N/mm2) of fat and muscle: together the publication's clamped 2 cm.
_WALL = ((12.0, 0.002), (8.0, 0.012))
_LIVER_N_MM2 = 0.008


class Compliance(NamedTuple):
    """How far the hub turns."""

    rad_per_mm: float
    """When the liver moves sideways under the body wall."""
    rad_per_n: float
    """When something pulls sideways on the hub."""


def compliance(angle_rad: float, depth_mm: float) -> Compliance:
    """Minimise the energy of bending and of the tissue's springs, along the needle from hub to tip."""
    inserted_mm = depth_mm / np.sin(angle_rad)
    along_mm = np.arange(-round((_LENGTH_MM - inserted_mm) / _STEP_MM), inserted_mm / _STEP_MM) * _STEP_MM
    edges_mm = np.cumsum([0.0, *(thickness for thickness, _ in _WALL)])
    layer = np.digitize(along_mm * np.sin(angle_rad), edges_mm)
    springs = np.array([0.0, *(stiffness for _, stiffness in _WALL), _LIVER_N_MM2])[layer] * _STEP_MM
    springs[along_mm == 0] += _SKIN_N_MM
    curvature = np.diff(np.eye(len(along_mm)), 2, axis=0)
    stiffness = _BENDING_N_MM2 / _STEP_MM**3 * curvature.T @ curvature + np.diag(springs)
    loads = np.column_stack([springs * (layer == len(edges_mm)), np.eye(len(along_mm))[0]])
    deflection_mm = np.linalg.solve(stiffness, loads)
    return Compliance(*((deflection_mm[1] - deflection_mm[0]) / _STEP_MM).tolist())
