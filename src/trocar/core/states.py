"""CRTK's operating states, and the complete table of transitions between them."""

from enum import StrEnum


class State(StrEnum):
    """The supervisor's states, which are CRTK's. A guide's commands are sent only while enabled."""

    DISABLED = "disabled"
    ENABLED = "enabled"
    PAUSED = "paused"
    FAULT = "fault"


class Event(StrEnum):
    """Listed in the order that they are applied within a tick, so that the safer one wins."""

    CLEAR = "clear"
    ENABLE = "enable"
    PAUSE = "pause"
    STOP = "stop"
    FAULT = "fault"


_DISABLED, _ENABLED, _PAUSED, _FAULT = State
TRANSITIONS: dict[State, dict[Event, State]] = {
    state: dict(zip(Event, row, strict=True))
    for state, row in {
        # clear, enable, pause, stop, fault
        _DISABLED: (_DISABLED, _ENABLED, _DISABLED, _DISABLED, _FAULT),
        _ENABLED: (_ENABLED, _ENABLED, _PAUSED, _DISABLED, _FAULT),
        _PAUSED: (_PAUSED, _ENABLED, _PAUSED, _DISABLED, _FAULT),
        _FAULT: (_DISABLED, _FAULT, _FAULT, _FAULT, _FAULT),
    }.items()
}
