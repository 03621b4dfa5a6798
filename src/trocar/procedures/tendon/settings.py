"""The `[settings]` of a tendon rig."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, ValidationInfo, field_validator, model_validator

from trocar.core.errors import InputError
from trocar.core.validation import Schema
from trocar.models.tendon.adaptation import Method
from trocar.robot.chain import Vector, Z

MAX_PATH_POINTS = 20_000
Aim = Literal["height", "orientation", "limits"]


class Circle(Schema):
    """Level, in the tracker's frame."""

    centre_mm: Vector
    radius_mm: PositiveFloat


class Port(Schema):
    """A remote centre of motion, in the tool's base frame."""

    link: str
    point_mm: Vector
    axis: Vector = Z
    tolerance_mm: PositiveFloat = 1.0


class Force(Schema):
    """Thresholds on a force sensor at the tip."""

    contact_n: PositiveFloat = 0.3
    warning_n: PositiveFloat = 2.0
    stop_n: PositiveFloat = 4.0


class Settings(Schema):
    tick_s: float = Field(default=0.01, ge=0.001, le=0.05)
    circle: Circle | None = None
    path: list[Vector] | None = Field(default=None, min_length=2, max_length=MAX_PATH_POINTS)
    """Points in the tracker's frame, or the name of a table of them. With no circle or path, teleoperate."""
    speed_mm_s: PositiveFloat = 8.0
    """Along a circle or path."""
    max_tip_speed_mm_s: PositiveFloat = 40.0
    scale: float = Field(default=0.25, gt=0, le=2)
    """The tip's motion for each millimetre of the master's."""
    axes: Literal["xy", "xyz"] = "xyz"
    aims: tuple[Aim, ...] = ("height", "limits")
    """What the redundancy is used for, most important first. Least motion always comes last."""
    direction: Vector | None = None
    """For the aim `orientation`: where the tip's z axis should point, in the tool's base frame."""
    remote_centre: Port | None = None
    workspace_mm: tuple[Vector, Vector] | None = None
    """Opposite corners of a box in the tracker's frame that the tip may not leave."""
    max_speed: Annotated[list[PositiveFloat], Field(min_length=1)] | None = None
    """For each motor, per second. By default the tool's own, or else half the calibrated range."""
    adaptation: Method = "recursive"
    threshold_mm: PositiveFloat | None = None
    """For the paper's adaptation. By default the calibration's noise along one axis."""
    adapt: bool = True
    """Whether adaptation starts switched on."""
    tolerance_mm: PositiveFloat | None = None
    """The tracking error that must not last. By default 2 mm, or the calibration's 95% radius if larger."""
    tracker_max_age_s: float = Field(default=0.2, gt=0, le=2)
    force: Force | None = None
    """If given, the input `force` is required."""

    @field_validator("path", mode="before")
    @classmethod
    def _read_named_table(cls, path: Any, info: ValidationInfo) -> Any:
        """The points replace the name, so that a recording holds them."""
        if not isinstance(path, str):
            return path
        from trocar.formats.tables import read_table
        from trocar.models.tendon.logs import point_columns

        table = read_table(Path((info.context or {}).get("file") or ".").parent / path)
        if not (names := point_columns(table, None)):
            raise InputError("a path needs the columns x_mm, y_mm and z_mm", "Name them so", file=table.path)
        points = table.numbers(names, "mm")
        for row in np.flatnonzero(~np.isfinite(points).all(axis=1)).tolist():
            raise InputError("a point is incomplete", "Fill it in", file=table.path, place=table.place(row))
        return points.tolist()

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.circle and self.path:
            raise ValueError("Give a circle or a path, not both")
        if len(set(self.aims)) < len(self.aims):
            raise ValueError("An aim is named twice")
        if "orientation" in self.aims and not any(self.direction or ()):
            raise ValueError("The aim 'orientation' needs a direction")
        if self.remote_centre and not any(self.remote_centre.axis):
            raise ValueError("The remote centre's axis has no length")
        if self.force and not self.force.contact_n <= self.force.warning_n <= self.force.stop_n:
            raise ValueError("The force thresholds must rise from contact to warning to stop")
        return self
