"""Predicting a log's tips from its commands, row by row and causally."""

from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats, kernel
from trocar.core.progress import with_progress
from trocar.procedures.tendon.adaptation import Adapter, Method, Verdict
from trocar.procedures.tendon.diagnosis import Diagnosis
from trocar.procedures.tendon.logs import Log
from trocar.procedures.tendon.model import Model
from trocar.procedures.tendon.transmission import features_along

_NOVELTY_ROWS = 20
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
    inside = (log.motors >= [motor.lowest for motor in parameters.motors]) & (
        log.motors <= [motor.highest for motor in parameters.motors]
    )
    usable = np.asarray(inside.all(axis=1))
    reasons = [""] * rows
    for row in np.flatnonzero(~usable):
        motor = int(inside[row].argmin())
        trouble = "is missing" if np.isnan(log.motors[row, motor]) else "is far outside the calibrated range"
        reasons[row] = f"{parameters.motors[motor].column} {trouble}"

    features = features_along(model.feature_table, log.motors, log.elapsed_s(parameters.step_s), usable)
    tips_mm, radius95_mm = np.full((rows, 3), np.nan), np.full(rows, np.nan)
    novelty = np.einsum("ri,ri->r", features @ np.array(parameters.familiarity), features)
    radius95_mm[usable] = parameters.radius95_mm * _widening(novelty)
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
        tips_mm[row], radius_mm, verdicts[row] = adapter.observe(state, measured[row])
        radius95_mm[row] += (1 - calibrated_share) * (radius_mm - radius95_mm[row])
    return Prediction(tips_mm, radius95_mm, reasons, verdicts, adapter.diagnosis)


@kernel()
def _widening(novelty: Floats) -> Floats:
    """How much wider the radius is where recent motion has been unlike the calibration's.

    The curve is ours: errors between real dVRK runs grew about like the novelty at first, then levelled off.
    """
    widening, recent = np.empty(len(novelty)), 1.0
    for row in range(len(novelty)):
        recent += (novelty[row] - recent) / min(row + 2, _NOVELTY_ROWS)
        widening[row] = max(1.0, min(recent, 2.5 + 0.6 * recent**0.5))
    return widening
