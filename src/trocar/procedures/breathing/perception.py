"""Follows the clicked point through the pictures, beside the loop."""

import math
from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

from trocar.core.errors import InputError
from trocar.core.guide import Reading
from trocar.core.samples import Sample
from trocar.ultrasound import following

FOLLOWED, REFUSED = "followed", "not where it was clicked"
STATES = (
    FOLLOWED,
    REFUSED,
    following.SHADOWED,
    following.OUT_OF_PLANE,
    following.OUT_OF_PICTURE,
    following.LOST,
)
"""A `sighting` holds when the click was made, the number of one of these, and column, row and radius."""

_KEPT_S = 2.0  # A click is on the picture that the operator saw, which is no longer the newest.


class TargetPerception:
    def __init__(self) -> None:
        self._pictures: deque[Sample] = deque()
        self._clicked_s = math.nan
        self._follower: following.Follower | None = None

    def see(self, frames: Mapping[str, Sample], readings: Mapping[str, Reading]) -> Sequence[Sample]:
        picture, kept = frames["ultrasound"], self._pictures
        if kept and np.array_equal(kept[-1].value, picture.value):  # A repeat shows an earlier moment.
            return ()
        kept.append(picture)
        while kept[0].time_s < picture.time_s - _KEPT_S:
            kept.popleft()
        if (click := readings.get("click")) is None:
            return ()
        clicked_s, column, row, shown_s = np.asarray(click).tolist()
        try:
            if clicked_s != self._clicked_s:
                self._clicked_s, self._follower = clicked_s, None
                shown = min(kept, key=lambda each: abs(each.time_s - shown_s))
                if shown_s > picture.time_s - _KEPT_S:
                    self._follower = following.Follower(np.asarray(shown.value), (column, row))
            seen = self._follower.step(np.asarray(picture.value)) if self._follower else None
        except InputError:
            seen = self._follower = None
        found = np.array([clicked_s, STATES.index((seen.reason or FOLLOWED) if seen else REFUSED), 0, 0, 0])
        if seen and seen.value is not None:
            found[2:4], found[4] = seen.value, seen.radius95
        return [Sample("sighting", picture.time_s, found)]
