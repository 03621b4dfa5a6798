"""The steps of a cannulation, and the groups of them that the guards go by."""

import math
from enum import StrEnum


class Step(StrEnum):
    MAP = "map"
    PLACE = "place"
    LAND = "land"
    CONFIRM = "confirm"
    FOLLOW = "follow"
    ALIGN = "align"
    INSERT = "insert"
    CHECK = "check"
    DRAW = "draw"
    INFUSE = "infuse"
    WITHDRAW = "withdraw"
    LIFT = "lift"
    DISPOSE = "dispose"
    DONE = "done"
    HELD = "held"
    """The robot's position is untrusted, so it stands still for the operator."""


AT_REST = (Step.MAP, Step.DISPOSE, Step.DONE)
RETREAT = (Step.WITHDRAW, Step.LIFT)
NEEDLE_IN = (Step.INSERT, Step.CHECK, Step.DRAW, Step.INFUSE, Step.WITHDRAW)
ON_SKIN = (Step.CONFIRM, Step.FOLLOW, Step.ALIGN, *NEEDLE_IN)
WORKING = tuple(step for step in Step if step not in (*AT_REST, *RETREAT, Step.HELD))


class StepClock:
    """The time within one step."""

    def __init__(self) -> None:
        self.now = self._began_s = self._good_s = 0.0

    @property
    def elapsed_s(self) -> float:
        return self.now - self._began_s

    def tick(self, now: float) -> None:
        self.now, self._began_s = now, min(self._began_s, now)

    def restart(self) -> None:
        self._began_s = self._good_s = self.now

    def restart_on_next_tick(self) -> None:
        self._began_s = math.inf

    def forgive(self) -> None:
        self._good_s = self.now

    def has_failed_for(self, seconds: float, is_well: bool) -> bool:
        if is_well:
            self.forgive()
        return self.now - self._good_s > seconds
