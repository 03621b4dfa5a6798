"""A vessel's centre line and diameter in space, from its cross-sections in a tracked sweep."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.estimation.poses import is_known
from trocar.formats.marked_points import write_markups
from trocar.formats.tables import write_table
from trocar.ultrasound.placed_sweep import PlacedSweep

Sighting = Mapping[str, Any]
"""A row of `vessels.csv`."""

_STEP_MM, _REACH_MM = 1.0, 3.0
_SHORTEST_MM, _FEWEST_SIGHTINGS = 4.0, 5
_STEEPEST_COSINE = 0.5
_SIZES = ("diameter", "diameter_low95", "diameter_high95", "centre_radius95")
_COLUMNS = (
    "vessel",
    "kind",
    "along_mm",
    "x_mm",
    "y_mm",
    "z_mm",
    *(f"{size}_mm" for size in _SIZES),
    "reason",
)


class CentreLine(NamedTuple):
    track: int
    kind: str
    points_mm: Floats
    sizes_mm: Floats
    """At each point the diameter, its 95% bounds, and the 95% radius round the point. NaN if withheld."""


def centre_lines(sightings: Sequence[Sighting], sweep: PlacedSweep) -> list[CentreLine]:
    """One for each track along which the probe travelled, the longest first."""
    tracks, is_placed = defaultdict(list), is_known(sweep.image_to_mm)
    for sighting in sightings:
        if is_placed[sighting["frame"]]:
            tracks[sighting["track"]].append(sighting)
    lines = [_line(seen, sweep) for seen in tracks.values() if len(seen) >= _FEWEST_SIGHTINGS]
    return sorted(filter(None, lines), key=lambda line: -len(line.points_mm))


def _line(seen: list[Sighting], sweep: PlacedSweep) -> CentreLine | None:
    placed = sweep.image_to_mm[[one["frame"] for one in seen]]
    pixels = np.array([[one["column_px"], one["row_px"], 0, 1] for one in seen])
    centres = np.einsum("nij,nj->ni", placed, pixels)[:, :3]
    normals = np.cross(placed[:, :3, 0], placed[:, :3, 1])
    pixel_mm2 = np.linalg.norm(normals, axis=1, keepdims=True)
    normals /= pixel_mm2
    sizes = np.array([[one[f"{size}_px"] for size in _SIZES] for one in seen]) * np.sqrt(pixel_mm2)
    # By place and not by time, so that a probe that pauses or comes back adds to the same line.
    ahead = np.linalg.svd(normals, full_matrices=False)[2][0]
    along = centres @ ahead * np.sign((centres[-1] - centres[0]) @ ahead or 1)
    if np.ptp(along) < _SHORTEST_MM:
        return None
    points, found = [], []
    for station in np.linspace(along.min(), along.max(), round(np.ptp(along) / _STEP_MM) + 1):
        near = abs(along - station) < _REACH_MM
        if near.sum() < 3 or np.ptp(along[near]) < _STEP_MM or abs(along - station).min() > _STEP_MM:
            continue
        point, tangent = _straight(along[near] - station, centres[near])
        # Cut at a slant, a round vessel's section is larger by one over the cosine.
        cosines = abs(normals[near] @ tangent)
        size = np.median(sizes[near] * np.sqrt(cosines)[:, None] ** [1, 1, 1, 0], axis=0)
        size[:3] *= 1 if np.median(cosines) >= _STEEPEST_COSINE else np.nan
        points.append(point)
        found.append(size)
    kinds = {one["kind"] for one in seen} - {"unknown"}
    kind = kinds.pop() if len(kinds) == 1 else "unknown"
    return CentreLine(seen[0]["track"], kind, np.array(points), np.array(found)) if len(points) > 1 else None


def _straight(along: Floats, centres: Floats) -> tuple[Floats, Floats]:
    """The point at zero and the direction of a line through the centres, in which stray ones count little."""
    weights = np.ones(len(along))
    for _ in range(4):
        slope, point = np.polyfit(along, centres, 1, w=np.sqrt(weights))
        misfit = np.linalg.norm(centres - point - along[:, None] * slope, axis=1)
        weights = 1 / (1 + (misfit / (2 * np.median(misfit) + 0.01)) ** 2)
    return point, slope / np.linalg.norm(slope)


def write_centre_lines(folder: Path, sightings: Sequence[Sighting], sweep: PlacedSweep) -> str:
    """`centre-lines.csv`, and a Slicer curve for each vessel. Returns a sentence on what was written."""
    lines, rows = centre_lines(sightings, sweep), []
    for earlier in folder.glob("centre-line-[0-9]*.mrk.json"):
        earlier.unlink()
    for track, kind, points, sizes in lines:
        write_markups(folder / f"centre-line-{track}.mrk.json", points, [""] * len(points), "Curve")
        along = np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
        for numbers, size in zip(np.column_stack([along, points, sizes]).round(3), sizes, strict=True):
            reason = "the picture cuts the vessel at over 60 degrees" if np.isnan(size[0]) else ""
            rows.append([track, kind, *numbers, reason])
    columns = {name: [row[index] for row in rows] for index, name in enumerate(_COLUMNS)}
    table = {
        name: cells if name in ("kind", "reason") else np.array(cells) for name, cells in columns.items()
    }
    write_table(folder / "centre-lines.csv", table)
    if not lines:
        return f"There is no centre line, as no vessel was followed for {_SHORTEST_MM:g} mm of the sweep."
    return f"centre-lines.csv and {len(lines)} Slicer curves hold the vessels in the frame {sweep.frame}."
