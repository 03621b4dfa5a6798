"""The public data sets behind the shipped networks: their splits, and what their masks leave unsaid."""

from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from trocar.formats.images import read_image
from trocar.formats.tables import read_table
from trocar.vision.vessels.labelled import Still
from trocar.vision.vessels.labels import Label

Part = Literal["train", "tune", "test"]

CAROTID, PERIPHERAL, FOREARM = "us-carotid-cca", "us-nerve-vessel-usgra", "nir-forearm-veincv"

_HELD_OUT: dict[str, Part] = {
    **dict.fromkeys(["s01", "f_21", "f_28", "m_14"], "tune"),
    **dict.fromkeys(["s04", "s07", "f_24", "f_32", "m_19"], "test"),
}
_LOOK_ALIKES = {83: 14, 125: 29, 145: 127}
_PERIPHERAL_VESSEL = 2


def read_stills(root: Path, name: str, *parts: Part) -> list[Still]:
    """`root` holds a folder for each set, with an index.csv of `image`, `mask` and `group`."""
    index = read_table(root / name / "index.csv")
    stills = []
    for image_file, mask_file, group in zip(*map(index.text, ("image", "mask", "group")), strict=True):
        if _part(name, image_file, group) in parts:
            image, mask = read_image(root / name / image_file), read_image(root / name / mask_file)
            vessel = mask == (_PERIPHERAL_VESSEL if name == PERIPHERAL else 1)
            stills.append(Still(image, vessel * np.uint8(Label.VEIN if name == FOREARM else Label.UNKNOWN)))
    return stills


def _part(name: str, image_file: str, group: str) -> Part:
    if name != PERIPHERAL:
        return _HELD_OUT.get(group, "train")
    number = int(Path(image_file).stem)
    remainder = _LOOK_ALIKES.get(number, number) % 10
    return "test" if remainder in (1, 6) else "tune" if remainder == 3 else "train"


def spare_the_jugular(still: Still) -> Still:
    """Mark as unlabelled whatever may be the jugular vein: anything dark beside or above the carotid.

    The artery's wall stays background, which teaches the network to keep touching vessels apart.
    """
    artery = still.labels > 0
    rows, columns = np.nonzero(artery)
    diameter = 2 * np.sqrt(len(rows) / np.pi)
    down, across = np.ogrid[: artery.shape[0], : artery.shape[1]]
    near = np.hypot((across - columns.mean()) / 3.2, (down - rows.mean() + 0.4 * diameter) / 1.4) < diameter
    smooth = cv2.GaussianBlur(still.image, (0, 0), 1.5)
    dark = cv2.dilate((smooth < np.percentile(smooth[artery], 60) + 22).astype(np.uint8), np.ones((3, 3))) > 0
    beyond_wall = cv2.distanceTransform((~artery).astype(np.uint8), cv2.DIST_L2, 3) > 0.11 * diameter
    return Still(still.image, np.where(near & dark & beyond_wall, np.uint8(Label.UNLABELLED), still.labels))
