"""The robot's measurements on this tick, with each picture set against the pose at which it was taken."""

import math
from collections.abc import Mapping

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.guide import Inputs
from trocar.core.samples import Sample
from trocar.procedures.vein.arm import Arm
from trocar.procedures.vein.drives import Drives
from trocar.procedures.vein.head import Cameras, Head
from trocar.procedures.vein.settings import Settings

MOST_BIAS_N = 0.5
_TARES, _TARE_GAIN = 9, 0.1


class Senses:
    def __init__(self, head: Head, cameras: Cameras, settings: Settings, drives: Drives) -> None:
        self.arm = Arm(cameras, settings.skin_texture, settings.forecast)
        self._drives = drives
        self._camera_to_probe, self._kpa_per_n = (
            np.array(cameras.to_probe),
            1e3 / float(np.prod(head.face_mm)),
        )
        self._raw_n = self._bias_n = np.zeros(2)
        self._tares, self._variance = 0, 0.0
        self._skin: Sample | None = None
        self._camera_to_home = np.eye(4)
        self.is_head_still = False
        """Set while the robot holds. The arm is then watched without the encoders, which are untrusted."""
        self.needle_n = self.contact_kpa = self.flow_ul_s = self.line_kpa = 0.0
        self.flashback = self.saw_frame = False
        self.forces: list[tuple[float, float]] = []
        """The time and the needle's force, of each sample that came on this tick."""

    @property
    def is_tared(self) -> bool:
        return self._tares >= _TARES

    @property
    def bound_n(self) -> float:
        """The needle force's 95% bound, from its scatter while free."""
        return 2.2 * math.sqrt(self._variance)

    def read(self, inputs: Inputs) -> None:
        latest = inputs.latest
        self._drives.read(inputs.new.get("pose", ()), latest.get("needle"))
        self.forces = [
            (each.time_s, float(each.value[0] - self._bias_n[0])) for each in inputs.new.get("forces", ())
        ]
        if "forces" in latest:
            self._raw_n = np.asarray(latest["forces"].value)
            self.needle_n, contact_n = (self._raw_n - self._bias_n).tolist()
            self.contact_kpa = contact_n * self._kpa_per_n
        if "line" in latest:
            self.flow_ul_s, self.line_kpa = np.asarray(latest["line"].value).tolist()
        self.flashback = "flashback" in latest and bool(latest["flashback"].value[0])
        self._look({name: samples[-1] for name, samples in inputs.new.items()})

    def tare(self) -> bool:
        """Call while nothing touches needle or probe. False if the sensors read too much for that."""
        if np.abs(self._raw_n).max() > MOST_BIAS_N:
            return False
        self._tares += 1
        if self._tares > 1:
            self._variance += max(1 / (self._tares - 1), 0.02) * (self.needle_n**2 - self._variance)
        self._bias_n = self._bias_n + max(1 / self._tares, _TARE_GAIN) * (self._raw_n - self._bias_n)
        return True

    def _look(self, new: Mapping[str, Sample]) -> None:
        self.saw_frame = False
        if (skin := new.get("skin")) and (camera_to_home := self._camera_at(skin)) is not None:
            self.arm.see(np.asarray(skin.value), skin.time_s, camera_to_home)
            self._skin, self._camera_to_home, self.saw_frame = skin, camera_to_home, True
        depth, veins, skin = new.get("skin_depth"), new.get("veins"), self._skin
        is_of_last_frame = depth and veins and skin and depth.time_s == skin.time_s
        if is_of_last_frame and skin and (camera_to_home := self._camera_at(skin)) is not None:
            planes, depth_mm, rows = (np.asarray(each.value) for each in (skin, depth, veins) if each)
            self.arm.survey(planes, depth_mm, rows, skin.time_s, camera_to_home)

    def _camera_at(self, frame: Sample) -> Floats | None:
        if self.is_head_still:
            return self._camera_to_home
        probe_to_home = self._drives.probe_to_home(frame.time_s)
        return None if probe_to_home is None else probe_to_home @ self._camera_to_probe
