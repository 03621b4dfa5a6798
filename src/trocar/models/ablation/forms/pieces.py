"""The monotone model for many shots at a few settings, without a sum over its segments for each shot.

At one setting and within one segment, log depth and its gradient are linear in log dose. So `Design` at two
doses of each such piece gives every shot exactly, and the variance is a quadratic.
"""

from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats, Ints
from trocar.models.ablation.coverage import Coverage
from trocar.models.ablation.cuts import Shots
from trocar.models.ablation.forms.design import SEGMENTS, Design, Prior, cutting_time, depth_of

_SHOTS_PER_SETTING = 400
"""With fewer, the tables cost more than they save."""
_WITHIN_SEGMENT = np.array([0.25, 0.75])


class _Lines(NamedTuple):
    """A row for each piece: values at a log time, and their slopes against it."""

    log_time: Floats
    log_depth: Floats
    exponent: Floats
    gradient: Floats
    gradient_slope: Floats


class Pieces:
    def __init__(self, probes: Design, shots: Shots, settings: Ints) -> None:
        """`probes` has two shots for each segment of each setting, and `settings` numbers each shot's."""
        self._probes, self._shots, self._settings = probes, shots, settings

    @classmethod
    def if_quicker(cls, coverage: Coverage, span: tuple[float, float], shots: Shots) -> "Pieces | None":
        if not (most := len(shots) // _SHOTS_PER_SETTING):
            return None
        # The first few tell that a setting varies freely, far sooner than all would.
        for looked_at in (shots[: 2 * most], shots):
            first, settings = looked_at.groups(by_exposure=False)
            if len(first) > most:
                return None
        return cls(Design(coverage, span, shots[first.repeat(2 * SEGMENTS)]), shots, settings)

    @property
    def prior(self) -> Prior:
        return self._probes.prior

    def depth_and_gradient(self, coefficients: Floats) -> tuple[Floats, Floats]:
        time_s, by_steps = cutting_time(self._shots.beam_on_s, self._shots.averaged_s, coefficients)
        lines, piece, offset, depth_mm = self._placed(coefficients, time_s)
        gradient = lines.gradient_slope.take(piece, axis=0)
        gradient *= offset[:, None]
        gradient += lines.gradient.take(piece, axis=0)
        gradient[:, -1] = lines.exponent[piece] * by_steps
        gradient *= depth_mm[:, None]
        return depth_mm, gradient

    def depth_and_variance(self, coefficients: Floats, covariance: Floats) -> tuple[Floats, Floats]:
        """By beam time alone, on which the term for the pulses' steps has no effect."""
        lines, piece, offset, depth_mm = self._placed(coefficients, np.maximum(self._shots.beam_on_s, 1e-300))
        at, slope = lines.gradient, lines.gradient_slope
        constant, linear, square = (
            np.einsum("ij,ij->i", one @ covariance, other)[piece]
            for one, other in ((at, at), (at, 2 * slope), (slope, slope))
        )
        return depth_mm, (constant + offset * (linear + offset * square)) * depth_mm**2

    def _placed(self, coefficients: Floats, time_s: Floats) -> tuple[_Lines, Ints, Floats, Floats]:
        """With each shot's piece, its log time from that piece's, and its depth."""
        knots, shifts = self._probes.knots, self._probes.shift(coefficients)
        probed = np.resize(knots[:-1, None] + np.diff(knots)[:, None] * _WITHIN_SEGMENT, len(shifts))
        log_depth, exponent, gradient = self._probes.log_depth_and_gradient(coefficients, probed, 0.0)
        at, later = gradient.T[::2], gradient.T[1::2]
        slope = (later - at) / (probed[1::2] - probed[::2])[:, None]
        lines = _Lines((probed - shifts)[::2], log_depth[::2], exponent[::2], at, slope)

        log_time = np.log(time_s)
        segment = self._probes.segment_of(log_time + shifts[:: 2 * SEGMENTS][self._settings])
        piece = SEGMENTS * self._settings + segment
        offset = log_time - lines.log_time[piece]
        log_depth = lines.log_depth[piece] + lines.exponent[piece] * offset
        return lines, piece, offset, depth_of(log_depth, self._shots.beam_on_s)
