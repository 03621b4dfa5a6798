"""A tracked needle against the target: how far it has to go, and by how much it would miss."""

import math
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.estimate import Estimate
from trocar.core.guide import Inputs, Reading
from trocar.core.ports import Input
from trocar.core.samples import Kind
from trocar.procedures.breathing.settings import NeedleCalibration, Settings

PORT = Input(
    name="needle",
    kind=Kind.POSE,
    frame="Tracker",
    required=False,
    max_age_s=0.15,
    frozen_after_s=0.5,
    label="needle's marker",
)
_HIDDEN = "The needle is hidden from the tracker"
_ESTIMATES = ("distance_mm", "advance_mm", "miss_mm", "across_mm")


class TrackedNeedle:
    def __init__(self, settings: Settings, calibration: NeedleCalibration) -> None:
        self._tolerance_mm, self._tip_error_mm = settings.tolerance_mm, calibration.error95_mm
        self._spread = math.tan(math.radians(settings.needle_axis_error_deg))
        forward = np.array(settings.needle_axis, float)
        forward /= np.linalg.norm(forward)
        # Up is an axis of the marker, which the hand knows, and not of a tracker that may stand anywhere.
        right = np.cross(forward, np.eye(3)[np.argmax(np.abs(forward) < 0.7)])
        right /= np.linalg.norm(right)
        self._sights = np.array(calibration.matrix)
        self._sights[:3, :3] = np.column_stack([right, np.cross(right, forward), forward])
        self._placed: Floats | None = None
        """Right, up, forward and the tip, as columns in the tracker's frame."""
        self._is_in_use = self._is_marked = False
        self._final = Estimate.withheld("Not placed yet")

    def take(self, inputs: Inputs) -> None:
        pose = inputs.latest.get(PORT.name)
        self._placed = None if pose is None else np.asarray(pose.value)[:3] @ self._sights
        self._is_in_use |= pose is not None
        self._is_marked = any(action.name == "placed" for action in inputs.actions)

    def objection(self, point_mm: Sequence[float], radius_mm: float) -> str:
        """Why not to insert towards this point. A needle that has never been seen is not yet in the hand."""
        if self._placed is None:
            return _HIDDEN if self._is_in_use else ""
        right_mm, up_mm, ahead_mm = _seen_from(self._placed, point_mm)
        if ahead_mm < -self._tolerance_mm:
            return "The needle is past the target"
        if math.hypot(right_mm, up_mm) + self._bound_mm(radius_mm, ahead_mm) > self._tolerance_mm:
            return "The needle could miss: steer it to the ring"
        return ""

    def readings(self, shown: Mapping[str, Reading]) -> dict[str, Reading]:
        """`shown` has the guide's target and aim."""
        target, placed = cast(Estimate, shown["target_mm"]), self._placed
        others: dict[str, Reading] = {
            "tip_mm": None if placed is None else placed[:, 3],
            "aim_across_mm": None,
        }
        if placed is None or target.radius95 is None:
            estimates = dict.fromkeys(_ESTIMATES, Estimate.withheld(target.reason or _HIDDEN))
        else:
            right_mm, up_mm, ahead_mm = _seen_from(placed, cast(Floats, target.value))
            tip_mm, line_mm = self._bound_mm(target.radius95, 0), self._bound_mm(target.radius95, ahead_mm)
            estimates = {
                "distance_mm": _length(math.hypot(right_mm, up_mm, ahead_mm), tip_mm),
                "advance_mm": Estimate.between(ahead_mm, ahead_mm - tip_mm, ahead_mm + tip_mm),
                "miss_mm": _length(math.hypot(right_mm, up_mm), line_mm),
                "across_mm": Estimate.within(np.array([right_mm, up_mm]), line_mm),
            }
            if (aim_mm := shown["aim_mm"]) is not None:
                others["aim_across_mm"] = np.array(_seen_from(placed, cast(Floats, aim_mm))[:2])
        if self._is_marked:
            self._final = estimates["distance_mm"]
        return {**estimates, **others, "final_error_mm": self._final}

    def _bound_mm(self, radius_mm: float, ahead_mm: float) -> float:
        return math.hypot(radius_mm, self._tip_error_mm, self._spread * ahead_mm)


def _seen_from(placed: Floats, point_mm: Sequence[float] | Floats) -> list[float]:
    seen_mm: list[float] = ((point_mm - placed[:, 3]) @ placed[:, :3]).tolist()
    return seen_mm


def _length(length_mm: float, bound_mm: float) -> Estimate:
    return Estimate.between(length_mm, max(0.0, length_mm - bound_mm), length_mm + bound_mm)
