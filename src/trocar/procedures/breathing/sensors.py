"""What kind of sensor wrote a table's surrogate columns, and in which order and units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.units import UNITS, factor
from trocar.estimation.signals import Signal
from trocar.formats.tables import Table
from trocar.formats.tables.signals import Timeline
from trocar.procedures.breathing.columns import imu_names
from trocar.procedures.breathing.surrogates import SurrogateKind, conditioned

_JUDGED_S = 12.0  # Only the start is looked at, so that later rows change no earlier estimate.
_LENGTH_TOLERANCE = 0.005


class Surrogate(NamedTuple):
    kind: SurrogateKind
    names: list[str]
    """The columns that are used, in the order that the kind expects."""
    signal: Signal


def read_surrogate(
    table: Table,
    clock: Timeline,
    names: list[str],
    kind: SurrogateKind | None = None,
    gyro_unit: str | None = None,
    *,
    as_stored: bool = False,
) -> Surrogate:
    """Without a `kind`, an IMU's quaternion is preferred to its raw columns.

    Components are put in order by their names, unless they are `as_stored` in a calibration.
    """
    in_order: Callable[[list[str]], list[str]] = list if as_stored else table.in_order
    quaternion, accelerations, turn_rates = imu_names(table, names)
    if kind is None and len(quaternion) == 4 and len(names) == 4 + len(accelerations + turn_rates):
        names = quaternion
    named_imu = len(accelerations) == len(turn_rates) == 3 and len(names) == 6
    if named_imu:
        names = in_order(accelerations) + in_order(turn_rates)
    elif len(names) == 4:
        names = in_order(names)
    signal = clock.signal(np.hstack([table.numbers([name], _base_unit(table.unit(name))) for name in names]))
    start = signal.before(signal.time_s[0] + _JUDGED_S).without_missing()

    if len(names) == 4 and kind in (None, SurrogateKind.QUATERNION):
        length = _steady_length(start.values)
        # A BNO055's registers count 16,384 to the unit.
        if abs(length - 1) < _LENGTH_TOLERANCE or (len(quaternion) == 4 and length > 0):
            return Surrogate(SurrogateKind.QUATERNION, names, Signal(signal.time_s, signal.values / length))
    if len(names) != 6 or not (kind is SurrogateKind.IMU or (kind is None and named_imu)):
        return Surrogate(kind or SurrogateKind.SIGNAL, names, signal)
    if table.unit(names[3]) is None:
        if (unit := gyro_unit or _gyro_unit(start)) is None:
            if kind is None:  # A gyroscope that does not see the tilt has nothing to add.
                return read_surrogate(table, clock, accelerations)
            cause = "the gyroscope's unit is not stated, and the data does not show it"
            raise InputError(
                cause, "Name the columns like gyro_x_deg_s, or pass --gyro-unit", file=table.path
            )
        signal.values[:, 3:] *= factor(unit, "rad/s")
    return Surrogate(SurrogateKind.IMU, names, signal)


def _base_unit(unit: str | None) -> str | None:
    return unit and next(name for name, other in UNITS.items() if other == (UNITS[unit].quantity, 1.0))


def _steady_length(rows: Floats) -> float:
    """The length that most rows share, or NaN."""
    lengths = np.linalg.norm(rows, axis=1)
    lengths = lengths[lengths > 0]
    if not len(lengths):
        return np.nan
    usual = float(np.median(lengths))
    return usual if np.median(np.abs(lengths / usual - 1)) < _LENGTH_TOLERANCE else np.nan


def _gyro_unit(imu: Signal) -> str | None:
    """Compare how far gravity turned in each second with what the gyroscope summed."""
    span = max(round(1 / imu.interval_s), 1)
    if len(imu.time_s) <= 4 * span:
        return None
    parts = (Signal(imu.time_s, np.ascontiguousarray(part)) for part in np.hsplit(imu.values, 2))
    time_s, values = imu.rows(
        np.all([conditioned(part, SurrogateKind.SIGNAL).present for part in parts], axis=0)
    )
    up = values[:, :3] / np.maximum(np.linalg.norm(values[:, :3], axis=1, keepdims=True), 1e-300)
    summed = np.cumsum(np.cross(up, values[:, 3:]) * np.gradient(time_s)[:, None], axis=0)
    seen, told = (_second_changes(series, span) for series in (up, summed))
    if seen @ told > 0.3 * np.linalg.norm(seen) * np.linalg.norm(told) > 0:
        for unit in ("rad/s", "deg/s"):
            if 1 / 3 < seen @ told / (told @ told) / factor(unit, "rad/s") < 3:
                return unit
    return None


def _second_changes(series: Floats, span: int) -> Floats:
    means = series[: len(series) // span * span].reshape(-1, span, 3).mean(axis=1)
    changes = np.diff(means, axis=0)
    flat: Floats = (changes - changes.mean(axis=0)).ravel()
    return flat
