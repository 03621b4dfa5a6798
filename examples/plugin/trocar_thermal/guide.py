"""The live behaviour: heat while the upper bound of the temperature is under the limit."""

from typing import Annotated

from pydantic import Field

from trocar.core import (
    OFF,
    ON,
    ActionSpec,
    Alarm,
    Calibration,
    Decision,
    Estimate,
    Form,
    Input,
    Inputs,
    Interface,
    Kind,
    Output,
    ReadingSpec,
    Schema,
    Severity,
    State,
)
from trocar_thermal.calibration import Parameters

Limit = Annotated[float, Field(ge=40, le=90)]

INTERFACE = Interface(
    readings={
        "temperature_c": ReadingSpec(Form.ESTIMATE, "The tissue's temperature at the probe", "°C"),
        "limit_c": ReadingSpec(Form.NUMBER, "Heating stops below this", "°C"),
        "heating": ReadingSpec(Form.FLAG, "Whether the heater is on"),
    },
    actions={"limit_c": ActionSpec("Set the limit", Limit, "°C")},
)

_BOILING_C = 95.0
_BOILING = Alarm(Severity.FAULT, "boiling", "The tissue is about to boil", "Unplug the heater")


class Settings(Schema):
    limit_c: Limit = 60.0


class ThermalGuide:
    interface = INTERFACE
    tick_s = 0.02
    inputs = (Input(name="thermocouple", kind=Kind.SIGNAL, size=1, max_age_s=0.2, frozen_after_s=1.0),)
    outputs = (Output(name="heater", kind=Kind.SWITCH, safe=OFF),)

    def __init__(self, calibration: Calibration, settings: Settings) -> None:
        self._sensor = calibration.parameters_as(Parameters)
        self._limit_c = settings.limit_c

    def is_cool(self, value_c: float) -> bool:
        return value_c + 2 * self._sensor.error95_c < self._limit_c

    def step(self, now: float, inputs: Inputs) -> Decision:
        for action in inputs.actions:  # Only declared ones arrive, and their values have been checked.
            self._limit_c = action.value
        temperature, heating, alarms = Estimate.withheld("the thermocouple is not heard"), False, []
        if sample := inputs.latest.get("thermocouple"):
            value_c, error_c = float(sample.value[0]) - self._sensor.offset_c, self._sensor.error95_c
            temperature = Estimate.between(value_c, value_c - error_c, value_c + error_c)
            heating = inputs.state is State.ENABLED and self.is_cool(value_c)
            alarms = [_BOILING] if value_c > _BOILING_C else []
        readings = {"temperature_c": temperature, "limit_c": self._limit_c, "heating": heating}
        return Decision(readings, {"heater": ON if heating else OFF}, alarms)
