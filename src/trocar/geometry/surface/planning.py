"""Paths in the (u, v) plane, which are complex numbers here: u + iv."""

import cmath
import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from trocar.core import frames
from trocar.core.arrays import Bools, Floats
from trocar.core.errors import InputError
from trocar.geometry.surface.patch import largest_part
from trocar.geometry.surface.surface import Surface, grown

Places = NDArray[np.complex128]
Pattern = Literal["raster", "spiral", "drawn"]

MOST_PLACES = 2000
STEP_S = 0.04
SLICE_MM = 2.0
"""How thick an image is."""
MAX_TURN_RAD_S = 0.6
LONGEST_S = 3600.0
_FINE_MM = 0.25
_ROUNDING_MM = 1.5


class Plan(NamedTuple):
    path_mm: Places
    """Where the probe is to be, every `STEP_S`."""
    heading_rad: float
    wanted: Bools
    """The surface's cells that are to be imaged: its region, less what is kept out of."""
    allowed: Bools
    """Those where the probe's middle may go."""
    coverage: float
    """The share of `asked_cells` that the image passes through."""
    barred: Bools
    """The cells where the probe may not land, since its face could touch a keep-out."""
    asked_cells: float
    """The area that was asked for: the wanted cells, and what the fit had to leave out."""
    imaged: Bools
    """The cells that the image passes through."""

    @property
    def duration_s(self) -> float:
        return (len(self.path_mm) - 1) * STEP_S

    def at(self, time_s: float) -> complex:
        """A quadratic B-spline of the path, so that the velocity has no steps."""
        last = len(self.path_mm) - 1
        index = min(max(round(time_s / STEP_S), 0), last)
        t = min(max(time_s / STEP_S - index, -0.5), 0.5)
        before, here, after = (self.path_mm.item(min(max(index + step, 0), last)) for step in (-1, 0, 1))
        return complex(before * (0.5 - t) ** 2 / 2 + here * (0.75 - t * t) + after * (0.5 + t) ** 2 / 2)


def as_uv(places: Places) -> Floats:
    return np.stack([places.real, places.imag], axis=-1)


def as_places(uv_mm: Floats) -> Places:
    return np.asarray(uv_mm @ [1, 1j], complex)


def imaged_strip(surface: Surface, width_mm: float, heading_rad: float) -> Places:
    """Offsets from the probe's middle that reach every cell under its image."""
    across, along = (
        np.linspace(-size / 2, size / 2, math.ceil(1.5 * size / surface.cell_mm) + 1)
        for size in (max(width_mm - surface.cell_mm, 0.0), max(SLICE_MM - surface.cell_mm, 0.0))
    )
    return np.asarray((along[:, None] + 1j * across).ravel() * cmath.exp(1j * heading_rad))


def plan_path(
    surface: Surface,
    kept_out: Bools,
    *,
    face_mm: tuple[float, float],
    speed_mm_s: float,
    overlap: float,
    heading_rad: float = 0.0,
    pattern: Pattern = "raster",
    path_uv_mm: Sequence[tuple[float, float]] = (),
    left_out_share: float = 0.0,
) -> Plan:
    """One unbroken path, on which no part of a face of this width and thickness enters a kept-out cell."""
    width_mm, corner_mm = face_mm[0], math.hypot(*face_mm) / 2
    clearance_mm = corner_mm + _ROUNDING_MM + surface.cell_mm
    allowed = largest_part(surface.region & ~grown(kept_out, clearance_mm / surface.cell_mm))
    turn = cmath.exp(1j * heading_rad)
    places = as_places(surface.cells_uv[allowed]) / turn
    pitch_mm = width_mm * (1 - overlap)
    if pattern == "raster":
        strokes = [turn * line for line in _raster(places, pitch_mm)]
    elif pattern == "spiral":
        # The probe keeps its heading, so at the spiral's sides the image slides along itself.
        strokes = [turn * _spiral(places, pitch_mm / 2)]
    else:
        drawn = np.array(path_uv_mm)
        if np.abs(drawn).max() > 2 * surface.half_mm:
            raise InputError("the path lies far off the surface", "Give (u, v) in mm from the centre")
        strokes = [as_places(drawn)]
    runs = [run for stroke in strokes for run in _runs_within(surface, allowed, _evenly(stroke))]
    if not runs:
        raise InputError("no part of the path lies where the probe may go", "Check the path and keep-outs")
    path = _joined(surface, allowed, _nearest_first(runs) if pattern == "raster" else runs)
    path = _timed(surface, _evenly(_rounded(_evenly(path), _ROUNDING_MM / _FINE_MM)), speed_mm_s)
    wanted, imaged = surface.region & ~kept_out, np.zeros_like(allowed)
    for offset in imaged_strip(surface, width_mm, heading_rad):
        imaged[surface.cell_of(as_uv(path + offset))] = True
    barred = grown(kept_out, corner_mm / surface.cell_mm)
    asked_cells = float(wanted.sum() + surface.region.sum() * left_out_share / (1 - left_out_share))
    coverage = float(imaged[wanted].sum() / asked_cells)
    return Plan(path, heading_rad, wanted, allowed, coverage, barred, asked_cells, imaged)


