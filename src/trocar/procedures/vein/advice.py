"""Advice alone, on a live ultrasound stream: which vessel is a vein, and how a needle can reach it."""

import math

import numpy as np

from trocar.core.estimate import Estimate
from trocar.core.guide import Decision, Inputs, Reading
from trocar.core.ports import Output
from trocar.core.samples import Kind
from trocar.procedures.vein import alarms
from trocar.procedures.vein.echoes import Echoes
from trocar.procedures.vein.interface import INTERFACE
from trocar.procedures.vein.perception import VeinPerception
from trocar.procedures.vein.scanner import ULTRASOUND, FreezeWatch
from trocar.procedures.vein.settings import Settings
from trocar.procedures.vein.target import Target
from trocar.ultrasound.vascular import HandPress, Head, lumens_in

TICK_S = 0.02
_UNDER_SKIN_MM, _ON_LINE_MM = 1.0, 0.3


class AdviceGuide:
    interface, tick_s = INTERFACE, TICK_S
    inputs = ULTRASOUND
    outputs = (
        Output(name="advice", kind=Kind.TEXT, safe="Wait: not enabled", required=False),
        Output(name="aim", kind=Kind.POINT, frame="Probe", required=False),
    )

    def __init__(self, head: Head, settings: Settings) -> None:
        self._head, self._target = head, Target(head, settings, memory_s=1.0, proof=HandPress())
        self._settings, self._freeze, self._echoes = settings, FreezeWatch(), Echoes(head)

    def perception(self) -> VeinPerception:
        return VeinPerception(self._head, None, model=self._settings.model_file)

    def step(self, now: float, inputs: Inputs) -> Decision:
        target = self._target
        for vessels in inputs.new.get("vessels", ()):
            target.see(lumens_in(vessels.value), vessels.time_s)
        self._echoes.take(inputs)
        shows_vessels = "vessels" in inputs.latest and len(inputs.latest["vessels"].value) > 0
        is_frozen = self._freeze.is_frozen(inputs, shows_vessels)
        live = "ultrasound" in inputs.latest and not is_frozen
        readings = {
            "step": "advice",
            "sounding": True,
            **target_readings(self._head, target if live else None, now, 0.0),
        }
        if readings["doubt"] or target.vessel is None:
            return Decision(readings, {"advice": f"Wait: {readings['doubt']}"}, [alarms.FROZEN] * is_frozen)
        path, across_mm = target.path(target.vessel), target.vessel.across_mm
        advice = (
            f"Enter {path.aim_mm / math.tan(path.angle_rad):.0f} mm before the picture and "
            f"{self._sideways(across_mm)} of its middle, at {math.degrees(path.angle_rad):.0f} degrees, "
            f"for {path.aim_mm / math.sin(path.angle_rad):.0f} mm"
        )
        readings |= self._echoes.sought(across_mm, min(_UNDER_SKIN_MM, path.wall_mm), path.deepest_mm)
        if (echo_mm := self._echoes.place_mm(now)) is not None:
            off_mm, short_mm = echo_mm[0] - across_mm, path.aim_mm - echo_mm[1]
            place = "in line with" if abs(off_mm) < _ON_LINE_MM else f"{self._sideways(off_mm)} of"
            advice += f". The needle shows {place} the aim, and {abs(short_mm):.1f} mm "
            advice += "above it" if short_mm > 0 else "below it"
            readings["echo_px"] = self._head.pixel_at(*echo_mm)
        readings["advice"] = advice
        return Decision(readings, {"advice": advice, "aim": np.array([across_mm, 0, path.aim_mm])})

    def _sideways(self, across_mm: float) -> str:
        """As on the screen."""
        side = "right" if across_mm * self._head.pixel_to_probe[0][0] > 0 else "left"
        return f"{abs(across_mm):.1f} mm {side}"


def target_readings(head: Head, target: Target | None, now: float, probe_mm: float) -> dict[str, Reading]:
    """`probe_mm` is how far across from the site the probe is. Without a target there is no picture."""
    doubt = "there is no picture of the tissue" if target is None else target.doubt(now)
    vessel = target.vessel if target else None
    if target is None or vessel is None or not vessel.is_fresh(now):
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
