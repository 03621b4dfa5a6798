"""ImageToProbe and the video's lag from a tracked sweep over an N-wire phantom."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from trocar.core.arrays import Bools, Floats
from trocar.core.errors import InputError, blamed_on
from trocar.core.files import PathLike
from trocar.formats.plus.config import ConfigPaths, PlusConfig
from trocar.ultrasound import probe_checks as checks
from trocar.ultrasound.nwires import NWires
from trocar.ultrasound.phantom_turn import phantom_turn
from trocar.ultrasound.probe_fit import (
    Equations,
    as_transform,
    errors_mm,
    jackknifed,
    placed,
    plus_mean_mm,
    side_errors_mm,
    skew_deg,
    standard_error_mm,
)
from trocar.ultrasound.video_lag import Lag, LagSearch
from trocar.ultrasound.wire_identity import identified
from trocar.ultrasound.wire_matching import labelled
from trocar.ultrasound.wire_sweep import WireSweep, frame_named

_FOLDS = 5
_NOTED_SKEW_DEG = 1.0

_LAG_UNSEEN = (
    "The sweep does not show the video's lag, so it is taken as 0. Sweep back and forth, or give --lag."
)
_LAG_UNHELPFUL = "No lag is applied, since none predicts held-out frames better."


class Scored(NamedTuple):
    sweep: WireSweep
    echoes_px: Floats
    """By frame, N and wire: the column and the row, or NaN."""
    errors_mm: Floats
    """By frame and N, from a fit that did not see that frame."""


@dataclass(frozen=True, eq=False)
class ProbeCalibration:
    config: PlusConfig
    wires: NWires
    plane: Floats
    lag_s: float
    """The picture at time t matches the pose at t + `lag_s`."""
    lag: Lag
    """What the search found, which may not have been used."""
    fitted: Scored
    validated: Scored | None
    quality: dict[str, Any]
    notes: list[str]

    @property
    def name(self) -> str:
        return f"{frame_named(self.config, 'Image')}To{frame_named(self.config, 'Probe')}"

    @property
    def matrix(self) -> Floats:
        """Takes (column, row, 0, 1), in PLUS's MF orientation, to mm in the probe's frame."""
        return as_transform(self.plane)


def calibrate_probe(
    sweep: PathLike,
    config: ConfigPaths,
    *,
    validate: PathLike | None = None,
    lag_s: float | None = None,
    refine_phantom: bool = False,
) -> ProbeCalibration:
    """Of several configurations, each adds to those before it. The lag is solved unless it is given.

    With `refine_phantom` the phantom may turn a little from its registration, and errors follow it.
    """
    if lag_s is not None and not np.isfinite(lag_s):
        raise InputError(f"the lag is {lag_s}", "Give it in seconds")
    configuration = PlusConfig.load(config)
    wires = NWires.from_config(configuration)
    recorded = WireSweep.read(sweep, configuration)
    with blamed_on(sweep):
        echoes_px, notes = identified(wires, recorded, lag_s)
        search = LagSearch(wires, echoes_px, recorded.time_s, recorded.poses())
        lag, folds = search.best(np.ones(len(echoes_px), bool)), _folds(echoes_px)
        held_out = partial(_cross_validated, wires, recorded, echoes_px, folds, refine_phantom)
        planes, held_out_mm = held_out(np.full(_FOLDS, lag_s or 0.0))
        figures: dict[str, Any] = {}
        if lag_s is None and np.isnan(lag.lag_s):
            checks.require_slow(wires, recorded.time_s, recorded.poses())
            notes.append(_LAG_UNSEEN)
        elif lag_s is None:
            checks.require_lag_in_reach(lag)
            fold_lags_s = np.nan_to_num([search.best(~fold).lag_s for fold in folds])
            if _is_better((lagged := held_out(fold_lags_s))[1], held_out_mm):
                (planes, held_out_mm), lag_s = lagged, lag.lag_s
                figures["lag_standard_error_s"] = float(jackknifed(fold_lags_s))
            else:
                notes.append(_LAG_UNHELPFUL)
        lag_s = lag_s or 0.0
        if refine_phantom:
            turn = phantom_turn(wires, echoes_px, recorded.poses(lag_s), np.ones(len(echoes_px), bool))
            recorded = replace(recorded, correction=turn)
            figures["phantom_turn_deg"] = float(np.degrees(Rotation.from_matrix(turn[:3, :3]).magnitude()))
        poses = recorded.poses(lag_s)
        equations = Equations(wires, echoes_px, poses)
        checks.require_determined(wires, echoes_px, poses, equations)
        plane = equations.solve(evenly=True)[0]
        checks.require_consistent(wires, plane, plus_mean_mm(held_out_mm))
        checks.require_steady(wires, echoes_px, planes)
    figures |= {
        "held_out_mm": plus_mean_mm(held_out_mm),
        "held_out_95_mm": float(np.nanquantile(held_out_mm, 0.95)),
        "residual_mm": plus_mean_mm(errors_mm(wires, echoes_px, poses, plane)),
        "side_wires_mm": plus_mean_mm(side_errors_mm(wires, echoes_px, poses, plane)),
        "corner_standard_error_mm": standard_error_mm(planes, recorded.corners_px),
        "frames": len(recorded.video),
        "frames_used": len(set(equations.frames)),
    }
    if skew_deg(plane) > _NOTED_SKEW_DEG:
        notes.append(
            f"The picture's axes come out {skew_deg(plane):.1f} degrees off square. Check PhantomToReference."
        )
    validated = None
    if validate is not None:
        with blamed_on(validate):
            second = replace(WireSweep.read(validate, configuration), correction=recorded.correction)
            validated, scores = _validated(wires, second, recorded, plane, lag_s)
        figures |= scores
    fitted = Scored(recorded, echoes_px, held_out_mm)
    return ProbeCalibration(configuration, wires, plane, lag_s, lag, fitted, validated, figures, notes)


def _folds(echoes_px: Floats) -> list[Bools]:
    """Stretches of time, since neighbouring frames share their errors."""
    runs = np.array_split(np.flatnonzero(np.isfinite(echoes_px).any(axis=(1, 2, 3))), _FOLDS)
    return [np.isin(np.arange(len(echoes_px)), run) for run in runs]


def _cross_validated(
    wires: NWires,
    sweep: WireSweep,
    echoes_px: Floats,
    folds: list[Bools],
    refine_phantom: bool,
    lags_s: Floats,
) -> tuple[Floats, Floats]:
    """The plane without each fold, and each frame's errors by the plane and the lag that did not see it."""
    planes, errors = [], np.full(echoes_px.shape[:2], np.nan)
    for fold, lag_s in zip(folds, lags_s, strict=True):
        poses = sweep.poses(lag_s)
        if refine_phantom:
            poses = phantom_turn(wires, echoes_px, poses, ~fold) @ poses
        planes.append(Equations(wires, echoes_px, poses).solve(~fold, evenly=True)[0])
        errors[fold] = errors_mm(wires, echoes_px, poses, planes[-1])[fold]
    return np.array(planes), errors


