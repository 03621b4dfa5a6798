"""Logs of motor commands and measured tips."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError, unknown_name
from trocar.core.units import UNITS
from trocar.formats.tables import Table, TableLike, as_table
from trocar.formats.tables.poses import Poses, find_poses
from trocar.formats.tables.scale import refuse_impossible_scale
from trocar.formats.tables.validity import without_flagged
from trocar.models.tendon.parameters import Parameters
from trocar.robot.chain import Chain

Columns = str | Sequence[str] | Floats | None
"""Names, or a pattern such as `cmd_*`. Beside an array of motors, the tips are an array too."""
MAX_MOTORS = 48
_TIP_TRAVEL_MM = (1.0, 3000.0)
_UNIT_GAP = 100.0
"""A tool does not change its size by this much between logs, and a change of unit mostly does."""
_OUR_UNITS = {"length": "mm", "angle": "rad"}
_COMMAND_WORDS = re.compile(r"(cmd|command|motor|servo|tendon|cable)s?(_|\d|$)")


@dataclass(frozen=True)
class Log:
    """Rows in the order that they were recorded. NaN marks what is missing."""

    motors: Floats
    """Rows x motors, in the order of the tool's drives."""
    tips_mm: Floats
    time_s: Floats | None = None
    motor_names: Sequence[str] = ()
    motor_units: Sequence[str | None] = ()
    tip_names: Sequence[str] = ("tip_x_mm", "tip_y_mm", "tip_z_mm")
    table: Table | None = None
    rotations: Floats | None = None
    """Rows of 3 x 3, from the tracked tip's frame to the tracker's, if it gave poses."""

    @property
    def origin(self) -> Table:
        """What names the file and the rows in messages."""
        if self.table is None:
            return Table.from_columns(Path("arrays"), {"row": np.arange(len(self.motors))})
        return self.table

    def rows(self, rows: slice) -> "Log":
        time_s = None if self.time_s is None else self.time_s[rows]
        rotations = None if self.rotations is None else self.rotations[rows]
        motors, tips_mm = self.motors[rows], self.tips_mm[rows]
        return replace(self, motors=motors, tips_mm=tips_mm, time_s=time_s, table=None, rotations=rotations)

    def usual_step_s(self) -> float | None:
        steps = np.diff([] if self.time_s is None else self.time_s)
        return float(np.median(steps[steps > 0])) if np.any(steps > 0) else None

    def elapsed_s(self, usual_s: float | None) -> Floats:
        """The time since the row before. Where the clock is missing or restarts, it is the usual step."""
        if self.time_s is None or usual_s is None:
            return np.full(len(self.motors), usual_s or 1.0)
        steps = np.diff(self.time_s, prepend=np.nan)
        return np.where(steps > 0, steps, usual_s)


def log_to_fit(
    data: TableLike, commands: Columns = None, tip: Columns = None, tool: Chain | None = None
) -> Log:
    """The columns may be left out where they are named like `cmd_roll` or `motor_1`, and `tip_x`."""
    if log := _from_arrays(data, tip):
        return log
    table = as_table(data)
    names = _selected(table, commands) or [n for n in table.names if _COMMAND_WORDS.match(table.stem(n))]
    pose = _tracked_pose(table, tip, names)
    tips = pose.position if pose else point_columns(table, tip)
    if not names or not tips:
        raise InputError(
            f"the {'tip' if names else 'command'} columns are not plain from their names",
            f"Give --commands and --tip, from: {', '.join(table.names[:40])}",
            file=table.path,
        )
    if shared := [name for name in names if name in tips]:
        raise InputError(f"{shared[0]!r} is both a command and a tip", "Narrow --commands", file=table.path)
    if len(names) > MAX_MOTORS:
        raise InputError(f"at most {MAX_MOTORS} motors can be fitted", "Narrow --commands", file=table.path)
    if tool is None:
        units = [_OUR_UNITS.get(UNITS[unit].quantity) if (unit := table.unit(n)) else None for n in names]
    else:
        names, units = _in_drive_order(table, names, tool), ["mm" if s else "rad" for s in tool.slides]
    log = _read(table, names, units, tips)
    refuse_impossible_scale(table, tips, log.tips_mm, _TIP_TRAVEL_MM, "tip")
    return replace(log, rotations=pose.matrices[:, :3, :3]) if pose else log


