"""A scan with no mesh on the phantom: a click, a sweep, and perhaps a shift of the tissue in its middle."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from scipy import ndimage

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.guide import Action, Guide
from trocar.core.states import State
from trocar.core.supervisor import Tick
from trocar.formats.volumes import Volume
from trocar.phantoms.scan.anatomy import cortex
from trocar.phantoms.scan.bench import Setup, set_up
from trocar.phantoms.scan.camera import WatchedPhantom
from trocar.phantoms.scan.sonography import TUMOUR_MM
from trocar.procedures.scan.choosing import build
from trocar.procedures.scan.settings import Settings
from trocar.runtime.loop import simulate

_CLICK_S = 0.1


def watched(
    kind: Literal["stereo", "depth", "cloud"],
    seed: int,
    radius_mm: float = 16.0,
    robot: str | None = None,
    **settings: Any,
) -> tuple[WatchedPhantom, Settings]:
    """The cortex under a camera. The bench's own calibration only places the patient and the arm."""
    mesh = cortex()
    bench = set_up(
        Setup(mesh, (0, 0, 0), radius_mm, {"output": "servo"} | settings, images=True, robot=robot), seed
    )
    return WatchedPhantom(bench, mesh, kind, seed), bench.settings


def clicked_scan(phantom: WatchedPhantom, settings: Settings | Guide, seconds: float) -> Iterator[Tick]:
    """The operator clicks the middle of the picture, and enables as soon as that is allowed."""
    clicks = [Action("region", (0.5, 0.5, phantom.site.radius_mm))]
    guide = build(phantom.site.calibration(), settings) if isinstance(settings, Settings) else settings
    return simulate(guide, phantom, seconds, lambda now: [clicks.pop()] if clicks and now >= _CLICK_S else [])


def shifted_sweep(
    phantom: WatchedPhantom, ticks: Iterator[Tick], at_progress: float = 0.45
) -> Iterator[Tick]:
    """The tissue shifts by 3 mm when the sweep has got so far. It ends with the sweep, or at a pause."""
    is_shifted = False
    for tick in ticks:
        yield tick
        readings: Any = tick.outcome.readings
        if not is_shifted and readings.get("progress", 0) > at_progress:
            phantom.inject(tick.outcome.time_s, "shift")
            is_shifted = True
        if readings.get("progress") == 1 or tick.outcome.state in (State.PAUSED, State.FAULT):
            return


def tumour_error_mm(phantom: WatchedPhantom, volume: Volume) -> Floats:
    """From where the tumour's centre truly lay at the click, to the middle of the largest bright part."""
    voxels, spacing_mm = volume.voxels.astype(float), np.asarray(volume.spacing_mm)
    filled, sigma = voxels > 0, 0.7 / spacing_mm[::-1]
    smooth = ndimage.gaussian_filter(voxels, sigma) / np.maximum(
        ndimage.gaussian_filter(filled * 1.0, sigma), 0.1
    )
    inner = ndimage.binary_erosion(filled, iterations=3)
    labels = ndimage.label(inner & (smooth > np.quantile(smooth[inner], (0.5, 0.98)).mean()))[0]
    found = np.argwhere(labels == 1 + np.bincount(labels.ravel())[1:].argmax()).mean(axis=0)[::-1]
    return np.asarray(volume.origin_mm + found * spacing_mm - frames.apply(phantom.tissue_to_base, TUMOUR_MM))
