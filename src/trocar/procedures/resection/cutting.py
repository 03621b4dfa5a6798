"""The stages with the tool: stand aside, measure, plan, cut, and again until nothing is left to cut."""

import math
from collections.abc import Mapping

import numpy as np

from trocar.core import frames
from trocar.core.alarms import Alarm
from trocar.core.arrays import Floats
from trocar.core.estimate import Estimate
from trocar.core.guide import Reading
from trocar.core.samples import Sample
from trocar.models.ablation import DepthModel
from trocar.procedures.resection import alarms
from trocar.procedures.resection.calibration import Parts
from trocar.procedures.resection.cutter import Cutter
from trocar.procedures.resection.excavation import Excavation
from trocar.procedures.resection.prescription import Prescription
from trocar.procedures.resection.review import as_shown
from trocar.procedures.resection.route import Route
from trocar.procedures.resection.settings import Settings
from trocar.procedures.resection.stages import Stage
from trocar.procedures.resection.tissue_frame import TissueFrame
from trocar.robot.guards import Persistence

NEAREST_MM = 2.0
_PATIENCE_S = 3.0
_ASIDE_MM, _ASIDE_WITHIN_MM = 8.0, 2.0
_MOST_MISS_MM = 1.0


class Cutting:
    def __init__(self, parts: Parts, settings: Settings, frame: TissueFrame) -> None:
        self._settings, self._frame = settings, frame
        self.cutter = Cutter(settings)
        self.excavation = Excavation(DepthModel.from_calibration(parts.laser), parts.beam, settings)
        self.excavation.warm_up()
        towards_camera = (frame.from_tracker @ (parts.camera_to_tracker or np.eye(4)))[:2, 3]
        away = math.atan2(*-towards_camera[::-1])
        self._aside_mm = _ASIDE_MM * np.array([math.cos(away), math.sin(away), 0.0])
        self.stage, self._since_s = Stage.STAND_ASIDE, 0.0
        self._astray = Persistence(_PATIENCE_S)
        self._plans = 0
        self.measures_layers = True
        """A study switches this off, to show what measuring is worth."""
        self.shown: dict[str, Reading] = {}

    def start(self, now: float) -> None:
        """Also after any stop, since nothing says that the crater is as it was left."""
        self._astray = Persistence(_PATIENCE_S)
        self.excavation.is_displaced = False
        if self.measures_layers or self.excavation.crater is None:
            self.cutter.go_to(self._aside_mm)
            self._enter(now, Stage.STAND_ASIDE)
        else:
            self._enter(now, Stage.PLAN)

    def forget(self) -> None:
        """The tissue's frame is about to be found anew."""
        self.excavation.crater, self.shown = None, {}

    def advance(self, now: float, prescription: Prescription) -> list[Alarm]:
        """One step, while enabled."""
        cutter, stage = self.cutter, self.stage
        if stage is Stage.STAND_ASIDE and cutter.off_path_mm < _ASIDE_WITHIN_MM:
            self._enter(now, Stage.MEASURE)
        elif stage is Stage.MEASURE and self.excavation.is_displaced:
            return [alarms.DISPLACED]
        elif stage is Stage.MEASURE and now - self._since_s > _PATIENCE_S:
            return [alarms.UNSEEN]
        elif stage is Stage.PLAN:
            self._plan(now, prescription)
        elif stage is Stage.CUT and cutter.is_at_end:
            self.excavation.layers += 1
            self.start(now)
        is_astray = stage is Stage.STAND_ASIDE or (stage is Stage.CUT and not cutter.is_on_path)
        return [alarms.OFF_PATH] if self._astray.exceeded(now, is_astray) else []

    def measure(self, now: float, seen: Sample, prescription: Prescription) -> None:
        """`seen` is the camera's `surface`, or `oct` in the tracker's frame."""
        shift_mm, numbers = self._frame.shift_at(seen.time_s), np.asarray(seen.value, float)
        if (
            self.stage is not Stage.MEASURE
            or seen.time_s < self._since_s
            or shift_mm is None
            or numbers.size % 3
        ):
            return
        points_mm = numbers.reshape(-1, 3)
        if seen.stream == "oct":
            points_mm = frames.apply(self._frame.from_tracker, points_mm)
        if self.excavation.measure(points_mm - shift_mm, prescription):
            self._enter(now, Stage.PLAN)

    def objection(self, now: float, prescription: Prescription, tool: Mapping[str, Reading]) -> str:
        """Why the beam may not fire where the route wants it. `tool` are the readings of its guide."""
        assert self.excavation.crater is not None
        if tool.get("tool.in_doubt"):
            return "The tool and its tracker disagree"
        if self._frame.miss_mm > _MOST_MISS_MM:
            return "The organ is not where its breathing should have it"
        return self.cutter.objection(now, self.excavation.crater, prescription.limit_mm)

    def is_too_near(self) -> bool:
        fibre, crater = self.cutter.fibre, self.excavation.crater
        return fibre is not None and fibre.tip_mm[2] < NEAREST_MM + (
            crater.relief.highest_mm if crater else 0.0
        )

    def show_crater(self, prescription: Prescription) -> None:
        if (crater := self.excavation.crater) is None:
            return
        wanted_mm, depth_mm, high_mm = prescription.wanted_mm, crater.depth_mm, crater.high95_mm
        row, column = divmod(int(wanted_mm.argmax()), wanted_mm.shape[1])
        low_mm = crater.bound_mm(-1.96, np.s_[row : row + 2, column : column + 2]).item(0, 0)
        self.shown |= {
            "crater_mm": as_shown(depth_mm),
            "high95_mm": as_shown(high_mm),
            "depth_mm": Estimate.between(depth_mm.item(row, column), low_mm, high_mm.item(row, column)),
            "removed": float(np.minimum(depth_mm, wanted_mm).sum() / wanted_mm.sum()),
            "rate": float(crater.rate[wanted_mm > 0].mean()),
            "uncovered": "; ".join(crater.uncovered),
        }

    def _plan(self, now: float, prescription: Prescription) -> None:
        layer = self.excavation.plan(prescription, self._plans)
        if layer is None:
            self.shown.pop("path_mm", None)
            self._enter(now, Stage.DONE)
            return
        self._plans += 1
        self.cutter.follow(Route.of(layer, self._settings.speed_mm_s))
        ends_mm: Floats = np.array([each.points_mm[[0, -1], :2].ravel() for each in layer.passes])
        self.shown |= {
            "path_mm": as_shown(ends_mm),
            "layer": float(self._plans),
            "power_w": self.excavation.power_w,
        }
        self._enter(now, Stage.CUT)

    def _enter(self, now: float, stage: Stage) -> None:
        self.stage, self._since_s = stage, now
