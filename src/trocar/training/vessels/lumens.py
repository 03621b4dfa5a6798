"""The outline of a dark lumen between bright walls, from one point inside it."""

import cv2
import numpy as np

from trocar.core.arrays import Bools, Floats
from trocar.formats.images import Image

_TURNS = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_RADII = np.linspace(0.05, 2, 48)
"""In radii of the last guess."""
_FIRST_GUESS_PX = np.diag([26.0, 10.0])
_ROUNDS = 3
_STIFFNESS = 0.03
_CROSSING = 0.06
"""The cost of each step through a wall, against a gain of about 1 for ending on a sharp one."""


def trace_lumen(image: Image, avoided: Bools, point: tuple[int, int]) -> Bools:
    """The closed path that best follows the wall's inner edge, sought again round each guess's ellipse."""
    levels = cv2.GaussianBlur(np.sqrt(image.astype(np.float32)), (0, 0), 1)
    centre, axes = np.array(point, float), _FIRST_GUESS_PX
    for _ in range(_ROUNDS):
        rays = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)]) @ axes
        places = (centre + _RADII[:, None] * rays[:, None]).astype(np.float32)
        normals = np.linalg.solve(axes @ axes, rays.T).T
        outwards = (normals / np.linalg.norm(normals, axis=1, keepdims=True)).astype(np.float32)[:, None]
        along = _at(levels, places)
        along -= np.percentile(along[:, :4], 30)
        along /= np.percentile(along.max(axis=1), 70)
        edge = _at(levels, places + outwards) - _at(levels, places - outwards)
        dark = 2 * np.minimum(0.3 - along, 0.1) + 0.4 * np.minimum(along, 0)
        enclosed = (dark - 3 * _at(avoided.astype(np.float32), places)).cumsum(axis=1)
        radii = _best_loop(edge / edge.max(axis=1).mean() + _CROSSING * enclosed)
        eighths = np.rint(8 * places[np.arange(len(_TURNS)), radii]).astype(np.int32)
        lumen = cv2.fillPoly(np.zeros(image.shape, np.uint8), [eighths], 1, shift=3)
        inside = np.argwhere(lumen)[:, ::-1]
        spreads, directions = np.linalg.eigh(np.cov(inside.T))
        centre, axes = inside.mean(axis=0), directions * (2 * np.sqrt(spreads) + 1) @ directions.T
    return np.asarray(cv2.GaussianBlur(lumen * 255, (0, 0), 1.2) > 100) & ~avoided


def _at(field: Image, places: Image) -> Image:
    return cv2.remap(field, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _best_loop(gains: Floats) -> list[int]:
    """A radius for each ray. Going round three times and keeping the middle lap closes the path."""
    steps = np.arange(gains.shape[1])
    bending = _STIFFNESS * np.square(steps[:, None] - steps)
    total, choices = np.zeros(len(steps)), []
    for gain in np.tile(gains, (3, 1)):
        reached = total - bending
        choices.append(reached.argmax(axis=1))
        total = gain + reached.max(axis=1)
    path = [int(total.argmax())]
    for choice in choices[:0:-1]:
        path.append(int(choice[path[-1]]))
    return path[::-1][len(gains) : 2 * len(gains)]
