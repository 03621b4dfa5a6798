"""Whether the tissue lies where the calibration says, and stays there, from where the probe touches it.

Heights at two places also differ by the surface's error. So such a difference only raises a doubt, which is
settled by touching the first place again. Breathing tissue is compared at the bottom of a breath.
"""

import math
from enum import StrEnum
from typing import NamedTuple

from trocar.geometry.surface.surface import Surface
from trocar.procedures.scan.settings import Settings

_FIRM_SHARE = 0.4
_SAME_PLACE_MM = 1.0
_BREATH_S, _BREATH_MM = 6.0, 6.0
"""The longest breath, and how far from its mean it takes the tissue."""
_BREATH_OUT_MM = 4.0
"""Tissue dwells at the bottom of a breath, so that lies nearer to its mean."""


class Finding(StrEnum):
    STILL = "still"
    DOUBTFUL = "doubtful"
    SHIFTED = "shifted"
    MISPLACED = "misplaced"
    REPLANNED = "replanned"
    """No touch finds this. The operator has started afresh, with a new volume."""


class Touch(NamedTuple):
    place: complex
    height_mm: float


_NO_TOUCH = Touch(0j, math.inf)


class Landmarks:
    def __init__(self, settings: Settings, tick_s: float) -> None:
        self._settings, self._tick_s = settings, tick_s
        self._firm_n = max(_FIRM_SHARE * settings.force_n, 2 * settings.contact_n)
        self._most_error_mm = settings.max_surface_error_mm + _BREATH_MM * settings.breathing
        self._floor_mm = -settings.max_surface_error_mm - _BREATH_OUT_MM * settings.breathing
        self._light_mm = math.nan
        """Where this descent last felt under half of the firm force."""
        self.forget()

    def forget(self) -> None:
        self._known: list[Touch] = []
        self._doubted: Touch | None = None
        self._expected_mm = self._pressed_s = 0.0
        self._lowest = _NO_TOUCH
        self._is_placed = self._is_due = False

    @property
    def due(self) -> complex | None:
        """The place that must be touched again before a sweep goes on, or is complete."""
        return self._known[0].place if self._is_due else None

    @property
    def is_in_doubt(self) -> bool:
        return self._doubted is not None

    def is_missing(self, height_mm: float) -> bool:
        """Whether a probe that has touched nothing yet is past where the calibration has the tissue."""
        return not self._is_placed and self._settings.leaf_mm is None and height_mm < self._floor_mm

    def close(self) -> None:
        """The sweep has reached its end."""
        self._is_due = bool(self._known)

    def refit(self, old: Surface, new: Surface) -> None:
        """Keep each touch where it was in space."""

        def kept(touch: Touch) -> Touch:
            before, after = (each.survey([touch.place.real, touch.place.imag]) for each in (old, new))
            lift_mm = float((after.points_mm - before.points_mm) @ before.normals)
            return Touch(touch.place, touch.height_mm - lift_mm)

        if self._known:
            self._expected_mm = kept(Touch(self._known[0].place, self._expected_mm)).height_mm
        self._known, self._doubted, self._is_placed = [*map(kept, self._known[:1])], None, False

    def lifted(self, briefly: bool) -> None:
        """Call while the probe is free."""
        self._light_mm = math.inf
        if not briefly:
            self._pressed_s, self._lowest = 0.0, _NO_TOUCH

    def descend(self, place: complex, height_mm: float, force_n: float) -> Finding | None:
        """Call on each tick of a descent. There is at most one finding, as the force becomes firm."""
        if math.isnan(self._light_mm):
            return None
        if force_n < self._firm_n / 2 or self._light_mm == math.inf:
            self._light_mm = height_mm
        if force_n < self._firm_n:
            return None
        # Continued to no force at all, so that the tissue's stiffness drops out.
        touch, self._light_mm = Touch(place, 2 * self._light_mm - height_mm), math.nan
        settings = self._settings
        if not self._is_placed:
            if abs(touch.height_mm) > self._most_error_mm:
                return Finding.SHIFTED if self._known else Finding.MISPLACED
            self._is_placed = True
        return None if settings.breathing or settings.leaf_mm is not None else self._compare(touch)

    def press(self, place: complex, height_mm: float) -> Finding | None:
        """Call on each tick at the set force."""
        if not self._settings.breathing or (self._known and not self._is_at_due(place)):
            return None
        self._pressed_s += self._tick_s
        if height_mm < self._lowest.height_mm:
            self._lowest = Touch(place, height_mm)
        if self._pressed_s < _BREATH_S:
            return None
        lowest, self._pressed_s, self._lowest = self._lowest, 0.0, _NO_TOUCH
        if self._known:
            return self._compare(lowest)
        self._known.append(lowest)
        return None

    def _is_at_due(self, place: complex) -> bool:
        return self.due is not None and abs(place - self.due) < _SAME_PLACE_MM

    def _compare(self, touch: Touch) -> Finding:
        most_mm = self._settings.shift_mm
        if earlier := next((t for t in self._known if abs(t.place - touch.place) < _SAME_PLACE_MM), None):
            if abs(touch.height_mm - earlier.height_mm) > most_mm:
                return Finding.SHIFTED
            if self._doubted:
                self._known.append(self._doubted)
                self._expected_mm = self._doubted.height_mm
            self._doubted, self._is_due = None, False
            return Finding.STILL
        if not self._known:
            self._expected_mm = touch.height_mm
        if self._is_due or abs(touch.height_mm - self._expected_mm) > most_mm:
            self._doubted, self._is_due = touch, True
            return Finding.DOUBTFUL
        self._known.append(touch)
        return Finding.STILL
