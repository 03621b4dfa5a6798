"""Arm, robot, cameras, scanner and pump as one device, with noise, latency and faults."""

import math
from collections import deque
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.device import Commands
from trocar.core.errors import unknown_name
from trocar.core.guide import Reading
from trocar.core.ports import OFF, ON
from trocar.core.samples import Sample
from trocar.phantoms.rendering.duplex import Needle
from trocar.phantoms.vein.flesh import Place, SoftTissue, Tip
from trocar.phantoms.vein.imaging import MOST_PERSISTENCE, Imager, Optics
from trocar.phantoms.vein.line import Line
from trocar.phantoms.vein.motion import STEP_S, CannulationRobot, ForearmMotion, Pump
from trocar.vision.vessels.labels import Label

FRAME_STEPS = 3
IMAGE_LATENCY_S = 0.04
FORCE_NOISE_N, FORCE_BIAS_N = 0.005, 0.03
_CONTACT_NOISE_KPA, _ENCODER_NOISE_MM = 0.04, 0.002
_MOUNTING_MM = 0.08
"""No needle is quite straight, or sits quite true in its holder."""
_BEND_MM, _GLEAM = 0.7, (18.0, 40.0)
_HOVER_MM, _OUTAGE_S, _CHANGE_S = 20.0, 3.0, 0.5
_JERKS = {"jerk": (12.0, 0.15), "twitch": (3.0, 0.15)}
_OF_THE_NEEDLE, _OF_THE_SCANNER = ("bone", "roll", "collapse", "clot", "bent"), ("persistence", "power")


