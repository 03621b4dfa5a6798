"""Ultrasound sweeps at a set force (docs/scan.md), and volumes from tracked sweeps (docs/ultrasound.md)."""

from typing import TYPE_CHECKING

from trocar.core.discovery import lazy_exports

if TYPE_CHECKING:
    from trocar.procedures.scan.imaging import volume_of as volume_of
    from trocar.procedures.scan.patch import Patch as Patch
    from trocar.procedures.scan.patch import cut_patch as cut_patch
    from trocar.procedures.scan.planning import Plan as Plan
    from trocar.procedures.scan.planning import plan_sweep as plan_sweep
    from trocar.procedures.scan.reconstruction_settings import HoleFilling as HoleFilling
    from trocar.procedures.scan.reconstruction_settings import (
        ReconstructionSettings as ReconstructionSettings,
    )
    from trocar.procedures.scan.reconstructor import Grid as Grid
    from trocar.procedures.scan.reconstructor import Reconstructor as Reconstructor
    from trocar.procedures.scan.settings import Settings as Settings
    from trocar.procedures.scan.site import Probe as Probe
    from trocar.procedures.scan.site import Site as Site
    from trocar.procedures.scan.site import calibrate as calibrate
    from trocar.procedures.scan.surface import Surface as Surface
    from trocar.procedures.scan.sweep import Reconstruction as Reconstruction
    from trocar.procedures.scan.sweep import reconstruct as reconstruct
    from trocar.procedures.scan.temporal import sync_video as sync_video

# Imported on use, so that building a volume does not wait for MuJoCo.
_HOMES = {
    "Grid": "procedures.scan.reconstructor",
    "HoleFilling": "procedures.scan.reconstruction_settings",
    "Patch": "procedures.scan.patch",
    "Plan": "procedures.scan.planning",
    "Probe": "procedures.scan.site",
    "Reconstruction": "procedures.scan.sweep",
    "ReconstructionSettings": "procedures.scan.reconstruction_settings",
    "Reconstructor": "procedures.scan.reconstructor",
    "Settings": "procedures.scan.settings",
    "Site": "procedures.scan.site",
    "Surface": "procedures.scan.surface",
    "calibrate": "procedures.scan.site",
    "cut_patch": "procedures.scan.patch",
    "plan_sweep": "procedures.scan.planning",
    "reconstruct": "procedures.scan.sweep",
    "sync_video": "procedures.scan.temporal",
    "volume_of": "procedures.scan.imaging",
}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(_HOMES)
