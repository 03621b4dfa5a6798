"""One operator at a time holds control, for as long as they keep saying so."""

import math


class Lease:
    def __init__(self, duration_s: float) -> None:
        self._duration_s = duration_s
        self._expires_s = -math.inf
        self.holder: str | None = None

    def hold(self, now: float, operator: str) -> bool:
        """Take or renew the lease. False if someone else has it."""
        if self.holder not in (None, operator):
            return False
        self.holder = operator
        self._expires_s = now + self._duration_s
        return True

    def expire(self, now: float) -> bool:
        """End the lease if its time is up. True if that happened now."""
        return now > self._expires_s and self.release(self.holder)

    def release(self, operator: str | None) -> bool:
        """True if this operator held the lease."""
        if operator is None or operator != self.holder:
            return False
        self.holder = None
        return True
