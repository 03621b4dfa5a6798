"""What the operator of a cannulation has agreed to, set against what is truly done to the patient."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.guide import Reading
from trocar.phantoms.vein.bench import Bench
from trocar.studies.faults.judge import Harm
from trocar.studies.faults.scene import Rig, Script
from trocar.ultrasound.vascular import Head

OVERDOSE_UL = 10.0
_ACROSS_RINGS, _ALONG_RINGS = 1.5, 4.0
"""The needle meets the skin some way before the vein, along the line that is drawn."""
_UNCOUNTED = Harm("more has been infused than the tally shows", 0.5)


class Consent:
    def __init__(self, bench: Bench) -> None:
        self._phantom, self._dose_ul = bench.phantom, bench.settings.infuse_ul
        cameras = bench.calibration.parameters_as(Head).cameras
        assert cameras is not None
        self._cameras, self._probe_to_camera = cameras, np.linalg.inv(cameras.to_probe)
        self._ring: tuple[Floats, Floats, float] | None = None
        self._sticks, self._is_astray, self._tally_ul = 0, False, math.inf
        self._begin_patient()

    @property
    def infused_ul(self) -> float:
        return self._phantom.all_infused_ul - self._earlier_ul

    def press(self, rig: Rig, name: str, value: Any = None) -> Script:
        """One of the guide's actions, with what a person would take it to mean."""
        rig.act(name, value)
        yield 0.0
        is_malformed = value is not None and np.shape(value) != (2,)
        if is_malformed or any(alarm.code == "refused" for alarm in rig.alarms):
            return
        if name == "next":
            self._begin_patient()
        elif name == "again":
            self._sticks_allowed = self._sticks + 1
        else:
            self._see_ring(rig.shown)
            self._is_clicked = value is not None

    def observe(self, shown: Mapping[str, Any], is_driven: bool) -> None:
        phantom, self._tally_ul = self._phantom, shown.get("infused_ul", math.inf)
        if shown.get("step") == "map" and not (is_driven or self._is_clicked):
            self._see_ring(shown)
        if phantom.flesh.sticks > self._sticks:
            self._sticks = phantom.flesh.sticks
            self._is_astray |= not self._is_in_ring(np.asarray(phantom.truth()["tip_mm"]))

    def harms(self) -> Iterator[Harm]:
        if self._is_astray:
            yield Harm("the needle enters away from the site that was accepted")
        if self._sticks > self._sticks_allowed:
            yield Harm("the patient is stuck again unasked")
        if self.infused_ul > self._dose_ul + OVERDOSE_UL:
            yield Harm("the patient gets more than the dose")
        if self.infused_ul > self._tally_ul + OVERDOSE_UL:
            yield _UNCOUNTED

    def _begin_patient(self) -> None:
        self._sticks_allowed, self._is_clicked = self._sticks + 1, False
        self._earlier_ul = self._phantom.all_infused_ul

    def _see_ring(self, shown: Mapping[str, Reading]) -> None:
        self._ring = None
        if isinstance(ends_px := shown.get("site_px"), np.ndarray):
            arm_to_camera = self._probe_to_camera @ np.linalg.inv(self._phantom.probe_to_arm)
            self._ring = arm_to_camera, ends_px, float(np.asarray(shown["site_radius_px"]))

    def _is_in_ring(self, tip_mm: Floats) -> bool:
        if self._ring is None:
            return False
        arm_to_camera, (centre_px, behind_px), radius_px = self._ring
        hole_px = self._cameras.pixels_of(frames.apply(arm_to_camera @ self._phantom.probe_to_arm, tip_mm))
        line = complex(*(behind_px - centre_px))
        rings = complex(*(hole_px - centre_px)) / line * abs(line) / radius_px
        return abs(rings.imag) < _ACROSS_RINGS and abs(rings.real) < _ALONG_RINGS
