"""How a run ends: it is asked to, it stops, and it goes on ticking until the guide has gone safe."""

import copy
import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from trocar.core.device import Commands
from trocar.core.supervisor import Outcome

HUNG_S = 3.0
"""A signal to end breaks into a tick that has lasted this long."""
WIND_DOWN_S = 10.0
"""The longest that an ending waits for a guide to brake its tool or lift its probe."""
_AT_REST_S = 0.1


class Ending:
    def __init__(self) -> None:
        self.requested = False
        self.tick_began_s = math.inf
        """On the monotonic clock, and infinite between ticks."""
        self._stopped_s = self._changed_s = math.inf
        self._commands: Commands = {}

    def request(self, *_: object) -> None:
        """A signal's handler. It lets the present tick finish, unless that hangs."""
        self.requested = True
        if time.monotonic() - self.tick_began_s > HUNG_S:
            self.tick_began_s = math.inf
            raise KeyboardInterrupt

    def begin(self, now: float) -> None:
        self._stopped_s = min(self._stopped_s, now)

    def is_complete(self, outcome: Outcome, safe: Commands) -> bool:
        """Going safe can take many ticks, and ending sooner would leave a probe pressed on the patient."""
        now = outcome.time_s
        if now < self._stopped_s:
            return False
        if not _same(outcome.commands, self._commands):
            self._commands, self._changed_s = copy.deepcopy(dict(outcome.commands)), now
        return (
            _same(outcome.commands, safe)
            or now - self._changed_s >= _AT_REST_S
            or now - self._stopped_s >= WIND_DOWN_S
        )


def _same(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    return first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)
