"""Ultrasound sweeps at a set force (docs/scan.md), and volumes from tracked sweeps (docs/ultrasound.md)."""

import importlib
from typing import TYPE_CHECKING, Any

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
    "Grid": "reconstructor",
    "HoleFilling": "reconstruction_settings",
    "Patch": "patch",
    "Plan": "planning",
    "Probe": "site",
    "Reconstruction": "sweep",
    "ReconstructionSettings": "reconstruction_settings",
    "Reconstructor": "reconstructor",
    "Settings": "settings",
    "Site": "site",
    "Surface": "surface",
    "calibrate": "site",
    "cut_patch": "patch",
    "plan_sweep": "planning",
    "reconstruct": "sweep",
    "sync_video": "temporal",
    "volume_of": "imaging",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
