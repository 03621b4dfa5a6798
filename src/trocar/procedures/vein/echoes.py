"""Where ultrasound has shown the needle, and where it is to be sought."""

import math
from collections import deque

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.guide import Inputs, Reading
from trocar.ultrasound.vascular import Head

_RECENT_S, _AGREED_MM = 0.3, 0.4


class Echoes:
    def __init__(self, head: Head) -> None:
        self._head, self._seen = head, deque[tuple[float, Floats]](maxlen=3)

    def take(self, inputs: Inputs) -> None:
        for echo in inputs.new.get("echo", ()):
            self._seen.append((echo.time_s, self._head.places_mm(np.asarray(echo.value))))

    def place_mm(self, now: float, since_s: float = -math.inf) -> Floats | None:
        """Across and down, if recent frames agree. One bright speckle is no needle."""
        places = [place for time_s, place in self._seen if time_s > max(now - _RECENT_S, since_s)]
        if len(places) < 2 or np.ptp(places, axis=0).max() > _AGREED_MM:
            return None
        return np.asarray(np.mean(places, axis=0))

    def sought(self, across_mm: float, top_mm: float, bottom_mm: float) -> dict[str, Reading]:
        """The reading that sets perception looking along this line."""
        ends_px = [self._head.pixel_at(across_mm, down_mm) for down_mm in (top_mm, bottom_mm)]
        return {"sought_px": np.array(ends_px)}
