"""Whether a vessel in ultrasound is a vein or an artery. Its looks alone never decide.

A vein must have been watched for a whole heartbeat without a pulse, and have shown steady flow or given way
to the probe; and the network must agree. The limits are ours, chosen on the training scanners.
"""

from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.vision.vessels.labels import Label

HEARTBEAT_S = 1.5
"""One beat at 40 a minute."""
_MEMORY_S = 4.0
_LONGEST_GAP_S = 0.35
"""A systole could hide in a longer one."""
_SLOWEST_FRAME_S = 0.15

_FLOWING = 0.15
_STEADY = 1.7
_PULSING = 1.9
_COLLAPSED = 0.65
_VEIN_ODDS = -1.0
_ARTERY_ODDS = 0.5
_WALL_PULSE = 0.015
_WALL_RHYTHM = 0.6


class Sign(NamedTuple):
    """What one frame shows of a vessel."""

    time_s: float
    filled: float
    """The share of its lumen with colour."""
    speed: float
    """The mean over its lumen, on the colour map's own scale."""
    roundness: float
    """Height over width."""
    area: float
    artery_odds: float
    """The network's log-odds."""


class Verdict(NamedTuple):
    kind: Label
    reason: str


UNWATCHED = Verdict(Label.UNKNOWN, "not watched for a heartbeat")


class Evidence:
    def __init__(self) -> None:
        self.signs = np.empty((0, len(Sign._fields)))
        self.verdict = UNWATCHED

    def add(self, sign: Sign) -> None:
        ages_s = sign.time_s - self.signs[:, 0]
        unbroken = len(ages_s) > 0 and ages_s[-1] <= _LONGEST_GAP_S
        self.signs = np.vstack([self.signs[(ages_s <= _MEMORY_S) & unbroken], sign])
        span_s = sign.time_s - self.signs[0, 0]
        watched = HEARTBEAT_S - 1e-6 <= span_s <= _SLOWEST_FRAME_S * len(self.signs)
        self.verdict = _judge(*self.signs.T) if watched else UNWATCHED


def _judge(
    time_s: Floats, filled: Floats, speed: Floats, roundness: Floats, area: Floats, odds: Floats
) -> Verdict:
    ranked = np.sort([filled, speed, roundness, odds])
    low, middle, high = (ranked[:, round(share * (len(time_s) - 1))] for share in (0.1, 0.5, 0.9))
    swing = high[1] / (low[1] + 1)
    pulsing = high[0] > 2 * _FLOWING and swing > _PULSING
    if odds.mean() > _ARTERY_ODDS:
        if pulsing:
            return Verdict(Label.ARTERY, "pulsing flow")
        if _wall_pulses(time_s, area):
            return Verdict(Label.ARTERY, "pulsing wall")
    elif odds.mean() < _VEIN_ODDS and high[3] < 0:
        if middle[0] > _FLOWING and swing < _STEADY:
            return Verdict(Label.VEIN, "steady flow")
        if low[2] < _COLLAPSED * high[2] and not pulsing:
            return Verdict(Label.VEIN, "compression")
    return Verdict(Label.UNKNOWN, "no clear flow, pulse or compression")


def _wall_pulses(time_s: Floats, area: Floats) -> bool:
    """Whether one rhythm of 40 to 180 beats a minute explains most of the change in area."""
    change, since_s = np.log(area) - np.log(area).mean(), time_s - time_s.mean()
    change -= since_s * (change @ since_s) / (since_s @ since_s)
    waves = np.exp(2j * np.pi * np.arange(0.7, 3, 0.15)[:, None] * since_s)
    amplitude = 2 * np.abs(waves @ change).max() / len(change)
    return bool(amplitude > _WALL_PULSE and amplitude**2 / 2 > _WALL_RHYTHM * change.var())
