"""The bench as a live device, with faults."""

import math
from collections import Counter, deque
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from pydantic import FiniteFloat, TypeAdapter

from trocar.core.arrays import Floats
from trocar.core.device import Commands
from trocar.core.errors import unknown_name
from trocar.core.guide import Reading
from trocar.core.samples import Sample
from trocar.phantoms.breathing.bench import STEP_S, Bench
from trocar.phantoms.breathing.tools import Tools
from trocar.phantoms.respiration import cough_mm

_STRETCH_S = 0.1
_TRACKER_DELAY_S = 0.03
_APNOEA_S, _OUTAGE_S, _DEEP_S = 15.0, 3.0, 10.0
_FIX_S = 8.0
"""For this long, each of the tracker's frames is a fix."""
_SLIP_RAD = np.radians([3.0, 5.0, 0.0])
_SHIFT_MM = np.array([0.0, 8.0, 0.0])
_HIDING = {"target": "Rib", "probe": "Hide probe", "needle": "Hide needle"}
_STEERING, _SPEED = TypeAdapter(tuple[FiniteFloat, FiniteFloat]), TypeAdapter(FiniteFloat)


class BreathingPhantom:
    """Carries on from wherever the bench has got to, and calls that moment zero."""

    faults: Mapping[str, str] = MappingProxyType(
        {
            "cough": "Cough",
            "apnoea": "Apnoea",
            "deep": "Deep breaths",
            "slip": "Sensor slips",
            "shift": "Patient shifts",
            "silence": "Sensor falls silent",
            "freeze": "Sensor freezes",
        }
    )
    controls: Mapping[str, str] = MappingProxyType({"fix": "Take a fix"})

    def __init__(
        self, bench: Bench, fix_interval_s: float, tracked_s: float, tools: Tools | None = None
    ) -> None:
        """Each of the tracker's frames is a fix for the first `tracked_s`, and then one each interval."""
        self._bench, self._fix_interval_s, self._tracked_s = bench, fix_interval_s, tracked_s
        self.tools = tools
        if tools:
            self.faults = {**self.faults, **{f"hide_{name}": label for name, label in _HIDING.items()}}
            hand = {"steer": "Steer the needle, right and up, mm/s", "advance": "Advance it, mm/s"}
            self.controls = {**self.controls, **hand}
        self._lasting: Counter[str] = Counter()
        self._healthy, bench.motion = bench.motion, self._motion
        self._began_s: dict[str, list[float]] = {fault: [] for fault in self.faults}
        self._start_s = float(bench.advance(STEP_S).time_s[0]) + STEP_S
        self._rows: deque[tuple[float, Floats, Floats, Floats]] = deque()
        self._fixes: deque[Sample] = deque()
        self._next_fix_s = tracked_s
        self._quaternion, self._true_mm = np.eye(4)[0], bench.rest_mm

    def read(self, now: float) -> Sequence[Sample]:
        samples = []
        while self._next_row()[0] <= now + 1e-9:
            time_s, quaternion, tracker_mm, self._true_mm = self._rows.popleft()
            if not self._lasts("freeze", time_s, 2 * _OUTAGE_S):
                self._quaternion = quaternion
            if not self._lasts("silence", time_s, _OUTAGE_S):
                samples.append(Sample("surrogate", time_s, self._quaternion))
            if not self._tracked_s <= time_s < self._next_fix_s and math.isfinite(tracker_mm[0]):
                self._fixes.append(Sample("fix", time_s, tracker_mm))
                self._next_fix_s += self._fix_interval_s if time_s >= self._tracked_s else 0.0
            if self.tools:
                self.tools.hidden = {
                    name for name in _HIDING if self._lasts(f"hide_{name}", time_s, _OUTAGE_S)
                }
                samples += self.tools.read(time_s, self._true_mm)
        while self._fixes and self._fixes[0].time_s + _TRACKER_DELAY_S <= now:
            samples.append(self._fixes.popleft())
        return samples

    def write(self, now: float, commands: Commands) -> None:
        """The guide only advises, so nothing here obeys it."""

    def close(self) -> None:
        """Nothing is held open."""

    def inject(self, now: float, fault: str) -> None:
        if fault not in self.faults:
            raise unknown_name("fault", fault, self.faults)
        # Rows are made a stretch ahead, so a change of the motion starts after those.
        ahead_s = 0.0 if fault in ("silence", "freeze") else _STRETCH_S
        self._began_s[fault].append(self._start_s + now + ahead_s)
        if fault in ("slip", "shift"):
            self._displace(fault, 1)

    @property
    def injected(self) -> Collection[str]:
        return +self._lasting

    def take_back(self, now: float, fault: str) -> None:
        self._displace(fault, -self._lasting[fault])

    def _displace(self, fault: str, times: int) -> None:
        self._lasting[fault] += times
        if fault == "slip":
            self._bench.slip_rad = self._bench.slip_rad + times * _SLIP_RAD
        else:
            self.shift(times * _SHIFT_MM)

    def shift(self, by_mm: Floats) -> None:
        """The whole patient moves without turning, so that the IMU shows nothing of it."""
        self._bench.rest_mm = self._bench.rest_mm + by_mm

    def operate(self, now: float, control: str, value: Any) -> None:
        if control not in self.controls:
            raise unknown_name("control", control, self.controls)
        if control == "fix" or not self.tools:
            if value:
                self._tracked_s = self._next_fix_s = max(self._tracked_s, now + _FIX_S)
        elif control == "steer":
            self.tools.needle.steering_mm_s = np.array(_STEERING.validate_python(value))
        else:
            self.tools.needle.advancing_mm_s = _SPEED.validate_python(value)

    def truth(self) -> Mapping[str, Reading]:
        return {"target_mm": self._true_mm} | ({"tip_mm": self.tools.needle.tip_mm} if self.tools else {})

    def _next_row(self) -> tuple[float, Floats, Floats, Floats]:
        if not self._rows:
            made = self._bench.advance(_STRETCH_S)
            time_s = np.round(made.time_s - self._start_s, 6).tolist()
            self._rows.extend(zip(time_s, made.quaternion, made.tracker_mm, made.true_mm, strict=True))
        return self._rows[0]

    def _lasts(self, fault: str, time_s: float, duration_s: float) -> bool:
        began = self._began_s[fault]
        return bool(began) and any(0 <= time_s + self._start_s - each_s < duration_s for each_s in began[-2:])

    def _motion(self, time_s: Floats) -> Floats:
        moved_mm = self._healthy(time_s)
        for fault, duration_s, change in (("apnoea", _APNOEA_S, -1.0), ("deep", _DEEP_S, 1.3)):
            for began_s in self._began_s[fault][-1:]:
                eased = np.clip(np.minimum(time_s - began_s, began_s + duration_s - time_s) / 2, 0, 1)
                moved_mm = moved_mm * (1 + change * np.sin(np.pi / 2 * eased) ** 2)[:, None]
        for began_s in self._began_s["cough"][-3:]:
            moved_mm = moved_mm + cough_mm(time_s - began_s)
        return moved_mm
