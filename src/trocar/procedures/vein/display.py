"""What the operator is shown of a cannulation, and what a click on the near-infrared view means."""

from collections.abc import Sequence

import numpy as np

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.estimate import Estimate
from trocar.core.guide import Inputs, Reading
from trocar.procedures.vein.advice import target_readings
from trocar.procedures.vein.drives import Drives
from trocar.procedures.vein.measurements import Measurements
from trocar.procedures.vein.steps import NEEDLE_IN, ON_SKIN, Step
from trocar.procedures.vein.workflow import Workflow
from trocar.ultrasound.vascular import Head
from trocar.vision.forearm import Cameras
from trocar.vision.forearm.mapping import PLACE, SUITABILITY

_HEADING_MM, _ON_SKIN_MM = 12.0, 2.0
_ABOVE_MM, _BELOW_MM = 0.8, 0.5


class Display:
    def __init__(
        self, head: Head, cameras: Cameras, measured: Measurements, drives: Drives, workflow: Workflow
    ) -> None:
        self._head, self._cameras, self._measured = head, cameras, measured
        self._drives, self._workflow = drives, workflow
        self._of_frame: dict[str, Reading] = {}
        self._site: Floats | None = None

    def place_at(self, pixel: Sequence[float]) -> Floats | None:
        """The mapped skin at a (column, row) of the left view, in the arm's frame."""
        skin_mm = self._measured.forearm.registration.skin_mm
        apart_px = np.linalg.norm(self._pixels(skin_mm) - pixel, axis=1)
        place_mm: Floats = skin_mm[apart_px.argmin()]
        is_on_skin = apart_px.min() < self._length_px(_ON_SKIN_MM * self._cameras.scale, place_mm)
        return place_mm if is_on_skin else None

    def readings(self, now: float, inputs: Inputs, is_frozen: bool) -> dict[str, Reading]:
        workflow, measured, forearm = self._workflow, self._measured, self._measured.forearm
        if measured.saw_frame or not forearm.is_tracked or workflow.sites.site is not self._site:
            self._of_frame, self._site = self._map() if forearm.is_tracked else {}, workflow.sites.site
        sounding = workflow.step in ON_SKIN
        force = Estimate.withheld("the force sensor is not heard, or not yet zeroed")
        if "forces" in inputs.latest and measured.is_tared:
            force = Estimate.between(
                measured.needle_n, measured.needle_n - measured.bound_n, measured.needle_n + measured.bound_n
            )
        target = workflow.target if sounding and "ultrasound" in inputs.latest and not is_frozen else None
        readings: dict[str, Reading] = {
            "step": workflow.step.value,
            "attempts": float(workflow.attempts),
            "force_n": force,
            "drawn_ul": workflow.pump.drawn_ul,
            "infused_ul": workflow.pump.infused_ul,
            "awaits_again": workflow.awaits_again and not workflow.is_out_of_attempts,
            "site_is_clicked": workflow.sites.is_clicked,
            "access": workflow.insertion.puncture.score,
            "suddenness": forearm.suddenness,
            "mapping": workflow.is_mapping,
            "sounding": sounding,
            **target_readings(self._head, target, now, float(workflow.pilot.offset_mm[0])),
            **self._of_frame,
        }
        if workflow.step in NEEDLE_IN and "needle" in inputs.latest:
            readings["tip_px"] = self._head.pixel_at(workflow.pilot.bent_mm, self._drives.tip_depth_mm)
            if (echo_mm := workflow.insertion.sighting.tip_mm) is not None:
                readings["echo_px"] = self._head.pixel_at(*echo_mm)
            if workflow.step is Step.INSERT and workflow.insertion.sighting.is_looking:
                depth_mm = workflow.insertion.sighting.depth_mm
                readings |= measured.echoes.sought(0.0, depth_mm - _ABOVE_MM, depth_mm + _BELOW_MM)
        return readings

    def _map(self) -> dict[str, Reading]:
        forearm, site = self._measured.forearm, self._workflow.sites.site
        shown: dict[str, Reading] = {
            "veins_px": self._pixels(forearm.veins[:, PLACE]).round(2),
            "vein_suitability": forearm.veins[:, SUITABILITY].round(2),
            "vein_in_reach": self._workflow.sites.usable(forearm.veins).astype(float),
        }
        if site is not None:
            ends_mm = np.array([[0, 0, 0], [0, -_HEADING_MM * self._cameras.scale, 0]])
            shown["site_px"] = self._pixels(frames.apply(site, ends_mm))
            shown["site_radius_px"] = self._length_px(self._workflow.sites.ring_mm, site[:3, 3])
        return shown

    def _length_px(self, length_mm: float, place_mm: Floats) -> float:
        ahead_mm = frames.apply(self._measured.forearm.registration.arm_to_camera, place_mm)[2]
        return float(length_mm * self._cameras.focal_px / ahead_mm)

    def _pixels(self, points_mm: Floats) -> Floats:
        return self._cameras.pixels_of(
            frames.apply(self._measured.forearm.registration.arm_to_camera, points_mm)
        )
