"""The robot's measurements on this tick, with each picture set against the pose at which it was taken."""

from collections import deque
from collections.abc import Mapping

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.guide import Inputs
from trocar.core.samples import Sample
from trocar.procedures.vein.drives import Drives
from trocar.procedures.vein.echoes import Echoes
from trocar.procedures.vein.settings import Settings
from trocar.robot.tare import Tare
from trocar.ultrasound.vascular import Head
from trocar.ultrasound.vascular.blood import Picture
from trocar.vision.forearm import Cameras, ForearmTracker

MOST_BIAS_N = 0.5
_TARES, _PICTURES = 9, 24


class Measurements:
    def __init__(self, head: Head, cameras: Cameras, settings: Settings, drives: Drives) -> None:
        self.forearm = ForearmTracker(cameras, settings.skin_texture, settings.forecast)
        self._drives, self.echoes = drives, Echoes(head)
        self._camera_to_probe = np.array(cameras.to_probe)
        self._kpa_per_n, self._raw_n = 1e3 / float(np.prod(head.face_mm)), np.zeros(2)
        self._tare = Tare(np.zeros(2), memory=10, settling=1, noise_memory=50)
        self._skin: Sample | None = None
        self._head, self._pictures = head, deque[Sample](maxlen=_PICTURES)
        self.is_pose_trusted = True
        """Pictures cannot be placed without it, so the arm is not followed."""
        self.needle_n = self.contact_kpa = self.flow_ul_s = self.line_kpa = 0.0
        self.flashback = self.saw_frame = False
        self.forces: list[tuple[float, float]] = []
        """The time and the needle's force, of each sample that came on this tick."""

    @property
    def is_tared(self) -> bool:
        return self._tare.weight >= _TARES

    @property
    def bound_n(self) -> float:
        """The needle force's 95% bound, from its scatter while free."""
        return 2.2 * self._tare.noise_n

    def read(self, inputs: Inputs) -> None:
        latest, zero_n = inputs.latest, self._tare.zero_n
        self._drives.read(inputs.new.get("pose", ()), latest.get("needle"))
        self.forces = [
            (each.time_s, float(each.value[0] - zero_n[0])) for each in inputs.new.get("forces", ())
        ]
        if "forces" in latest:
            self._raw_n = np.asarray(latest["forces"].value)
            self.needle_n, contact_n = (self._raw_n - zero_n).tolist()
            self.contact_kpa = contact_n * self._kpa_per_n
        if "line" in latest:
            self.flow_ul_s, self.line_kpa = np.asarray(latest["line"].value).tolist()
        self.flashback = "flashback" in latest and bool(latest["flashback"].value[0])
        self.echoes.take(inputs)
        self._pictures += inputs.new.get("ultrasound", ())
        self._look({name: samples[-1] for name, samples in inputs.new.items()})

    def picture_at(self, time_s: float) -> Picture | None:
        """The ultrasound frame that was taken then."""
        found = (np.asarray(each.value) for each in self._pictures if each.time_s == time_s)
        return next((Picture(image, self._head) for image in found), None)

    def tare(self) -> bool:
        """Call while nothing touches needle or probe. False if the sensors read too much for that."""
        if np.abs(self._raw_n).max() > MOST_BIAS_N:
            return False
        self._tare.add(self._raw_n - self._tare.zero_n, self.needle_n)
        return True

    def _look(self, new: Mapping[str, Sample]) -> None:
        self.saw_frame = False
        if (skin := new.get("skin")) and (camera_to_home := self._camera_at(skin)) is not None:
            self.forearm.see(np.asarray(skin.value), skin.time_s, camera_to_home)
            self._skin, self.saw_frame = skin, True
        depth, veins, skin = new.get("skin_depth"), new.get("veins"), self._skin
        is_of_last_frame = depth and veins and skin and depth.time_s == skin.time_s
        if is_of_last_frame and skin and (camera_to_home := self._camera_at(skin)) is not None:
            planes, depth_mm, rows = (np.asarray(each.value) for each in (skin, depth, veins) if each)
            self.forearm.survey(planes, depth_mm, rows, skin.time_s, camera_to_home)

    def _camera_at(self, frame: Sample) -> Floats | None:
        probe_to_home = self._drives.probe_to_home(frame.time_s) if self.is_pose_trusted else None
        return None if probe_to_home is None else probe_to_home @ self._camera_to_probe