def marked_cells(
    surface: Surface, polygons_uv_mm: Sequence[Any], balls_mm: Sequence[Any], balls_to_surface: Floats
) -> Bools:
    """The cells in any of these polygons of (u, v), or balls of x, y, z and radius."""
    marked = np.zeros(surface.region.shape, np.uint8)
    for polygon in polygons_uv_mm:
        corners = np.floor((np.array(polygon)[:, ::-1] + surface.half_mm) / surface.cell_mm)
        cv2.fillPoly(marked, [corners.clip(-1e4, 1e4).astype(np.int32)], 1)
    for *centre_mm, radius_mm in balls_mm:
        middle_mm = frames.apply(balls_to_surface, np.array(centre_mm))
        away_mm = np.linalg.norm(surface.cells.points_mm - middle_mm, axis=-1)
        if not (inside := away_mm <= radius_mm + surface.cell_mm / 2).any():
            cause = f"the keep-out at {centre_mm} is {away_mm.min() - radius_mm:.0f} mm clear of the surface"
            raise InputError(cause, "Give it in the mesh's frame, in millimetres, or leave it out")
        marked |= inside
    return marked > 0


def _raster(places: Places, pitch_mm: float) -> list[Places]:
    low, high = places.imag.min(), places.imag.max()
    count = max(1, math.ceil((high - low) / pitch_mm))
    ends = np.array([places.real.min(), places.real.max()])
    return [ends + 1j * (low + (line + 0.5) * (high - low) / count) for line in range(count)]


def _spiral(places: Places, pitch_mm: float) -> Places:
    middle = places.mean()
    turns = np.abs(places - middle).max() / pitch_mm + 1
    angles = np.linspace(0, 2 * math.pi * turns, math.ceil(120 * turns))
    return np.asarray(middle + pitch_mm * angles / (2 * math.pi) * np.exp(1j * angles))


def _evenly(path: Places) -> Places:
    along = np.r_[0, np.cumsum(np.abs(np.diff(path)))]
    if along[-1] > 30 * LONGEST_S:
        raise InputError(f"the path is {along[-1] / 1e3:.0f} m long", "Make it shorter")
    return np.interp(np.linspace(0, along[-1], math.ceil(along[-1] / _FINE_MM) + 1), along, path)


def _rounded(path: Places, samples: float) -> Places:
    return np.asarray(ndimage.gaussian_filter1d(path, samples, mode="nearest"))


def _runs_within(surface: Surface, allowed: Bools, path: Places) -> list[Places]:
    edges = np.flatnonzero(np.diff(np.r_[False, allowed[surface.cell_of(as_uv(path))], False]))
    return [path[start:stop] for start, stop in edges.reshape(-1, 2)]


def _nearest_first(runs: list[Places]) -> list[Places]:
    ordered = [runs.pop(0)]
    while runs:
        gaps = np.abs(np.array([run[[0, -1]] for run in runs]) - ordered[-1][-1])
        index, backwards = divmod(int(gaps.argmin()), 2)
        ordered.append(runs.pop(index)[:: -1 if backwards else 1])
    return ordered


def cell_graph(costs: Floats) -> sparse.csr_array:
    """Links between neighbouring cells, by their flat indices. A cell of no cost has none."""
    numbers = np.pad(np.where(costs, np.arange(costs.size).reshape(costs.shape), -1), 1, constant_values=-1)
    links = []
    for shift in ((0, 1), (1, 0), (1, 1), (1, -1)):
        other = np.roll(numbers, shift, (0, 1))
        both = (numbers >= 0) & (other >= 0)
        first, second = numbers[both], other[both]
        links.append((math.hypot(*shift) * np.maximum(costs.flat[first], costs.flat[second]), first, second))
    lengths, *ends = map(np.concatenate, zip(*links, strict=True))
    return sparse.csr_array((lengths, ends), shape=(costs.size, costs.size))


def _joined(surface: Surface, allowed: Bools, runs: list[Places]) -> Places:
    """Straight from one run to the next, or else by the shortest way through the allowed cells."""
    lenient, parts = grown(allowed, 1), [runs[0]]
    graph = cell_graph(allowed.astype(float))
    places = as_places(surface.cells_uv.reshape(-1, 2))
    for run in runs[1:]:
        gap = np.array([parts[-1][-1], run[0]])
        if not lenient[surface.cell_of(as_uv(_evenly(gap)))].all():
            cell, goal = np.ravel_multi_index(surface.cell_of(as_uv(gap)), allowed.shape)
            towards, way = dijkstra(graph, False, goal, return_predecessors=True)[1], []
            while (cell := towards[cell]) >= 0:
                way.append(cell)
            parts.append(places[way])
        parts.append(run)
    return np.concatenate(parts)


def _timed(surface: Surface, path: Places, speed_mm_s: float) -> Places:
    """At the set speed along the surface, and slower where the probe would otherwise tip too fast."""
    found = surface.survey(as_uv(path))
    axes = found.normals + np.cross(surface.tilts_at(as_uv(path)), found.normals)
    moved_mm, tipped_rad = (np.linalg.norm(np.diff(part, axis=0), axis=1) for part in (found.points_mm, axes))
    time_s = np.r_[0, np.cumsum(np.maximum(moved_mm / speed_mm_s, tipped_rad / MAX_TURN_RAD_S))]
    if time_s[-1] > LONGEST_S:
        raise InputError(f"the sweep would take {time_s[-1] / 60:.0f} minutes", "Scan less, or faster")
    # Smoothing in time starts, ends and reverses gently.
    return _rounded(np.interp(np.arange(-6, time_s[-1] / STEP_S + 7) * STEP_S, time_s, path), 2.0)
