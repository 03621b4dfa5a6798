"""The lag between video and tracker at which the wires' echoes fit best."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from trocar.core.arrays import Bools, Floats
from trocar.estimation.poses import advancing, is_known
from trocar.ultrasound.nwires import NWires
from trocar.ultrasound.probe_fit import NOISE_FLOOR_MM, OUTLIER_MEDIANS, Equations, offsets_mm

MOST_LAG_S = 0.5
LAGS_S = np.linspace(-MOST_LAG_S, MOST_LAG_S, 41)

_MOST_FRAMES = 400
_SMOOTHING_FRAMES = 0.7
_FINE_STEPS = 8
_LEAST_RISE = 1.05
_RISE_S = 0.14
_SLOW_S = 0.5
_SLOW_SHARE = 0.9


class Lag(NamedTuple):
    lag_s: float
    """NaN where the motion does not show it."""
    is_beyond: bool
    """The fit is still getting better at the end of the search."""
    errors_mm: Floats
    """At each of `LAGS_S`."""


class LagSearch:
    def __init__(self, wires: NWires, echoes_px: Floats, time_s: Floats, poses: Floats) -> None:
        """`poses` are those recorded with the frames. Every lag is judged on the same frames."""
        tracked = advancing(time_s) & is_known(poses)
        self._equations: list[Equations] = []
        if tracked.sum() < 2:
            return
        tracked[tracked] = ~_glitches(time_s[tracked], wires.seen_from(poses[tracked]).mean(axis=1))
        first_s, last_s = time_s[tracked][[0, -1]]
        frames = np.flatnonzero(tracked & (time_s > first_s + MOST_LAG_S) & (time_s < last_s - MOST_LAG_S))
        self._frames = frames[:: len(frames) // _MOST_FRAMES + 1]
        self._wires, self._echoes_px, self._time_s = wires, echoes_px[self._frames], time_s[self._frames]
        self._poses = _smoothed(time_s[tracked], poses[tracked], self._time_s + LAGS_S[:, None])
        self._equations = [Equations(wires, self._echoes_px, each) for each in self._poses]

    def best(self, frames: Bools) -> Lag:
        """From these frames alone, with the calibration fitted anew at each lag."""
        fits = [each.solve(frames[self._frames], 3) for each in self._equations]
        errors_mm = np.array([error_mm for _, error_mm in fits])
        if not len(errors_mm) or not np.isfinite(errors_mm).all():
            return Lag(np.nan, False, np.full(len(LAGS_S), np.nan))
        least = int(errors_mm.argmin())
        away = abs(LAGS_S - LAGS_S[least]) > _RISE_S
        if errors_mm[away].min() < _LEAST_RISE * errors_mm[least]:  # At a steady speed a lag is only a shift.
            return Lag(np.nan, False, errors_mm)
        if least in (0, len(LAGS_S) - 1):
            return Lag(float(LAGS_S[least]), True, errors_mm)
        near, used = np.flatnonzero(~away), frames[self._frames]
        offsets = [
            offsets_mm(self._wires, self._echoes_px, self._poses[at], fits[at][0])[used] for at in near
        ]
        costs = _quick_errors(np.array(offsets), self._time_s[used], OUTLIER_MEDIANS * errors_mm[least])
        curve = CubicSpline(LAGS_S[near], costs)
        fine_s = np.linspace(LAGS_S[near[0]], LAGS_S[near[-1]], 1001)
        return Lag(float(fine_s[curve(fine_s).argmin()]), False, errors_mm)


def _glitches(time_s: Floats, places_mm: Floats) -> Bools:
    """Lone samples far from the line between their neighbours, which smoothing would spread."""
    share = (np.diff(time_s)[:-1] / (time_s[2:] - time_s[:-2]))[:, None]
    between_mm = places_mm[:-2] + share * (places_mm[2:] - places_mm[:-2])
    off_mm = np.pad(np.linalg.norm(places_mm[1:-1] - between_mm, axis=1), 1)
    is_peak = off_mm == maximum_filter1d(off_mm, 3)
    return np.asarray(is_peak & (off_mm > OUTLIER_MEDIANS * max(np.median(off_mm), NOISE_FLOOR_MM)))


def _quick_errors(offsets: Floats, time_s: Floats, most_mm: float) -> Floats:
    """The mean error at each lag, without most of its slow part.

    A phantom that is registered a little askew gives slow errors, and these would pass for a lag.
    """
    known = (np.linalg.norm(offsets, axis=-1).min(axis=0) < most_mm)[..., None]
    offsets = np.where(known, offsets, 0)
    near = np.exp(-(((time_s[:, None] - time_s) / _SLOW_S) ** 2) / 2)
    slow = near @ offsets.swapaxes(1, 2) / (near @ known.swapaxes(0, 1)).clip(min=1e-9)
    quick = np.where(known, offsets - _SLOW_SHARE * slow.swapaxes(1, 2), 0)
    return np.asarray(np.hypot(np.linalg.norm(quick, axis=-1), NOISE_FLOOR_MM).mean(axis=(1, 2)))


def _smoothed(time_s: Floats, poses: Floats, wanted_s: Floats) -> Floats:
    """Plain interpolation averages jitter only between samples, which would pull the lag to half a frame."""
    steps = np.arange((len(time_s) - 1) * _FINE_STEPS + 1) / _FINE_STEPS
    columns = np.c_[time_s - time_s[0], poses.reshape(-1, 16)].T
    fine = np.array([np.interp(steps, np.arange(len(time_s)), column) for column in columns])
    fine_s, *entries = gaussian_filter1d(fine, _SMOOTHING_FRAMES * _FINE_STEPS, mode="nearest")
    found = np.stack([np.interp(wanted_s - time_s[0], fine_s, entry) for entry in entries], axis=-1)
    return found.reshape(*wanted_s.shape, 4, 4)
