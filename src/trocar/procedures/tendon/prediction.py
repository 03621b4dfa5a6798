"""Predicting a log's tips from its commands, row by row and causally."""

from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.progress import with_progress
from trocar.procedures.tendon.adaptation import Adapter, Method, Verdict
from trocar.procedures.tendon.diagnosis import Diagnosis
from trocar.procedures.tendon.estimator import Estimator
from trocar.procedures.tendon.logs import Log
from trocar.procedures.tendon.model import Model
from trocar.procedures.tendon.novelty import CalibratedRadius
from trocar.procedures.tendon.transmission import features_along

_ROWS_AT_ONCE = 20_000


class Prediction(NamedTuple):
    tips_mm: Floats
    radius95_mm: Floats
    """Both are NaN in a row that has a reason."""
    reasons: list[str]
    verdicts: list[Verdict]
    """What adaptation made of each row's measured tip."""
    diagnosis: Diagnosis | None = None


def predict(
    model: Model, log: Log, adapt: Method | None = None, threshold_mm: float | None = None
) -> Prediction:
    """`adapt` is `recursive` or `paper`, to learn from earlier rows' tips. Without it no tip is looked at."""
    parameters, rows = model.parameters, len(log.motors)
    # A wild command, such as 9999, must not linger in the state of later rows.
    motors = np.clip(log.motors, *model.limits)
    inside = motors == log.motors
    usable = np.asarray(inside.all(axis=1))
    reasons = [""] * rows
    for row in np.flatnonzero(~usable):
        motor = int(inside[row].argmin())
        trouble = "is missing" if np.isnan(log.motors[row, motor]) else "is far outside the calibrated range"
        reasons[row] = f"{parameters.motors[motor].column} {trouble}"

    features = features_along(model.feature_table, motors, log.elapsed_s(parameters.step_s), usable)
    tips_mm, radius95_mm = np.full((rows, 3), np.nan), np.full(rows, np.nan)
    verdicts = [Verdict.ABSENT] * rows
    if adapt is None:  # What an Estimator gives before its first tip, for many rows at once.
        parts = np.array_split(features, 1 + len(features) // _ROWS_AT_ONCE)
        tips_mm[usable] = np.vstack([model.tips(part) for part in parts])
        radius95_mm[usable] = CalibratedRadius(parameters).along(features)
        return Prediction(tips_mm, radius95_mm, reasons, verdicts)

    estimator = Estimator(Adapter.by_method(model, adapt, threshold_mm))
    measured_mm, has_tip = np.ascontiguousarray(log.tips_mm), np.isfinite(log.tips_mm).all(axis=1).tolist()
    for row, state in with_progress(
        zip(np.flatnonzero(usable).tolist(), features, strict=True), "Adapting", len(features)
    ):
        tips_mm[row], radius95_mm[row] = estimator.estimate(state)
        if has_tip[row]:
            verdicts[row] = estimator.measure(state, measured_mm[row])
    return Prediction(tips_mm, radius95_mm, reasons, verdicts, estimator.adapter.diagnosis)
