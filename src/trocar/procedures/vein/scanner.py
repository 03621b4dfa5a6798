"""The scanner's inputs, and whether its picture is live."""

import math
from dataclasses import replace

from trocar.core.guide import Inputs
from trocar.core.ports import Input
from trocar.core.samples import Kind
from trocar.core.streams import Health, StreamMonitor

_FROZEN_S = 0.2
_PICTURE = Input(name="ultrasound", kind=Kind.IMAGE, max_age_s=0.3, min_rate_hz=7, label="ultrasound scanner")
ULTRASOUND = (
    _PICTURE,
    Input(name="vessels", kind=Kind.SIGNAL, max_age_s=0.35, perceived=True, label="search for vessels"),
    Input(name="outlines", kind=Kind.SIGNAL, required=False, perceived=True),
    Input(name="echo", kind=Kind.SIGNAL, size=2, required=False, perceived=True),
)


class FreezeWatch:
    """A picture that never changes is frozen only if it should show tissue. In air many are plain black."""

    def __init__(self) -> None:
        self._monitor = StreamMonitor(replace(_PICTURE, frozen_after_s=_FROZEN_S))
        self._on_skin_s = math.inf

    def is_frozen(self, now: float, inputs: Inputs, is_on_skin: bool) -> bool:
        """Call on each tick."""
        for frame in inputs.new.get("ultrasound", ()):
            self._monitor.accept(now, frame)
        self._on_skin_s = min(self._on_skin_s, now) if is_on_skin else math.inf
        return now - self._on_skin_s > _FROZEN_S and self._monitor.health(now) is Health.FROZEN
