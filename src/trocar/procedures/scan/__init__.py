"""Ultrasound scanning: temporal calibration, and 3D volumes from tracked sweeps. See docs/ultrasound.md."""

from trocar.procedures.scan.reconstruction_settings import HoleFilling, ReconstructionSettings
from trocar.procedures.scan.reconstructor import Grid, Reconstructor
from trocar.procedures.scan.sweep import Reconstruction, reconstruct
from trocar.procedures.scan.temporal import sync_video

__all__ = [
    "Grid",
    "HoleFilling",
    "Reconstruction",
    "ReconstructionSettings",
    "Reconstructor",
    "reconstruct",
    "sync_video",
]
