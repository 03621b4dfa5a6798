"""A phantom of a given tissue, with the calibration and settings that suit it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from trocar.core.calibration import Calibration
from trocar.phantoms.vein.anatomy import Anatomy
from trocar.phantoms.vein.flesh import SoftTissue
from trocar.phantoms.vein.imaging import HIDDEN_PX, Optics, Pictures, optics_for
from trocar.phantoms.vein.phantom import VeinPhantom
from trocar.phantoms.vein.tissues import RAT_TAIL, Tissue
from trocar.procedures.vein.calibration import fit_head
from trocar.procedures.vein.settings import Settings
from trocar.vision.forearm import Cameras

_TIP_NOISE_PX, _HAND_EYE_MM = 0.5, 0.2


class Setup(NamedTuple):
    tissue: Tissue
    settings: Mapping[str, Any] = {}
    artery: bool = False
    """Whether each trunk has an artery beside it."""
    quality: Pictures = "ordinary"
    scale: float = 1.0
    """The limb's size against a forearm's."""


RAT = Setup(RAT_TAIL, {"needle_mm": 0.41, "speed_mm_s": 3.0, "pump_ul_s": 60.0}, scale=0.14)


class Bench(NamedTuple):
    phantom: VeinPhantom
    calibration: Calibration
    settings: Settings


def set_up(setup: Setup, seed: int) -> Bench:
    """A seed gives the same limb and the same movements, whatever the settings."""
    limb_rng, rng, optics_rng = np.random.default_rng(seed).spawn(3)
    settings, optics = Settings(**setup.settings), optics_for(setup.quality, setup.scale, optics_rng)
    flesh = SoftTissue(
        Anatomy(setup.tissue, limb_rng, setup.artery, setup.scale), settings.needle_mm, limb_rng
    )
    phantom = VeinPhantom(flesh, optics, settings.needle_mm, setup.scale, rng)
    return Bench(phantom, _calibrate(optics, setup.scale, rng), settings)


def _calibrate(optics: Optics, scale: float, rng: np.random.Generator) -> Calibration:
    """From the tip's echo at twelve places in a water bath, and a slightly wrong hand-eye transform."""
    scanner, rig = optics.scanner, optics.cameras
    shares = np.stack(np.meshgrid([0.3, 0.5, 0.7], [0.1, 0.25, 0.4, 0.55]), axis=-1).reshape(-1, 2)
    tips_mm = (shares - (0.5, 0)) * (scanner.width_mm, scanner.depth_mm)
    tips_px = shares * scanner.shape[::-1] - 0.5 + rng.normal(0, _TIP_NOISE_PX, shares.shape)
    camera_to_probe = optics.camera_to_probe.copy()
    camera_to_probe[:3, 3] += rng.normal(0, _HAND_EYE_MM * scale, 3)
    cameras = Cameras(
        shape=rig.shape,
        focal_px=rig.focal_px,
        baseline_mm=rig.baseline_mm,
        far_mm=rig.far_mm,
        to_probe=camera_to_probe.tolist(),
        hidden_px=HIDDEN_PX,
    )
    return fit_head(scanner.shape, tips=(tips_px, tips_mm), face_mm=optics.face_mm, cameras=cameras)
