"""The annotated liver lesions, and the boxes and clicks that a person might give for them."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from trocar.core.arrays import Bools, Floats
from trocar.formats.images import Image, list_images, read_image
from trocar.ultrasound.outline_rays import Pixels, without_marks
from trocar.ultrasound.outline_sizes import Shape, shape_of

FOLDS = 3
_MASS = 2


class Lesion(NamedTuple):
    name: str
    picture: Image
    grey: Pixels
    """From 0 to 1, without calipers."""
    mask: Pixels
    edge: Floats
    core: Floats
    """The pixels that are at least half as far from the edge as the innermost."""


def split_lesions(data: Path) -> tuple[list[Lesion], list[Lesion]]:
    """Three quarters to learn from, and the quarter that is held out."""
    folder, lesions = data / "lesions" / "us-liver-lesion-aul", []
    for file in list_images(folder / "images"):
        mask = (read_image(folder / "masks" / f"{file.stem}.png") == _MASS).astype(np.uint8)
        if mask.any():
            picture = read_image(file)
            edge = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0][:, 0]
            depth = cv2.distanceTransform(mask, cv2.DIST_L2, 5)
            core = np.argwhere(depth >= depth.max() / 2)[:, ::-1].astype(float)
            grey = without_marks(np.divide(picture, 255, dtype=np.float32))
            lesions.append(
                Lesion(file.stem, picture, grey, mask.astype(np.float32), edge.astype(float), core)
            )
    return [one for index, one in enumerate(lesions) if index % 4], lesions[::4]


def tight_box(edge: Floats) -> Floats:
    """The least and the greatest corner, round whole pixels."""
    return np.array([edge.min(axis=0) - 0.5, edge.max(axis=0) + 0.5])


def loosened(box: Floats, rng: np.random.Generator) -> Floats:
    """Each side moves out by up to 15% of the box, give or take 3%."""
    shares = rng.uniform(0, 0.15) + rng.normal(0, 0.03, (2, 2))
    return np.asarray(box + np.array([[-1], [1]]) * shares * (box[1] - box[0]))


def hints(lesion: Lesion, rng: np.random.Generator) -> dict[str, Floats]:
    """Each as its least and greatest corner."""
    box, middle = tight_box(lesion.edge), lesion.core.mean(axis=0)
    clicks = {"central click": middle, "any click": lesion.core[rng.integers(len(lesion.core))]}
    boxes = {"tight box": box, "loose box": loosened(box, rng)}
    return boxes | {kind: np.array([click, click]) for kind, click in clicks.items()}


def dice(mask: Bools, lesion: Lesion) -> float:
    return float(2 * lesion.mask[mask].sum() / (mask.sum() + lesion.mask.sum()))


def true_shape(lesion: Lesion) -> Shape:
    """The edge runs through the centres of the outermost pixels, so a diameter is one pixel more."""
    centre, diameters, _ = shape_of(lesion.edge)
    return Shape(centre, diameters + 1, float(lesion.mask.sum()))
