"""How far tissue has shifted since a first view: by its texture, or without one by its shape."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from trocar.core.arrays import Floats
from trocar.formats.images import Image
from trocar.geometry.mesh import Mesh
from trocar.geometry.surface.samples import vertex_normals
from trocar.vision.pairs import grey
from trocar.vision.views import View

_FEATURES, _FEWEST_FEATURES, _POINTS = 200, 40, 600
_SEEN_SHARE = 0.2
"""Of the features or the area. Less may be a corner that does not move with the rest."""
_AGREED_MM, _AGREEING_SHARE = 1.0, 0.75
_RETURN_PX = 0.5
_ROUNDS = 12
_LEAST_SLOPE = 0.07
"""A direction in which the surface's slope varies by less says nothing of a slide."""


class Follower:
    def __init__(self, first: View, mesh: Mesh, centre_mm: Floats, radius_mm: float) -> None:
        """`mesh` is the surface of that view. What lies within the ball is followed."""
        self._centre_mm, self._radius_mm = centre_mm, radius_mm
        within = np.linalg.norm(first.points_mm - centre_mm, axis=-1) < radius_mm
        self._area_px = np.count_nonzero(within)
        self._vertices_mm, self._tree = mesh.vertices_mm, KDTree(mesh.vertices_mm)
        self._normals = vertex_normals(mesh)
        self._shift_mm = np.zeros(3)
        self._texture: Image | None = None
        if first.picture is not None:
            texture, mask = (
                _texture(first.picture, first.points_mm),
                cv2.erode(within.view(np.uint8), np.ones((7, 7))),
            )
            corners = cv2.goodFeaturesToTrack(texture, _FEATURES, 0.02, 6, mask=mask)
            if corners is not None and len(corners) >= _FEWEST_FEATURES:
                self._texture, self._corners_px = texture, corners
                self._corners_mm = _points_at(first, corners)

    def shift_mm(self, view: View) -> Floats | None:
        """None if too little is seen, or no one shift explains it."""
        found = self._by_shape(view) if self._texture is None else self._by_texture(view, self._texture)
        if found is None or np.quantile(found[1], _AGREEING_SHARE) > _AGREED_MM:
            return None
        self._shift_mm = found[0]
        return found[0]

    def _by_texture(self, view: View, first: Image) -> tuple[Floats, Floats] | None:
        """The shift, and how far each feature is from sharing it."""
        if view.picture is None or view.picture.shape[:2] != first.shape:
            return None
        texture, corners = _texture(view.picture, view.points_mm), self._corners_px
        there, found, _ = cv2.calcOpticalFlowPyrLK(first, texture, corners, corners.copy())
        back, returned, _ = cv2.calcOpticalFlowPyrLK(texture, first, there, there.copy())
        moves_mm = _points_at(view, there) - self._corners_mm
        kept = np.logical_and(found, returned).ravel()
        kept &= (np.linalg.norm(back - corners, axis=-1).ravel() < _RETURN_PX) & np.isfinite(moves_mm[:, 0])
        if kept.mean() < _SEEN_SHARE:
            return None
        shift_mm = np.median(moves_mm[kept], axis=0)
        return shift_mm, np.linalg.norm(moves_mm[kept] - shift_mm, axis=1)

    def _by_shape(self, view: View) -> tuple[Floats, Floats] | None:
        """Iterated closest points, measured along the normals."""
        shift_mm, points_mm = self._shift_mm, view.points_mm.reshape(-1, 3)
        points_mm = points_mm[
            np.linalg.norm(points_mm - self._centre_mm - shift_mm, axis=1) < self._radius_mm
        ]
        if len(points_mm) < _SEEN_SHARE * self._area_px:
            return None
        points_mm = points_mm[:: max(1, len(points_mm) // _POINTS)]
        for _ in range(_ROUNDS):
            nearest = self._tree.query(points_mm - shift_mm)[1]
            normals = self._normals[nearest]
            heights_mm = np.sum((points_mm - shift_mm - self._vertices_mm[nearest]) * normals, axis=1)
            roots = 1 / np.sqrt(1 + (heights_mm / (2 * np.median(np.abs(heights_mm)) + 1e-3)) ** 2)
            step_mm = np.linalg.lstsq(normals * roots[:, None], heights_mm * roots, _LEAST_SLOPE)[0]
            shift_mm = shift_mm + step_mm
        return shift_mm, np.abs(heights_mm)


def _texture(picture: Image, points_mm: Floats) -> Image:
    """Over its local brightness, which shadows change. Blank where a glint or a tool would drag features."""
    known = np.isfinite(points_mm[..., 0]).astype(np.float32)
    levels = (grey(picture).astype(np.float32) + 8) * known
    ratios = levels * cv2.blur(known, (21, 21)) / (cv2.blur(levels, (21, 21)) + 1e-3)
    return np.asarray((128 + 512 * (ratios - 1) * known).clip(0, 255).astype(np.uint8))


def _points_at(view: View, pixels: Image) -> Floats:
    points_mm, outside = view.points_mm.astype(np.float32, copy=False), (np.nan,) * 3
    found = cv2.remap(
        points_mm, pixels[..., 0].copy(), pixels[..., 1].copy(), cv2.INTER_LINEAR, borderValue=outside
    )
    return np.asarray(found.reshape(-1, 3), float)
