"""A frame with its vessels outlined and named."""

import cv2
import numpy as np

from trocar.formats.images import Image
from trocar.vision.vessels.labels import Label
from trocar.vision.vessels.planes import eight_bit
from trocar.vision.vessels.sights import Sight

COLOURS = {Label.VEIN: (60, 220, 255), Label.ARTERY: (255, 120, 70), Label.UNKNOWN: (255, 235, 90)}


def overlay(image: Image, sight: Sight) -> Image:
    """RGB. Each vessel's kind is written too, so that nothing rests on colour alone.

    It shows only the scanned area, since the rest of a scanner's screen has the patient's name.
    """
    picture = eight_bit(image)
    if sight.area:
        picture = np.zeros_like(picture)
        picture[sight.area.window] = sight.area.cut(eight_bit(image))
    picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB) if picture.ndim == 2 else picture.copy()
    scale = max(picture.shape) / 1000 + 0.15
    for kind, colour in COLOURS.items():
        outlines, _ = cv2.findContours(
            (sight.mask == kind).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
        )
        cv2.drawContours(picture, outlines, -1, colour, 1 + int(scale))
    for vessel in sight.vessels:
        words = f"{vessel.track} {vessel.kind.name.lower()}"
        place = (
            round(vessel.column_px - 50 * scale),
            max(round(vessel.row_px - vessel.diameter_px / 2 - 5), 12),
        )
        cv2.putText(
            picture, words, place, cv2.FONT_HERSHEY_SIMPLEX, scale, COLOURS[vessel.kind], 1, cv2.LINE_AA
        )
    return picture[sight.area.window] if sight.area else picture
