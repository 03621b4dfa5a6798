"""B-mode pictures of a breathing liver with a lesion in it, whose true place is known exactly."""

import cv2
import numpy as np

PIXEL_MM = 0.5
_SLICE_MM = 3.0
_GRID_MM = np.array(np.meshgrid(np.arange(160), np.arange(160))) * PIXEL_MM


class LiverScene:
    """A ball among vessels, in speckled tissue that stretches, shears and leaves the plane as it moves."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.centre_mm = random.uniform([30, 30], [44, 42])
        self.radius_mm, self.echo = random.uniform(4, 8), random.choice([0.35, 0.5, 2.2])
        self.vessels = random.uniform([0, 0, -15, 1.5], [80, 80, 15, 4], (14, 4))
        self.stroke_mm = random.uniform([6, 2], [14, 8])
        self.strain = random.normal(0, 0.03, (2, 2))
        scatterers = random.standard_normal((8, 256, 256, 2), np.float32)
        sheets = np.array([cv2.GaussianBlur(sheet, (0, 0), 1.6, sigmaY=1.0) for sheet in scatterers])
        self.sheets = sheets / sheets.std() / np.float32(2**0.5)

    def view(self, time_s, off_plane_mm=0.0, rib_mm=None):
        """The picture, and the ball's column and row. A rib shadows 16 mm, `rib_mm` from the ball at rest."""
        breath = (1 + 0.2 * np.sin(0.31 * time_s)) * np.sin(0.75 * time_s) ** 4
        now_mm, along_mm = self.centre_mm + breath * self.stroke_mm, off_plane_mm + 1.5 * breath
        offsets = np.tensordot(np.eye(2) + breath * self.strain, _GRID_MM - now_mm[:, None, None], 1)
        x, y = (offsets + self.centre_mm[:, None, None]).astype(np.float32)
        echo = np.ones_like(x)
        balls = [
            *((*vessel, 0.15) for vessel in self.vessels),
            (*self.centre_mm, 0, self.radius_mm, self.echo),
        ]
        for *centre, radius, level in np.array(balls).tolist():
            if (section := radius**2 - (along_mm - centre[2]) ** 2) > 0:
                inside = section**0.5 - np.sqrt((x - centre[0]) ** 2 + (y - centre[1]) ** 2)
                echo += (level - echo) * (inside + 0.5).clip(0, 1)
        if rib_mm is not None:
            shade = ((8 - abs(_GRID_MM[0, 0] - self.centre_mm[0] - rib_mm)) / 2 + 0.5).clip(0, 1)
            echo[12:] *= 0.04**shade
        sheet, between = divmod(along_mm / _SLICE_MM, 1)
        near, far, turn = self.sheets[int(sheet) % 8], self.sheets[int(sheet + 1) % 8], between * np.pi / 2
        field = cv2.addWeighted(near, np.cos(turn), far, np.sin(turn), 0)
        field = cv2.remap(field, x / PIXEL_MM + 48, y / PIXEL_MM + 48, cv2.INTER_CUBIC) * echo[..., None]
        field += 0.1 * self.random.standard_normal(field.shape, np.float32)
        level_db = 10 * np.log10(field[..., 0] ** 2 + field[..., 1] ** 2 + 1e-4)
        return (120 + 4.5 * level_db).clip(0, 255).astype(np.uint8), now_mm / PIXEL_MM
