"""Ultrasound sweeps at a set force (docs/scan.md), and volumes from tracked sweeps (docs/ultrasound.md)."""

from trocar.geometry.surface.patch import Patch, cut_patch
from trocar.geometry.surface.surface import Surface
from trocar.procedures.scan.imaging import volume_of
from trocar.procedures.scan.planning import Plan, plan_sweep
from trocar.procedures.scan.settings import Settings
from trocar.procedures.scan.site import Probe, Site, calibrate
from trocar.ultrasound.reconstruction_settings import (
    HoleFilling,
    ReconstructionSettings,
)
from trocar.ultrasound.reconstructor import Grid, Reconstructor
from trocar.ultrasound.sweep import Reconstruction, reconstruct
from trocar.ultrasound.temporal import sync_video

__all__ = [
    "Grid",
    "HoleFilling",
    "Patch",
    "Plan",
    "Probe",
    "Reconstruction",
    "ReconstructionSettings",
    "Reconstructor",
    "Settings",
    "Site",
    "Surface",
    "calibrate",
    "cut_patch",
    "plan_sweep",
    "reconstruct",
    "sync_video",
    "volume_of",
]