def log_to_predict(
    data: TableLike, parameters: Parameters, commands: Columns = None, tip: Columns = None
) -> Log:
    """The columns are by default those that were fitted, in any order, case and unit. Tips are optional."""
    if log := _from_arrays(data, tip):
        return log
    table = as_table(data)
    names = _selected(table, commands) or [_namesake(table, m.column) for m in parameters.motors]
    if len(names) != len(parameters.motors):
        fitted = ", ".join(motor.column for motor in parameters.motors)
        raise InputError(
            f"--commands names {len(names)} columns", f"Give those for {fitted}", file=table.path
        )
    by_stem = {table.stem(name): name for name in names}
    stems = [table.stem(motor.column) for motor in parameters.motors]
    names = [by_stem[stem] for stem in stems] if sorted(by_stem) == sorted(stems) else names
    tips = [name for column in parameters.tip_columns if (name := table.find(table.stem(column)))]
    if tip is not None or len(tips) != 3:
        tips = pose.position if (pose := _tracked_pose(table, tip, names)) else point_columns(table, tip)
    log = _read(table, names, [motor.unit for motor in parameters.motors], tips)
    _refuse_other_scale(table, log, tips, parameters)
    return log if tips else replace(log, tip_names=parameters.tip_columns)


def _tracked_pose(table: Table, tip: Columns, commands: list[str]) -> Poses | None:
    """The pose that `tip` names whole, or else the one at the point that the names make plain."""
    poses = [pose for pose in find_poses(table).values() if {*pose.columns}.isdisjoint(commands)]
    if tip is not None:
        return next((pose for pose in poses if {*pose.columns} <= {*_selected(table, tip)}), None)
    point = point_columns(table, None)
    return next((pose for pose in poses if pose.position == point or (not point and len(poses) == 1)), None)


def _from_arrays(data: TableLike, tip: Columns) -> Log | None:
    """None for data with named columns. Arrays are in mm and rad."""
    if not isinstance(data, list | np.ndarray) or (isinstance(data, np.ndarray) and data.dtype.names):
        return data if isinstance(data, Log) else None
    remedy = f"Give rows of 1 to {MAX_MOTORS} motors, and as `tip` as many points or 4x4 poses in mm"
    try:
        motors = np.array(data, dtype=float)
        tips_mm = np.full((len(motors), 3), np.nan) if tip is None else np.array(tip, dtype=float)
    except (TypeError, ValueError):
        raise InputError("the arrays are not rows of numbers", remedy) from None
    if (
        motors.ndim != 2
        or not motors.size
        or motors.shape[1] > MAX_MOTORS
        or tips_mm.shape not in ((len(motors), 3), (len(motors), 4, 4))
    ):
        raise InputError(f"the motors have the shape {motors.shape}, and the tips {tips_mm.shape}", remedy)
    tips_mm, rotations = (tips_mm[:, :3, 3], tips_mm[:, :3, :3]) if tips_mm.ndim == 3 else (tips_mm, None)
    tips_mm[~tips_mm.any(axis=1)] = np.nan
    return Log(motors, tips_mm, rotations=rotations)


def _selected(table: Table, columns: Columns) -> list[str]:
    patterns = [] if columns is None else [columns] if isinstance(columns, str) else list(columns)
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise InputError("a table's columns are chosen by name", "Give names, or a pattern such as 'tip_*'")
    return [name for pattern in patterns if pattern for name in table.select(str(pattern))]


