"""Refusals of a sweep that does not determine a probe's calibration."""

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.ultrasound.nwires import NWires
from trocar.ultrasound.probe_fit import Equations, skew_deg, standard_error_mm
from trocar.ultrasound.video_lag import MOST_LAG_S, Lag
from trocar.ultrasound.wire_sweep import LEAST_FRAMES

_LEAST_SEEN_SHARE = 0.2
_LEAST_TRAVEL_MM = 5.0
_MOST_GAIN = 20.0
_MOST_ERROR_MM = 2.0
_MOST_ERROR_SHARE = 0.05
"""Of an N's width, where that is more: large phantoms are for deep, coarse pictures."""
_MOST_SKEW_DEG = 5.0
_USUAL_LAG_S = 0.1
_MOST_LAG_SHIFT_MM = 1.0

_MOVE_MORE = "Sweep further along the wires, and move the probe up and down and sideways"
_CHECK_PHANTOM = (
    "Check that the wires in the configuration are those of this phantom, that PhantomToReference is "
    "current, and that whole Ns are in view. Give a lag of over half a second as --lag"
)


def require_motion(wires: NWires, poses: Floats) -> None:
    """A probe at rest repeats one error, which then looks like none."""
    seen_mm = wires.seen_from(poses)
    reach_mm = np.ptp(np.quantile(seen_mm, [0.02, 0.98], axis=0), axis=0) if len(poses) else np.zeros((1, 3))
    if (travel_mm := np.linalg.norm(reach_mm, axis=1).max()) < _LEAST_TRAVEL_MM:
        cause = (
            f"the probe moves only {travel_mm:.1f} mm over the wires, which does not determine a calibration"
        )
        raise InputError(cause, "Sweep back and forth along the wires, and move sideways and up and down too")


def require_wires(wires: NWires, echoes_px: Floats, remedy: str = _CHECK_PHANTOM) -> None:
    """Chance lines up three spots now and then, but not two Ns in frame after frame."""
    count = (np.isfinite(echoes_px[:, :, 0, 0]).sum(axis=1) >= min(2, len(wires))).sum()
    if count < max(LEAST_FRAMES, _LEAST_SEEN_SHARE * len(echoes_px)):
        where = f"only {count} of {len(echoes_px)} frames" if count else "no frame"
        raise InputError(f"the phantom's wires are found in {where}", remedy)


def is_determined(echoes_px: Floats, equations: Equations) -> bool:
    """Whether errors at the wires stay in bounds half an N's width away from them."""
    return bool(len(equations.frames)) and equations.gain(_around_px(echoes_px)) < _MOST_GAIN


def require_determined(wires: NWires, echoes_px: Floats, poses: Floats, equations: Equations) -> None:
    require_motion(wires, poses[np.unique(equations.frames)])
    if not is_determined(echoes_px, equations):
        cause = "the diagonals' echoes stay near one line of the picture, which does not determine its tilt"
        raise InputError(cause, _MOVE_MORE)


def require_steady(wires: NWires, echoes_px: Floats, planes: Floats) -> None:
    """`planes` each left out a part of the sweep. They may agree at the wires, and part ways beside them."""
    if not (error_mm := standard_error_mm(planes, _around_px(echoes_px))) <= most_error_mm(wires):
        cause = f"it does not determine the calibration: it is unsure by {error_mm:.1f} mm beside the wires"
        raise InputError(cause, _MOVE_MORE)


def require_consistent(wires: NWires, plane: Floats, held_out_mm: float) -> None:
    if not held_out_mm <= most_error_mm(wires):
        raise InputError(f"no calibration fits: the best is {held_out_mm:.1f} mm out", _CHECK_PHANTOM)
    if skew_deg(plane) > _MOST_SKEW_DEG:
        cause = f"no calibration fits: the best has axes {skew_deg(plane):.0f} degrees off square"
        raise InputError(cause, _CHECK_PHANTOM)


def require_lag_in_reach(lag: Lag) -> None:
    if lag.is_beyond:
        remedy = "Measure the lag with 'trocar sync', and give it as --lag"
        raise InputError(f"the video and the tracker seem over {MOST_LAG_S} s apart", remedy)


def require_slow(wires: NWires, time_s: Floats, poses: Floats) -> None:
    """For a sweep that does not show its lag, which then shifts the result by the probe's steady speed."""
    steps_s = np.diff(time_s)
    steps_mm = np.diff(wires.seen_from(poses).mean(axis=1), axis=0)[steps_s > 0]
    speed = np.linalg.norm(np.median(steps_mm / steps_s[steps_s > 0, None], axis=0)) if len(steps_mm) else 0
    if speed * _USUAL_LAG_S > _MOST_LAG_SHIFT_MM:
        cause = f"the probe moves one way at {speed:.0f} mm/s, so the video's lag cannot be told from a shift"
        raise InputError(cause, "Sweep back and forth, or give --lag from 'trocar sync'")


def most_error_mm(wires: NWires) -> float:
    return max(_MOST_ERROR_MM, _MOST_ERROR_SHARE * float(wires.widths_mm.mean()))


def _around_px(echoes_px: Floats) -> Floats:
    """The corners of a square as wide as an N, about the echoes."""
    half_px = np.nanmedian(np.linalg.norm(echoes_px[:, :, 2] - echoes_px[:, :, 0], axis=-1)) / 2
    return np.asarray(
        np.nanmean(echoes_px, axis=(0, 1, 2)) + half_px * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    )
