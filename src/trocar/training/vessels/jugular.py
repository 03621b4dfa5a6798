"""The jugular vein, which the carotid set shows but does not label.

`jugulars.csv` gives a point inside it where a training frame shows it plainly. These are model-labelled:
a vision model chose the points and dropped those whose outline went astray. No clinician has checked them.
"""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from trocar.formats.tables import read_table
from trocar.training.vessels.lumens import trace_lumen
from trocar.vision.vessels.labelled import Still
from trocar.vision.vessels.labels import Label

_WALL_PX = 5
"""The least that is left between the two vessels: about one pixel of the network's map."""


@cache
def jugular_points() -> dict[str, tuple[int, int]]:
    """Column and row, by the image's stem."""
    table = read_table(Path(__file__).with_name("jugulars.csv"))
    places = table.numbers(["column", "row"]).astype(int).tolist()
    return dict(zip(table.text("image"), map(tuple, places), strict=True))


def spare_the_jugular(still: Still, point: tuple[int, int] | None = None) -> Still:
    """Mark anything dark beside or above the carotid as unlabelled, and the lumen round `point` as a vein.

    The artery's wall stays background, which teaches the network to keep touching vessels apart.
    """
    artery = still.labels > 0
    rows, columns = np.nonzero(artery)
    diameter = 2 * np.sqrt(len(rows) / np.pi)
    down, across = np.ogrid[: artery.shape[0], : artery.shape[1]]
    near = np.hypot((across - columns.mean()) / 3.2, (down - rows.mean() + 0.4 * diameter) / 1.4) < diameter
    smooth = cv2.GaussianBlur(still.image, (0, 0), 1.2)
    dark = cv2.dilate((smooth < np.percentile(smooth[artery], 60) + 22).astype(np.uint8), np.ones((3, 3))) > 0
    beyond_wall = cv2.distanceTransform((~artery).astype(np.uint8), cv2.DIST_L2, 3) > _WALL_PX
    # Above this lies muscle, in every frame.
    doubtful = near & dark & beyond_wall & (down > rows.min() - 0.6 * diameter)
    if point is None:
        return Still(still.image, np.where(doubtful, np.uint8(Label.UNLABELLED), still.labels))
    # The set's own masks reach into the wall, so this does too.
    lumen = cv2.dilate(trace_lumen(still.image, artery, point).view(np.uint8), np.ones((3, 3)))
    doubtful &= cv2.dilate(lumen, np.ones((3, 31))) > 0
    labels = np.where(doubtful, np.uint8(Label.UNLABELLED), still.labels)
    return Still(still.image, np.where((lumen > 0) & beyond_wall, np.uint8(Label.VEIN), labels))
