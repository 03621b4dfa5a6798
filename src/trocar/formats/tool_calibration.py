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
from trocar.core.frames import Axes, frames_of, is_rigid, to_lps
from trocar.estimation.registration import Registration, dwell_points, touched_landmarks
from trocar.formats.address import Address
from trocar.formats.itk_transforms import ITK_SUFFIXES, read_itk, write_itk
from trocar.formats.plus.config import PlusConfig, write_transform
from trocar.formats.sources import open_source
from trocar.formats.tracking import Tracking


def read_touches(
    sequence: PathLike, config: PathLike, name: str = "PhantomToReference"
) -> tuple[Floats, Floats]:
    """A phantom's landmarks, and where the stylus tip touched them in the frame that `name` maps to."""
    configuration = PlusConfig.load(config)
    source, defined_mm = open_source(sequence), configuration.landmarks_mm
    tip = source.timed(Tracking(source, configuration).recorded(f"StylusTipTo{frames_of(name)[1]}"))
    with blamed_on(sequence):
        return defined_mm, touched_landmarks(defined_mm, dwell_points(tip.time_s, tip.array()[:, :3, 3]))


def save(
    path: PathLike,
    method: str,
    name: str,
    found: Registration,
    inputs: Sequence[Path],
    axes: tuple[Axes, Axes] = (None, None),
) -> None:
    """For PLUS if the name ends in .xml, for 3D Slicer if in .tfm, and otherwise as a calibration file.

    `axes` are those that the moving and the fixed landmarks stated.
    """
    suffix = Path(path).suffix.lower()
    if suffix == ".xml":
        write_transform(path, name, found.transform, found.residual_mm)
        return
    if suffix == ".tfm":
        write_itk(path, found.transform, axes if method == "landmarks" else None)
        return
    rows = len(found.used)
    stated = {"axes": list(axes)} if any(axes) else {}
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
        parameters={"name": name, "matrix": found.transform.tolist(), **stated},
    ).save(path)


def read_transform(path: PathLike) -> Floats:
    """A rigid transform between devices, from `save` or 3D Slicer.

    It maps the numbers that its landmarks' files held, or for an ITK file those that Slicer shows.
    """
    matrix, (start, end) = _stored(Path(path), itk_axes="RAS")
    return to_lps(end) @ matrix @ to_lps(start)


def read_placement(path: PathLike, mesh_axes: Axes) -> Floats:
    """The rigid transform from a mesh, as `read_mesh` gives it, to a device.

    The device's numbers are those of the file, or with `FILE:ras` those that 3D Slicer shows.
    """
    file, part, _ = Address.parse(path)
    if part and part.casefold() != "ras":
        raise InputError(f"{part!r} is not 'ras'", "Leave it out, or give FILE:ras", file=file)
    matrix, (start, end) = _stored(file, itk_axes="LPS")
    if start == "RAS" and mesh_axes is None:
        cause = "it is from landmarks in RAS, and the mesh does not say whether it is in RAS or LPS"
        raise InputError(cause, "Save the mesh from 3D Slicer, which writes that into it", file=file)
    if mesh_axes == "RAS" and file.suffix.lower() == ".xml":
        cause = "the mesh is in RAS, and PLUS's XML does not say whether its transform is from RAS or LPS"
        raise InputError(cause, "Save the calibration as .json", file=file)
    # What states no axes was measured in the mesh's own numbers.
    return to_lps("RAS" if part and end else end) @ matrix @ to_lps(None if start else mesh_axes)


def _stored(path: Path, itk_axes: Axes) -> tuple[Floats, tuple[Axes, Axes]]:
    """The matrix, which is in LPS on each side that has axes. `itk_axes` are for another program's file."""
    suffix = path.suffix.lower()
    axes: Any = (None, None)
    if suffix == ".xml":
        found: list[Any] = list(PlusConfig.load(path).transforms.values())
    elif _is_itk(path):
        matrix, noted = read_itk(path)
        found, axes = [matrix], noted or (itk_axes, itk_axes)
    elif suffix in (".mat", ".nii", ".gz", ".nrrd", ".mha", ".csv"):
        remedy = "Save a linear transform from 3D Slicer as .tfm or .h5, or make one with 'trocar calibrate'"
        raise InputError(f"a transform is not read from {suffix!r}", remedy, file=path)
    else:
        parameters = calibration.Calibration.load(path, "calibrate").parameters
        found, axes = [parameters.get("matrix")], parameters.get("axes", axes)
    with suppress(TypeError, ValueError):
        start, end = axes
        is_known = {start, end} <= {None, "LPS", "RAS"}
        if is_known and len(found) == 1 and is_rigid(matrix := np.array(found[0], float)):
            return matrix, (start, end)
    raise InputError("it does not hold one rigid transform", "Make it with 'trocar calibrate'", file=path)


def _is_itk(path: Path) -> bool:
    """A calibration file may have any name."""
    if path.suffix.lower() not in ITK_SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(1) != b"{"