def _is_better(errors: Floats, others: Floats) -> bool:
    """In most frames, as interpolation spreads a glitch. Sparse poses lose most frames to a lag."""
    both = np.isfinite(errors + others)
    is_most = both.sum() > np.isfinite(others).sum() / 2
    return bool(is_most and np.median((errors - others)[both]) < 0)


def _validated(
    wires: NWires, sweep: WireSweep, fitted: WireSweep, plane: Floats, lag_s: float
) -> tuple[Scored, dict[str, Any]]:
    remedy = "Record both sweeps with the same depth, and move no marker between them"
    if not np.array_equal(sweep.corners_px, fitted.corners_px):
        raise InputError("its pictures differ in size from those of the calibration", remedy)
    poses = sweep.poses(lag_s)
    echoes_px = labelled(wires, sweep.spots, placed(plane, poses))
    checks.require_wires(wires, echoes_px, remedy)
    errors = errors_mm(wires, echoes_px, poses, plane)
    if not (mean_mm := plus_mean_mm(errors)) <= checks.most_error_mm(wires):
        raise InputError(f"the calibration is {mean_mm:.1f} mm out on this sweep", remedy)
    return Scored(sweep, echoes_px, errors), {
        "validation_mm": mean_mm,
        "validation_95_mm": float(np.nanquantile(errors, 0.95)),
        "validation_without_lag_mm": plus_mean_mm(errors_mm(wires, echoes_px, sweep.poses(), plane)),
        "validation_frames_used": int(np.isfinite(errors).any(axis=1).sum()),
    }
