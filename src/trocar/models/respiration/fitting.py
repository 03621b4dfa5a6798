"""Calibrating from a recording, and tracking through one."""

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.estimation.scores import rms
from trocar.estimation.signals import Signal
from trocar.models.respiration.fitter import MIN_FIXES, MIN_SPAN_S, Fitter
from trocar.models.respiration.parameters import DEFAULT_MODEL, Parameters
from trocar.models.respiration.recording import Recording
from trocar.models.respiration.tracker import Track, Tracker, paired

_BATCH_ROWS = 32768


def calibrate(recording: Recording, model: str = DEFAULT_MODEL, latency_s: float = 0.0) -> Calibration:
    fitter = Fitter(recording, model, latency_s)
    parameters = fitter.stage().parameters
    errors_mm, radii_mm, true_mm = compared(*held_out_track(fitter))
    pattern = parameters.pattern
    return Calibration(
        procedure="breathing",
        model=model,
        valid_range={
            "breath_low": pattern.low[0],
            "breath_high": pattern.high[0],
            "period_s": pattern.period_s,
        },
        held_out={
            "method": "fitted to the first two thirds of the true positions, tested on the rest with no fix",
            "positions": len(errors_mm),
            "mean_error_mm": float(errors_mm.mean()),
            "rmse_mm": rms(errors_mm),
            "error95_mm": float(np.quantile(errors_mm, 0.95)),
            "share_inside_radius": float(np.mean(errors_mm <= radii_mm)),
            "target_spread_mm": float(np.sqrt(true_mm.var(axis=0).sum())),
        },
        fitted_from=list(recording.sources),
        parameters=parameters.model_dump(mode="json", by_alias=True),
    )


def held_out_track(fitter: Fitter) -> tuple[Signal, Signal]:
    """What a model of the earlier true positions estimates with no fix, and the later true positions."""
    early, truth = fitter.split()
    rows = early.surrogate.through(truth.time_s[-1])
    values = _run_through(early.parameters, rows, None).values
    return Signal(rows.time_s + early.parameters.sensor.latency_s, values), truth


def compared(estimate: Signal, truth_mm: Signal) -> tuple[Floats, Floats, Floats]:
    """The error, the radius and the true position, wherever `estimate` has a position and then a radius."""
    _, values, true_mm = paired(estimate, truth_mm)
    return np.linalg.norm(values[:, :-1] - true_mm, axis=1), values[:, -1], true_mm


def track_through(
    recording: Recording, calibration: Calibration | None, model: str = DEFAULT_MODEL, latency_s: float = 0.0
) -> Track:
    """Estimate the target at each surrogate row, from that row and from what came before it."""
    surrogate = recording.surrogate
    if calibration is None:
        parts = _self_calibrated(Fitter(recording, model, latency_s))
    elif surrogate.present.any():
        parts = [_run_through(calibration, surrogate.without_missing(), recording.target_mm)]
    else:
        raise InputError("the surrogate is empty or NaN throughout", "Check its columns")
    result = np.full((len(surrogate.time_s), parts[0].values.shape[1]), np.nan)
    for part in filter(lambda part: len(part.time_s), parts):
        first, last = surrogate.time_s.searchsorted(part.time_s[[0, -1]])
        whole = last - first + 1 == len(part.time_s)
        result[slice(first, last + 1) if whole else surrogate.time_s.searchsorted(part.time_s)] = part.values
    return Track(result[:, :-1], result[:, -1])


def _run_through(calibration: Calibration | Parameters, surrogate: Signal, fixes: Signal | None) -> Signal:
    """The position and then the radius."""
    tracker = Tracker(calibration)
    if fixes is not None:
        tracker.add_fixes(fixes)
    starts = range(0, len(surrogate.time_s), _BATCH_ROWS)
    batches = [tracker.run(surrogate.rows(slice(start, start + _BATCH_ROWS))) for start in starts]
    return Signal(surrogate.time_s, np.concatenate([np.column_stack(batch) for batch in batches]))


def _self_calibrated(fitter: Fitter) -> list[Signal]:
    stages = list(fitter.stages())
    if not stages:
        cause = "the calibration is too short: the recording ends as soon as it is complete"
        raise InputError(cause, f"Give {MIN_FIXES} true positions over {MIN_SPAN_S:g} s before more rows")
    parts = []
    ends_s = [*(start_s for start_s, _ in stages[1:]), np.inf]
    for (start_s, stage), end_s in zip(stages, ends_s, strict=True):
        # Each stage starts over, so that its filter has seen everything that came before.
        estimate = _run_through(stage.parameters, stage.surrogate.before(end_s), stage.fixes.before(end_s))
        parts.append(estimate.rows(slice(int(estimate.time_s.searchsorted(start_s)), None)))
    return parts