def _refuse_other_scale(table: Table, log: Log, tips: list[str], parameters: Parameters) -> None:
    """Commands that are too large are withheld row by row, but those too small would pass for rest."""
    moves = False
    for name, motor, column in zip(log.motor_names, parameters.motors, log.motors.T, strict=True):
        values = column[np.isfinite(column)]
        if not len(values):
            continue
        moves |= np.ptp(values) > (motor.upper - motor.lower) / 2
        is_tiny = np.ptp(values) > 0 and np.abs(values).max() < max(-motor.lower, motor.upper) / _UNIT_GAP
        if is_tiny and motor.unit == "mm" and table.heading(motor.column).unit and not table.unit(name, "mm"):
            cause = f"{name!r} states no unit, and is far smaller than {motor.column!r} was in calibration"
            raise InputError(cause, f"State its unit, as in {name}_m or {name}_mm", file=table.path)
    if tips:
        travel_mm = (moves * parameters.size_mm / _UNIT_GAP, parameters.size_mm * _UNIT_GAP)
        refuse_impossible_scale(table, tips, log.tips_mm, travel_mm, "tip")


def _read(table: Table, names: list[str], units: Sequence[str | None], tips: list[str]) -> Log:
    commanded = table if table.unflagged is None else table.unflagged
    motors = np.hstack([commanded.numbers([name], unit) for name, unit in zip(names, units, strict=True)])
    tips_mm = (
        without_flagged(table, is_log=True).numbers(tips, "mm") if tips else np.full((len(table), 3), np.nan)
    )
    # Trackers write zeros for a hidden marker.
    tips_mm[~np.isfinite(tips_mm).all(axis=1) | ~tips_mm.any(axis=1)] = np.nan
    time_s = table.time_s() if table.time_name not in (None, *names, *tips) else None
    if time_s is not None:
        if np.sum(np.diff(time_s) < 0) > len(time_s) / 4:
            raise InputError(
                "the rows are not in the order of their times", "Sort them by time", file=table.path
            )
        motors = _paired_by_time(motors, tips_mm, time_s)
    return Log(motors, tips_mm, time_s, names, units, [table.output_name(name, "mm") for name in tips], table)


def _paired_by_time(motors: Floats, tips_mm: Floats, time_s: Floats) -> Floats:
    """Where the robot and the tracker wrote rows of their own, a tip gets the command that stood then."""
    commanded, seen = np.isfinite(motors).all(axis=1), np.isfinite(tips_mm[:, 0])
    if commanded.sum() < 2 or np.sum(seen & commanded) >= np.sum(seen & ~commanded):
        return motors
    latest = np.maximum.accumulate(np.where(commanded, np.arange(len(motors)), 0))
    age_s = time_s - time_s[latest]
    stands = seen & (age_s >= 0) & (age_s < 1.5 * np.nanmedian(np.diff(time_s[commanded])))
    return np.where(stands[:, None], motors[latest], motors)


def point_columns(table: Table, tip: Columns) -> list[str]:
    if tip is None:
        for pattern in ("tip_{}", "{}_tip", "{}", "p{}", "pos_{}", "position_{}"):
            if len(names := [name for axis in "xyz" if (name := table.find(pattern.format(axis)))]) == 3:
                return names
        points = [
            found for found in table.vectors("length") if not _COMMAND_WORDS.match(table.stem(found[0]))
        ]
        tips = [found for found in points if "tip" in table.stem(found[0])] or points
        return tips[0] if len(tips) == 1 else []
    names = _selected(table, tip)
    if len(names) != 3:
        raise InputError(
            f"--tip names {len(names)} columns: {names}",
            "Name x, y and z, or every column of a pose",
            file=table.path,
        )
    return table.in_order(names)


def _namesake(table: Table, column: str) -> str:
    name = column if column in table.names else table.find(table.stem(column))
    if name is None:
        raise unknown_name("column", column, table.names, file=table.path)
    return name


def _in_drive_order(table: Table, names: list[str], tool: Chain) -> list[str]:
    """By name if each column ends in a different drive's name, and otherwise as given."""
    if len(names) != len(tool):
        raise InputError(
            f"{len(names)} command columns were given, and {tool.description.name} has {len(tool)} drives",
            f"Give one for each of: {', '.join(tool.names)}",
            file=table.path,
        )
    by_drive = {}
    for name in names:
        endings = [drive for drive in tool.names if table.stem(name).endswith(table.stem(drive))]
        by_drive[max(endings, key=len, default="")] = name
    return [by_drive[drive] for drive in tool.names] if by_drive.keys() == set(tool.names) else names
