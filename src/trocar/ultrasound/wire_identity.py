"""The echoes of each wire throughout a sweep, where the phantom may fit in more than one way."""

from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.ultrasound import probe_checks as checks
from trocar.ultrasound.nwires import NWires
from trocar.ultrasound.probe_fit import (
    Equations,
    placed,
)
from trocar.ultrasound.video_lag import LagSearch
from trocar.ultrasound.wire_matching import labelled, readings
from trocar.ultrasound.wire_sweep import LEAST_FRAMES, WireSweep

_MOST_RIVALS = 4
_TIE = 1.25
"""An error within this factor of the least does not rule a reading out."""
_EITHER_WAY_UP = "The motion fits the phantom either way up. The first N is taken as the nearest, as in PLUS."


class _Fit(NamedTuple):
    plane: Floats
    echoes_px: Floats
    poses: Floats
    error_mm: float


def identified(wires: NWires, sweep: WireSweep, lag_s: float | None) -> tuple[Floats, list[str]]:
    """The echoes of each wire. Many phantoms look the same upside down, and only motion tells which is up."""
    poses = sweep.poses(lag_s or 0.0)
    tracked = np.isfinite(poses).all(axis=(1, 2))
    if tracked.sum() < LEAST_FRAMES:
        raise InputError(
            f"only {tracked.sum()} frames have a pose at a lag of {lag_s} s", "Give --lag in seconds"
        )
    checks.require_motion(wires, poses[tracked])
    found = readings(wires, sweep.spots[tracked], poses[tracked])
    rivals = [each for each in found if each.found >= 0.7 * found[0].found]
    rivals = [each for each in rivals if each.error_mm < 2 * _TIE * found[0].error_mm][:_MOST_RIVALS]
    fits = [_settled(wires, sweep, each.plane, lag_s) for each in rivals]
    fits.sort(key=lambda fit: fit.error_mm)
    checks.require_wires(wires, fits[0].echoes_px if fits else np.empty((0, 1, 3, 2)))
    poses = fits[0].poses
    checks.require_determined(wires, fits[0].echoes_px, poses, Equations(wires, fits[0].echoes_px, poses))
    tied = fits[:1]
    for fit in fits[1:]:
        if fit.error_mm < _TIE * fits[0].error_mm and all(_differ(fit, other) for other in tied):
            tied.append(fit)
    if len(tied) == 1:
        return fits[0].echoes_px, []
    checks.require_consistent(wires, fits[0].plane, fits[0].error_mm)
    upright = [fit for fit in tied if _is_upright(fit)]
    if len(upright) != 1:
        remedy = "Also move the probe sideways and up and down, by 5 mm or more"
        raise InputError("the wires fit in more than one way, since the phantom is symmetric", remedy)
    return upright[0].echoes_px, [_EITHER_WAY_UP]


def _settled(wires: NWires, sweep: WireSweep, plane: Floats, lag_s: float | None) -> _Fit:
    """A long lag hides the wires of fast frames until it is known."""
    echoes_px = labelled(wires, sweep.spots, placed(plane, sweep.poses(lag_s or 0.0)))
    if lag_s is None:
        lag = LagSearch(wires, echoes_px, sweep.time_s, sweep.poses()).best(np.ones(len(echoes_px), bool))
        lag_s = float(np.nan_to_num(lag.lag_s))
    # A frame with no pose at this lag keeps its own, which is near enough to tell its wires apart.
    poses = np.where(np.isfinite(lagged := sweep.poses(lag_s)), lagged, sweep.poses())
    equations = Equations(wires, echoes_px, poses, all_wires=True)
    if checks.is_determined(echoes_px, equations):
        plane = equations.solve()[0]
        echoes_px = labelled(wires, sweep.spots, placed(plane, poses))
    return _Fit(plane, echoes_px, poses, Equations(wires, echoes_px, poses, all_wires=True).solve()[1])


def _differ(one: _Fit, other: _Fit) -> bool:
    apart_px = abs(one.echoes_px - other.echoes_px)
    return bool((apart_px > 0).sum() >= (apart_px == 0).sum() / 4)


def _is_upright(fit: _Fit) -> bool:
    """Whether the first N is the shallowest, and the probe's marker shallower still."""
    rows = np.ma.masked_invalid(fit.echoes_px[..., 1]).mean(axis=(0, 2))
    marker_row = np.linalg.lstsq(fit.plane[:, :2], -fit.plane[:, 2])[0][1]
    return bool(rows.argmin() == 0 and marker_row < rows.min())
