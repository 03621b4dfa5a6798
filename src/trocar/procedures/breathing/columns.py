"""Which of a table's columns are the surrogate and the target, and what kind of sensor wrote them."""

import re
from collections.abc import Sequence

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.units import UNITS, factor
from trocar.estimation.signals import Signal
from trocar.formats.tables import Table
from trocar.formats.tables.signals import signal_names
from trocar.procedures.breathing.surrogates import SurrogateKind

_SURROGATE = r"(^|_)(surrogate|resp|breath|bellows|belt|amplitude|marker|skin|chest|abdom|external)"
_TARGET = r"(^|_)(target|fix|lesion|tumou?r|liver|internal)"
_POSITION = r"^(t|pos_?|position_)?[xyz]$"
_QUATERNION = r"(^|_)(q|quat|quaternion|orientation)_?[wxyz0-4]$"
_ACCELERATION = r"(^|_)(a|acc|accel|acceleration|accelerometer)_?[xyz1-3]$"
_TURN_RATE = r"(^|_)(g|w|gyr|gyro|gyroscope|omega|angular_velocity)_?[xyz1-3]$"
_JUDGED_S = 12.0  # Only the start is looked at, so that later rows change no earlier estimate.


def surrogate_names(table: Table, columns: str | None, taken: Sequence[str] = ()) -> list[str]:
    if columns:
        return table.select(columns)
    names = [name for name in signal_names(table) if name not in taken]
    found = _matching(table, names, _SURROGATE) or _orientation_names(table, names)
    return found or (names if 0 < len(names) <= 3 else _unclear(table, "surrogate"))


def target_names(table: Table, columns: str | None, taken: Sequence[str] = ()) -> list[str]:
    if columns:
        return table.select(columns)
    names = [name for name in signal_names(table) if name not in taken]
    for found in (_matching(table, names, _TARGET), _matching(table, names, _POSITION)):
        if 0 < len(found) <= 3:
            return found
    return names if taken == () and 0 < len(names) <= 3 else _unclear(table, "target")


def motion_names(table: Table, columns: str | None) -> list[str]:
    """The columns that show a recording's motion best: a position, an orientation, or else all."""
    if columns:
        return table.select(columns)
    names = signal_names(table)
    return _matching(table, names, _POSITION) or _orientation_names(table, names) or names


def read_surrogate(
    table: Table,
    names: list[str],
    time_s: Floats,
    kind: SurrogateKind | None = None,
    gyro_unit: str | None = None,
) -> tuple[SurrogateKind, list[str], Floats]:
    """The kind of sensor, and its columns in the order and the units that the kind expects."""
    accelerations, turn_rates = _matching(table, names, _ACCELERATION), _matching(table, names, _TURN_RATE)
    named_imu = len(accelerations) == len(turn_rates) == 3 and len(names) == 6
    if named_imu:
        names = accelerations + turn_rates
    elif len(names) == 4 and table.stem(names[3]).endswith("w"):
        names = [names[3], *names[:3]]
    values = np.hstack([table.numbers([name], _base_unit(table.unit(name))) for name in names])
    start = Signal(time_s, values).rows(time_s < time_s[0] + _JUDGED_S).without_missing()
    if kind is None:
        lengths = np.linalg.norm(start.values, axis=1)
        unit_length = len(names) == 4 and len(lengths) > 0 and np.median(np.abs(lengths - 1)) < 0.005
        kind = (
            SurrogateKind.IMU
            if named_imu
            else SurrogateKind.QUATERNION
            if unit_length
            else SurrogateKind.SIGNAL
        )
    if kind is SurrogateKind.IMU and len(names) == 6 and table.unit(names[3]) is None:
        values[:, 3:] *= factor(gyro_unit or _gyro_unit(table, start), "rad/s")
    return kind, names, values


def _orientation_names(table: Table, names: Sequence[str]) -> list[str]:
    imu = _matching(table, names, _ACCELERATION) + _matching(table, names, _TURN_RATE)
    return _matching(table, names, _QUATERNION) or imu


def _base_unit(unit: str | None) -> str | None:
    return unit and next(name for name, other in UNITS.items() if other == (UNITS[unit].quantity, 1.0))


def _gyro_unit(table: Table, imu: Signal) -> str:
    """Compare how far gravity turned in each second with what the gyroscope summed."""
    span = max(round(1 / imu.interval_s), 1)
    if len(imu.time_s) > 4 * span:
        up = imu.values[:, :3] / np.maximum(np.linalg.norm(imu.values[:, :3], axis=1, keepdims=True), 1e-300)
        summed = np.cumsum(np.cross(up, imu.values[:, 3:]) * np.gradient(imu.time_s)[:, None], axis=0)
        seen, told = (_second_changes(series, span) for series in (up, summed))
        if seen @ told > 0.3 * np.linalg.norm(seen) * np.linalg.norm(told) > 0:
            for unit in ("rad/s", "deg/s"):
                if 1 / 3 < seen @ told / (told @ told) / factor(unit, "rad/s") < 3:
                    return unit
    remedy = "Name the columns like gyro_x_deg_s, or pass --gyro-unit"
    raise InputError(
        "the gyroscope's unit is not stated, and the data does not show it", remedy, file=table.path
    )


def _second_changes(series: Floats, span: int) -> Floats:
    means = series[: len(series) // span * span].reshape(-1, span, 3).mean(axis=1)
    changes = np.diff(means, axis=0)
    flat: Floats = (changes - changes.mean(axis=0)).ravel()
    return flat


def _matching(table: Table, names: Sequence[str], pattern: str) -> list[str]:
    return [name for name in names if re.search(pattern, table.stem(name))]


def _unclear(table: Table, role: str) -> list[str]:
    remedy = f"Name them with --{role}, from: {', '.join(table.names[:40])}"
    raise InputError(f"it is not plain which columns are the {role}", remedy, file=table.path)
