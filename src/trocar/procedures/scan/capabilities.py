"""What a scan's users need of the layers below it."""

from trocar.geometry.surface import Patch, Plan, Surface, cut_patch
from trocar.ultrasound import (
    Grid,
    HoleFilling,
    Reconstruction,
    ReconstructionSettings,
    Reconstructor,
    reconstruct,
    sync_video,
)

__all__ = [
    "Grid",
    "HoleFilling",
    "Patch",
    "Plan",
    "Reconstruction",
    "ReconstructionSettings",
    "Reconstructor",
    "Surface",
    "cut_patch",
    "reconstruct",
    "sync_video",
]
