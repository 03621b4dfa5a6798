"""A scan's calibration: the patch of tissue, where it lies, and the arm and probe that are to sweep it."""

import math
from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration, Source
from trocar.core.frames import is_rigid
from trocar.core.validation import Schema, validated
from trocar.geometry.surface.patch import Patch
from trocar.geometry.surface.planning import Plan, marked_cells, plan_path
from trocar.geometry.surface.surface import Surface
from trocar.geometry.surface.tilting import MOST_TILT_RAD
from trocar.procedures.scan.settings import Matrix, Settings
from trocar.robot.arm import Arm
from trocar.robot.chain import Vector


def _rigid(matrix: Matrix) -> Matrix:
    if not is_rigid(np.array(matrix)):
        raise ValueError("it is scaled, sheared or mirrored")
    return matrix


RigidMatrix = Annotated[Matrix, AfterValidator(_rigid)]


class Probe(Schema):
    """Its frame sits at the middle of its face: x along the array, and z back towards the handle."""

    width_mm: Annotated[float, Field(ge=4, le=80)] = 15.0
    thickness_mm: Annotated[float, Field(ge=2, le=40)] = 12.0
    mass_kg: Annotated[float, Field(ge=0.01, le=5)] = 0.15
    """Of all that hangs on the force sensor."""
    tip_mm: Vector = (0.0, 0.0, 150.0)
    """In the flange's frame. The probe points along the flange's z, with its array along the flange's x."""

    @property
    def footprint_mm(self) -> float:
        """The side of a square with the face's area."""
        return math.sqrt(self.width_mm * self.thickness_mm)

    @property
    def to_flange(self) -> Floats:
        pose = np.diag([1.0, -1.0, -1.0, 1.0])
        pose[:3, 3] = self.tip_mm
        return pose


class Site(Schema):
    controls_mm: list[list[Vector]]
    """Of the spline, by u then v, in the mesh's frame."""
    tilts_rad: list[list[Vector]] | None = Field(None, alias="leans_rad")
    """Of a like spline, of the rotation vector from the normal to the probe's axis."""
    knot_mm: PositiveFloat
    region: list[Annotated[str, Field(pattern="^[01]+$")]]
    """A row of cells for each u."""
    left_out_share: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Of the surface that was asked for: what is not in the region."""
    mesh_to_base: RigidMatrix
    arm: Arm
    probe: Probe

    @model_validator(mode="after")
    def _square(self) -> Self:
        if any(
            len(grid) < 4 or set(map(len, grid)) != {len(grid)} for grid in (self.controls_mm, self.region)
        ):
            raise ValueError("controls_mm and region must be square, and at least 4 by 4")
        if self.tilts_rad is not None and not (
            [*map(len, self.tilts_rad)] == [*map(len, self.controls_mm)]
            and np.linalg.norm(self.tilts_rad, axis=-1).max() < 1.01 * MOST_TILT_RAD
        ):
            raise ValueError(f"leans_rad must be as many as controls_mm, and at most {MOST_TILT_RAD} long")
        if not any("1" in row for row in self.region):
            raise ValueError("the region is empty")
        return self

    def surface_in_mesh(self) -> Surface:
        region = np.array([list(row) for row in self.region]) == "1"
        return Surface(np.array(self.controls_mm), self.knot_mm, region, self.tilts_rad or 0.0)

    def surface(self) -> Surface:
        """In the arm's base frame."""
        return self.surface_in_mesh().moved(np.array(self.mesh_to_base))

    def loaded_arm(self) -> Arm:
        return self.arm.holding(self.probe.to_flange, self.probe.mass_kg)


def plan_sweep(site: Site, surface: Surface, settings: Settings) -> Plan:
    """`surface` is in the arm's base frame."""
    keep_outs = settings.keep_out_uv_mm, settings.keep_out_balls_mm
    return plan_path(
        surface,
        marked_cells(surface, *keep_outs, np.array(site.mesh_to_base)),
        face_mm=(site.probe.width_mm, site.probe.thickness_mm),
        speed_mm_s=settings.speed_mm_s,
        overlap=settings.overlap,
        heading_rad=math.radians(settings.heading_deg),
        pattern=settings.pattern,
        path_uv_mm=settings.path_uv_mm,
        left_out_share=site.left_out_share,
    )


def calibrate(
    patch: Patch, mesh_to_base: Floats, arm: Arm, probe: Probe, sources: Sequence[Source] = ()
) -> Calibration:
    surface = patch.surface
    site = {
        "controls_mm": surface.controls_mm.round(6).tolist(),
        "leans_rad": surface.tilts_rad.round(4).tolist(),
        "knot_mm": surface.knot_mm,
        "region": ["".join(row) for row in np.where(surface.region, "1", "0")],
        "left_out_share": min(max(patch.left_out_share, 0.0), 0.999),
        "mesh_to_base": mesh_to_base.tolist(),
        "arm": arm,
        "probe": probe,
    }
    return Calibration(
        procedure="scan",
        model="bicubic-spline",
        valid_range={"leaves_mm": list(surface.leaves_mm)},
        held_out={
            "method": "distance to the surface of every seventh sample of the mesh, left out of the fit",
            "rms_mm": patch.held_out_mm,
            "p95_mm": patch.held_out_95_mm,
        },
        fitted_from=list(sources),
        parameters=validated(Site, site).model_dump(mode="json", by_alias=True),
    )
