"""A thermocouple's offset and noise, from readings in a bath of known temperature."""

import numpy as np
from numpy.typing import ArrayLike

from trocar.core import Calibration, InputError, Schema, Source


class Parameters(Schema):
    offset_c: float
    error95_c: float


def fit(readings_c: ArrayLike, bath_c: float, source: str) -> Calibration:
    errors_c = np.ravel(readings_c) - bath_c
    if len(errors_c) < 40 or not np.isfinite(errors_c).all():
        raise InputError("this needs 40 readings or more, with no gaps", "Record for longer", file=source)
    fitted, held_out = np.array_split(errors_c, 2)
    error95_c = float(np.quantile(abs(held_out - fitted.mean()), 0.95))
    return Calibration(
        procedure="thermal",
        model="offset",
        valid_range={},
        held_out={"error95_c": error95_c, "method": "the second half of the readings"},
        fitted_from=[Source(name=source, rows=len(errors_c))],
        parameters=Parameters(offset_c=fitted.mean(), error95_c=error95_c).model_dump(),
    )
