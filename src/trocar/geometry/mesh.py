"""A triangle mesh or a point cloud."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats, Ints


class Mesh(NamedTuple):
    """A surface of triangles, or a point cloud."""

    vertices_mm: Floats
    """The files state no unit, so they are taken as millimetres."""
    triangles: Ints
    """Three vertices each, anticlockwise from outside. A point cloud has none."""
    colours: NDArray[np.uint8] | None = None
    """RGB for each vertex."""
