"""Alarms name a cause and a remedy in words, so that no display relies on colour."""

from enum import IntEnum
from typing import NamedTuple


class Severity(IntEnum):
    NOTICE = 1
    WARNING = 2
    """Needs attention, and is sounded."""
    PAUSE = 3
    """Goes safe. The operator may enable again once it has passed."""
    FAULT = 4
    """Goes safe and latches until the operator clears it."""


class Alarm(NamedTuple):
    severity: Severity
    code: str
    """A stable name for programs, such as `stale:surrogate`."""
    cause: str
    remedy: str
