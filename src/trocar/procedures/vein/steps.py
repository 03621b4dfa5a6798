"""The steps of a cannulation, and the groups of them that the guards go by."""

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
