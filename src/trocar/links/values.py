"""Fitting what a device sent to the port that it feeds, and the reverse."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.frames import is_rigid
from trocar.core.ports import Port
from trocar.core.samples import FIXED_SHAPES, Kind, Value
from trocar.geometry.rotations import normalised, pose_from, quaternion_of
from trocar.links.convention import Convention

_PICKS = re.compile(r" *[1-9]\d{0,2}( *- *[1-9]\d{0,2})? *(, *[1-9]\d{0,2}( *- *[1-9]\d{0,2})? *)*")


class Report(NamedTuple):
    """One named value as it is on the link, in the device's units and axes."""

    name: str
    kind: Kind | None
    """None for bare numbers, whose meaning comes from the port that they feed."""
    value: Value
    stamp_s: float | None = None
    """On the sender's clock."""
    sequence: int | None = None
    orientation: Floats | None = None
    """The quaternion w, x, y, z that some IMUs send along with their measurements."""
    fault: str = ""
    """Why there is no value, as the rest of a sentence that begins with the name."""
    spacing_mm: tuple[float, float] | None = None

    @classmethod
    def invalid(cls, name: str, stamp_s: float | None = None, fault: str = "has no value") -> "Report":
        return cls(name, None, "", stamp_s, fault=fault)


class Remote(NamedTuple):
    """A device's name for a stream, and which of its numbers are meant."""

    name: str
    picks: list[int] | None

    @classmethod
    def parse(cls, text: str) -> "Remote":
        """`imu[1-3,7]` picks four numbers of the stream `imu`."""
        name, bracket, rest = text.partition("[")
        if not bracket:
            return cls(text, None)
        spans = re.findall(r"(\d+) *-? *(\d*)", rest) if _PICKS.fullmatch(rest[:-1]) else []
        ranges = [range(int(first) - 1, int(last or first)) for first, last in spans]
        if not (rest.endswith("]") and ranges and all(ranges)):
            raise InputError(f"{text!r} does not pick numbers", "Count from 1, as in force[3] or imu[1-3,7]")
        return cls(name.rstrip(), [index for span in ranges for index in span])


class MismatchError(Exception):
    """A stream cannot feed its port. The message continues a sentence that begins with the stream's name."""


def fit(port: Port, parts: Sequence[tuple[Report, Remote]], convention: Convention) -> Value:
    """The port's value from one report, or from several end to end."""
    report, remote = parts[0]
    whole = len(parts) == 1 and remote.picks is None
    if port.kind in (Kind.TEXT, Kind.IMAGE):
        if report.kind is not port.kind:
            raise MismatchError(f"holds {report.kind or 'numbers'}, but {port.name!r} needs {port.kind}")
        return report.value
    if whole and report.kind is Kind.POSE and port.kind in (Kind.POSE, Kind.ORIENTATION):
        value = np.asarray(report.value)
        if port.kind is Kind.ORIENTATION:
            value = np.array(quaternion_of(value) if is_rigid(value) else [math.nan] * 4)
    elif port.kind is Kind.ORIENTATION and report.orientation is not None:
        value = np.array(normalised(report.orientation))
    else:
        # A signal has no units of its own, so each part is converted for what it is.
        by_part = convention if port.kind is Kind.SIGNAL else None
        numbers = np.concatenate([_numbers(*part, by_part) for part in parts])
        value = _shaped(port, numbers, convention.scalar_last)
    return convention.from_device(port.kind, value)


def bare_numbers(kind: Kind, value: Floats, convention: Convention) -> Floats:
    """A value as the flat list that `fit` reads back."""
    if kind is Kind.POSE:
        return np.concatenate(
            [value[:3, 3], bare_numbers(Kind.ORIENTATION, np.array(quaternion_of(value)), convention)]
        )
    return value[[1, 2, 3, 0]] if kind is Kind.ORIENTATION and convention.scalar_last else value


def _numbers(report: Report, remote: Remote, convention: Convention | None) -> Floats:
    if report.kind is Kind.IMAGE:
        raise MismatchError("holds an image, but numbers are needed")
    if isinstance(report.value, str):
        try:
            numbers = np.array([float(word) for word in re.findall(r"[^\s,;]+", report.value)])
        except ValueError:
            raise MismatchError("holds text, but numbers are needed") from None
    else:
        numbers = convention.from_device(report.kind, report.value) if convention else report.value
    if report.kind is Kind.POSE:
        numbers = numbers[:3, 3]
    if remote.picks is None:
        return numbers
    if max(remote.picks) >= len(numbers):
        raise MismatchError(f"holds {len(numbers)} numbers, so number {max(remote.picks) + 1} is missing")
    return numbers[remote.picks]


def _shaped(port: Port, numbers: Floats, scalar_last: bool) -> Floats:
    count = len(numbers)
    if port.kind is Kind.POSE and count in (12, 16):
        return np.append(numbers, [0, 0, 0, 1])[:16].reshape(4, 4)
    needed = 7 if port.kind is Kind.POSE else FIXED_SHAPES.get(port.kind, (port.size or count or 1,))[0]
    if count != needed:
        raise MismatchError(f"holds {count} numbers, but {port.name!r} needs {needed}")
    if port.kind not in (Kind.POSE, Kind.ORIENTATION):
        return numbers
    quaternion = numbers[[-1, -4, -3, -2]] if scalar_last else numbers[-4:]
    return pose_from(numbers[:3], quaternion) if port.kind is Kind.POSE else np.array(normalised(quaternion))
