"""The laser rig as a device: footswitch, interlock, scanner, power readout, OCT probe and video."""

import heapq
import itertools
import math
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.device import Commands
from trocar.core.errors import unknown_name
from trocar.core.guide import Reading
from trocar.core.samples import Sample
from trocar.phantoms.laser.camera import Camera
from trocar.phantoms.laser.source import Source, drift_phases
from trocar.phantoms.laser.tissue import MATERIALS, Material, Path, Specimen

FIELD_MM = (24.0, 15.0)
INTERLOCK_LATENCY_S = 0.02
PERMIT_EXPIRY_S = 0.08
OCT_SD_MM = 0.02
_HEARTBEAT_S = 0.02
_LINK_LATENCY_S = 0.003
_REPORT_S = 0.1
_OUTAGE_S = 1.5
_KNOB_SLIP = 3.0


class LaserPhantom:
    faults: ClassVar[Mapping[str, str]] = {
        "footswitch-silent": "Footswitch goes silent",
        "lost-edge": "Lose the next footswitch edge",
        "power-knob": "Power knob is knocked",
    }
    controls: ClassVar[Mapping[str, str]] = {"footswitch": "Footswitch", "oct": "Measure with OCT"}

    def __init__(
        self,
        seed: int = 0,
        *,
        material: Material = MATERIALS["chicken muscle"],
        field_mm: tuple[float, float] = FIELD_MM,
        interlock_latency_s: float | None = INTERLOCK_LATENCY_S,
        video: bool = True,
    ) -> None:
        """With no interlock latency there is no interlock, and the laser obeys its footswitch alone."""
        self._random = np.random.default_rng(seed)
        self._material, self._field_mm, self._latency_s = material, field_mm, interlock_latency_s
        self.source = Source(drift_phases=drift_phases(self._random))
        self.specimen = self._fresh_specimen()
        self._camera = Camera(self.specimen.depth_mm.shape, self._random) if video else None
        self._path = Path.line(4.6)
        self._levels = {"pedal": False, "permit": self._latency_s is None}
        self._changes: list[tuple[float, int, str, bool]] = []
        self._order = itertools.count()
        self._onset_s: float | None = None
        self._time_s = self._heartbeat_s = self._report_s = 0.0
        self._permit_until_s = math.inf
        self._silent_until_s = -math.inf
        self._lose_edge = False
        self._unknocked_w: float | None = None
        self._commanded: dict[str, Any] = {"permit": [0.0], "site": [1.0], "specimen": [1.0]}
        self._outbox: list[Sample] = []

    def read(self, now: float) -> list[Sample]:
        if self._permit_until_s < now:
            self._schedule(self._permit_until_s, "permit", False)
            self._permit_until_s, self._commanded["permit"] = math.inf, [0.0]
        while self._changes and self._changes[0][0] <= now:
            time_s, _, name, level = heapq.heappop(self._changes)
            self._advance(time_s)
            edge, self._levels[name] = level != self._levels[name], level
            if edge and name == "pedal":
                if not self._lose_edge:
                    self._send_pedal(self._time_s)
                self._lose_edge = False
            if edge:
                self._onset_s = self._time_s if all(self._levels.values()) else None
        self._advance(now)
        if now >= self._report_s:
            self._report_s = now + _REPORT_S
            self._outbox.append(Sample("power", now, np.array([self.source.power_w])))
            if self._camera:
                self._outbox.append(Sample("video", now, self._camera.picture(self.specimen.depth_mm)))
        arrived = [sample for sample in self._outbox if sample.time_s + _LINK_LATENCY_S <= now]
        self._outbox = [sample for sample in self._outbox if sample.time_s + _LINK_LATENCY_S > now]
        return arrived

    def write(self, now: float, commands: Commands) -> None:
        """A setting is taken when it changes. As on a real laser, its knob may be turned afterwards."""
        for name, value in commands.items():
            numbers = [0.0] if name == "permit" and value is None else np.asarray(value).tolist()
            if numbers is None or numbers == self._commanded.get(name):
                continue
            self._commanded[name] = numbers
            if name == "permit" and self._latency_s is not None:
                self._schedule(now + self._latency_s, "permit", bool(numbers[0]))
            elif name == "path":
                self._path = Path(np.reshape(numbers, (-1, 2)))
            elif name == "site":
                self.specimen.move_on()
            elif name == "specimen":
                self.specimen = self._fresh_specimen()
            elif name == "setting":
                source, self._report_s = self.source, now
                self._unknocked_w = None if numbers[0] else self._unknocked_w
                source.power_w, source.scan_time_ms = (
                    numbers[0] or source.power_w,
                    numbers[1] or source.scan_time_ms,
                )
                if [source.pulse_s, source.duty] != numbers[2:] and self._onset_s is not None:
                    self._onset_s = self._time_s
                source.pulse_s, source.duty = numbers[2:]
        if "permit" in commands and self._latency_s is not None:
            self._permit_until_s = now + PERMIT_EXPIRY_S

    def operate(self, now: float, control: str, value: Any) -> None:
        if control not in self.controls:
            raise unknown_name("control", control, self.controls)
        if control == "footswitch":
            self._schedule(now, "pedal", bool(value))
        elif value:
            depth_mm = self.specimen.depth_at(self._path.middle_mm) + self._random.normal(0.0, OCT_SD_MM)
            self._outbox.append(Sample("depth", self._time_s, np.array([depth_mm])))

    def inject(self, now: float, fault: str) -> None:
        if fault == "footswitch-silent":
            self._silent_until_s = now + _OUTAGE_S
        elif fault == "lost-edge":
            self._lose_edge = True
        elif fault == "power-knob":
            self._unknocked_w = self._unknocked_w or self.source.power_w
            self.source.power_w *= _KNOB_SLIP
            self._report_s = now
        else:
            raise unknown_name("fault", fault, self.faults)

    @property
    def injected(self) -> Collection[str]:
        return ("power-knob",) if self._unknocked_w else ()

    def take_back(self, now: float, fault: str) -> None:
        if fault in self.injected and self._unknocked_w:
            self.source.power_w, self._unknocked_w, self._report_s = self._unknocked_w, None, now

    def truth(self) -> Mapping[str, Reading]:
        deepest_mm = max(self.depth_mm, self.specimen.deepest_along(self._path))
        return {"depth_mm": self.depth_mm, "deepest_mm": deepest_mm, "emitting": self._onset_s is not None}

    @property
    def depth_mm(self) -> float:
        """In the middle of the path, where the paper sections its cuts."""
        return self.specimen.depth_at(self._path.middle_mm)

    @property
    def path_mm(self) -> Floats:
        return self._path.table[1:].T

    def close(self) -> None:
        pass

    def _fresh_specimen(self) -> Specimen:
        return Specimen(self._material, self._field_mm, self._random)

    def _schedule(self, time_s: float, name: str, level: bool) -> None:
        heapq.heappush(self._changes, (time_s, next(self._order), name, level))

    def _advance(self, time_s: float) -> None:
        while self._heartbeat_s < time_s:
            self._send_pedal(self._heartbeat_s)
        if time_s > self._time_s:
            if self._onset_s is not None:
                self.source.fire(self.specimen, self._path, self._onset_s, self._time_s, time_s)
            self._time_s = time_s

    def _send_pedal(self, time_s: float) -> None:
        self._heartbeat_s = time_s + _HEARTBEAT_S
        if time_s >= self._silent_until_s:
            self._outbox.append(Sample("footswitch", time_s, np.array([float(self._levels["pedal"])])))
