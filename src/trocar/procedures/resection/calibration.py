"""A resection's calibration: those of its four parts, the camera's, and the registrations between them."""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration
from trocar.core.validation import Schema
from trocar.models.ablation import Beam, Relief
from trocar.procedures.scan.camera_site import StereoPair
from trocar.procedures.scan.site import RigidMatrix, Site
from trocar.robot.chain import Vector

FIELD = Relief.flat((24.0, 24.0), 0.25)
"""The grid of every map, in the tissue's frame."""


class Parts(Schema):
    """`Tracker` is the frame of the tool's calibration, and `Organ` that of the breathing's."""

    scan: Calibration
    breathing: Calibration
    tendon: Calibration
    laser: Calibration
    stereo: StereoPair | None = None
    camera_to_tracker: RigidMatrix | None = None
    base_to_tracker: RigidMatrix
    organ_to_tracker: RigidMatrix
    marker_mm: Vector
    """Where the organ's marker lies, in `Organ`, when the surface is as the scan's calibration has it."""
    beam_radius_mm: Annotated[float, Field(ge=2 * FIELD.cell_mm, le=2)]
    beam_focus_mm: PositiveFloat
    beam_spread_rad: NonNegativeFloat = 0.0

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        for name in ("scan", "breathing", "tendon", "laser"):
            if (given := getattr(self, name).procedure) != name:
                raise ValueError(f"the calibration given for {name} is for {given}")
        if self.scan.model == "camera":
            raise ValueError("the scan's calibration must be fitted to a mesh, such as 'trocar stereo' gives")
        if (self.stereo is None) != (self.camera_to_tracker is None):
            raise ValueError("a stereo calibration and camera_to_tracker go together")
        return self

    @property
    def beam(self) -> Beam:
        return Beam(self.beam_radius_mm, self.beam_focus_mm, self.beam_spread_rad)

    @property
    def site(self) -> Site:
        return self.scan.parameters_as(Site)

    def tissue_to_tracker(self) -> Floats:
        """With the marker at `marker_mm`."""
        site = self.site
        return np.asarray(np.array(self.base_to_tracker) @ site.mesh_to_base @ tissue_to_mesh(site))


def tissue_to_mesh(site: Site) -> Floats:
    """The tissue's frame is at the middle of the scan's site, with x along u and z out of the organ."""
    return site.surface_in_mesh().pose(0.0, 0.0, 0.0, math.pi / 2)
