"""The settings that several types of link share."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from trocar.core.errors import InputError
from trocar.core.units import factor
from trocar.core.validation import Schema
from trocar.links.convention import Convention


def _unit_like(example: str) -> AfterValidator:
    def check(unit: str) -> str:
        try:
            factor(unit, example)
        except InputError as error:
            raise ValueError(str(error)) from None
        return unit

    return AfterValidator(check)


class StreamSettings(Schema):
    clock: Literal["device", "shared", "arrival"] = "device"
    """Whether stamps are on the device's own clock, on this computer's wall clock, or to be ignored."""
    latency_s: NonNegativeFloat | dict[str, NonNegativeFloat] = 0.0
    """The delay that stamps do not show, for all streams or by name."""
    max_rate_hz: PositiveFloat = 1000.0
    """How often a changing output is sent. A safe value, a switch and a text never wait."""
    repeat_s: float = Field(0.05, gt=0, le=1)
    """How often an unchanged output is sent again, to feed the device's watchdog."""


class UnitSettings(StreamSettings):
    """For protocols that leave units to the device."""

    length_unit: Annotated[str, _unit_like("mm")] = "mm"
    angle_unit: Annotated[str, _unit_like("rad")] = "rad"
    force_unit: Annotated[str, _unit_like("n")] = "n"
    acceleration_unit: Annotated[str, _unit_like("m/s2")] = "m/s2"
    turn_rate_unit: Annotated[str, _unit_like("rad/s")] = "rad/s"
    quaternion_order: Literal["wxyz", "xyzw"] = "wxyz"
    prismatic_joints: tuple[PositiveInt, ...] = ()
    """The joints that slide, counted from 1."""

    def convention(self, *, flipped: bool = False) -> Convention:
        return Convention(
            length=self.length_unit,
            angle=self.angle_unit,
            force=self.force_unit,
            acceleration=self.acceleration_unit,
            turn_rate=self.turn_rate_unit,
            scalar_last=self.quaternion_order == "xyzw",
            prismatic_joints=self.prismatic_joints,
            flipped=flipped,
        )