class VeinPhantom:
    faults: Mapping[str, str] = MappingProxyType(
        {
            "jerk": "Arm jerks",
            "twitch": "Arm twitches",
            "bone": "Needle meets bone",
            "roll": "Vein rolls freely",
            "collapse": "Vein collapses",
            "clot": "Needle is blocked",
            "bent": "Needle is bent",
            "silence": "Force sensor falls silent",
            "bias": "Force sensor jumps",
            "freeze": "Ultrasound freezes",
            "dark": "Camera is covered",
            "encoders": "Encoders freeze",
            "persistence": "High persistence",
            "power": "Power Doppler",
        }
    )
    controls: Mapping[str, str] = MappingProxyType({"move": "Arm's speed, mm/s", "jerk": "Jerk the arm"})
    latency_s = MappingProxyType(dict.fromkeys(("left", "right", "ultrasound"), IMAGE_LATENCY_S))

    def __init__(
        self, flesh: SoftTissue, optics: Optics, needle_mm: float, scale: float, rng: np.random.Generator
    ) -> None:
        forearm = flesh.anatomy.forearm
        self.flesh, self.line, self._rng, self._needle_mm = flesh, Line(needle_mm), rng, needle_mm
        self.motion = ForearmMotion(
            forearm.flatness * forearm.radius_mm, flesh.anatomy.tissue.restless_mm_s, scale, rng
        )
        self.robot, self.pump = CannulationRobot(_HOVER_MM * scale), Pump()
        self.all_drawn_ul = self.all_infused_ul = 0.0
        """Through every needle, whether or not it lay in a vein."""
        self.views: Container[str] = ("left", "right", "ultrasound")
        """The images to render."""
        self.needles, self.holds_needle, self.freed_in_skin = 1, True, False
        self.optics, self._lasting = optics, set[str]()
        self._imager, self._face_mm2 = Imager(optics, flesh, rng), math.prod(optics.face_mm)
        self._began_s = dict.fromkeys(self.faults, -math.inf)
        self._bias_n = FORCE_BIAS_N * rng.standard_normal(2) * (1, self._face_mm2 / 100)
        self._bent_mm = rng.normal(0, _MOUNTING_MM * math.sqrt(scale), 3)
        self._gleam = rng.spawn(1)[0].uniform(*_GLEAM)
        self._steps, self._changing_s = 0, 0.0
        self._written: Mapping[str, Any] = {}
        self._obeyed: Mapping[str, Any] = {}
        self._on_the_way: deque[Sample] = deque()
        self._sent: dict[str, Any] = {}
        self.probe_to_arm = np.linalg.inv(self.motion.to_base) @ self.robot.probe_to_base

    def read(self, now: float) -> Sequence[Sample]:
        samples: list[Sample] = []
        while (time_s := self._steps * STEP_S) <= now + 1e-9:
            self._step(time_s, samples)
            self._steps += 1
        while self._on_the_way and self._on_the_way[0].time_s + IMAGE_LATENCY_S <= now + 1e-9:
            samples.append(self._on_the_way.popleft())
        return samples

    def write(self, now: float, commands: Commands) -> None:
        """These hold until the next, however long that takes, as with many drivers."""
        self._written = commands

    def close(self) -> None:
        """Nothing is held open."""

    def inject(self, now: float, fault: str) -> None:
        """Faults of tissue and needle last until the needle is changed, settings stay, others last 3 s."""
        if fault not in self.faults:
            raise unknown_name("fault", fault, self.faults)
        self._began_s[fault] = now
        if fault in _JERKS:
            self.motion.jerk(now, *_JERKS[fault])
        elif fault in (*_OF_THE_NEEDLE, *_OF_THE_SCANNER):
            self._set(fault, True)

    @property
    def injected(self) -> Collection[str]:
        return self._lasting

    def take_back(self, now: float, fault: str) -> None:
        if fault in self._lasting:
            self._set(fault, False)

    def _set(self, fault: str, is_on: bool) -> None:
        flesh, tissue, imager = self.flesh, self.flesh.anatomy.tissue, self._imager
        self._lasting = self._lasting | {fault} if is_on else self._lasting - {fault}
        if fault == "bone":
            flesh.bone_mm = max(self._tip().point_mm[2] + 0.2, 0.8 * tissue.depth_mm) if is_on else math.inf
        elif fault == "roll":
            flesh.mobility_mm = 15.0 if is_on else tissue.mobility_mm
        elif fault == "collapse":
            flesh.spasm_kpa = 4 * tissue.closing_kpa * is_on
        elif fault == "clot":
            self.line.blocked = is_on
        elif fault == "persistence":
            persistence = MOST_PERSISTENCE if is_on else self.optics.doppler.persistence
            imager.doppler = replace(imager.doppler, persistence=persistence)
        elif fault == "power":
            imager.doppler = replace(imager.doppler, power=is_on or self.optics.doppler.power)

    def operate(self, now: float, control: str, value: Any) -> None:
        if control not in self.controls:
            raise unknown_name("control", control, self.controls)
        if control == "move":
            self.motion.speed_mm_s = (
                min(max(float(value or 0), 0), 30) or self.flesh.anatomy.tissue.restless_mm_s
            )
        elif value:
            self.inject(now, "jerk")

    def truth(self) -> Mapping[str, Reading]:
        """Volumes are those of the present needle. Places are in the probe's frame."""
        flesh, line = self.flesh, self.line
        return {
            "force_n": flesh.force_n,
            "tip_mm": self._tip().point_mm,
            "probe_to_arm": self.probe_to_arm,
            "arm_speed_mm_s": self.motion.speed_mm_s,
            "in_skin": flesh.in_skin,
            "in_vein": flesh.opening >= 0.5 and flesh.anatomy.vessels[flesh.entered].kind == Label.VEIN,
            "through": any(wall.place is Place.THROUGH for wall in flesh.walls),
            "sticks": float(flesh.sticks),
            "arterial_punctures": float(flesh.arterial_punctures),
            "artery_gap_mm": flesh.artery_gap_mm,
            "worst_drag_mm": flesh.worst_drag_mm,
            "pressure_kpa": flesh.pressure_kpa,
            "drawn_ul": line.drawn_ul,
            "infused_ul": line.infused_ul,
            "leaked_ul": line.leaked_ul,
        }

    def _step(self, time_s: float, samples: list[Sample]) -> None:
        commands, self._obeyed = self._obeyed, self._written
        self.robot.step(commands.get("target"), commands.get("needle_target"))
        self.motion.step(time_s)
        before_mm = self.probe_to_arm[:3, 3]
        arm_to_probe = np.linalg.inv(self.robot.probe_to_base) @ self.motion.to_base
        self.probe_to_arm = np.linalg.inv(arm_to_probe)
        self._handle_needle(_level(commands, "release") > 0, _level(commands, "dispose") > 0)
        self.flesh.press(arm_to_probe, self.probe_to_arm[:3, 3], STEP_S)
        self.flesh.pierce(self._tip() if self.holds_needle else None, STEP_S)
        self.pump.step(commands.get("plunger_target"), _level(commands, "pump"))
        self.line.step(self.flesh, self.pump.flow_ul_s, STEP_S)
        self.all_drawn_ul -= min(self.line.flow_ul_s, 0) * STEP_S
        self.all_infused_ul += max(self.line.flow_ul_s, 0) * STEP_S * self.flesh.in_skin
        self._sense(time_s, samples)
        turn = self._steps % FRAME_STEPS
        if turn == 0 and "left" in self.views:
            for eye, name in enumerate(("left", "right")[: 1 + (_level(commands, "stereo", 1) > 0)]):
                image = self._imager.infrared(arm_to_probe, eye)
                self._on_the_way.append(
                    Sample(name, time_s, image // 32 if self._lasts("dark", time_s) else image)
                )
        elif turn == 1 and "ultrasound" in self.views:
            sliding_mm_s = math.dist(before_mm, self.probe_to_arm[:3, 3]) / STEP_S
            image = self._imager.ultrasound(self.probe_to_arm[:3, 3], sliding_mm_s, self._needle())
            self._on_the_way.append(self._sample("ultrasound", time_s, image, "freeze"))

    def _handle_needle(self, release: bool, dispose: bool) -> None:
        if release and self.holds_needle:
            self.holds_needle, self.freed_in_skin = False, self.flesh.in_skin
        was_changed, self._changing_s = self._changing_s > _CHANGE_S, (self._changing_s + STEP_S) * dispose
        if self._changing_s > _CHANGE_S and not was_changed:
            self.needles, self.holds_needle, self.line = self.needles + 1, True, Line(self._needle_mm)
            for fault in _OF_THE_NEEDLE:
                self._set(fault, False)
            self.flesh.renew()

    def _tip(self) -> Tip:
        angle_rad, setback_mm, advance_mm = self.robot.joints.tolist()
        # The bevel steers a thin needle down as it goes in.
        dive_mm = 4e-4 * max(advance_mm, 0) ** 2 * (0.51 / self._needle_mm) ** 2
        ahead_mm, down_mm = advance_mm * math.cos(angle_rad), advance_mm * math.sin(angle_rad)
        point_mm = self._bent_mm + np.array(
            [_BEND_MM * ("bent" in self._lasting), ahead_mm - setback_mm, down_mm + dive_mm]
        )
        return Tip(point_mm, angle_rad, self.robot.advancing_mm_s)

    def _needle(self) -> Needle | None:
        if not self.flesh.in_skin:
            return None
        point_mm, angle_rad, _ = self._tip()
        shaft_mm = 20 * np.array([0, math.cos(angle_rad), math.sin(angle_rad)])
        # A steep needle sends its echo away from the probe, and a tip fills only part of the beam.
        in_beam = min(max(0.5 + point_mm[1] / (self.optics.scanner.slice_mm + self._needle_mm), 0), 1)
        echo = self._gleam * math.cos(angle_rad) ** 2 * math.sqrt(in_beam)
        return Needle(point_mm - shaft_mm, point_mm, self._needle_mm, echo)

    def _sense(self, time_s: float, samples: list[Sample]) -> None:
        noise, line = self._rng.standard_normal(10), self.line
        force_n = self.flesh.force_n + FORCE_NOISE_N * noise[0] + 3.0 * self._lasts("bias", time_s)
        contact_n = (self.flesh.pressure_kpa + _CONTACT_NOISE_KPA * noise[1]) * self._face_mm2 / 1e3
        if not self._lasts("silence", time_s):
            samples.append(Sample("forces", time_s, self._bias_n + np.array([force_n, contact_n])))
        pose = self.robot.probe_to_base.copy()
        pose[:3, 3] += _ENCODER_NOISE_MM * noise[2:5]
        joints = self.robot.joints + _ENCODER_NOISE_MM * noise[5:8] * (0.01, 1, 1)
        samples += [
            self._sample("pose", time_s, pose, "encoders"),
            self._sample("needle", time_s, joints, "encoders"),
            Sample("line", time_s, np.array([line.flow_ul_s, line.pressure_kpa]) + noise[8:] * (2.0, 0.2)),
            Sample("plunger", time_s, np.array([self.pump.plunger_ul])),
            Sample("flashback", time_s, ON if line.flashback else OFF),
        ]

    def _sample(self, stream: str, time_s: float, value: Any, freezing: str) -> Sample:
        if not self._lasts(freezing, time_s) or stream not in self._sent:
            self._sent[stream] = value
        return Sample(stream, time_s, self._sent[stream])

    def _lasts(self, fault: str, time_s: float) -> bool:
        return time_s - self._began_s[fault] < _OUTAGE_S


def _level(commands: Mapping[str, Floats | None], name: str, otherwise: float = 0.0) -> float:
    value = commands.get(name)
    return otherwise if value is None else float(value[0])
