"""Advice alone, on a live ultrasound stream: which vessel is a vein, and how a needle can reach it."""

import math

import numpy as np

from trocar.core.estimate import Estimate
from trocar.core.guide import Decision, Inputs, Reading
from trocar.core.ports import Input, Output
from trocar.core.samples import Kind
from trocar.procedures.vein.head import Head
from trocar.procedures.vein.perception import Eyes, lumens_in
from trocar.procedures.vein.settings import Settings
from trocar.procedures.vein.target import Target

TICK_S = 0.02
ULTRASOUND = (
    Input(name="ultrasound", kind=Kind.IMAGE, max_age_s=0.3, min_rate_hz=7, frozen_after_s=0.2),
    Input(name="vessels", kind=Kind.TEXT, max_age_s=0.35, perceived=True),
)


class AdviceGuide:
    tick_s = TICK_S
    inputs = ULTRASOUND
    outputs = (
        Output(name="advice", kind=Kind.TEXT, safe="Wait: not enabled", required=False),
        Output(name="aim", kind=Kind.POINT, required=False),
    )

    def __init__(self, head: Head, settings: Settings) -> None:
        self._head, self._target = head, Target(head, settings, memory_s=1.0)

    def perception(self) -> Eyes:
        return Eyes(self._head, None)

    def step(self, now: float, inputs: Inputs) -> Decision:
        target = self._target
        for vessels in inputs.new.get("vessels", ()):
            target.see(lumens_in(vessels), vessels.time_s)
        live = "ultrasound" in inputs.latest
        readings = {
            "step": "advice",
            "sounding": True,
            **target_readings(self._head, target if live else None, now, 0.0),
        }
        if readings["doubt"] or target.vessel is None:
            return Decision(readings, {"advice": f"Wait: {readings['doubt']}"})
        path, across_mm = target.path(target.vessel), target.vessel.across_mm
        side = "right" if across_mm * self._head.pixel_to_probe[0][0] > 0 else "left"  # As on the screen.
        readings["advice"] = advice = (
            f"Enter {path.aim_mm / math.tan(path.angle_rad):.0f} mm before the picture and "
            f"{abs(across_mm):.1f} mm {side} of its middle, at "
            f"{math.degrees(path.angle_rad):.0f} degrees, for {path.aim_mm / math.sin(path.angle_rad):.0f} "
            "mm"
        )
        return Decision(readings, {"advice": advice, "aim": np.array([across_mm, 0, path.aim_mm])})


def target_readings(head: Head, target: Target | None, now: float, probe_mm: float) -> dict[str, Reading]:
    """`probe_mm` is how far across from the site the probe is. Without a target there is no picture."""
    doubt = "there is no picture of the tissue" if target is None else target.doubt(now)
    vessel = target.vessel if target else None
    if target is None or vessel is None or not target.is_fresh(vessel, now):
        return {"doubt": doubt, **dict.fromkeys(("depth_mm", "diameter_mm"), Estimate.withheld(doubt))}
    # The last frame's own sizes, as `vein segment` gives them: the bounds were measured for those.
    down_mm, (low_mm, high_mm, off_mm) = vessel.seen_down_mm, vessel.bounds_mm
    off_mm += head.error_mm or 0
    readings: dict[str, Reading] = {
        "depth_mm": Estimate.between(down_mm, down_mm - off_mm, down_mm + off_mm),
        "diameter_mm": Estimate.between(math.sqrt(low_mm * high_mm), low_mm, high_mm),
    }
    if not doubt or target.is_dented:
        readings["aim_px"] = head.pixel_at(vessel.across_mm - probe_mm, target.path(vessel).aim_mm)
    return readings | {"doubt": "" if target.is_dented else doubt}
