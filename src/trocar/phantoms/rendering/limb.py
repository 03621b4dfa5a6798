"""A limb's cross-section as ultrasound meets it: skin, fat, fascia, muscle, tendons, nerves and bone."""

import cv2
import numpy as np

from trocar.phantoms.rendering.bmode import Field
from trocar.phantoms.rendering.textures import fractal_noise

_SIDE = 256


class Limb:
    """Random layers, `size_mm` deep, that repeat every `size_mm` across. It holds no vessels."""

    def __init__(self, seed: int, size_mm: float = 36.0, fat_mm: float | None = None) -> None:
        rng = np.random.default_rng(seed)
        self.size_mm = size_mm
        self.along_mm = rng.uniform(0, 1000)
        """Where its speckle starts, so that no two limbs share it."""
        down, across = np.mgrid[:_SIDE, :_SIDE].astype(np.float32) / _SIDE
        smooth, fine, broken = (fractal_noise(rng, falloff) for falloff in (2.6, 1.0, 1.5))
        depth = down + 0.05 * smooth * np.minimum(5 * down, 1)
        fat = rng.uniform(0.08, 0.35) if fat_mm is None else fat_mm / size_mm
        skin = rng.uniform(0.015, 0.04)

        echo = np.where(depth < fat, rng.uniform(0.35, 1.2), rng.uniform(0.25, 1.0))
        flecks = cv2.GaussianBlur(fine, (0, 0), rng.uniform(1.5, 5), sigmaY=0.6) - cv2.blur(fine, (9, 9))
        echo = echo * np.exp(rng.uniform(0.25, 0.7) * flecks / flecks.std() + 0.2 * broken)
        mirror = np.zeros_like(echo)
        sheets = [skin, fat, *rng.uniform(skin, fat, rng.integers(4)), *rng.uniform(fat, 1, rng.integers(4))]
        for level in sheets:
            wave = np.sin(2 * np.pi * (across[0] + rng.random())) * rng.uniform(0, 0.3) * level
            sheet = np.exp(-(((depth - level - wave) / rng.uniform(0.003, 0.008)) ** 2))
            mirror += (
                rng.uniform(1.5, 7) * sheet * np.clip(0.7 + 0.4 * np.roll(broken, rng.integers(256)), 0, 2)
            )
        echo = np.where(depth < skin, rng.uniform(1.5, 4), echo)

        def reach(radii: tuple[float, float], top: float) -> Field:
            """Distance from a random centre, in radii."""
            offset = (across - rng.random() + 0.5) % 1 - 0.5
            return np.asarray(np.hypot(offset / radii[0], (depth - rng.uniform(top, 0.8)) / radii[1]))

        for _ in range(rng.integers(4)):  # Tendons and nerves, which are round and may be dark.
            radius = rng.uniform(0.03, 0.08)
            distance = reach((radius * rng.uniform(1, 1.8), radius), fat)
            echo = np.where(distance < 1, rng.uniform(0.4, 2.5) * np.exp(0.8 * fine), echo)
            mirror += rng.uniform(0, 3) * np.exp(-(((distance - 1) * radius / 0.005) ** 2))
        loss = np.full_like(echo, rng.uniform(-0.1, 0.5) * 36 / size_mm)
        if rng.random() < 0.4:
            distance = reach((rng.uniform(0.1, 0.25), rng.uniform(0.08, 0.14)), 0.6)
            mirror += 14 * np.exp(-(((distance - 1.03) / 0.05) ** 2))
            loss += np.where(distance < 1, 500 / size_mm, 0)
        self._sheet = np.dstack([echo, mirror * np.exp(0.4 * fine), loss]).astype(np.float32)

    def at(self, across_mm: Field, down_mm: Field) -> list[Field]:
        """The scattering, the mirror-like echo and the loss in dB/mm at these places."""
        scale = _SIDE / self.size_mm
        rows = np.clip(down_mm * scale, 0, _SIDE - 1)
        found = cv2.remap(self._sheet, across_mm * scale, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        return [np.asarray(plane, np.float32) for plane in cv2.split(found)]
