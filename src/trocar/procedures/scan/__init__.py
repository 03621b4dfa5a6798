"""Ultrasound scanning: 3D volumes from tracked sweeps. See docs/ultrasound.md."""

from trocar.procedures.scan.reconstruction_settings import ReconstructionSettings
from trocar.procedures.scan.reconstructor import Grid, Reconstructor
from trocar.procedures.scan.sweep import Reconstruction, reconstruct

__all__ = ["Grid", "Reconstruction", "ReconstructionSettings", "Reconstructor", "reconstruct"]
