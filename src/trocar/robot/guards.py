"""Checks that any robot needs: on its force, on following its commands, and on its encoders."""

import math
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trocar.core.arrays import Floats


class ForceLevel(IntEnum):
    FREE = 0
    CONTACT = 1
    WARNING = 2
    STOP = 3


class ForceLimits(NamedTuple):
    """Thresholds, in the unit of the force or pressure that they are set against."""

    contact: float
    warning: float
    stop: float

    def level(self, force: float) -> ForceLevel:
        """The highest threshold that is passed. A force that is not a number stops."""
        if not force <= self.stop:
            return ForceLevel.STOP
        if force > self.warning:
            return ForceLevel.WARNING
        return ForceLevel.CONTACT if force > self.contact else ForceLevel.FREE


class Persistence:
    """Whether a condition has held without a break for longer than `limit`, in seconds or in ticks."""

    def __init__(self, limit: float) -> None:
        self._limit, self._since = limit, math.inf

    @property
    def has_begun(self) -> bool:
        return self._since < math.inf

    def exceeded(self, now: float, is_so: bool) -> bool:
        self._since = min(self._since, now) if is_so else math.inf
        return now - self._since > self._limit

    def reset(self) -> None:
        self._since = math.inf


def strays(errors: Iterable[Sequence[float]], limit: float, *, per_axis: bool = False) -> bool:
    """Whether a robot is `limit` or further from every command that it may still be on its way to.

    `errors` has a row for each such command. Its length counts, or with `per_axis` its largest part.
    """
    if per_axis:
        return not any(all(abs(part) < limit for part in row) for row in errors)
    return not [row for row in errors if math.hypot(*row) < limit]  # A generator is slower, on every tick.


class FrozenEncoders:
    """Still encoders are sound while the motors rest, so their freezing shows only against the commands."""

    def __init__(self, least_step: ArrayLike, after_s: float) -> None:
        """A command that has moved by over `least_step` must show in the encoders within `after_s`."""
        self._least_step, self._asked = np.asarray(least_step), Persistence(after_s)
        self._measured = b""
        self._commanded: Floats | None = None

    def check(self, now: float, measured: Floats, commanded: Floats | None) -> bool:
        before, self._measured = self._measured, measured.tobytes()
        if commanded is None or self._commanded is None or before != self._measured:
            self._commanded = commanded
            return self._asked.exceeded(now, False)
        is_asked = self._asked.has_begun or (np.abs(commanded - self._commanded) > self._least_step).any()
        return self._asked.exceeded(now, bool(is_asked))
