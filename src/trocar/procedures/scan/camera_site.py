"""The calibration of a scan with no mesh: a fixed camera, where it is, and the arm and probe."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from trocar.core.calibration import Calibration, Source
from trocar.core.validation import Schema
from trocar.formats.stereo_calibration import Lens, Rectification, StereoCalibration
from trocar.geometry.surface.patch import LEAVES_MM, RADII_MM
from trocar.procedures.scan.settings import Row
from trocar.procedures.scan.site import Probe, RigidMatrix
from trocar.robot.arm import Arm
from trocar.robot.chain import Vector

MODEL = "camera"
Radius = Annotated[float, Field(ge=RADII_MM[0], le=RADII_MM[1])]
_Square = tuple[Vector, Vector, Vector]
_Wide = tuple[Row, Row, Row]


class StereoPair(Schema):
    kind: Literal["stereo"] = "stereo"
    lenses: list[tuple[_Square, list[float]]] = Field(max_length=2)
    left_to_right: _Wide | None
    rectification: tuple[tuple[_Square, _Square], tuple[_Wide, _Wide]] | None
    size: tuple[int, int] | None

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if not (self.rectification or (self.left_to_right and len(self.lenses) == 2)):
            raise ValueError("it needs two lenses and left_to_right, or a rectification")
        return self

    @classmethod
    def of(cls, stereo: StereoCalibration) -> "StereoPair":
        pose, rectification = stereo.left_to_right, stereo.rectification
        return cls(
            lenses=[(lens.matrix.tolist(), lens.distortion.ravel().tolist()) for lens in stereo.lenses],
            left_to_right=None if pose is None else pose.tolist(),
            rectification=[np.array(part).tolist() for part in rectification] if rectification else None,
            size=stereo.size,
        )

    def calibration(self) -> StereoCalibration:
        rectification = None
        if self.rectification:
            rotations, projections = ((np.array(left), np.array(right)) for left, right in self.rectification)
            rectification = Rectification(rotations, projections)
        lenses = tuple(Lens(np.array(matrix), np.array(distortion)) for matrix, distortion in self.lenses)
        pose = np.array(self.left_to_right) if self.left_to_right else None
        return StereoCalibration(lenses, pose, rectification, self.size)


class DepthCamera(Schema):
    """Its images are free of distortion, and hold millimetres along its axis."""

    kind: Literal["depth"] = "depth"
    focal_px: tuple[PositiveFloat, PositiveFloat]
    centre_px: tuple[PositiveFloat, PositiveFloat]


class CloudCamera(Schema):
    """It gives a point for each pixel, in millimetres in its own frame."""

    kind: Literal["cloud"] = "cloud"


Camera = StereoPair | DepthCamera | CloudCamera


class CameraSite(Schema):
    camera: Camera = Field(discriminator="kind")
    camera_to_base: RigidMatrix
    radius_mm: Radius
    """Of the region, until the operator chooses another."""
    leaves_mm: tuple[float, float] = LEAVES_MM
    arm: Arm
    probe: Probe

    def calibration(self, sources: Sequence[Source] = ()) -> Calibration:
        return Calibration(
            procedure="scan",
            model=MODEL,
            valid_range={"camera": "fixed where it was calibrated"},
            held_out={"method": "none: each surface is checked by the probe's first touch"},
            fitted_from=list(sources),
            parameters=self.model_dump(mode="json"),
        )
