"""Points and curves for 3D Slicer, and the one point that a command or a rig's settings take from a file."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, ValidationInfo

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.files import PathLike, atomic_path
from trocar.estimation.poses import is_known
from trocar.formats.points import read_points

IN_PICTURE = "centre in the picture"
"""The label of a point whose place in space is not known."""

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
"""Slicer knows the format by this name. Nothing fetches it."""


def write_markups(
    path: PathLike,
    points_mm: ArrayLike,
    labels: Sequence[str],
    kind: Literal["Fiducial", "Curve"] = "Fiducial",
) -> None:
    """A `.mrk.json` of LPS points."""
    points = [
        {"id": str(number), "label": label, "position": position, "positionStatus": "defined"}
        for number, (label, position) in enumerate(
            zip(labels, np.asarray(points_mm, float).round(4).tolist(), strict=True), 1
        )
    ]
    markup = {"type": kind, "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": points}
    with atomic_path(path) as scratch:
        scratch.write_text(json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=1), encoding="utf-8")


def read_point(path: PathLike) -> Floats:
    """The only point in a list, in LPS."""
    points = read_points(path)
    if IN_PICTURE in points.labels:
        cause = "this point is in a picture, whose place in space is not known"
        raise InputError(cause, "Outline the lesion in a volume", file=path)
    placed = points.positions_mm[is_known(points.positions_mm)]
    if len(placed) != 1:
        raise InputError(f"there are {len(placed)} points, where one is needed", "Save it alone", file=path)
    return np.asarray(placed[0])


def _from_file(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str):
        return value
    if not (rig := (info.context or {}).get("file")):  # So a page or a device cannot have a file opened.
        raise ValueError("a point is three numbers, except in a rig file, where it may be a file's name")
    return tuple(read_point(Path(rig).parent / value).tolist())


PointMm = Annotated[tuple[float, float, float], BeforeValidator(_from_file)]
"""For settings: three numbers, or a file of one point, named relative to the rig file."""
