"""The same robot with less to see by. These simulated policies say nothing about how people would do.

They are not among the guide's settings, because two of them insert without knowing what the vessel is.
"""

import itertools
import math
from typing import Literal

import numpy as np

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.phantoms.vein.bench import Bench
from trocar.procedures.vein.guide import CannulationGuide
from trocar.procedures.vein.perception import VeinPerception
from trocar.procedures.vein.steps import Step
from trocar.procedures.vein.target import Path, Target
from trocar.procedures.vein.workflow import Workflow
from trocar.ultrasound.vascular import Head, VesselTrack
from trocar.vision.forearm import Cameras, ForearmTracker

Policy = Literal["both", "near-infrared alone", "ultrasound alone", "no imaging"]
PALPATION_MM, PALPATION_PER_DEPTH, PALPATION_DEG = 0.4, 0.25, 4.0
"""The standard deviations of a finger's idea of a vein's place and heading."""
STEADIED_MM_S = 0.3
_GUESSED_MM, _SKIN_MM, _DEEPEST_MM = 3.5, 1.0, 8.0


def guide_for(
    policy: Policy, bench: Bench, rng: np.random.Generator, recurrent: bool = True
) -> CannulationGuide:
    """It also stops the phantom from rendering what the policy does not look at."""
    head = bench.calibration.parameters_as(Head)
    assert head.cameras is not None
    has_cameras, has_probe = policy in ("both", "near-infrared alone"), policy in ("both", "ultrasound alone")
    guide_type = _WithoutUltrasound if not has_probe else CannulationGuide if recurrent else _SingleFrame
    guide = guide_type(head, head.cameras, bench.settings)
    unused = (() if has_cameras else ("left", "right", "skin")) + (
        () if has_probe else ("ultrasound", "vessels", "outlines")
    )
    guide.inputs = [port for port in guide.inputs if port.name not in unused]
    bench.phantom.views = [port.name for port in guide.inputs]
    if not has_cameras:
        guide.measured.forearm = _Palpated(head.cameras, bench, rng)
    return guide


class _Palpated(ForearmTracker):
    """An arm that is held steady, with the vein where a finger felt it. Each attempt feels for it anew."""

    def __init__(self, cameras: Cameras, bench: Bench, rng: np.random.Generator) -> None:
        super().__init__(cameras)
        self._rng, anatomy = rng, bench.phantom.flesh.anatomy
        arm_to_home, forearm = np.linalg.inv(bench.phantom.probe_to_arm), anatomy.forearm
        path_mm = forearm.veins[0].path_mm
        self._course_mm = frames.apply(arm_to_home, forearm.point_mm(path_mm))
        self._places = itertools.cycle(np.abs(self._course_mm[:, 1]).argmin() + np.array([0, 7, -7]))
        self._error_mm = PALPATION_MM + PALPATION_PER_DEPTH * anatomy.tissue.depth_mm
        skin_mm = forearm.point_mm(path_mm[:, None] + np.arange(-8, 9, 2)[:, None] * (0, 1))
        self.registration.skin_mm = frames.apply(arm_to_home, skin_mm.reshape(-1, 3))
        self.watch(np.zeros(3))

    @property
    def is_tracked(self) -> bool:
        return True

    @property
    def is_mapped(self) -> bool:
        return True

    def to_home(self, time_s: float) -> Floats:
        return np.eye(4)

    def watch(self, place_mm: Floats) -> None:
        index = next(self._places)
        across, along, _ = self._course_mm[index + 2] - self._course_mm[index - 2]
        heading_rad = math.atan2(across, along) + math.radians(self._rng.normal(0, PALPATION_DEG))
        felt_mm = self._course_mm[index] + np.array([self._rng.normal(0, self._error_mm), 0, 0])
        self.veins = np.array([[*felt_mm, math.sin(heading_rad), math.cos(heading_rad), 0, 0, 1]])


class _Unseen(Target):
    """A vein at an unknown depth under the site. The tip stays where it felt the wall give."""

    can_be_seen = False

    def doubt(self, now: float, vessel: VesselTrack | None = None) -> str:
        return ""

    def is_named(self, now: float) -> bool:
        return True

    def path(self, vessel: VesselTrack) -> Path:
        angle_rad = math.radians(self._settings.angle_deg)
        return Path(angle_rad, _GUESSED_MM / math.tan(angle_rad), _SKIN_MM, _GUESSED_MM, _DEEPEST_MM)


class _ByFeel(Workflow):
    def _confirm(self) -> Step | None:
        self.target = _Unseen(self._head, self._settings)
        self.target.vessel = VesselTrack(0.0, _GUESSED_MM, 2.0, 2.0, self._clock.now)
        return super()._confirm()

    def _check(self) -> Step | None:
        if self._clock.elapsed_s < 1.5 * self._drives.tick_s:
            self.insertion.path = self.insertion.path._replace(aim_mm=self._drives.tip_depth_mm)
        return super()._check()


class _WithoutUltrasound(CannulationGuide):
    workflow_type = _ByFeel


class _SingleFrame(CannulationGuide):
    def perception(self) -> VeinPerception:
        return VeinPerception(self._head, self._cameras, recurrent=False)
