"""The scanner's inputs, and whether its picture is live."""

import math

import numpy as np

from trocar.core.guide import Inputs
from trocar.core.ports import Input
from trocar.core.samples import Kind, Sample

_FROZEN_S = 0.2
ULTRASOUND = (
    Input(name="ultrasound", kind=Kind.IMAGE, max_age_s=0.3, min_rate_hz=7, label="ultrasound scanner"),
    Input(name="vessels", kind=Kind.SIGNAL, max_age_s=0.35, perceived=True, label="search for vessels"),
    Input(name="outlines", kind=Kind.SIGNAL, required=False, perceived=True),
    Input(name="echo", kind=Kind.SIGNAL, size=2, required=False, perceived=True),
)


class FreezeWatch:
    """A picture that never changes is frozen only if it should show tissue. In air many are plain black."""

    def __init__(self) -> None:
        self._last: Sample | None = None
        self._live_s = math.inf
        """When the picture last changed or, if later, began to be watched."""

    def is_frozen(self, inputs: Inputs, is_on_skin: bool, is_landing: bool = False) -> bool:
        """Call on each tick. While the probe lands, a picture that has changed must go on changing."""
        for frame in inputs.new.get("ultrasound", ()):
            if self._last and not np.array_equal(frame.value, self._last.value):
                self._live_s = frame.time_s
            elif is_on_skin:
                self._live_s = min(self._live_s, frame.time_s)
            self._last = frame
        if not (is_on_skin or is_landing):
            self._live_s = math.inf
        return self._last is not None and self._last.time_s - self._live_s > _FROZEN_S
