"""3D Slicer's lists of points, `.mrk.json` and `.fcsv`, and its way of stating LPS or RAS."""

import csv
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trocar.core import limits
from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on
from trocar.core.frames import Axes, apply, to_lps
from trocar.core.units import factor
from trocar.formats.text import read_text

_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_FCSV_AXES: dict[str, Axes] = {"0": "RAS", "1": "LPS", "RAS": "RAS", "LPS": "LPS", "": None}
_FCSV_UNDEFINED = ("0", "1", "3")
"""In the cell after the named ones: not placed, being placed, and skipped."""


class Markups(NamedTuple):
    positions_mm: Floats
    """In LPS if the file states its axes. NaN for a point that was not placed."""
    places: list[str]
    labels: list[str]
    axes: Axes


def stated_axes(header: str) -> Axes:
    """From `SPACE=RAS` in a model's header, or `CoordinateSystem = LPS` above a list of points."""
    found = re.search(r"(?i)(?:space\W+(ras|lps)|coordinate[ _]?system\W+(ras|lps|[01]))(?![a-z])", header)
    return _axes(found[1] or found[2]) if found else None


def read_markups(path: Path) -> Markups:
    """The control points of every list in the file, in order."""
    text = read_text(path, limits.TABLE_BYTES)
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not whole JSON ({error})", "Save it again", file=path) from None
    if not isinstance(content, dict) or "markups" not in content:
        remedy = "Save the points from 3D Slicer as .mrk.json, or as a table with the columns x, y and z"
        raise InputError("this JSON holds no 3D Slicer markups", remedy, file=path)
    try:
        with blamed_on(path):
            lists = [_control_points(markup) for markup in content["markups"]]
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError):
        raise InputError("a markup lacks points of three numbers", "Save it again", file=path) from None
    labels = [label for _, named, _ in lists for label in named]
    positions = np.vstack([np.empty((0, 3)), *(apply(to_lps(axes), found) for found, _, axes in lists)])
    places = [f"point {number + 1}" for number in range(len(labels))]
    return Markups(positions, places, labels, lists[0][2] if lists else None)


def _control_points(markup: dict[str, Any]) -> tuple[Floats, list[str], Axes]:
    axes = _axes(markup.get("coordinateSystem", "LPS"))
    unit = markup.get("coordinateUnits") or "mm"
    points = markup.get("controlPoints", [])
    positions = [
        point["position"] if point.get("positionStatus", "defined") == "defined" else [np.nan] * 3
        for point in points
    ]
    # A unit may be a coded term: its value, scheme and meaning.
    scale = factor(unit if isinstance(unit, str) else unit[0], "mm")
    labels = [str(point.get("label", "")) for point in points]
    return np.array(positions, float).reshape(len(points), 3) * scale, labels, axes


def read_fiducials(path: Path) -> Markups:
    """Slicer 5 writes two more cells than the header names, so this is no plain table."""
    lines = read_text(path, limits.TABLE_BYTES).split("\n")
    settings = {
        found[1].casefold(): found[2].strip(' ",')
        for line in lines
        if (found := re.match(r'[\s"]*#\s*(\w+)\s*=(.*)', line))
    }
    names = [name.strip().casefold() for name in settings.get("columns", _FCSV_COLUMNS).split(",")]
    with blamed_on(path):
        axes = _axes(settings.get("coordinatesystem", ""))
    positions, places, labels = [], [], []
    for number, line in enumerate(lines, start=1):
        if not line.strip(" \t,") or line.lstrip(' "').startswith("#"):
            continue
        places.append(f"line {number}")
        try:
            cells = next(csv.reader([line], skipinitialspace=True))
            row = dict(zip(names, cells, strict=False))
            position = [float(row[axis].strip() or "nan") for axis in "xyz"]
        except (KeyError, ValueError, csv.Error):
            cause = "x, y and z are not three numbers with decimal points, between commas"
            raise InputError(cause, "Save it from 3D Slicer again", file=path, place=places[-1]) from None
        is_undefined = len(cells) == len(names) + 2 and cells[-2] in _FCSV_UNDEFINED
        positions.append([np.nan] * 3 if is_undefined else position)
        labels.append(row.get("label", ""))
    return Markups(apply(to_lps(axes), np.reshape(positions, (-1, 3))), places, labels, axes)


def _axes(spelt: str) -> Axes:
    if spelt.upper() not in _FCSV_AXES:
        system = "IJK, which counts voxels" if spelt == "2" else repr(spelt)
        raise InputError(f"the coordinate system is {system}", "Save the points in LPS or RAS")
    return _FCSV_AXES[spelt.upper()]
