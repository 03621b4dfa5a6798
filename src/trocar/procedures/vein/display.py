"""What the operator is shown of a cannulation, and what a click on the near-infrared view means."""

from collections.abc import Sequence

import numpy as np

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.estimate import Estimate
from trocar.core.guide import Inputs, Reading
from trocar.procedures.vein.advice import target_readings
from trocar.procedures.vein.drives import Drives
from trocar.procedures.vein.head import Cameras, Head
from trocar.procedures.vein.mapping import MERIT, PLACE, pixels_of
from trocar.procedures.vein.senses import Senses
from trocar.procedures.vein.steps import NEEDLE_IN, ON_SKIN, Step
from trocar.procedures.vein.workflow import Workflow

_HEADING_MM, _ON_SKIN_MM = 12.0, 2.0


class Display:
    def __init__(
        self, head: Head, cameras: Cameras, senses: Senses, drives: Drives, workflow: Workflow
    ) -> None:
        self._head, self._cameras, self._senses = head, cameras, senses
        self._drives, self._workflow = drives, workflow
        self._of_frame: dict[str, Reading] = {}
        self._site: Floats | None = None

    def place_at(self, pixel: Sequence[float]) -> Floats | None:
        """The mapped skin at a (column, row) of the left view, in the arm's frame."""
        skin_mm = self._senses.arm.registration.skin_mm
        apart_px = np.linalg.norm(self._pixels(skin_mm) - pixel, axis=1)
        place_mm: Floats = skin_mm[apart_px.argmin()]
        return (
            place_mm
            if apart_px.min() < self._length_px(_ON_SKIN_MM * self._cameras.scale, place_mm)
            else None
        )

    def readings(self, now: float, inputs: Inputs) -> dict[str, Reading]:
        workflow, senses, arm = self._workflow, self._senses, self._senses.arm
        if senses.saw_frame or not arm.is_tracked or workflow.sites.site is not self._site:
            self._of_frame, self._site = self._map() if arm.is_tracked else {}, workflow.sites.site
        sounding = workflow.step in ON_SKIN
        force = Estimate.withheld("the force sensor is not heard, or not yet zeroed")
        if "forces" in inputs.latest and senses.is_tared:
            force = Estimate.between(
                senses.needle_n, senses.needle_n - senses.bound_n, senses.needle_n + senses.bound_n
            )
        target = workflow.target if sounding and "ultrasound" in inputs.latest else None
        readings: dict[str, Reading] = {
            "step": workflow.step.value,
            "attempts": float(workflow.attempts),
            "force_n": force,
            "drawn_ul": workflow.pump.drawn_ul,
            "infused_ul": workflow.pump.infused_ul,
            "awaits_again": workflow.awaits_again and not workflow.is_out_of_attempts,
            "access": workflow.puncture.score,
            "suddenness": arm.suddenness,
            "mapping": workflow.step is Step.MAP,
            "sounding": sounding,
            **target_readings(self._head, target, now, float(workflow.pilot.offset_mm[0])),
            **self._of_frame,
        }
        if workflow.step in NEEDLE_IN and "needle" in inputs.latest:
            readings["tip_px"] = self._head.pixel_at(0.0, self._drives.tip_depth_mm)
        return readings

    def _map(self) -> dict[str, Reading]:
        arm, site = self._senses.arm, self._workflow.sites.site
        shown: dict[str, Reading] = {
            "veins_px": np.c_[self._pixels(arm.veins[:, PLACE]), arm.veins[:, MERIT]].round(2)
        }
        if site is not None:
            ends_mm = np.array([[0, 0, 0], [0, -_HEADING_MM * self._cameras.scale, 0]])
            shown["site_px"] = self._pixels(frames.apply(site, ends_mm))
            shown["site_radius_px"] = self._length_px(self._workflow.sites.ring_mm, site[:3, 3])
        return shown

    def _length_px(self, length_mm: float, place_mm: Floats) -> float:
        ahead_mm = frames.apply(self._senses.arm.registration.arm_to_camera, place_mm)[2]
        return float(length_mm * self._cameras.focal_px / ahead_mm)

    def _pixels(self, points_mm: Floats) -> Floats:
        return pixels_of(self._cameras, frames.apply(self._senses.arm.registration.arm_to_camera, points_mm))
