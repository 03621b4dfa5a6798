"""What a controller may do, and what it does with its redundancy."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.validation import Schema
from trocar.robot.chain import Vector, Z


class EntryPort(Schema):
    """A remote centre of motion, in the tool's base frame."""

    link: str
    point_mm: Vector
    axis: Vector = Z
    tolerance_mm: PositiveFloat = 1.0


class ControlSettings(Schema):
    tick_s: float = Field(default=0.01, ge=0.001, le=0.05)
    max_tip_speed_mm_s: PositiveFloat = 40.0
    axes: Literal["xy", "xyz"] = "xyz"
    aims: tuple[Literal["height", "orientation", "limits"], ...] = ("height", "limits")
    """What the redundancy is used for, most important first. Least motion always comes last."""
    direction: Vector | None = None
    """For the aim `orientation`: where the tip's z axis should point. It is in the tracker's frame if the
    calibration was fitted to poses, and otherwise in the tool's base frame.
    """
    remote_centre: EntryPort | None = None
    workspace_mm: tuple[Vector, Vector] | None = None
    """Opposite corners of a box in the tracker's frame that the tip may not leave."""
    max_speed: Annotated[list[PositiveFloat], Field(min_length=1)] | None = None
    """For each motor, per second. By default the tool's own, or else half the calibrated range."""

    def speeds(self, default: Floats) -> Floats:
        """`max_speed` for each motor."""
        if self.max_speed is None:
            return default
        if len(self.max_speed) not in (1, len(default)):
            raise InputError(f"max_speed needs 1 or {len(default)} numbers", "Give one for each motor")
        return np.full(len(default), self.max_speed)

    @model_validator(mode="after")
    def _aims_are_usable(self) -> Self:
        if len(set(self.aims)) < len(self.aims):
            raise ValueError("An aim is named twice")
        if "orientation" in self.aims and not any(self.direction or ()):
            raise ValueError("The aim 'orientation' needs a direction")
        if self.remote_centre and not any(self.remote_centre.axis):
            raise ValueError("The remote centre's axis has no length")
        return self
