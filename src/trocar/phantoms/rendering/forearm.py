"""A forearm in near-infrared light: a tapering elliptical cylinder, with veins, skin and hair mapped onto it.

The arm's frame has x along its axis, and the middle of its upper side towards -z. So with no rotation it lies
across the view of a camera that looks along +z. A place on the skin is (along, around) in mm from there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from trocar.core.arrays import Floats
from trocar.phantoms.rendering.bmode import Field
from trocar.phantoms.rendering.textures import fractal_noise

SKIN_SHAPE = (256, 512)
"""Texels around and along."""
_PENETRATION_MM = 3.0
"""The depth over which a vein's contrast falls by e, there and back."""
_FAINTEST = 0.02
"""A vein with less contrast than this is lost in the skin's mottle, and is neither drawn nor labelled."""


class Vein(NamedTuple):
    path_mm: Floats
    """(points, 2): along and around."""
    diameter_mm: float
    depth_mm: float
    """From the skin to its upper wall."""


@dataclass(frozen=True, eq=False)
class Forearm:
    veins: Sequence[Vein]
    seed: int = 0
    radius_mm: float = 38.0
    """Half its width at x = 0. The skin's texture covers seven radii along it."""
    flatness: float = 0.8
    """Thickness over width."""
    taper: float = 0.06
    """The growth of the radius with x."""
    melanin: float = 0.3
    """From 0 for the lightest skin to 1 for the darkest, which is dimmer and shows veins less."""
    hair: float = 0.2
    """From 0 to 1."""

    @property
    def texel_mm(self) -> float:
        return 7 * self.radius_mm / SKIN_SHAPE[1]

    def point_mm(self, places_mm: Floats, depth_mm: float = 0.0) -> Floats:
        """In the arm's frame, the points (..., 3) that lie `depth_mm` under these places (..., 2)."""
        along, turn = places_mm[..., 0], places_mm[..., 1] / self.radius_mm
        radius = self.radius_mm + self.taper * along
        normal = np.stack([0 * turn, self.flatness * np.sin(turn), -np.cos(turn)], axis=-1)
        skin = np.stack([along, radius * np.sin(turn), -self.flatness * radius * np.cos(turn)], axis=-1)
        return np.asarray(skin - depth_mm * normal / np.linalg.norm(normal, axis=-1, keepdims=True))

    @cached_property
    def skin(self) -> Field:
        """(around, along, 2): the reflectance, and how much of each texel lies over a vein that shows."""
        rng = np.random.default_rng(self.seed)
        shade, shown = np.zeros(SKIN_SHAPE, np.float32), np.zeros(SKIN_SHAPE, np.float32)
        for vein in self.veins:
            away = np.full(SKIN_SHAPE, 255, np.uint8)
            texels = vein.path_mm / self.texel_mm + np.array(SKIN_SHAPE[::-1]) / 2
            cv2.polylines(away, [np.rint(texels * 16).astype(np.int32)], False, 0, 1, cv2.LINE_8, 4)
            distance_mm = cv2.distanceTransform(away, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) * self.texel_mm
            chord_mm = 2 * np.sqrt(np.maximum((vein.diameter_mm / 2) ** 2 - distance_mm**2, 0))
            contrast = 0.4 * np.exp(-vein.depth_mm / _PENETRATION_MM) * (1 - 0.45 * self.melanin)
            # Light scatters on its way, so deep veins are blurred as well as faint.
            spread = 0.5 + 0.35 * vein.depth_mm / self.texel_mm
            shadow = cv2.GaussianBlur(1 - np.exp(-0.8 * chord_mm), (0, 0), spread) * contrast
            if shadow.max() > _FAINTEST:
                shade = np.maximum(shade, shadow)
                shown = np.maximum(
                    shown, np.clip((vein.diameter_mm / 2 - distance_mm) / self.texel_mm + 0.5, 0, 1)
                )
        mottle = np.tile(0.02 * fractal_noise(rng, 1.5) + 0.008 * fractal_noise(rng, 0.4), 2)
        reflectance = (0.75 - 0.4 * self.melanin) * (1 - shade) * (1 + rng.uniform(0.5, 1.5) * mottle)
        return np.dstack([reflectance * (1 - self._hairs_and_moles(rng)), shown]).astype(np.float32)

    @cached_property
    def gel(self) -> Field:
        """(around, along, 2): the slopes of a smear of gel over the upper side. Dry skin's are far too steep
        to catch the light."""
        rng = np.random.default_rng([self.seed, 1])
        slopes = np.dstack([np.tile(0.12 * fractal_noise(rng, 1.4), 2) for _ in range(2)])
        around, along = np.indices(SKIN_SHAPE) - np.array(SKIN_SHAPE)[:, None, None] / 2
        edge = np.hypot(around / 40, along / 100) + 0.15 * np.tile(fractal_noise(rng, 2.0), 2)
        return np.asarray(slopes + 10 * (edge[..., None] - 1).clip(0, 0.2), np.float32)

    def _hairs_and_moles(self, rng: np.random.Generator) -> Field:
        marks, lie = np.zeros(SKIN_SHAPE, np.uint8), rng.uniform(0, 7)
        count = round(900 * self.hair**2)
        turns = rng.normal(lie, 0.4, (count, 1)) + rng.normal(0, 0.2, (count, 1)) * np.arange(5)
        steps = np.stack([np.cos(turns), np.sin(turns)], axis=-1) * rng.uniform(1.5, 5, (count, 1, 1))
        hairs = rng.uniform(0, SKIN_SHAPE[::-1], (count, 1, 2)) + steps.cumsum(axis=1)
        cv2.polylines(marks, list(hairs.astype(np.int32)), False, rng.uniform(15, 55), 1, cv2.LINE_AA)
        for place in rng.integers(0, SKIN_SHAPE[::-1], (rng.integers(15), 2)).tolist():
            cv2.circle(marks, place, int(rng.integers(1, 4)), rng.uniform(10, 60), -1, cv2.LINE_AA)
        return marks * np.float32(1 / 255)


def random_veins(rng: np.random.Generator, radius_mm: float = 38.0) -> list[Vein]:
    """Trunks that wander along the arm, and branches that leave them."""

    def wander(start_mm: Floats, heading: float, steps: int) -> Floats:
        bends = np.convolve(rng.normal(0, 0.09, steps + 8), np.hanning(9), "valid")
        return np.asarray(start_mm + np.c_[np.cos(heading + bends), np.sin(heading + bends)].cumsum(0) * 4)

    veins = []
    for around_mm in (
        (np.arange(4) - 1.5 + rng.uniform(-0.4, 0.4, 4))[rng.random(4) < 0.65] * 0.55 * radius_mm
    ):
        path_mm = wander(np.array([-120, around_mm]), rng.normal(0, 0.06), 62)
        trunk = Vein(path_mm, rng.uniform(1, 5), rng.uniform(0.5, 5.5))
        veins.append(trunk)
        for _ in range(rng.integers(3)):
            heading = rng.choice([-1, 1]) * rng.uniform(0.35, 1.0) + rng.choice([0, np.pi])
            fork_mm = path_mm[rng.integers(15, 47)]
            branch_mm = np.vstack([fork_mm, wander(fork_mm, heading, int(rng.integers(6, 20)))])
            diameter_mm = max(1, trunk.diameter_mm * rng.uniform(0.5, 0.9))
            veins.append(Vein(branch_mm, diameter_mm, trunk.depth_mm * rng.uniform(0.7, 1.3)))
    return veins
