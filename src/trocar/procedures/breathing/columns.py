"""Which of a table's columns are the surrogate and the target."""

import re
from collections.abc import Sequence

import numpy as np

from trocar.core.errors import InputError
from trocar.formats.tables import Table
from trocar.formats.tables.signals import signal_names

_SURROGATE = r"(^|_)(surrogate|resp|rsp|breath|bellows|belt|rpm|amplitude|marker|skin|chest|abdom|external)"
_TARGET = r"(^|_)(target|fix|lesion|tumou?r|liver|internal)"
_POSITION = r"^((t|pos_?|position_)?[xyz]|lr|si|ap)$"
_QUATERNION = r"(^|_)(q|quat|quaternion|orientation)_?[wxyz0-4]$"
_ACCELERATION = r"(^|_)(a|acc|accel|acceleration|accelerometer)_?[xyz1-3]$"
_TURN_RATE = r"(^|_)(g|w|gyr|gyro|gyroscope|omega|angular_velocity)_?[xyz1-3]$"


def surrogate_names(table: Table, columns: str | None, taken: Sequence[str] | None) -> list[str]:
    """`taken` are the target's columns, or None where it has a file of its own."""
    if columns:
        return table.select(columns)
    names = [name for name in signal_names(table) if name not in (taken or ())]
    found = _matching(table, names, _SURROGATE) or _orientation_names(table, names)
    return found or (names if taken is None or 0 < len(names) <= 3 else _unclear(table, "surrogate"))


def target_names(table: Table, columns: str | None, taken: Sequence[str] = ()) -> list[str]:
    """As x, y, z, unless they are listed one by one."""
    if columns:
        return table.select(columns) if "," in columns else table.in_order(table.select(columns))
    names = [name for name in signal_names(table) if name not in taken]
    named = _matching(table, names, _TARGET)
    surrogates = _matching(table, names, _SURROGATE)
    others = [name for name in names if name not in surrogates]
    for found in (
        named,
        _position(table, named),
        _matching(table, names, _POSITION),
        _position(table, others),
    ):
        if 0 < len(found) <= 3:
            return table.in_order(found)
    found = names if taken == () and len(names) <= 3 else []
    return table.in_order(found) or _unclear(table, "target")


def motion_names(table: Table, columns: str | None) -> list[str]:
    """The columns that show a recording's motion best: a position, an orientation, or else all."""
    if columns:
        return table.select(columns)
    names = signal_names(table)
    lengths = [name for name in _position(table, names) if table.unit(name)]
    return _matching(table, names, _POSITION) or lengths or _orientation_names(table, names) or names


def imu_names(table: Table, names: Sequence[str]) -> list[list[str]]:
    """Those that are named as a quaternion's, an accelerometer's and a gyroscope's."""
    patterns = {"quaternion": _QUATERNION, "acceleration": _ACCELERATION, "turn rate": _TURN_RATE}
    return [
        _matching(table, names, pattern) or _among(table, names, kind) for kind, pattern in patterns.items()
    ]


def refuse_nan(table: Table, names: Sequence[str], spellings: str = "nan|inf") -> None:
    """An empty cell is a missing sample, but a written NaN or infinity means that something went wrong."""
    for name in names:
        if np.isfinite(table.numbers([name])).all():
            continue
        if (written := table.cells[name].cast(str).str.contains(rf"(?i)^\s*[-+]?({spellings})")).any():
            row = int(written.arg_max() or 0)
            cause = f"column {name!r} holds {table.text(name)[row]}"
            remedy = "Empty the cell to mark a missing sample, or pass --skip-nan"
            raise InputError(cause, remedy, file=table.path, place=table.place(row))


def _orientation_names(table: Table, names: Sequence[str]) -> list[str]:
    quaternion, accelerations, turn_rates = imu_names(table, names)
    return quaternion or accelerations + turn_rates


def _position(table: Table, names: Sequence[str]) -> list[str]:
    """The one x, y and z among the names."""
    found = _among(table, names, "length")
    return found if len(found) == 3 else []


def _among(table: Table, names: Sequence[str], kind: str) -> list[str]:
    whole = {name for vector in table.vectors(kind) if {*vector} <= {*names} for name in vector}
    return [name for name in names if name in whole]


def _matching(table: Table, names: Sequence[str], pattern: str) -> list[str]:
    return [name for name in names if re.search(pattern, table.stem(name))]


def _unclear(table: Table, role: str) -> list[str]:
    remedy = f"Name them with --{role}, from: {', '.join(table.names[:40])}"
    raise InputError(f"it is not plain which columns are the {role}", remedy, file=table.path)
