"""Tissue that a heater warms and blood cools, with a noisy thermocouple that reads high."""

from typing import Any

import numpy as np

from trocar.core import Commands, Reading, Sample, unknown_name
from trocar.phantoms import Rehearsal
from trocar_thermal.calibration import fit

_BODY_C, _HEATING_C_S, _COOLING_S = 37.0, 10.0, 8.0
_OFFSET_C, _NOISE_C = 1.5, 0.2


class ThermalPhantom:
    def __init__(self, seed: int) -> None:
        self.faults = {"unplug": "Unplug the thermocouple"}
        self.controls: dict[str, str] = {}
        self._rng = np.random.default_rng(seed)
        self._time_s, self._tissue_c, self._heater = 0.0, _BODY_C, 0.0
        self._silent_until_s = 0.0

    def measure(self, true_c: float, count: int = 1) -> np.ndarray:
        return self._rng.normal(true_c + _OFFSET_C, _NOISE_C, count)

    def read(self, now: float) -> list[Sample]:
        rate_c_s = _HEATING_C_S * self._heater - (self._tissue_c - _BODY_C) / _COOLING_S
        self._tissue_c, self._time_s = self._tissue_c + rate_c_s * (now - self._time_s), now
        return (
            [] if now < self._silent_until_s else [Sample("thermocouple", now, self.measure(self._tissue_c))]
        )

    def write(self, now: float, commands: Commands) -> None:
        self._heater = float(commands["heater"][0])

    def close(self) -> None:
        """Nothing is held open."""

    def inject(self, now: float, fault: str) -> None:
        if fault not in self.faults:
            raise unknown_name("fault", fault, self.faults)
        self._silent_until_s = now + 3.0

    def operate(self, now: float, control: str, value: Any) -> None:
        raise unknown_name("control", control, self.controls)

    def truth(self) -> dict[str, Reading]:
        return {"temperature_c": self._tissue_c}


def rehearsal(seed: int) -> Rehearsal:
    phantom = ThermalPhantom(seed)
    return Rehearsal(phantom, fit(phantom.measure(_BODY_C, 200), _BODY_C, "simulated bath"), settings={})
