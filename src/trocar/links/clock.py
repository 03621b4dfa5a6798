"""Putting a device's time stamps on the loop's clock."""

import math

# One or two stamps from the past are messages out of order; a run of them is a clock that was set back.
_RUN_THAT_PROVES_A_JUMP = 3


class DeviceClock:
    """Estimates the offset of one stream's stamps from the quickest deliveries.

    A message that was held up keeps its true age, so a backlog never looks fresh. The delay that every
    message has in common cannot be seen from one end of a link.
    """

    def __init__(self, max_drift: float) -> None:
        self.offset_s = math.inf
        """Added to a stamp, this gives the loop's time."""
        self._max_drift = max_drift
        self._newest_s = -math.inf
        self._seen_s = -math.inf
        self._run_length = 0
        self._run_s = self._run_began_s = -math.inf

    def observe(self, now: float, stamp_s: float) -> str | None:
        """Learn from a stamp that has just arrived. Returns why its message is to be dropped, if it is."""
        if not math.isfinite(stamp_s):
            return "bad stamp"
        if stamp_s == self._newest_s:
            return "repeated stamp"
        if stamp_s < self._newest_s:
            if not self._was_set_back(now, stamp_s):
                return "out of order"
            self.forget_offset()
        self.offset_s = min(self.offset_s + self._max_drift * (now - self._seen_s), now - stamp_s)
        self._newest_s, self._seen_s, self._run_length = stamp_s, now, 0
        return None

    def forget_offset(self) -> None:
        """The newest stamp is kept, so that a device that comes back with its old message gains nothing."""
        self.offset_s = math.inf

    def _was_set_back(self, now: float, stamp_s: float) -> bool:
        if not self._run_length or stamp_s <= self._run_s:
            self._run_length, self._run_began_s = 0, now
        self._run_length += 1
        self._run_s = stamp_s
        return self._run_length >= _RUN_THAT_PROVES_A_JUMP and now > self._run_began_s
