"""The open pages: what each is called, who asks for control, and who last stopped another's run."""

import itertools
import math
import secrets
import time
from typing import Any

_HANDOVER_S = 5.0
"""A page that has not taken control by then has hung, and any other may take it."""


class Audience:
    def __init__(self) -> None:
        self._numbers = itertools.count(1)
        self._names: dict[str, str] = {}
        self._asking: str | None = None
        self._heir: str | None = None
        self._handed_s = -math.inf
        self.interruption: str | None = None
        """Such as "Stopped by page 2", until the run is next enabled."""

    def join(self) -> str:
        """The operator that the supervisor knows a new page as. No other console's page can share it."""
        operator = f"console-{secrets.token_hex(3)}"
        self._names[operator] = f"page {next(self._numbers)}"
        return operator

    def leave(self, operator: str) -> None:
        del self._names[operator]

    def ask(self, operator: str) -> None:
        self._asking = operator

    def answer(self, hand_over: bool) -> bool:
        """Whether the holder is to let go, since a page that asked is there to take over."""
        asking, self._asking = self._asking, None
        if hand_over := hand_over and asking in self._names:
            self._heir, self._handed_s = asking, time.monotonic()
        return hand_over

    def may_hold(self, operator: str) -> bool:
        """During a handover only the page that asked may take the lease."""
        is_handing = self._heir in self._names and time.monotonic() - self._handed_s < _HANDOVER_S
        return operator == self._heir or not is_handing

    def note(self, operator: str, action: str, holder: str | None) -> None:
        if action in ("stop", "pause") and holder not in (None, operator):
            done = "Stopped" if action == "stop" else "Paused"
            self.interruption = f"{done} by {self._names[operator]}, which is watching"

    def status(self, holder: str | None) -> dict[str, Any]:
        if self._asking == holder or self._asking not in self._names:
            self._asking = None
        return {"pages": self._names, "asking": self._asking, "interruption": self.interruption}
