"""A patch of tissue with its coordinates (u, v, d), all in millimetres."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from trocar.core import frames
from trocar.core.arrays import Bools, Floats, Ints
from trocar.core.errors import InputError
from trocar.geometry.surface import coordinates
from trocar.geometry.surface.coordinates import Triple

FOLD_SHARE = 0.8
"""Leaves fold at the radius of curvature. At this share of it, a step in (u, v) has shrunk to a fifth."""
FURTHEST_LEAF_MM = 200.0
MARGIN_MM = 3.0
"""The leaves are checked this far around the region, since a probe may stray."""


class Survey(NamedTuple):
    points_mm: Floats
    normals: Floats
    curvatures: Floats
    """The least and the greatest, per millimetre. Convex is positive."""
    stretches: Floats
    """The least and the greatest length on the surface of a millimetre in the plane."""


class Surface:
    """Coordinates around a smooth patch: `u` and `v` along it and `d` above it, all in mm."""

    def __init__(
        self, controls_mm: Floats, knot_mm: float, region: Bools, tilts_rad: ArrayLike = 0.0
    ) -> None:
        """`region` marks the cells, by u then v, that are to be scanned. It spans the spline's square.

        `tilts_rad` controls a second spline, of the rotation vector from the normal to the probe's axis.
        """
        self.controls_mm = np.ascontiguousarray(controls_mm, dtype=float)
        self.tilts_rad = np.full(self.controls_mm.shape, tilts_rad, dtype=float)
        self.knot_mm = float(knot_mm)
        self.region = region
        self.half_mm = (len(controls_mm) - 3) * self.knot_mm / 2
        self.cell_mm = 2 * self.half_mm / len(region)
        self._last = 0.0, 0.0

    @cached_property
    def cells_uv(self) -> Floats:
        return square_of((np.arange(len(self.region)) + 0.5) * self.cell_mm - self.half_mm)

    @cached_property
    def controls_uv(self) -> Floats:
        return square_of((np.arange(len(self.controls_mm)) - 1) * self.knot_mm - self.half_mm)

    @cached_property
    def cells(self) -> Survey:
        return self.survey(self.cells_uv)

    @cached_property
    def surroundings(self) -> Bools:
        """The region and its margin."""
        return grown(self.region, MARGIN_MM / self.cell_mm)

    @cached_property
    def leaves_mm(self) -> tuple[float, float]:
        """The lowest and the highest d at which the coordinates hold all over the region."""
        curvatures, least = self.cells.curvatures[self.surroundings], FOLD_SHARE / FURTHEST_LEAF_MM
        convex, concave = max(float(curvatures.max()), least), max(-float(curvatures.min()), least)
        return -FOLD_SHARE / convex, FOLD_SHARE / concave

    def require_leaf(self, d_mm: float, purpose: str = "d") -> None:
        low, high = self.leaves_mm
        if not low <= d_mm <= high:
            cause = (
                f"{purpose} is {d_mm:g} mm, but this surface's leaves fold beyond {low:.1f} and {high:.1f} mm"
            )
            raise InputError(cause, "Stay nearer to the surface, or fit it for the leaves that you need")

    def survey(self, uv_mm: ArrayLike) -> Survey:
        places = np.ascontiguousarray(uv_mm, dtype=float)
        found = np.empty((*places.shape[:-1], 10))
        coordinates.survey(self.controls_mm, self.knot_mm, places.reshape(-1, 2), found.reshape(-1, 10))
        return Survey(*np.split(found, [3, 6, 8], axis=-1))

    def tilts_at(self, uv_mm: Floats) -> Floats:
        """For rows of places."""
        found = np.empty((len(uv_mm), 3))
        coordinates.values(self.tilts_rad, self.knot_mm, uv_mm, found)
        return found

    def pose(self, u: float, v: float, d: float, heading_rad: float = 0.0) -> Floats:
        """The frame at these coordinates: z is the normal, and y points `heading_rad` from u towards v."""
        self.require_leaf(d)
        pose, uvd = np.eye(4), (float(u), float(v), float(d))
        coordinates.leaf_frame(
            self.controls_mm, self.knot_mm, float(heading_rad), uvd, pose, np.empty((5, 3))
        )
        return pose

    def tilted(self, u: float, v: float, pose: Floats) -> Floats:
        """A `pose` of this place, turned about its origin so that the probe lies flat on the tissue."""
        turned = pose.copy()
        coordinates.tilt(self.tilts_rad, self.knot_mm, float(u), float(v), turned, np.zeros((5, 3)))
        return turned

    def locate(self, point_mm: Floats) -> Triple:
        """A point's (u, v, d), or NaN off the patch or beyond the leaves. Quickest near the last point."""
        u, v = self._last
        found = coordinates.locate(self.controls_mm, self.knot_mm, point_mm, u, v)
        low, high = self.leaves_mm
        # After a jump, the nearest place to the last one need not be the nearest of all.
        if not (low <= found[2] <= high and abs(found[0] - u) + abs(found[1] - v) < self.knot_mm):
            places, points = self._landmarks
            u, v = places[np.argmin(np.square(points - point_mm).sum(axis=1))].tolist()
            found = coordinates.locate(self.controls_mm, self.knot_mm, point_mm, u, v)
            if not low <= found[2] <= high:
                return math.nan, math.nan, math.nan
        self._last = found[:2]
        return found

    def cell_of(self, uv_mm: ArrayLike) -> tuple[Ints, Ints]:
        """Indices into `region`, for places along the last axis."""
        cells = (np.add(uv_mm, self.half_mm) / self.cell_mm).astype(np.int64).clip(0, len(self.region) - 1)
        return cells[..., 0], cells[..., 1]

    def moved(self, transform: Floats) -> "Surface":
        tilts_rad = self.tilts_rad @ transform[:3, :3].T
        return Surface(frames.apply(transform, self.controls_mm), self.knot_mm, self.region, tilts_rad)

    def refitted(self, points_mm: Floats) -> "Surface":
        """Lifted along its normals onto new points of the tissue. Each (u, v) keeps its meaning."""
        found = np.reshape([self.locate(point) for point in points_mm], (-1, 3))
        found = found[np.isfinite(found[:, 2])]
        if len(found) < max(len(points_mm) / 2, 3):
            raise InputError("most of the new points are not near the surface", "Check their frame and unit")
        along = self.controls_uv[:, 0, 0]
        reach_mm = max(2 * self.knot_mm, self.cell_mm * math.sqrt(self.region.sum() / len(found)))
        of_u, of_v = (np.exp(-0.5 * ((along[:, None] - part) / reach_mm) ** 2) for part in found.T[:2])
        lift_mm = ((of_u * found[:, 2]) @ of_v.T + 1e-9 * found[:, 2].mean()) / (of_u @ of_v.T + 1e-9)
        normals = self.survey(self.controls_uv).normals
        return Surface(
            self.controls_mm + lift_mm[..., None] * normals, self.knot_mm, self.region, self.tilts_rad
        )

    @cached_property
    def _landmarks(self) -> tuple[Floats, Floats]:
        every = (slice(None, None, max(1, int(self.knot_mm / self.cell_mm))),) * 2
        near = self.surroundings[every]
        return self.cells_uv[every][near], self.cells.points_mm[every][near]


def square_of(along_mm: Floats) -> Floats:
    """Every (u, v) with both among these, by u then v."""
    return np.stack(np.meshgrid(along_mm, along_mm, indexing="ij"), axis=-1)


def grown(cells: Bools, reach: float) -> Bools:
    """The cells within `reach` cells of a marked one."""
    return np.asarray(ndimage.distance_transform_edt(~cells) <= reach) if cells.any() else cells
