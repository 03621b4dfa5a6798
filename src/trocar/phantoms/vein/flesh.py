"""What the probe and the needle do to the tissue: it is squeezed, and vessels tent, roll and are punctured.

All is in the probe's frame (across, along, down). Forces are along the needle. The equations are ours.
"""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.phantoms.rendering.vessels import Section
from trocar.phantoms.tissue import elastic_load
from trocar.phantoms.vein.anatomy import Anatomy, Cut
from trocar.vision.vessels.labels import Label

REFERENCE_NEEDLE_MM = 0.51
_STIFFENING = 6.0
_ROLL_S, _RECOIL_S = 0.25, 0.06
_GLANCING = 0.9
"""A tip that lands further out than this share of a vein's half width slides past it."""
_BACK_WALL = 0.7
"""The far wall, which the tissue behind it supports, gives way after this share of the tenting."""
_DRAGGED, _DRAG_N_MM = 0.3, 0.1
_BONE_N_MM, _ARTERY_TENTING_MM = 6.0, 0.4


class Place(StrEnum):
    """Of the needle's tip, against one vessel."""

    OUTSIDE = "outside"
    BESIDE = "beside"
    LUMEN = "lumen"
    THROUGH = "through"


class Tip(NamedTuple):
    point_mm: Floats
    angle_rad: float
    speed_mm_s: float
    """Along the needle."""


@dataclass
class Wall:
    toughness: float
    skew: float
    """A bevel and a wall are never symmetric, so even a centred push rolls the vein."""
    place: Place = Place.OUTSIDE
    rolled_mm: float = 0.0
    dent_mm: float = 0.0
    load: float = 0.0
    """As a share of what punctures it."""


