"""The organ and all that works on it, as one device."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.device import Commands
from trocar.core.errors import unknown_name
from trocar.core.guide import Reading
from trocar.core.ports import OFF, ON
from trocar.core.samples import Sample
from trocar.phantoms.breathing.phantom import BreathingPhantom
from trocar.phantoms.resection import imaging
from trocar.phantoms.resection.arm import ProbeArm
from trocar.phantoms.resection.fibre import LaserTool
from trocar.phantoms.resection.organ import ON_FIELD, Organ
from trocar.phantoms.scan.robot import STEP_S
from trocar.procedures.resection.stages import Stage

_SLOW_STEPS, _PEDAL_STEPS, _SCANNER_STEPS, _CAMERA_STEPS, _VIDEO_STEPS = 5, 10, 25, 150, 500
_SWAP_S, _OUTAGE_S = 0.8, 3.0
_STRAIN_SD, _IMAGE_LAG_SD_S = 0.03, 0.01
_SLIP_MM = np.array([2.0, 2.5, 0.0])
_SURGE = 1.5
_TOOL_FAULTS = ("lock_elbow1", "slack_tendon", "tracker_shift")


class ResectionPhantom:
    """An assistant swaps the instruments as the output `stage` asks, and it also triggers the pictures."""

    faults: Mapping[str, str] = MappingProxyType(
        {
            "cough": "Cough",
            "lock_elbow1": "Lock an elbow",
            "slack_tendon": "Slack tendon",
            "tracker_lost": "Tracker lost",
            "tracker_shift": "Tracker shifts",
            "marker_slip": "Marker slips",
            "smoke": "Smoke",
            "surge": "Power surges",
        }
    )
    controls: Mapping[str, str] = MappingProxyType({"footswitch": "Footswitch"})

    def __init__(
        self,
        organ: Organ,
        breathing: BreathingPhantom,
        marker_mm: Floats,
        arm: ProbeArm,
        tool: LaserTool,
        probe_to_rest: tuple[Floats, Floats],
        rest_to_tracker: Floats,
        rng: np.random.Generator,
    ) -> None:
        """`probe_to_rest` goes on either side of the probe's pose in the arm's base, to give the image's."""
        self.organ, self.breathing, self.arm, self.tool = organ, breathing, arm, tool
        self._marker_mm, self._probe_to_rest, self._rest_to_tracker = (
            marker_mm,
            probe_to_rest,
            rest_to_tracker,
        )
        self._rng = rng
        # The site does not move quite as its marker does.
        self._strain = 1 + rng.normal(0, _STRAIN_SD, 3)
        self._image_lag_s = abs(rng.normal(0, _IMAGE_LAG_SD_S))
        self.has_oct = self.has_video = False
        """An OCT scanner takes the camera's place. Video is pictures that only the console uses."""
        self.stage = Stage.BRING_PROBE
        self.injected: set[str] = set()
        self.shift_mm: Floats = np.zeros(3)
        self._stride_mm: Floats = np.zeros(3)
        self._steps, self._pictured = 0, -_VIDEO_STEPS
        self._lost_s = -math.inf
        self._shown: dict[str, Reading] = {}
        self._shown_step = -_VIDEO_STEPS

    def read(self, now: float) -> Sequence[Sample]:
        samples: list[Sample] = []
        while self._steps * STEP_S <= now + 1e-9:
            steps, time_s = self._steps, self._steps * STEP_S
            if steps % _SLOW_STEPS == 0:
                samples += self._slow_step(time_s)
            shift_mm = self.shift_mm
            if not self.arm.away:
                shift_mm = shift_mm + self._stride_mm * (steps % _SLOW_STEPS / _SLOW_STEPS)
            samples += self.arm.step(steps, shift_mm)
            if steps % _SCANNER_STEPS == 0 and (not steps or self._scanner_is_watched()):
                samples.append(Sample("scan.image", time_s, self._sonogram()))
            self._steps += 1
        return samples

    def write(self, now: float, commands: Commands) -> None:
        self.arm.write(commands)
        self.tool.write(now, commands)
        if (stage := commands.get("stage")) is not None:
            self.stage = Stage(int(stage[0]))

    def close(self) -> None:
        """Nothing is held open."""

    def inject(self, now: float, fault: str) -> None:
        if fault not in self.faults:
            raise unknown_name("fault", fault, self.faults)
        if fault == "cough":
            self.breathing.inject(now, fault)
        elif fault == "tracker_lost":
            self._lost_s = now
        else:
            self.injected.add(fault)
        if fault in _TOOL_FAULTS:
            self.tool.phantom.inject(now, fault)

    def take_back(self, now: float, fault: str) -> None:
        self.injected.discard(fault)
        if fault in _TOOL_FAULTS:
            self.tool.phantom.take_back(now, fault)

    def operate(self, now: float, control: str, value: Any) -> None:
        if control not in self.controls:
            raise unknown_name("control", control, self.controls)
        self.tool.pedal_is_down = bool(value)

    def truth(self) -> Mapping[str, Reading]:
        """The maps are on the guide's grid, and are renewed once a second."""
        if self._steps - self._shown_step >= _VIDEO_STEPS:
            self._shown_step, organ = self._steps, self.organ
            self._shown = {
                "crater_mm": organ.tissue.depth_mm[ON_FIELD].astype(np.float16),
                "lesion_mm": organ.lesion_mm[ON_FIELD].astype(np.float16),
                "lesion_removed": organ.lesion_removed(),
            }
        return {**self._shown, "shift_mm": self.shift_mm, "tip_mm": self.tool.shape_mm[-1]}

    def _slow_step(self, time_s: float) -> list[Sample]:
        samples = [self._of_organ(sample) for sample in self.breathing.read(time_s)]
        shift_mm = (np.asarray(self.breathing.truth()["target_mm"]) - self._marker_mm) * self._strain
        self.shift_mm, self._stride_mm = shift_mm, (shift_mm - self.shift_mm) * bool(self._steps)
        self._swap()
        self.tool.power_share = _SURGE if "surge" in self.injected else 1.0
        is_lost = time_s - self._lost_s < _OUTAGE_S
        sensed = self.tool.step(time_s, shift_mm, self.organ)
        samples += [sample for sample in sensed if not (is_lost and sample.stream == "fibre")]
        if self._steps % _PEDAL_STEPS == 0:
            samples.append(Sample("footswitch", time_s, ON if self.tool.pedal_is_down else OFF))
        wait = _CAMERA_STEPS if self.stage is Stage.MEASURE else _VIDEO_STEPS if self.has_video else math.inf
        if not self._steps or self._steps - self._pictured >= wait:
            self._pictured = self._steps
            samples += self._pictures(time_s)
        return samples

    def _of_organ(self, sample: Sample) -> Sample:
        has_slipped = sample.stream == "fix" and "marker_slip" in self.injected
        value = np.asarray(sample.value) + _SLIP_MM if has_slipped else sample.value
        return Sample(f"organ.{sample.stream}", sample.time_s, value)

    def _swap(self) -> None:
        """One instrument leaves before the other comes."""
        if self.stage in (Stage.BRING_PROBE, Stage.BRING_TOOL):
            leaving, coming = (
                (self.tool, self.arm) if self.stage is Stage.BRING_PROBE else (self.arm, self.tool)
            )
            share = _SLOW_STEPS * STEP_S / _SWAP_S
            if leaving.away < 1:
                leaving.away = min(leaving.away + share, 1.0)
            else:
                coming.away = max(coming.away - share, 0.0)

    def _scanner_is_watched(self) -> bool:
        return self.stage is Stage.OUTLINE or (
            self.stage is Stage.SCAN and self.arm.phantom.tissue.force_n[2] > 0
        )

    def _sonogram(self) -> Any:
        base_to_rest, miscalibration = self._probe_to_rest
        pose = base_to_rest @ self.arm.phantom.robot.probe_to_base @ miscalibration
        pose[:3, 3] -= self.shift_mm - self._stride_mm * self._image_lag_s / (_SLOW_STEPS * STEP_S)
        return imaging.sonogram(self.organ, pose, self._rng)

    def _pictures(self, time_s: float) -> list[Sample]:
        if self.has_oct:
            points_mm = imaging.oct_points(self.organ, self._rng) + self.shift_mm
            return [Sample("oct", time_s, frames.apply(self._rest_to_tracker, points_mm).ravel())]
        eyes = imaging.photographs(self.organ, self.shift_mm, self.tool.shape_mm, self._rng)
        if "smoke" in self.injected:
            eyes = self._rng.normal(150 + 0.02 * eyes, 1.5).astype(np.uint8)
        return [Sample(name, time_s, eye) for name, eye in zip(("left", "right"), eyes, strict=True)]
