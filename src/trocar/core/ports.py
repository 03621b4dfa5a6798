"""A guide's declaration of its inputs and outputs, which the supervisor enforces."""

import math
from dataclasses import dataclass

import numpy as np

from trocar.core.frames import is_rigid
from trocar.core.samples import FIXED_SHAPES, Kind, Value

# Wide enough for a quaternion printed to two decimals.
_UNIT_TOLERANCE = 0.02


@dataclass(frozen=True, kw_only=True)
class Port:
    name: str
    kind: Kind
    size: int | None = None
    """How many numbers a SIGNAL or JOINTS value holds, where that is fixed."""
    frame: str = ""
    """The coordinate frame of a POINT or POSE, such as `Tracker`. A rig must join it to any other."""
    required: bool = True
    """Whether a rig must wire it. A required input that fails makes the procedure go safe."""

    def defect(self, value: Value) -> str | None:
        """Why `value` does not fit this port, or None if it does."""
        if isinstance(value, str) != (self.kind is Kind.TEXT):
            return "wrong type"
        if isinstance(value, str):
            return None
        if self.kind is Kind.IMAGE:
            return None if value.ndim in (2, 3) and value.size else "wrong size"
        if value.shape != FIXED_SHAPES.get(self.kind, (self.size or value.size,)):
            return "wrong size"
        if not all(map(math.isfinite, value.ravel().tolist())):
            return "not finite"
        if self.kind is Kind.POSE and not is_rigid(value):
            return "not rigid"
        if self.kind is Kind.ORIENTATION and abs(math.hypot(*value.tolist()) - 1) > _UNIT_TOLERANCE:
            return "not a unit quaternion"
        if self.kind is Kind.SWITCH and value[0] not in (0, 1):
            return "neither 0 nor 1"
        return None


@dataclass(frozen=True, kw_only=True)
class Input(Port):
    """A stream that a guide reads, with the limits beyond which the supervisor calls it failed."""

    max_age_s: float = math.inf
    """The stream is stale when its newest good sample is older than this."""
    min_rate_hz: float = 0.0
    frozen_after_s: float = math.inf
    """A noisy sensor that repeats one exact value for this long has frozen."""
    perceived: bool = False
    """Whether it comes from the guide's own perception, and so from no device."""
    label: str = ""
    """What an operator calls its source, such as "force sensor". Alarms say so."""


@dataclass(frozen=True, kw_only=True)
class Output(Port):
    """A command that a guide sends, with its safe value."""

    safe: Value | None = None
    """Sent unless the procedure is enabled. None withdraws the value: a robot holds, a display blanks."""
    must_lapse: bool = False
    """Whether a device that keeps the last value does harm, as with a torque."""
    barred: str = ""
    """Why it may not be wired to a live device as its guide is set, and the remedy."""


ON = np.ones(1)
OFF = np.zeros(1)
ON.flags.writeable = OFF.flags.writeable = False
