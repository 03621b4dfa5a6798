"""A camera's view as a point for each pixel, and the surface that is joined to one of them."""

from typing import NamedTuple

import cv2
import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.formats.images import Image
from trocar.geometry.mesh import Mesh

_SPACING_MM = 1.2
_STEEPEST_STEP = 4.0
"""In spacings. Neighbours that are further apart lie on different things."""
_CLICK_SHARE = 0.03
"""A click on a glint takes the nearest known point within this share of the width."""


class View(NamedTuple):
    points_mm: Floats
    """Rows x columns x 3, NaN where unknown."""
    picture: Image | None
    """8 bits, with the same pixels."""

    def point_at(self, across: float, down: float) -> Floats:
        """At these shares of the width and the height."""
        rows, columns = np.nonzero(np.isfinite(self.points_mm[..., 0]))
        height, width = self.points_mm.shape[:2]
        away_px = np.hypot(columns + 0.5 - across * width, rows + 0.5 - down * height)
        if away_px.min(initial=np.inf) > _CLICK_SHARE * width:
            raise InputError(
                "the camera has no depth at that place", "Click on tissue that is lit, and that nothing hides"
            )
        return np.asarray(self.points_mm[rows[away_px.argmin()], columns[away_px.argmin()]], float)

    def surface_around(self, point_mm: Floats) -> Mesh:
        """All that is joined to this point with no break in depth, facing the camera."""
        near = np.linalg.norm(self.points_mm - point_mm, axis=-1) < 10
        # From the area that is seen, since noise in depth would lengthen the steps between pixels.
        pixel_mm = float(np.sqrt(np.pi * 10**2 / near.sum()))
        grid = _block_means(self.points_mm, max(1, round(_SPACING_MM / pixel_mm)))
        numbers = np.arange(grid[..., 0].size).reshape(grid.shape[:2])
        corners = np.stack([numbers[:-1, :-1], numbers[:-1, 1:], numbers[1:, :-1], numbers[1:, 1:]])
        vertices = grid.reshape(-1, 3)
        sizes_mm = np.linalg.norm(np.ptp(vertices[corners], axis=0), axis=-1)
        whole = sizes_mm < _STEEPEST_STEP * max(_SPACING_MM, pixel_mm)
        if not whole.any():
            raise InputError("the camera's depth is too noisy or sparse here", "Move the camera nearer")
        labels = cv2.connectedComponents(whole.view(np.uint8), connectivity=4)[1]
        nearest = np.linalg.norm(vertices[corners[0][whole]] - point_mm, axis=1).argmin()
        squares = corners[:, labels == labels[whole][nearest]]
        used, triangles = np.unique(squares.T[:, [0, 2, 1, 1, 2, 3]], return_inverse=True)
        return Mesh(vertices[used], triangles.reshape(-1, 3))


def _block_means(points_mm: Floats, side: int) -> Floats:
    """NaN where under half of a block is known."""
    rows, columns = (size // side for size in points_mm.shape[:2])
    blocks = points_mm[: rows * side, : columns * side].reshape(rows, side, columns, side, 3)
    counts = np.isfinite(blocks).sum(axis=(1, 3))
    return np.asarray(np.nansum(blocks, axis=(1, 3)) / np.where(2 * counts >= side**2, counts, np.nan))
