"""Predicting a log's tips from its commands, row by row and causally."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.progress import with_progress
from trocar.estimation.scores import rms
from trocar.formats.report import Report, evidence_of
from trocar.geometry.rotations import quaternion_of
from trocar.models.tendon.adaptation import Adapter, Method, Verdict
from trocar.models.tendon.diagnosis import Diagnosis
from trocar.models.tendon.doubt import CalibratedRadius
from trocar.models.tendon.estimator import Estimator
from trocar.models.tendon.logs import Log
from trocar.models.tendon.model import Model
from trocar.models.tendon.transmission import features_along

_REFUSED = (Verdict.OUTLIER, Verdict.STUCK, Verdict.ERRATIC)


class Prediction(NamedTuple):
    tips_mm: Floats
    radius95_mm: Floats
    """Both are NaN in a row that has a reason."""
    reasons: list[str]
    verdicts: list[Verdict]
    """What adaptation made of each row's measured tip."""
    log: Log
    adapted: bool = False
    diagnosis: Diagnosis | None = None
    rotations: Floats | None = None
    """Rows of 3 x 3, from a model that was fitted to poses."""

    def table(self) -> pl.DataFrame:
        if all(self.reasons):
            cause, origin = f"no row can be predicted; in the first, {self.reasons[0]}", self.log.origin
            raise InputError(
                cause, "Check the columns and their units", file=origin.path, place=origin.place(0)
            )
        columns: dict[str, Any] = dict(zip(self.log.tip_names, self.tips_mm.T, strict=True))
        columns |= {"radius95_mm": self.radius95_mm, "reason": self.reasons}
        if self.rotations is not None:
            quaternions = np.array([quaternion_of(rotation) for rotation in self.rotations])
            columns |= {f"tip_q{part}": values for part, values in zip("wxyz", quaternions.T, strict=True)}
        columns |= {} if self.log.time_s is None else {"time_s": self.log.time_s}
        columns |= {"status": list(map(str, self.verdicts))} if self.adapted else {}
        return pl.DataFrame(columns, nan_to_null=True)

    def report(self) -> Report:
        table, withheld = self.log.origin, [row for row, reason in enumerate(self.reasons) if reason]
        figures: dict[str, Any] = {"rows": len(table), "estimated": len(table) - len(withheld)}
        notes = list(table.notes)
        notes += [
            f"The first row without a tip is {table.place(at)}: {self.reasons[at]}." for at in withheld[:1]
        ]
        refused = np.isin(self.verdicts, _REFUSED)
        errors_mm = np.linalg.norm(self.tips_mm - self.log.tips_mm, axis=1)
        if (scored := np.isfinite(errors_mm) & ~refused).any():
            figures |= {
                "compared": int(scored.sum()),
                "mean_error_mm": errors_mm[scored].mean(),
                "rmse_mm": rms(errors_mm[scored]),
                "within_radius95": np.mean(errors_mm[scored] <= self.radius95_mm[scored]),
            }
        figures |= {"refused": int(refused.sum())} if any(self.verdicts) else {}
        if self.diagnosis is not None:
            notes.append(f"By the end the tool was not as it was calibrated: {self.diagnosis}.")
        tally = [
            {"status": str(verdict), "rows": count, "first_at": table.place(self.verdicts.index(verdict))}
            for verdict, count in Counter(filter(None, self.verdicts)).items()
        ]
        return Report("Tendon tips", evidence_of(table.path), figures, {"measurements": tally}, notes)


def predict(
    model: Model, log: Log, adapt: Method | None = None, threshold_mm: float | None = None
) -> Prediction:
    """`adapt` is `recursive` or `paper`, to learn from earlier rows' tips. Without it no tip is looked at."""
    parameters, rows = model.parameters, len(log.motors)
    if log.motors.shape[1:] != (len(parameters.motors),):
        raise InputError(
            f"the model takes rows of {len(parameters.motors)} motors", "Give those that it was fitted to"
        )
    # A wild command, such as 9999, must not linger in the state of later rows.
    motors = np.clip(log.motors, *model.limits)
    inside = motors == log.motors
    usable = np.asarray(inside.all(axis=1))
    reasons = [""] * rows
    for row in np.flatnonzero(~usable).tolist():
        motor = int(inside[row].argmin())
        trouble = "is missing" if np.isnan(log.motors[row, motor]) else "is far outside the calibrated range"
        reasons[row] = f"{parameters.motors[motor].column} {trouble}"

    features = features_along(model.feature_table, motors, log.elapsed_s(parameters.step_s), usable)
    tips_mm, radius95_mm = np.full((rows, 3), np.nan), np.full(rows, np.nan)
    verdicts = [Verdict.ABSENT] * rows
    rotations = None if parameters.orientation95_rad is None else np.full((rows, 3, 3), np.nan)
    if adapt is None:  # What an Estimator gives before its first tip, for many rows at once.
        tips_mm[usable], radius95_mm[usable] = CalibratedRadius(model).along(features)
        if rotations is not None:
            rotations[usable] = np.reshape([model.rotation_at(state) for state in features], (-1, 3, 3))
        return Prediction(tips_mm, radius95_mm, reasons, verdicts, log, rotations=rotations)

    estimator = Estimator(Adapter.by_method(model, adapt, threshold_mm))
    measured_mm = np.ascontiguousarray(log.tips_mm)
    has_tip = np.asarray(np.isfinite(measured_mm).all(axis=1))
    for row, state in with_progress(
        zip(np.flatnonzero(usable).tolist(), features, strict=True), "Adapting", len(features)
    ):
        tips_mm[row], radius95_mm[row] = estimator.estimate(state)
        if rotations is not None:
            rotations[row] = estimator.adapter.model.rotation_at(state)
        if has_tip[row]:
            verdicts[row] = estimator.measure(state, measured_mm[row])
    return Prediction(
        tips_mm, radius95_mm, reasons, verdicts, log, True, estimator.adapter.diagnosis, rotations
    )
