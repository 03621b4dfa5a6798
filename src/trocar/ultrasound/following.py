"""Following a point of tissue through ultrasound or cine MRI, a frame at a time.

Frames are shrunk until the window round the target is about 36 cells wide. Lengths are in those cells
unless their names say pixels. Scores are correlation coefficients.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.estimate import Estimate
from trocar.ultrasound import following_match as match
from trocar.ultrasound.following_appearance import Appearance, taper
from trocar.ultrasound.following_match import Field

SHADOWED = "shadowed"
OUT_OF_PLANE = "out of plane"
OUT_OF_PICTURE = "out of the picture"
LOST = "lost"

_WINDOW_CELLS = 36
_LEAST_WINDOW_PX = 16
_BLUR = 0.9
_CLIMB = 4
"""How far the measured place may be from the one that the search found."""
_COST_OF_MOVING, _USUAL_MOVE = 0.1, 0.3
"""Score lost for each e-fold of the squared move, beyond this share of the window."""
_EVIDENCE_TO_KEEP, _EVIDENCE_TO_FIND = 0.7, 0.75
"""Of the score plus its lead. Noise lowers every score, but leaves the target its lead."""
_FALL_TO_FIND, _CLEAR_OF_RIVALS = 0.25, 0.22
"""A target that is found again scores near its usual, or well above anything else that was seen."""
_LEAST_PRESENCE = 0.25
_LEAST_LIKENESS_TO_LEARN, _FALL_TO_LEARN = 0.35, 0.3
"""Or a target that left the plane, slowly or at once, would be replaced by what took its place."""
_SHADOW = 0.6
"""Of the usual brightness."""
_SCORE_BESIDE_SHADOW = 0.72
_RADIUS_GAIN = 45.0
"""Fitted to carotid boxes and simulated livers, on the part of benchmarks/following.py that says so."""
_LEAST_RADIUS = 0.05


class _Candidate(NamedTuple):
    cell: Floats
    score: float
    lead: float
    """Over the likeliest other place, allowing for how far each is from the last sighting."""
    rival: float
    """The best score anywhere else."""


class _Sighting(NamedTuple):
    place: Floats
    patch: Field
    score: float
    likeness: float
    """The score against the first frame."""
    presence: float
    """How much of its usual contrast the middle of the window has."""
    peak_width: float
    light: Field


class Follower:
    """The point `at_px`, as column and row, of the frame `first`. Whole numbers are the centres of pixels.

    `window_px` is the width of the tissue that is matched: a quarter of the picture's, unless given.
    Frames are grey or colour, of any depth. The same frames always give the same estimates.
    """

    def __init__(
        self, first: NDArray[Any], at_px: Sequence[float] | Floats, window_px: float | None = None
    ) -> None:
        self._shape = rows, columns = first.shape[:2]
        if min(rows, columns) < _LEAST_WINDOW_PX:
            raise InputError(f"a picture of {columns} x {rows} is too small to follow anything in")
        if window_px is None:
            window_px = min(max(math.sqrt(rows * columns) / 4, 1.5 * _LEAST_WINDOW_PX), rows, columns)
        if not _LEAST_WINDOW_PX <= window_px <= min(rows, columns):
            remedy = f"Give {_LEAST_WINDOW_PX} to {min(rows, columns)}"
            raise InputError(f"a window of {window_px:g} pixels does not suit this picture", remedy)
        if not self._is_inside(point_px := np.array(at_px, float)):
            cause = f"the point {point_px[0]:g},{point_px[1]:g} is outside the {columns} x {rows} picture"
            raise InputError(cause, "Give its column, then its row, in pixels from the top left")
        self._cell_px = max(1, round(window_px / _WINDOW_CELLS))
        self._window = window_px / self._cell_px
        self._half = round(0.6 * self._window)
        self._margin = self._half + _CLIMB + match.PEAK_REACH
        self._place = (point_px + 0.5) / self._cell_px - 0.5

        brightness, texture = self._fields(first)
        self._light = match.patch_at(brightness, self._place, self._half)
        if np.ptp(self._light) <= 1e-5 * np.abs(self._light).max():
            raise InputError("the first frame is blank round the point", "Give a point on the target")
        patch = match.patch_at(texture, self._place + self._margin, self._half)
        self._looks = Appearance(patch, taper(self._half, self._window / 4))
        self._middle = taper(self._half, self._window / 8) / (self._looks.window + 1e-9)
        self._score, self._rival = 0.75, self._search(texture).rival
        self._is_held = True
        self.estimate = Estimate.within(point_px, _LEAST_RADIUS * self._cell_px)
        """The latest, in pixels: at first, the point as it was given."""

    def step(self, frame: NDArray[Any]) -> Estimate:
        """The column and row in the next frame, with a 95% radius in pixels, or why they are withheld."""
        if frame.shape[:2] != self._shape:
            sizes = [f"{shape[1]} x {shape[0]}" for shape in (frame.shape, self._shape)]
            cause = f"this frame is {sizes[0]}, and the first was {sizes[1]}"
            raise InputError(cause, "Give the frames of one recording, at one size")
        brightness, texture = self._fields(frame)
        candidate = self._search(texture)
        seen = self._measure(brightness, texture, candidate.cell, self._looks.template)
        # A target whose look has just changed may have no peak under the long-lived template.
        seen = seen or self._measure(brightness, texture, candidate.cell, self._looks.lately)
        if seen is None or not self._is_target(candidate, seen):
            self.estimate = Estimate.withheld(self._reason(brightness))
        elif not self._is_inside(point_px := (seen.place + 0.5) * self._cell_px - 0.5):
            self.estimate = Estimate.withheld(OUT_OF_PICTURE)
        else:
            self._remember(candidate, seen)
            self.estimate = Estimate.within(point_px, self._radius95(seen) * self._cell_px)
        self._is_held = self.estimate.value is not None
        return self.estimate

    def _is_inside(self, point_px: Floats) -> bool:
        return bool(((point_px >= -0.5) & (point_px <= np.array(self._shape[::-1]) - 0.5)).all())

    def _fields(self, frame: NDArray[Any]) -> tuple[Field, Field]:
        """Brightness, and texture with a blank margin."""
        rows, columns = (length // self._cell_px for length in self._shape)
        whole_cells = frame[: rows * self._cell_px, : columns * self._cell_px].astype(np.float32)
        small = np.asarray(cv2.resize(whole_cells, (columns, rows), interpolation=cv2.INTER_AREA))
        grey = small if small.ndim == 2 else small[..., :3].mean(axis=2)
        brightness = match.blurred(np.where(np.isfinite(grey), grey, 0), _BLUR)
        return brightness, np.pad(match.texture(brightness, self._window), self._margin)

    def _search(self, texture: Field) -> _Candidate:
        """Over the whole picture, so that following and finding again are one thing."""
        edge = self._margin - self._half
        scores = match.correlations(texture[edge:-edge, edge:-edge], self._looks.lately, self._looks.weights)
        down, across = np.ogrid[: scores.shape[0], : scores.shape[1]]
        moves = (across - self._place[0]) ** 2 + (down - self._place[1]) ** 2
        odds = scores - _COST_OF_MOVING * np.log1p(moves / (_USUAL_MOVE * self._window) ** 2)
        row, column = np.unravel_index(odds.argmax(), odds.shape)
        elsewhere = (across - column) ** 2 + (down - row) ** 2 > (self._window / 3) ** 2
        lead = odds[row, column] - odds.max(where=elsewhere, initial=0)
        rival = scores.max(where=elsewhere, initial=0)
        return _Candidate(np.array([column, row], float), float(scores[row, column]), lead, float(rival))

    def _measure(self, brightness: Field, texture: Field, cell: Floats, template: Field) -> _Sighting | None:
        column, row = cell.astype(int)
        near = texture[row : row + 2 * self._margin + 1, column : column + 2 * self._margin + 1]
        weights = self._looks.weights
        if (rough := match.summit(match.correlations(near, template, weights))) is None:
            return None
        robust = self._looks.weights_for(match.patch_at(near, rough[0] + self._margin, self._half))
        if (peak := match.summit(match.correlations(near, template, robust))) is None:
            return None
        offset, curvature = peak
        patch = match.patch_at(near, offset + self._margin, self._half)
        score, likeness = (
            match.correlation(patch, other, weights) for other in (template, self._looks.first)
        )
        middle = template * weights * self._middle
        presence = np.vdot(match.standardised(patch, weights), middle) / np.vdot(template, middle)
        width = math.sqrt(max(score, 0) * np.trace(np.linalg.inv(curvature)))
        light = match.patch_at(brightness, cell + offset, self._half)
        return _Sighting(cell + offset, patch, score, likeness, float(presence), width, light)

    def _is_target(self, candidate: _Candidate, seen: _Sighting) -> bool:
        # A look-alike leads too once the target is hidden, but scores no better than it did beside it.
        has_jumped = math.dist(seen.place, self._place) > self._window / 3
        if has_jumped and candidate.score < self._rival + max(0.03, (self._score - self._rival) / 3):
            return False
        least = min(self._score - _FALL_TO_FIND, self._rival + _CLEAR_OF_RIVALS)
        if not self._is_held and seen.score < least:
            return False
        # A shadow's edge stays with the probe, and would hold the window back.
        lit = self._lit(seen.light)
        if lit.min() < _SHADOW * min(1, lit.max()) and seen.score < _SCORE_BESIDE_SHADOW:
            return False
        needed = _EVIDENCE_TO_KEEP if self._is_held else _EVIDENCE_TO_FIND
        return seen.score + candidate.lead >= needed and seen.presence >= _LEAST_PRESENCE

    def _remember(self, candidate: _Candidate, seen: _Sighting) -> None:
        self._place = seen.place
        if seen.likeness >= _LEAST_LIKENESS_TO_LEARN and seen.score >= self._score - _FALL_TO_LEARN:
            self._score += self._looks.rate * (candidate.score - self._score)
            self._rival += 0.3 * (candidate.rival - self._rival)
            self._light += self._looks.rate * (seen.light - self._light)
            self._looks.learn(seen.patch)

    def _radius95(self, seen: _Sighting) -> float:
        """Grows with the change since the first frame, and with the peak's width against the window's."""
        change = math.sqrt(max(0, 1 - seen.likeness**2)) / max(seen.score, 0.1)
        radius = _RADIUS_GAIN * change * seen.peak_width * (seen.peak_width / self._window) ** 2
        return math.hypot(radius, _LEAST_RADIUS)

    def _reason(self, brightness: Field) -> str:
        """The likeliest, from where the target was last."""
        if min(*self._place, *(brightness.shape[::-1] - self._place)) < self._window / 4:
            return OUT_OF_PICTURE
        lit = self._lit(match.patch_at(brightness, self._place, self._half))
        if lit.min() < _SHADOW:
            return SHADOWED
        return OUT_OF_PLANE if np.abs(lit - 1).max() < 0.3 else LOST

    def _lit(self, light: Field) -> Floats:
        """Against the usual, in five strips. Shadows run down the picture, so the brighter half counts."""
        now, usual = (
            np.abs(cv2.resize(each, (5, 2), interpolation=cv2.INTER_AREA)) for each in (light, self._light)
        )
        slack = 0.1 * usual.mean() + 1e-20  # What is always black is not in shadow.
        return np.asarray(((now + slack) / (usual + slack)).max(axis=0), float)
