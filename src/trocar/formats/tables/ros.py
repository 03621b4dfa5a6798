"""Messages saved by `rostopic echo -p` and `ros2 topic echo --csv`."""

import re
from dataclasses import replace

import numpy as np

from trocar.formats.tables.table import Table

_UNITS = ("Units", "m", "rad", "m/s", "rad/s", "m/s2", "N")  # By ROS's standard, REP 103.
_POSE = [*(f"pose.position.{axis}" for axis in "xyz"), *(f"pose.orientation.{axis}" for axis in "xyzw")]
_IMU_PARTS = {"orientation": "xyzw", "angular_velocity": "xyz", "linear_acceleration": "xyz"}
_FIELDS_BY_COUNT = {
    3: [f"point.{axis}" for axis in "xyz"],
    4: [f"quaternion.{axis}" for axis in "xyzw"],
    37: [
        name
        for part, axes in _IMU_PARTS.items()
        for name in (*(f"{part}.{axis}" for axis in axes), *(f"{part}_covariance{n}" for n in range(9)))
    ],
}


def with_ros_conventions(table: Table) -> Table:
    """Any other table comes back as it is."""
    if not table.has_header:
        table = _with_field_names(table)
    if not any(re.search(r"^field\.|header[./_]stamp", name.casefold()) for name in table.names):
        return table
    note = "These are ROS messages, so lengths that state no unit were read as metres."
    notes = [*table.notes, note] if table.vectors("length") else table.notes
    return replace(table, preamble=[*table.preamble, _UNITS], notes=notes)


def _with_field_names(table: Table) -> Table:
    """ROS 2 writes no header. A stamped message starts with seconds, nanoseconds and its frames' names."""
    head = table.rows(np.arange(len(table)) < 100)
    numeric = head.numeric_names
    if numeric[:2] != ["1", "2"] or "3" in numeric or len(numeric) < 3:
        return table
    seconds, nanoseconds = head.numbers(numeric[:2]).T
    if np.any(seconds % 1) or np.any(nanoseconds % 1) or not 1e6 <= nanoseconds.max() < 1e9:
        return table
    values = numeric[2:]
    fields = _FIELDS_BY_COUNT.get(len(values), [])
    if len(values) in (7, 43, 85) and np.allclose(
        np.linalg.norm(head.numbers(values[3:7]), axis=1), 1, atol=0.01
    ):
        fields = _POSE  # Also of a transform, a pose with its covariance, and odometry.
    names = dict(zip(numeric, ["header.stamp.sec", "header.stamp.nanosec", *fields], strict=False))
    return replace(table, cells=table.cells.rename(names), has_header=True)
