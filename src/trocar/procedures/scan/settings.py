"""What a rig file may set for a scan. Every default is ours."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from trocar.core.validation import Schema
from trocar.geometry.surface.planning import MOST_PLACES, Pattern
from trocar.procedures.scan.interface import Mode
from trocar.robot.guards import ForceLimits

Row = tuple[float, float, float, float]
Matrix = tuple[Row, Row, Row, Row]
Place = tuple[float, float]
LONGEST_TIMEOUT_S = 0.02
"""As for libfranka's torques. In this time an arm with no support at all falls 2 mm."""


class Settings(Schema):
    force_n: Annotated[float, Field(ge=0.2, le=30)] = 1.0
    max_force_n: Annotated[float, Field(ge=0.2, le=30)] | None = None
    """The most that the operator may set the force to. Without it they may only lower it."""
    speed_mm_s: Annotated[float, Field(ge=0.5, le=30)] = 8.0
    mode: Mode = "sweep"
    """What to do once enabled."""
    hover_mm: Annotated[float, Field(ge=2, le=100)] = 10.0
    breathing: bool = False
    """Whether the tissue rises and falls, so that its motion is forecast and taken out of the volume."""

    pattern: Pattern = "raster"
    overlap: Annotated[float, Field(ge=0, le=0.9)] = 0.4
    heading_deg: float = 0.0
    """From u towards v: the way that the image plane faces, and that a raster's lines run."""
    path_uv_mm: list[Place] = Field(default=[], max_length=MOST_PLACES)
    keep_out_uv_mm: list[Annotated[list[Place], Field(min_length=3, max_length=MOST_PLACES)]] = Field(
        default=[]
    )
    keep_out_balls_mm: list[tuple[float, float, float, PositiveFloat]] = Field(default=[], max_length=200)
    """x, y, z in the mesh's frame, and a radius."""
    link_radius_mm: Annotated[float, Field(ge=10, le=300)] = 70.0
    """Of the capsules, from joint to joint, that the arm's links are taken to lie in."""

    output: Literal["torque", "pose", "servo"] = "torque"
    """`servo` is joint positions."""
    wrench_has_weight: bool = True
    """False where the driver takes the probe's weight out of the wrench."""
    gravity: Literal["trocar", "driver"] | None = None
    """Who adds the torques that carry the arm and the probe."""
    command_timeout_s: Annotated[float, Field(gt=0, le=LONGEST_TIMEOUT_S)] | None = None
    """The arm's driver drops a torque that is this old, and holds the arm's position."""
    bandwidth_rad_s: Annotated[float, Field(ge=10, le=80)] = 50.0
    """Of the impedance. The force loop's follows from it, unless the measured delay allows less."""
    power_w: Annotated[float, Field(ge=0, le=20)] = 6.0
    """What flows into the energy tank. A 30 kg arm tipping the probe takes 4 W. At zero it is passive."""
    leaf_mm: float | None = None
    """A fixed d in place of force regulation, as in the paper."""
    feedforward: bool = True
    """False leaves the bare spring and damper of the paper, with no integral either."""

    stop_force_n: Annotated[float, Field(gt=0, le=60)] | None = Field(None, title="stop threshold")
    max_depth_mm: Annotated[float, Field(ge=1, le=60)] = 12.0
    """How far below the recovered surface the probe may ever go."""
    max_stiffness_n_mm: PositiveFloat = 8.0
    """Anything stiffer is taken for bone."""
    max_tissue_speed_mm_s: PositiveFloat = 25.0
    max_drift_n_s: Annotated[float, Field(ge=0, le=0.1)] = 0.05
    """How fast the force sensor's zero may wander. It sets how often that is checked."""
    max_surface_error_mm: PositiveFloat = 4.0
    """How far from the calibrated surface the first touch may find the tissue."""
    max_shift_mm: PositiveFloat | None = None

    image_to_probe: Matrix | None = None
    """From (column, row, 0, 1) to the probe's frame. Without it there is no volume."""
    image_lag_s: Annotated[float, Field(ge=0, le=0.5)] = 0.0

    @property
    def contact_n(self) -> float:
        return max(0.07, 0.05 * self.force_n)

    @property
    def stop_n(self) -> float:
        return self.stop_force_n or self.force_n + max(1.0, 0.6 * self.force_n)

    @property
    def force_limits(self) -> ForceLimits:
        return ForceLimits(contact=self.contact_n, warning=(self.force_n + self.stop_n) / 2, stop=self.stop_n)

    @property
    def drift_n(self) -> float:
        """How far the zero may have wandered before it is checked."""
        return max(0.3, 0.15 * self.force_n)

    @property
    def shift_mm(self) -> float:
        return self.max_shift_mm or (2.0 if self.breathing else 1.0)

    @property
    def output_hazard(self) -> str:
        """Why no real arm may be driven so, if that is the case. trocar holds an arm by sending nothing."""
        if self.output != "torque" or (self.gravity and self.command_timeout_s):
            return ""
        return (
            "this rig sends torques, without saying who adds gravity and that the arm holds when they "
            "stop. A driver that repeats its last torque, as ros2_control's do, or that adds gravity "
            "too, drives the probe into the patient. Write a rig that sends positions with 'trocar scan fit "
            f"--rig'. Only for a driver that holds within {LONGEST_TIMEOUT_S} s of the last torque, set "
            'command_timeout_s, and gravity = "trocar" or "driver"'
        )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.stop_n <= self.force_n:
            raise ValueError("stop_force_n must be above force_n")
        if (self.pattern == "drawn") != (len(self.path_uv_mm) > 1):
            raise ValueError("the pattern 'drawn' goes with a path_uv_mm of two or more places")
        if self.leaf_mm is not None and self.leaf_mm <= -self.max_depth_mm:
            raise ValueError("leaf_mm lies beyond max_depth_mm")
        return self
