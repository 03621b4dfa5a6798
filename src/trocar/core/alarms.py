"""Alarms name a cause and a remedy in words, so that no display relies on colour."""

import math
from enum import IntEnum
from typing import NamedTuple


class Severity(IntEnum):
    """What the supervisor does about an alarm."""

    NOTICE = 1
    WARNING = 2
    """Needs attention, and is sounded."""
    PAUSE = 3
    """Goes safe. The operator may enable again once it has passed."""
    FAULT = 4
    """Goes safe and latches until the operator clears it."""


class Alarm(NamedTuple):
    """A condition that the operator should know of, and what to do about it."""

    severity: Severity
    code: str
    """A stable name for programs, such as `stale:surrogate`."""
    cause: str
    remedy: str


class Lingering:
    """Keeps the alarm for something that happened on one tick up for long enough to be read."""

    def __init__(self, shown_s: float = 6.0) -> None:
        self._shown_s = shown_s
        self._alarms: tuple[Alarm, ...] = ()
        self._until_s = -math.inf

    def show(self, now: float, alarm: Alarm) -> None:
        self._alarms, self._until_s = (alarm,), now + self._shown_s

    def clear(self) -> None:
        self._alarms = ()

    def at(self, now: float) -> tuple[Alarm, ...]:
        return self._alarms if now < self._until_s else ()
