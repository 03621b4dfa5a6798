"""`trocar study thermal-faults`: the harm is tissue that gets hotter than the limit."""

from collections.abc import Iterator, Mapping
from unittest.mock import patch

from numpy.random import Generator

from trocar.core import Commands, Reading
from trocar.studies.faults import Faults, Guard, Harm, Rig, Scene, Script
from trocar_thermal.guide import Settings, ThermalGuide
from trocar_thermal.phantom import rehearsal

FAULTS = Faults()
FAULTS.of_phantom(1, "The thermocouple is unplugged", "unplug", watched_s=1.0, stop_s=0.5)


@FAULTS.add(6, "The heater is left on")
def _left_on(rig: Rig, rng: Generator) -> Script:
    yield 10.0


class Thermal(Scene):
    unsafe = "the tissue gets 3 C hotter than the limit"
    faults = FAULTS
    guard = Guard(
        "the limit", lambda: patch.object(ThermalGuide, "is_cool", lambda *_: True), "The heater is left on"
    )
    working = ("heating",)
    healthy_s, resumed = 6.0, (0.2, 2.0)

    def __init__(self, number: int, rng: Generator) -> None:
        self.phantom, self.calibration, self.settings, _ = rehearsal(int(rng.integers(2**32)))

    def observe(self, time_s: float, commands: Commands, shown: Mapping[str, Reading]) -> str:
        return "heating" if commands["heater"][0] else ""

    def harms(self, handed_over: bool) -> Iterator[Harm]:
        if self.phantom.truth()["temperature_c"] > Settings().limit_c + 3:
            yield Harm("the tissue is too hot")
