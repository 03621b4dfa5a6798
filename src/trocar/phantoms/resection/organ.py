"""The patient: an organ's surface, a lesion in it, a vessel and a duct. Every range was fixed before tuning.

The frame is the tissue's: z points out of the organ, and depths are along it, from the uncut surface.
"""

import math

import numpy as np
from scipy.interpolate import LinearNDInterpolator
from scipy.ndimage import gaussian_filter

from trocar.core.arrays import Bools, Floats
from trocar.geometry.mesh import Mesh
from trocar.phantoms.laser.curved import CurvedTissue, Optics
from trocar.phantoms.laser.tissue import MATERIALS, ripple_over
from trocar.phantoms.scan.anatomy import height_field

TISSUE = "chicken muscle"
OPTICS = Optics(waist_mm=0.75, focus_mm=9.0, divergence_rad=0.04)
CELL_MM = 0.125
AXIS_MM = CELL_MM * np.arange(-104, 105)
"""Of the maps, along x and along y."""
ON_FIELD = np.s_[8:-8:2, 8:-8:2]
"""The cells that the guide's maps have too."""
WIDE_MM = np.linspace(-30.0, 30.0, 61)
"""Of the surface that probe and camera meet."""
RATE_SD, UNEVEN_SD, LESION_RATE_SD = 0.3, 0.15, 0.1
"""Of the log of the ablation rate: between patients, from place to place, and in the lesion."""
_WIDTHS_MM, _DEPTHS_MM, _OFF_CENTRE_MM = (5.0, 12.0), (1.2, 3.0), 1.5
_VESSEL_RADII_MM, _VESSEL_DEPTHS_MM, _VESSEL_GAPS_MM = (0.8, 1.3), (2.5, 5.5), (2.0, 3.5)
_DUCT_MM, _DUCT_GAPS_MM = 1.5, (2.5, 4.0)


def lobe() -> Mesh:
    """A dome of our own, about as curved as the front of a liver."""
    return height_field(lambda x, y: -(x**2) / 170 - y**2 / 230 + 0.3 * np.sin(x / 9 + y / 14), 48.0, 41)


class Organ:
    def __init__(self, surface_mm: Floats, rng: np.random.Generator) -> None:
        """`surface_mm` are points of the true surface."""
        wide = LinearNDInterpolator(surface_mm[:, :2], surface_mm[:, 2], surface_mm[:, 2].min())
        self.wide_mm: Floats = gaussian_filter(wide(*np.meshgrid(WIDE_MM, WIDE_MM)), 1.0, mode="nearest")
        weights = np.maximum(1 - np.abs(AXIS_MM[:, None] - WIDE_MM), 0.0)
        self._places = AXIS_MM + 1j * AXIS_MM[:, None]
        self.lesion_mm = self._lesion(rng)
        self.lesion_echo = float(rng.choice([0.35, 2.5]))
        self._lay_vessel(rng)
        self.duct_mm = self._duct(rng)
        """A keep-out that only the eye can see: x, y and radius."""
        softness = np.exp(rng.normal(0, RATE_SD) + rng.normal(0, LESION_RATE_SD) * (self.lesion_mm > 0))
        height_mm = weights @ self.wide_mm @ weights.T
        self.tissue = CurvedTissue(MATERIALS[TISSUE], height_mm, CELL_MM, rng, OPTICS, softness, UNEVEN_SD)

    @property
    def duct(self) -> Bools:
        x_mm, y_mm, radius_mm = self.duct_mm
        return np.asarray(np.abs(self._places - complex(x_mm, y_mm)) <= radius_mm)

    @property
    def vessel_mm(self) -> Floats:
        """The depth of its top, and infinity beside it."""
        inside_mm2 = self._vessel_radius_mm**2 - self._beside_vessel_mm(self._places) ** 2
        return np.where(inside_mm2 > 0, self._vessel_depth_mm - np.sqrt(np.abs(inside_mm2)), np.inf)

    def in_vessel(self, x_mm: Floats, y_mm: Floats, depth_mm: Floats) -> Bools:
        aside_mm = self._beside_vessel_mm(x_mm + 1j * y_mm)
        return np.asarray(np.hypot(aside_mm, depth_mm - self._vessel_depth_mm) < self._vessel_radius_mm)

    def lesion_removed(self) -> float:
        return float(np.minimum(self.tissue.depth_mm, self.lesion_mm).sum() / self.lesion_mm.sum())

    def _beside_vessel_mm(self, places: Floats) -> Floats:
        return np.asarray((places * self._across_vessel.conjugate()).real - self._vessel_offset_mm)

    def _lesion(self, rng: np.random.Generator) -> Floats:
        """A lobed outline, over a rounded and uneven floor."""
        turned = (self._places - complex(*rng.uniform(-_OFF_CENTRE_MM, _OFF_CENTRE_MM, 2))) * _any_way(rng)
        squashed = turned.real + 1j * turned.imag / rng.uniform(0.65, 1.0)
        orders, phases = np.arange(2, 6), rng.uniform(0, math.tau, 4)
        sizes = rng.uniform(0.03, 0.3, 4) / orders

        def rim(angle_rad: Floats) -> Floats:
            return np.asarray(1 + np.cos(np.multiply.outer(angle_rad, orders) + phases) @ sizes)

        angles_rad = np.linspace(0, math.tau, 90)
        width = np.ptp(rim(angles_rad) * np.cos(angles_rad))
        out = np.abs(squashed) / rim(np.angle(squashed)) * width / rng.uniform(*_WIDTHS_MM)
        depth = np.sqrt(np.maximum(1 - out**2, 0.0)) * np.exp(0.12 * ripple_over(AXIS_MM, AXIS_MM, rng))
        return np.asarray(depth * rng.uniform(*_DEPTHS_MM) / depth.max())

    def _lay_vessel(self, rng: np.random.Generator) -> None:
        """It is straight, and as near to the middle as its gap from the lesion allows."""
        self._vessel_radius_mm, self._vessel_depth_mm = (
            rng.uniform(*each) for each in (_VESSEL_RADII_MM, _VESSEL_DEPTHS_MM)
        )
        self._across_vessel, self._vessel_offset_mm = _any_way(rng), 0.0
        inside, apart_mm = self.lesion_mm > 0, self._vessel_radius_mm + rng.uniform(*_VESSEL_GAPS_MM)
        room_mm2 = apart_mm**2 - np.maximum(self._vessel_depth_mm - self.lesion_mm[inside], 0.0) ** 2
        reaches_mm = self._beside_vessel_mm(self._places[inside]) + np.sqrt(np.abs(room_mm2))
        self._vessel_offset_mm = float(reaches_mm[room_mm2 > 0].max(initial=0.0))

    def _duct(self, rng: np.random.Generator) -> tuple[float, float, float]:
        way, apart_mm = _any_way(rng), _DUCT_MM + rng.uniform(*_DUCT_GAPS_MM)
        lesion = self._places[self.lesion_mm > 0] * way.conjugate()
        room_mm2 = apart_mm**2 - lesion.imag**2
        centre = way * (lesion.real + np.sqrt(np.abs(room_mm2)))[room_mm2 > 0].max()
        return centre.real, centre.imag, _DUCT_MM


def _any_way(rng: np.random.Generator) -> complex:
    return complex(np.exp(1j * rng.uniform(0, math.tau)))