class SoftTissue:
    def __init__(self, anatomy: Anatomy, needle_mm: float, rng: np.random.Generator) -> None:
        self.anatomy, self._needle_mm, self._rng = anatomy, needle_mm, rng
        self.mobility_mm = anatomy.tissue.mobility_mm
        self.spasm_kpa = 0.0
        """Squeezes the veins as the probe's pressure does."""
        self.bone_mm = math.inf
        """The depth of something that the needle cannot enter."""
        self.gap_mm, self.strain, self.pressure_kpa, self.force_n, self.beats = math.inf, 0.0, 0.0, 0.0, 0.0
        self.sticks = self.arterial_punctures = 0
        self.worst_drag_mm = 0.0
        self.artery_gap_mm = math.inf
        """The nearest that the tip has come to an artery's lumen."""
        self._heart_hz = rng.uniform(55, 110) / 60
        self._arm_to_probe = np.eye(4)
        self._hole_mm: Floats | None = None
        self._tip_along_mm = self._dragged_mm = 0.0
        self.renew()

    def renew(self) -> None:
        """For a new needle at a new place."""
        rng = self._rng
        self.walls = [Wall(rng.uniform(0.8, 1.2), rng.normal(0, 0.15)) for _ in self.anatomy.vessels]
        self._fibres_mm, self._fibres_n = np.cumsum(rng.exponential(1.5, 60)), rng.exponential(1.0, 60)
        self.opening, self.entered = 0.0, 0
        """How much of the bevel is open to the blood, and of which vessel."""

    @property
    def in_skin(self) -> bool:
        return self._hole_mm is not None

    def press(self, arm_to_probe: Floats, probe_in_arm_mm: Floats, step_s: float) -> None:
        self._arm_to_probe = arm_to_probe
        self.beats += self._heart_hz * step_s
        self.gap_mm = self.anatomy.height_mm(probe_in_arm_mm)
        self.strain = min(max(-self.gap_mm, 0) / (0.4 * self.anatomy.forearm.radius_mm), 0.8)
        self.pressure_kpa = elastic_load(self.anatomy.tissue.stiffness_kpa, self.strain, _STIFFENING)

    def sections(self, within_mm: float) -> list[Section]:
        """As the image plane cuts them. What the needle does to a vessel fades along it."""
        found = []
        for cut in self.anatomy.cuts(self._arm_to_probe, 0.0, within_mm):
            rest, wall = self._at_rest(cut), self.walls[cut.vessel]
            rolled_mm = (wall.rolled_mm + self._dragged_mm) * math.exp(-((self._tip_along_mm / 10) ** 2))
            dent_mm = wall.dent_mm * math.exp(-((self._tip_along_mm / (2 + rest.width_mm)) ** 2))
            squeeze_mm = min(0.6 * dent_mm, 0.8 * rest.height_mm)
            found.append(
                rest._replace(
                    across_mm=rest.across_mm + rolled_mm,
                    down_mm=rest.down_mm + dent_mm - squeeze_mm / 2,
                    width_mm=rest.width_mm + 0.4 * squeeze_mm,
                    height_mm=rest.height_mm - squeeze_mm,
                )
            )
        return found

    def pierce(self, tip: Tip | None, step_s: float) -> None:
        """None is for no needle, or for one that has been let go."""
        for wall in self.walls:
            wall.load, wall.dent_mm = 0.0, wall.dent_mm * math.exp(-step_s / _RECOIL_S)
        self.opening = 0.0
        self.force_n = self._skin_force(tip)
        if tip is not None and self.in_skin:
            self._tip_along_mm = float(tip.point_mm[1])
            for cut in self.anatomy.cuts(self._arm_to_probe, self._tip_along_mm, 8.0):
                self.force_n += self._wall_force(cut, tip, step_s)
        else:
            for wall in self.walls:
                wall.rolled_mm *= math.exp(-step_s / _ROLL_S)

    def _at_rest(self, cut: Cut) -> Section:
        vessel = self.anatomy.vessels[cut.vessel]
        down_mm = (cut.down_mm + max(-self.gap_mm, 0)) * (1 - self.strain)
        pressure_kpa = self.pressure_kpa + self.spasm_kpa * (vessel.kind == Label.VEIN)
        section = vessel.section(cut.across_mm, down_mm, self.beats, pressure_kpa)
        return section._replace(width_mm=section.width_mm * cut.widening)

    def _resistance(self, tip: Tip) -> float:
        """Thick and fast needles need more force, and deform more; a shallow one skids."""
        skid = (math.sin(math.radians(20)) / math.sin(tip.angle_rad)) ** 0.3
        return float(
            (self._needle_mm / REFERENCE_NEEDLE_MM) ** 0.5 * skid * (0.95 + 0.01 * abs(tip.speed_mm_s))
        )

    def _skin_force(self, tip: Tip | None) -> float:
        """Tenting of the skin and, once through it, friction, cutting and fibres."""
        under_mm = -math.inf if tip is None else float(tip.point_mm[2]) - max(self.gap_mm, 0)
        if tip is None or under_mm <= 0:
            self._hole_mm, self._dragged_mm = None, 0.0
            return 0.0
        tissue = self.anatomy.tissue
        resistance = self._resistance(tip)
        length_mm = under_mm / math.sin(tip.angle_rad)
        turn, shift_mm = self._arm_to_probe[:3, :3], self._arm_to_probe[:3, 3]
        if self._hole_mm is None:
            load = under_mm / (min(0.7, 0.6 * tissue.depth_mm) * resistance)
            if load < 1:
                return tissue.skin_n * resistance * load**2
            self._hole_mm = (tip.point_mm - shift_mm) @ turn
            self.sticks += 1
        drag_mm = float(tip.point_mm[0] - turn[0] @ self._hole_mm - shift_mm[0])
        self._dragged_mm, self.worst_drag_mm = _DRAGGED * drag_mm, max(self.worst_drag_mm, abs(drag_mm))
        grip = (tissue.stiffness_kpa / 25) ** 0.5 * self._needle_mm / REFERENCE_NEEDLE_MM
        sliding = math.tanh(tip.speed_mm_s / 2) * (1 + 0.02 * abs(tip.speed_mm_s))
        fibre = min(int(np.searchsorted(self._fibres_mm, length_mm)), len(self._fibres_mm) - 1)
        stretch = min(max(1 - (self._fibres_mm[fibre] - length_mm) / 0.8, 0), 1)
        cutting_n = (0.05 + 0.015 * self._fibres_n[fibre] * stretch) * max(sliding, 0)
        bone_n = _BONE_N_MM * max(under_mm - self.bone_mm, 0) / math.sin(tip.angle_rad)
        return float(grip * (0.012 * length_mm * sliding + cutting_n) + _DRAG_N_MM * abs(drag_mm) + bone_n)

    def _wall_force(self, cut: Cut, tip: Tip, step_s: float) -> float:
        rest, wall, tissue = self._at_rest(cut), self.walls[cut.vessel], self.anatomy.tissue
        is_vein, half_mm = rest.kind == Label.VEIN, rest.width_mm / 2
        out = (float(tip.point_mm[0]) - rest.across_mm - wall.rolled_mm - self._dragged_mm) / half_mm
        if wall.place is Place.LUMEN and abs(out) > 0.7:  # The needle has hooked it, and takes it along.
            wall.rolled_mm += (out - math.copysign(0.7, out)) * half_mm
            out = math.copysign(0.7, out)
        chord = math.sqrt(max(1 - out * out, 0))
        past_top_mm = float(tip.point_mm[2]) - rest.down_mm + chord * rest.height_mm / 2
        past_bottom_mm = past_top_mm - chord * rest.height_mm
        resistance = self._resistance(tip) * wall.toughness
        tenting_mm = tissue.tenting_mm * resistance if is_vein else _ARTERY_TENTING_MM
        below = (float(tip.point_mm[2]) - rest.down_mm) / (rest.height_mm / 2)
        gap_mm = (math.hypot(out, below) - 1) * min(half_mm, rest.height_mm / 2)
        if not is_vein:
            self.artery_gap_mm = min(self.artery_gap_mm, gap_mm)
        if wall.place is Place.LUMEN:
            wall.load = max(past_bottom_mm, 0) / (_BACK_WALL * tenting_mm)
            if wall.load >= 1 or past_top_mm < -0.3 * self._needle_mm:
                wall.place, wall.load = Place.THROUGH if wall.load >= 1 else Place.OUTSIDE, 0.0
            opening = min(
                past_top_mm / (0.5 * self._needle_mm), 1 - past_bottom_mm / (0.3 * self._needle_mm), 1
            )
            if opening > self.opening:
                self.opening, self.entered = opening, cut.vessel
        elif wall.place is not Place.THROUGH:
            if not is_vein and gap_mm < -_ARTERY_TENTING_MM:  # From the side as much as from above.
                wall.load = 1.0
            elif past_top_mm <= 0:
                wall.place = Place.OUTSIDE
            elif abs(out) > (_GLANCING if is_vein else 1):
                wall.place = Place.BESIDE
            elif wall.place is Place.OUTSIDE:
                wall.load, wall.dent_mm = past_top_mm * max(chord, 0.6) / tenting_mm, past_top_mm
            if wall.load >= 1:
                wall.place, wall.load = Place.LUMEN, 0.0
                self.arterial_punctures += not is_vein
            elif is_vein:
                pushed_mm = -self.mobility_mm * wall.load**1.5 * min(max(out + wall.skew, -1), 1)
                wall.rolled_mm += (pushed_mm - wall.rolled_mm) * -math.expm1(-step_s / _ROLL_S)
        return float(tissue.wall_n * (1 if is_vein else 2) * resistance * wall.load**1.5)
