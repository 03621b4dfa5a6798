"""Gray-code stripes, and the virtual projector whose stripes the network predicts.

The virtual projector sits midway between two rectified cameras and has their focal length. So a point with
disparity d, seen in column x of the left image, is lit by its column x - d/2; in the right image, by x + d/2.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Bools

Map = NDArray[np.float32]

PATTERNS = 6
CELL_PX = 2
"""The patterns number cells of this width, so the finest stripes are twice as wide."""
LARGEST_DISPARITY_PX = 62
"""The networks' range. The code repeats after `CELL_PX << PATTERNS` columns, which must be more."""
SIZE_STEP_PX = (16, 64)
"""The networks take images whose height and width are multiples of these."""


def gray_code(numbers: NDArray[np.integer[Any]], bits: int) -> Bools:
    """The Gray code of each number along a new first axis, most significant bit first."""
    code = numbers ^ (numbers >> 1)
    return np.stack([code & (1 << bit) != 0 for bit in reversed(range(bits))])


def projector_columns(disparity_px: Map) -> Map:
    """The virtual projector's column at each pixel, from both views' disparities (2, height, width)."""
    towards_projector = np.array([-0.5, 0.5], np.float32)[:, None, None]
    return np.arange(disparity_px.shape[-1], dtype=np.float32) + towards_projector * disparity_px


def stripes(columns: Map) -> Map:
    """The patterns (2, PATTERNS, height, width) that the columns cast: 1 white, 0 black, NaN unlit."""
    cells = np.floor(np.nan_to_num(columns) / CELL_PX).astype(np.int16) & ((1 << PATTERNS) - 1)
    patterns = gray_code(cells, PATTERNS).swapaxes(0, 1)
    return patterns + 0 * columns[:, None]
