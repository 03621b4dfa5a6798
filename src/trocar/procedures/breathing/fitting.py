"""Calibrating from a recording, and tracking through one."""

from collections.abc import Sequence

import numpy as np

from trocar.core.calibration import Calibration, Source
from trocar.core.errors import InputError
from trocar.estimation.scores import rms
from trocar.estimation.signals import Signal
from trocar.procedures.breathing.fitter import MIN_FIXES, MIN_SPAN_S, Fitter
from trocar.procedures.breathing.parameters import DEFAULT_MODEL
from trocar.procedures.breathing.surrogates import SurrogateKind
from trocar.procedures.breathing.tracker import Track, Tracker, paired

_BATCH_ROWS = 32768


def fit(
    surrogate: Signal,
    target_mm: Signal,
    *,
    kind: SurrogateKind = SurrogateKind.SIGNAL,
    model: str = DEFAULT_MODEL,
    latency_s: float = 0.0,
    surrogate_columns: Sequence[str] = (),
    target_columns: Sequence[str] = (),
    sources: Sequence[Source] = (),
) -> Calibration:
    """Calibrate from a surrogate and true positions on one clock, each at its own rate.

    The held-out error is that of a model fitted to the first two thirds of the true positions, on the rest.
    """
    fitter = Fitter(surrogate, target_mm, kind, model, latency_s, surrogate_columns, target_columns)
    parameters = fitter.stage().parameters
    early, truth = fitter.split()
    rows = early.surrogate.through(truth.time_s[-1])
    estimate = np.column_stack(_run_through(Tracker(early.parameters), rows, None))
    test = paired(Signal(rows.time_s + latency_s, estimate), truth)
    errors_mm = np.linalg.norm(test.features[:, :-1] - test.target_mm, axis=1)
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
            "share_inside_radius": float(np.mean(errors_mm <= test.features[:, -1])),
            "target_spread_mm": float(np.sqrt(test.target_mm.var(axis=0).sum())),
        },
        fitted_from=list(sources),
        parameters=parameters.model_dump(mode="json"),
    )


def track(
    surrogate: Signal,
    target_mm: Signal | None = None,
    *,
    calibration: Calibration | None = None,
    kind: SurrogateKind = SurrogateKind.SIGNAL,
    model: str = DEFAULT_MODEL,
    latency_s: float = 0.0,
) -> Track:
    """Estimate the target at each surrogate row, from that row and from what came before it.

    Without a calibration it calibrates itself as true positions come, so the first rows have no estimate.
    """
    surrogate = Signal.checked(*surrogate, "surrogate")
    if calibration is not None:
        tracker, rows = Tracker(calibration), surrogate.without_missing()
        if not len(rows.time_s):
            raise InputError("the surrogate is empty or NaN throughout", "Check its columns")
        estimate = _run_through(tracker, rows, target_mm and Signal.checked(*target_mm, "target"))
        parts = [Signal(rows.time_s, np.column_stack(estimate))]
    elif target_mm is not None:
        parts = _self_calibrated(Fitter(surrogate, target_mm, kind, model, latency_s))
    else:
        raise InputError("there is neither a target nor a calibration", "Give one of them")
    result = np.full((len(surrogate.time_s), parts[0].values.shape[1]), np.nan)
    for part in filter(lambda part: len(part.time_s), parts):
        first, last = surrogate.time_s.searchsorted(part.time_s[[0, -1]])
        whole = last - first + 1 == len(part.time_s)
        result[slice(first, last + 1) if whole else surrogate.time_s.searchsorted(part.time_s)] = part.values
    return Track(result[:, :-1], result[:, -1])


def _run_through(tracker: Tracker, surrogate: Signal, fixes: Signal | None) -> Track:
    if fixes is not None:
        tracker.add_fixes(fixes)
    starts = range(0, len(surrogate.time_s), _BATCH_ROWS)
    batches = [tracker.run(surrogate.rows(slice(start, start + _BATCH_ROWS))) for start in starts]
    return Track(*map(np.concatenate, zip(*batches, strict=True)))


def _self_calibrated(fitter: Fitter) -> list[Signal]:
    """The position and then the radius, for the rows of each stage."""
    stages = list(fitter.stages())
    if not stages:
        cause = "the calibration is too short: the recording ends as soon as it is complete"
        raise InputError(
            cause, f"Give {MIN_FIXES} true positions over {MIN_SPAN_S:g} s before the rows to track"
        )
    parts = []
    ends_s = [*(start_s for start_s, _ in stages[1:]), np.inf]
    for (start_s, stage), end_s in zip(stages, ends_s, strict=True):
        # Each stage starts over, so that its filter has seen everything that came before.
        rows = stage.surrogate.before(end_s)
        estimate = _run_through(Tracker(stage.parameters), rows, stage.fixes.before(end_s))
        first = int(rows.time_s.searchsorted(start_s))
        parts.append(Signal(rows.time_s, np.column_stack(estimate)).rows(slice(first, None)))
    return parts
