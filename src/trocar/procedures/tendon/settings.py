"""The `[settings]` of a tendon rig."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, PositiveFloat, ValidationInfo, field_validator, model_validator

from trocar.core.errors import InputError
from trocar.core.validation import Schema
from trocar.models.tendon import ControlSettings
from trocar.models.tendon.adaptation import Method
from trocar.procedures.tendon.interface import Scale
from trocar.robot.chain import Vector

MAX_PATH_POINTS = 20_000
TOLERANCE_MM = 2.0


class Circle(Schema):
    """Level, in the tracker's frame."""

    centre_mm: Vector
    radius_mm: PositiveFloat


class Force(Schema):
    """Thresholds on a force sensor at the tip."""

    contact_n: PositiveFloat = 0.3
    warning_n: PositiveFloat = 2.0
    stop_n: PositiveFloat = 4.0


class Collect(Schema):
    """What `trocar tendon collect` plays. Its options take the place of these."""

    tool: str | None = None
    """A name that `fit` takes, or a URDF file beside the rig file."""
    tip_link: str | None = None
    ranges: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """By motor, in mm or rad."""
    share: float = Field(default=0.5, gt=0, le=1)
    """The middle part of each of the tool's other ranges."""
    seconds: float = Field(default=120.0, gt=0, le=3600)
    """At full pace. It is played more slowly wherever the tip would be too fast."""
    seed: int = Field(default=0, ge=0)


class Settings(ControlSettings):
    circle: Circle | None = None
    path: list[Vector] | None = Field(default=None, min_length=2, max_length=MAX_PATH_POINTS)
    """Points in the tracker's frame, or the name of a table of them. With no circle or path, teleoperate."""
    speed_mm_s: PositiveFloat = 8.0
    """Along a circle or path, and on the way to a goal."""
    require_goal: bool = False
    """Whether the input `goal` must arrive, so that a withdrawn one pauses."""
    scale: Scale = 0.25
    """The tip's motion for each millimetre of the master's."""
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
    collect: Collect = Collect()
    """The motion of `trocar tendon collect`."""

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
        if self.force and not self.force.contact_n <= self.force.warning_n <= self.force.stop_n:
            raise ValueError("The force thresholds must rise from contact to warning to stop")
        return self
