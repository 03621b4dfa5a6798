"""Whether a vessel in ultrasound is a vein or an artery. Its looks alone never decide.

A vein must have been watched for a whole heartbeat without a pulse, and have shown steady flow or given way
to the probe. The network can veto a name, but not give one. The limits are ours, chosen on the simulator's
training scanners; speeds are on a colour map's own scale, from 0 to 255.
"""

from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.vision.vessels.labels import Label

HEARTBEAT_S = 1.5
"""One beat at 40 a minute."""
_MEMORY_S = 4.0
_LONGEST_STEP_S = 0.15
"""A systole could hide in a longer one, so it does not count as time watched."""

_TRACE, _FILLED = 0.15, 0.3
_STEADY_SURGE, _STEADY_MEAN_SURGE, _STEADY_RATIO = 10, 18, 1.8
_PULSE_SURGE, _PULSE_MEAN_SURGE = 25, 35
_FLAT, _FLATTENED, _SHRUNK = 0.55, 0.65, 0.85
_ALIASED = 0.04
_VETO_ODDS = 2.0
_WALL_PULSE, _WALL_RHYTHM = 0.015, 0.6


class Sign(NamedTuple):
    """What one frame shows of a vessel."""

    time_s: float
    filled: float
    """The share of its lumen with colour."""
    speed: float
    """The mean over its whole lumen."""
    topped: float
    """The share near the top of the scale, where faster flow wraps round and so hides a pulse."""
    roundness: float
    """Height over width."""
    area: float
    artery_odds: float
    """The network's log-odds."""


class Verdict(NamedTuple):
    kind: Label
    reason: str


UNWATCHED = Verdict(Label.UNKNOWN, "not watched for a heartbeat")
_UNCLEAR = Verdict(Label.UNKNOWN, "no clear flow or pulse or compression")
_TOO_FAST = Verdict(Label.UNKNOWN, "the flow is too fast for the colour scale")
_VETOED = Verdict(Label.UNKNOWN, "the network disagrees with the signs")


class Evidence:
    def __init__(self) -> None:
        self.signs = np.empty((0, len(Sign._fields)))
        self.verdict = UNWATCHED

    def add(self, sign: Sign) -> None:
        self.signs = np.vstack([self.signs[self.signs[:, 0] >= sign.time_s - _MEMORY_S], sign])
        time_s, filled, speed, topped, roundness, area, odds = self.signs.T
        steps_s = time_s[1:] - time_s[:-1]
        if steps_s @ (steps_s <= _LONGEST_STEP_S) < HEARTBEAT_S - 1e-6:
            self.verdict = UNWATCHED
            return
        verdict = _judge(time_s, filled, speed, roundness, area)
        if verdict.kind == Label.VEIN and topped.max() > _ALIASED:
            verdict = _TOO_FAST
        against = {Label.VEIN: 1, Label.ARTERY: -1}.get(verdict.kind, 0) * odds.sum() / len(odds)
        self.verdict = _VETOED if against > _VETO_ODDS else verdict


def _judge(time_s: Floats, filled: Floats, speed: Floats, roundness: Floats, area: Floats) -> Verdict:
    # Squeezing a vein changes how much of it is coloured, but hardly the colour itself.
    traced = filled > _TRACE
    surge = _surge(np.sort(speed[traced] / filled[traced])) if traced.any() else 0.0
    speeds = np.sort(speed)
    if surge > _PULSE_SURGE:
        return Verdict(Label.ARTERY, "pulsing flow") if _surge(speeds) > _PULSE_MEAN_SURGE else _UNCLEAR
    calm = surge < _STEADY_SURGE and _surge(speeds) < _STEADY_MEAN_SURGE
    # A weak arterial signal does not surge: it comes and goes.
    if (
        calm
        and speeds[-2] < _STEADY_RATIO * speeds[1]
        and 2 * np.count_nonzero(filled > _FILLED) > len(filled)
    ):
        return Verdict(Label.VEIN, "steady flow")
    order = np.argsort(roundness)
    flattened = roundness[order[2]] < min(_FLAT, _FLATTENED * roundness[order[-3]])
    # An outline that takes in a neighbour flattens too, but grows.
    if flattened and area[order[:3]].sum() < _SHRUNK * area[order[-3:]].sum():
        return Verdict(Label.VEIN, "compression")
    return Verdict(Label.ARTERY, "pulsing wall") if _wall_pulses(time_s, area) else _UNCLEAR


def _surge(ranked: Floats) -> float:
    """How far the fastest frame lies above the median."""
    return float(ranked[-1] - ranked[len(ranked) // 2])


def _wall_pulses(time_s: Floats, area: Floats) -> bool:
    """Whether one rhythm of 45 to 180 beats a minute explains most of a slight change in area."""
    change, since_s = np.log(area) - np.log(area).mean(), time_s - time_s.mean()
    change -= since_s * (change @ since_s) / (since_s @ since_s)
    waves = np.exp(2j * np.pi * np.arange(0.75, 3, 0.15)[:, None] * since_s)
    amplitude = 2 * np.abs(waves @ change).max() / len(change)
    slight = _WALL_PULSE < amplitude < 8 * _WALL_PULSE
    long_enough = (
        time_s[-1] - time_s[0] > 1.8 * HEARTBEAT_S
    )  # Or one press of the probe would pass for a beat.
    return bool(slight and long_enough and amplitude**2 / 2 > _WALL_RHYTHM * change.var())
