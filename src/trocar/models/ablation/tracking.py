"""Correcting the depth of the cut in progress from depths measured during it, as by OCT.

The cut departs from the model as a Gaussian process in the model's depth. What has been seen stays; it also
grows in proportion only as far as the calibration showed that cuts have rates of their own.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.models.ablation.curve import Curve, rising
from trocar.models.ablation.depth_model import Band
from trocar.models.ablation.forms.scatter import Scatter

_REMEMBERED = 16
_WANDER, _RATE_WANDER = 0.25, 0.1
"""The shares of the offset's and the rate's variance that build up afresh as the beam meets new tissue."""
_LOCAL = 0.05
"""The share that differs along the line, which no one place can reveal."""
CREDIBLE_SDS = 4.0
HARDEST = 0.25
"""Of the calibration's rate. A measurement that shows less deepening than this may be of a stuck sensor."""


class _Measurement(NamedTuple):
    expected_mm: float
    excess_mm: float
    sd_mm: float

    @property
    def depth_mm(self) -> float:
        return self.expected_mm + self.excess_mm


class CutTracker:
    def __init__(self, curve: Curve, scatter: Scatter) -> None:
        self._scatter = scatter
        self._rate = scatter.rate
        self._inflation = 1.0
        self._seen: deque[_Measurement] = deque(maxlen=_REMEMBERED)
        self.prior = curve
        self.curve = curve
        """The model's curve, corrected by every measurement so far."""
        self.counted = 0
        """How many measurements have been learned from."""

    def change_curve(self, curve: Curve, reached_mm: float) -> None:
        """Go on at another setting. The interval keeps the width that the depth reached so far had."""
        depth_mm, low_mm, high_mm = curve.band
        old = self.prior.band
        done_mm = np.minimum(depth_mm, reached_mm)
        below_mm = np.interp(done_mm, old.depth_mm, old.depth_mm - old.low95_mm)
        above_mm = np.interp(done_mm, old.depth_mm, old.high95_mm - old.depth_mm)
        widened = Band(
            depth_mm, np.minimum(low_mm, depth_mm - below_mm), np.maximum(high_mm, depth_mm + above_mm)
        )
        self.prior = Curve(curve.beam_on_s, rising(widened))
        if self._seen:
            self._rate = 0.0  # A rate seen at one setting says little of the next.
        self._condition()

    def measure(self, beam_on_s: float, depth_mm: float, sd_mm: float) -> bool:
        """Learn from one depth. False if it is incredible; then it counts only if it is deeper.

        A crater that has filled with fluid reads shallow, and believing that would cut too deep. Nor does a
        depth count that has not grown with the dose: each of a stuck probe's is credible after the last.
        """
        times_s = self.curve.beam_on_s
        believed_mm, _, high_mm = (np.interp(beam_on_s, times_s, part) for part in self.curve.band)
        z = (depth_mm - believed_mm) / np.hypot((high_mm - believed_mm) / self._scatter.quantile, sd_mm)
        if z < -CREDIBLE_SDS:
            self._forget_repeats(depth_mm, sd_mm)
            return False
        if z > CREDIBLE_SDS:
            self._seen.clear()
            self._inflation = max(self._inflation, min(z / 2, 10.0))
        expected_mm = float(np.interp(beam_on_s, times_s, self.prior.band.depth_mm))
        last = self._seen[-1] if self._seen else _Measurement(0.0, 0.0, 0.0)
        dosed_mm, deepened_mm = expected_mm - last.expected_mm, depth_mm - last.depth_mm
        if z < 0 < dosed_mm and deepened_mm < HARDEST * dosed_mm:
            return True
        self.counted += 1
        self._seen.append(_Measurement(expected_mm, depth_mm - expected_mm, sd_mm))
        self._condition()
        return bool(z <= CREDIBLE_SDS)

    def _forget_repeats(self, stuck_mm: float, sd_mm: float) -> None:
        """Noise let some of a stuck probe's depths pass for deepening. Only the first of them was true."""
        while len(self._seen) > 1 and abs(self._seen[-2].depth_mm - stuck_mm) < CREDIBLE_SDS * sd_mm:
            self._seen.pop()
            self._condition()

    def _condition(self) -> None:
        if not self._seen:
            self.curve = self.prior
            return
        depth_mm, _, high_mm = self.prior.band
        quantile = self._scatter.quantile
        # Below the shortest cut the interval narrows as depth grows. Doubt that was there before stays.
        variance_mm2 = np.minimum.accumulate(((high_mm - depth_mm)[:0:-1] / quantile) ** 2)[::-1]
        variance_mm2 = np.concatenate([variance_mm2[:1], variance_mm2]) * self._inflation**2
        kept_mm2 = np.minimum.accumulate((variance_mm2 - (self._rate * depth_mm) ** 2)[::-1])[::-1].clip(0.0)
        variance_mm2 = kept_mm2 + (self._rate * depth_mm) ** 2

        def covariance(first_mm: Floats, second_mm: Floats) -> Floats:
            less_mm, more_mm = np.minimum.outer(first_mm, second_mm), np.maximum.outer(first_mm, second_mm)
            fading = np.sqrt((less_mm + 1e-9) / (more_mm + 1e-9))
            sds_mm = (np.sqrt(np.interp(at_mm, depth_mm, kept_mm2)) for at_mm in (first_mm, second_mm))
            kept = (1 - _WANDER) * np.interp(less_mm, depth_mm, kept_mm2) + _WANDER * np.outer(
                *sds_mm
            ) * fading
            growing = self._rate**2 * less_mm * more_mm * (1 - _RATE_WANDER + _RATE_WANDER * fading)
            return np.asarray(kept + growing)

        expected_mm, excess_mm, sd_mm = np.array(self._seen).T
        across = covariance(expected_mm, depth_mm)
        gains = np.linalg.solve(covariance(expected_mm, expected_mm) + np.diag(sd_mm**2), across)
        corrected_mm = depth_mm + excess_mm @ gains
        left_mm2 = variance_mm2 - (1 - _LOCAL) * np.sum(gains * across, axis=0)
        reach_mm = quantile * np.sqrt(left_mm2.clip(0.0))
        band = Band(corrected_mm, corrected_mm - reach_mm, corrected_mm + reach_mm)
        self.curve = Curve(self.prior.beam_on_s, rising(band))
