"""What a cable remembers: the features of the motors' history on which the joints depend.

With x a motor's position, scaled so that its calibrated range is about -1 to 1, the features are

- one, and x;
- knees, a rounded |x - knee|, for a tendon that goes slack;
- plays, clip(play + dx / width, -1, 1): how far the backlash of that half-width has been taken up;
- lags, x less its first-order low pass, for creep and for a tracker that runs early or late.

A mix is a weighted sum of two motors. It has plays too, since one cable often serves two joints.
The features are also the state: the next ones follow from the last ones and the new motor positions.
"""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from trocar.core.arrays import Bools, Floats, Ints, kernel
from trocar.core.validation import Schema

_KNEE_ROUNDING = 0.1


class Feature(IntEnum):
    ONE = 0
    POSITION = 1
    KNEE = 2
    PLAY = 3
    LAG = 4


# The columns of `Transmission.table`. A feature reads SHARE of motor MOTOR plus OTHER_SHARE of motor OTHER.
KIND, MOTOR, SHARE, OTHER, OTHER_SHARE, _SETTING = range(6)
_POSITION, _KNEE, _PLAY, _LAG = map(int, list(Feature)[1:])


class Mix(Schema):
    motor: int
    other: int
    other_share: float


class Transmission(Schema):
    centre: list[float]
    span: list[PositiveFloat]
    """x is (position - centre) / span."""
    knees: Sequence[float] = ()
    widths: Sequence[PositiveFloat] = ()
    lags_s: Sequence[PositiveFloat] = ()
    mixes: Sequence[Mix] = ()

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        mixed = {motor for mix in self.mixes for motor in (mix.motor, mix.other)}
        if len(self.centre) != len(self.span) or not mixed <= set(range(len(self.span))):
            raise ValueError("The motors are not the same throughout")
        return self

    def table(self) -> Floats:
        """A row for each feature, as the kernels take it. The constant comes first, then the positions."""
        motors = range(len(self.span))
        rows: list[tuple[float, ...]] = [(Feature.ONE, 0, 0, 0, 0, 0)]
        rows += [(Feature.POSITION, m, 1 / self.span[m], m, 0, self.centre[m]) for m in motors]
        for kind, settings in (
            (Feature.KNEE, self.knees),
            (Feature.LAG, self.lags_s),
            (Feature.PLAY, self.widths),
        ):
            rows += [(kind, m, 1, m, 0, setting) for m in motors for setting in settings]
        for mix in self.mixes:
            share = 1 / math.hypot(1, mix.other_share)
            rows += [
                (Feature.PLAY, mix.motor, share, mix.other, share * mix.other_share, width)
                for width in self.widths
            ]
        return np.array(rows, dtype=float)

    def follows(self, motors: Ints) -> Bools:
        """For each of these motors, which features depend on it."""
        table = self.table()
        return np.asarray((table[:, MOTOR] == motors[:, None]) | (table[:, OTHER] == motors[:, None]))

    def channels(self) -> Ints:
        """For each feature, the motor that it follows, or the motor count plus the number of its mix."""
        channels = self.table()[:, MOTOR].astype(np.int64)
        mixed = np.repeat(np.arange(len(self.mixes)), len(self.widths))
        channels[len(channels) - len(mixed) :] = len(self.span) + mixed
        return channels


def features_along(table: Floats, motors: Floats, elapsed_s: Floats, wanted: Bools | None = None) -> Floats:
    """The features at the wanted rows. Every row advances the state, except one with a motor missing."""
    wanted = np.ones(len(motors), dtype=bool) if wanted is None else wanted
    features = np.full((np.count_nonzero(wanted), len(table)), np.nan)
    _advance_along(table, np.ascontiguousarray(motors), elapsed_s, wanted, features)
    return features


@kernel(error_model="numpy", _nrt=False)
def advance(
    table: Floats, before: Floats, motors: Floats, elapsed_s: float, after: Floats, slopes: Floats
) -> None:
    """Fill `after` with the features once the motors have moved, and `slopes` with their derivatives by x.

    A `before` of zeros means no history: every cable starts in the middle of its backlash.
    """
    after[0], slopes[0] = 1.0, 0.0
    started, lag_s, kept, gain = before[0], 0.0, 0.0, 0.0
    for index in range(1, len(table)):
        kind, setting = table[index, KIND], table[index, _SETTING]
        motor, other = 1 + int(table[index, MOTOR]), 1 + int(table[index, OTHER])
        if kind == _POSITION:
            after[index], slopes[index] = (motors[motor - 1] - setting) * table[index, SHARE], 1.0
            continue
        step = table[index, SHARE] * (after[motor] - before[motor])
        step = started * (step + table[index, OTHER_SHARE] * (after[other] - before[other]))
        if kind == _PLAY:
            taken_up = before[index] + step / setting
            after[index] = min(1.0, max(-1.0, taken_up))
            slopes[index] = started / setting if abs(taken_up) < 1 else 0.0
        elif kind == _KNEE:
            after[index] = math.sqrt((after[motor] - setting) ** 2 + _KNEE_ROUNDING**2)
            slopes[index] = (after[motor] - setting) / after[index]
        else:
            if setting != lag_s:  # Exact for a motor that moved at a steady speed.
                lag_s, periods = setting, max(elapsed_s / setting, 1e-6)
                kept = math.exp(-periods)
                gain = (1 - kept) / periods
            after[index], slopes[index] = kept * before[index] + gain * step, started * gain


@kernel(fastmath=True, _nrt=False)
def to_motors(table: Floats, slopes: Floats, by_feature: Floats, engaged: bool, by_motor: Floats) -> None:
    """The chain rule from derivatives by the features to derivatives by the motors, row by row.

    `engaged` gives the slopes that hold once backlash is taken up and lags have settled.
    """
    by_motor[:] = 0.0
    for index in range(1, len(table)):
        kind = table[index, KIND]
        if engaged and kind in (_PLAY, _LAG):
            continue
        motor, other = int(table[index, MOTOR]), int(table[index, OTHER])
        first = slopes[index] * table[1 + motor, SHARE] * (1.0 if kind == _POSITION else table[index, SHARE])
        second = slopes[index] * table[1 + other, SHARE] * table[index, OTHER_SHARE]
        for row in range(len(by_motor)):
            by_motor[row, motor] += first * by_feature[row, index]
            by_motor[row, other] += second * by_feature[row, index]


@kernel()
def _advance_along(table: Floats, motors: Floats, elapsed_s: Floats, wanted: Bools, features: Floats) -> None:
    before, after, slopes = np.zeros(len(table)), np.zeros(len(table)), np.zeros(len(table))
    written, waited_s = 0, 0.0
    for row in range(len(motors)):
        waited_s += elapsed_s[row]
        total = 0.0
        for position in motors[row]:
            total += position
        if math.isfinite(total):
            advance(table, before, motors[row], waited_s, after, slopes)
            before, after, waited_s = after, before, 0.0
            if wanted[row]:
                for index in range(len(table)):
                    features[written, index] = before[index]
        written += wanted[row]
