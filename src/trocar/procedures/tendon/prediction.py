"""Predicting a log's tips from its commands, row by row and causally."""

from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.progress import with_progress
from trocar.procedures.tendon.adaptation import Adapter, Method, Verdict
from trocar.procedures.tendon.diagnosis import Diagnosis
from trocar.procedures.tendon.logs import Log
from trocar.procedures.tendon.model import Model
from trocar.procedures.tendon.novelty import beyond_measured, calibrated_radius95_mm
from trocar.procedures.tendon.transmission import features_along

# The calibrated radius gives way to the adapter's over about this many measurements.
_HANDOVER = 6.0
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
    motors = np.clip(log.motors, *np.transpose([(m.lowest, m.highest) for m in parameters.motors]))
    inside = motors == log.motors
    usable = np.asarray(inside.all(axis=1))
    reasons = [""] * rows
    for row in np.flatnonzero(~usable):
        motor = int(inside[row].argmin())
        trouble = "is missing" if np.isnan(log.motors[row, motor]) else "is far outside the calibrated range"
        reasons[row] = f"{parameters.motors[motor].column} {trouble}"

    features = features_along(model.feature_table, motors, log.elapsed_s(parameters.step_s), usable)
    tips_mm, radius95_mm = np.full((rows, 3), np.nan), np.full(rows, np.nan)
    shift_mm = parameters.run.shift_mm if parameters.run else 0.0
    radius95_mm[usable] = frozen_mm = np.hypot(calibrated_radius95_mm(parameters, features), shift_mm)
    verdicts = [Verdict.ABSENT] * rows
    if adapt is None:
        parts = np.array_split(features, 1 + len(features) // _ROWS_AT_ONCE)
        tips_mm[usable] = np.vstack([model.tips(part) for part in parts])
        return Prediction(tips_mm, radius95_mm, reasons, verdicts)

    adapter, measured = Adapter.by_method(model, adapt, threshold_mm), np.ascontiguousarray(log.tips_mm)
    for row, state in with_progress(
        zip(np.flatnonzero(usable), features, strict=True), "Adapting", len(features)
    ):
        calibrated_share = _HANDOVER**2 / (_HANDOVER**2 + adapter.measurements**2)
        leniency = 1 + calibrated_share * (radius95_mm[row] / parameters.radius95_mm - 1)
        tips_mm[row], radius_mm, verdicts[row] = adapter.observe(state, measured[row], leniency)
        radius95_mm[row] += (1 - calibrated_share) * (radius_mm - radius95_mm[row])
    learned = np.array([verdict in (Verdict.OK, Verdict.CHANGED) for verdict in verdicts], dtype=bool)[usable]
    adapted_mm, widening = radius95_mm[usable], beyond_measured(parameters, features, learned)
    radius95_mm[usable] = np.maximum(adapted_mm, np.minimum(adapted_mm * widening, frozen_mm))
    return Prediction(tips_mm, radius95_mm, reasons, verdicts, adapter.diagnosis)
