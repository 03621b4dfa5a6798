"""The files that pivot, landmark and hand-eye calibration read and write."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from trocar.core import calibration
from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on
from trocar.core.files import PathLike
from trocar.core.frames import frames_of, is_rigid
from trocar.core.samples import Kind
from trocar.estimation.poses import poses_at
from trocar.estimation.registration import Registration, dwell_points, touched_landmarks
from trocar.formats.address import Address
from trocar.formats.plus.config import PlusConfig, write_transform
from trocar.formats.sources import open_source
from trocar.formats.streams import Source, Stream
from trocar.formats.tracking import Tracking, names_two_frames


def read_tool(path: PathLike, transform: str | None = None) -> tuple[str, Floats]:
    """A tool's name and poses. Among several it is the stylus, against the reference if that was in view."""
    tracking = Tracking(_with_poses(path))
    if transform is None and "StylusToTracker" in tracking.streams:
        reference = tracking.streams.get("ReferenceToTracker")
        transform = "StylusToReference" if reference and reference.valid.any() else "StylusToTracker"
    stream = tracking.recorded(transform)
    return (frames_of(stream.name)[0] if names_two_frames(stream.name) else "Stylus"), _rigid(path, stream)


def read_pose_pairs(first: PathLike, second: PathLike) -> tuple[Floats, Floats]:
    """Row by row where there are as many of each, and otherwise the first at the times of the second."""
    one, other = (_with_poses(path).stream(None, Kind.POSE) for path in (first, second))
    poses = _rigid(first, one)
    if len(one) != len(other) and np.isfinite(one.time_s).any() and np.isfinite(other.time_s).any():
        poses = poses_at(other.time_s, one.time_s, poses)
    return poses, _rigid(second, other)


def read_points(path: PathLike) -> Floats:
    """The columns x, y and z of a table, or its only three columns of numbers, in millimetres."""
    from trocar.formats.tables import read_table

    table = read_table(path)
    names = [name for name in map(table.find, "xyz") if name]
    names = names if len(names) == 3 else table.numeric_names
    if len(names) != 3:
        raise InputError("it is not clear which columns are the points", "Name them x, y and z", file=path)
    return table.numbers(names, "mm")


def read_touches(
    sequence: PathLike, config: PathLike, name: str = "PhantomToReference"
) -> tuple[Floats, Floats]:
    """A phantom's landmarks, and where the stylus tip touched them in the frame that `name` maps to."""
    configuration = PlusConfig.load(config)
    source, defined_mm = open_source(sequence), configuration.landmarks_mm
    tip = source.timed(Tracking(source, configuration).recorded(f"StylusTipTo{frames_of(name)[1]}"))
    with blamed_on(sequence):
        return defined_mm, touched_landmarks(defined_mm, dwell_points(tip.time_s, tip.array()[:, :3, 3]))


def save(path: PathLike, method: str, name: str, found: Registration, inputs: Sequence[Path]) -> None:
    """As a PLUS configuration if the name ends in .xml, and otherwise as a calibration file."""
    if Path(path).suffix.lower() == ".xml":
        write_transform(path, name, found.transform, found.residual_mm)
        return
    rows = len(found.used)
    calibration.Calibration(
        procedure="calibrate",
        model=method,
        valid_range={},
        held_out=found.quality(),
        fitted_from=[
            calibration.Source(name=file.name, rows=rows)
            if file.is_dir()
            else calibration.Source.from_file(file, rows)
            for file in inputs
        ],
        parameters={"name": name, "matrix": found.transform.tolist()},
    ).save(path)


def read_transform(path: PathLike) -> Floats:
    """The rigid transform that `save` wrote, in either form."""
    if Path(path).suffix.lower() == ".xml":
        found: list[Any] = list(PlusConfig.load(path).transforms.values())
    else:
        found = [calibration.Calibration.load(path, "calibrate").parameters.get("matrix")]
    with suppress(TypeError, ValueError):
        if len(found) == 1 and is_rigid(matrix := np.array(found[0], float)):
            return matrix
    raise InputError("it does not hold one rigid transform", "Make it with 'trocar calibrate'", file=path)


def _with_poses(path: PathLike) -> Source:
    """`FILE:NAME` may name one of a table's poses, as it does a stream of any other file."""
    file, part, _ = Address.parse(path)
    source = open_source(file)
    if part and part.casefold() in [stream.name.casefold() for stream in source.of_kind(Kind.POSE)]:
        return Source(source.path, source.format, source.frames, [source.stream(part, Kind.POSE)])
    source = source if file == Path(path) else open_source(path)
    if not source.of_kind(Kind.POSE):
        remedy = "In a table, name the columns x, y, z, qw, qx, qy, qz, or give a matrix's 12 or 16 numbers"
        raise InputError("there are no poses", remedy, file=path)
    return source


def _rigid(path: PathLike, stream: Stream) -> Floats:
    poses = stream.array()
    for index in np.flatnonzero(stream.valid):
        if not is_rigid(poses[index]):
            cause = (
                f"{stream.name} is {'mirrored' if np.linalg.det(poses[index]) < 0 else 'scaled or sheared'}"
            )
            raise InputError(cause, "Give rigid poses", file=path, place=f"sample {index + 1}")
    return poses
