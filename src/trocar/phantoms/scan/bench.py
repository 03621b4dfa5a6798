"""Setting up a scan on the phantom as a lab would: recover the surface, fit it, place the patient."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration
from trocar.core.errors import InputError, unknown_name
from trocar.core.validation import validated
from trocar.formats.meshes import Mesh
from trocar.geometry.rotations import frame_along
from trocar.geometry.surface.patch import LEAVES_MM, STEEPEST_DEG, Patch, checked_centre, cut_patch
from trocar.geometry.surface.planning import Plan
from trocar.geometry.surface.samples import Samples, sample_around, unit
from trocar.phantoms.scan import anatomy
from trocar.phantoms.scan.drivers import PLAIN, Driver, DriverKind, driver_kind
from trocar.phantoms.scan.phantom import ScanPhantom
from trocar.phantoms.scan.robot import JointedArm
from trocar.phantoms.scan.sonography import Sonograph
from trocar.phantoms.scan.tissue import KINDS, VARIATION, Tissue, TissueKind
from trocar.procedures.scan.settings import LONGEST_TIMEOUT_S, Settings
from trocar.procedures.scan.site import Probe, Site, calibrate, plan_sweep
from trocar.robot.arm import Arm, built_in_arm
from trocar.robot.dynamics import Dynamics
from trocar.robot.makers import makers_arm
from trocar.robot.reach import ENOUGH_ROOM, Reach, best_reach

BRAIN_UP_TO_N = 2.0
_APRON_MM = 20.0
_STEEPEST_DEG = (STEEPEST_DEG, 55.0, 40.0)
_PLACES = ((0.42, 0.15), (0.35, 0.05), (0.5, 0.25), (0.33, 0.3))
"""Ahead of the base and above it, as shares of the arm's length."""


@dataclass(frozen=True)
class Setup:
    mesh: Mesh
    """The true surface."""
    centre_mm: ArrayLike
    radius_mm: float
    settings: Mapping[str, Any] = field(default_factory=dict)
    tissue: str | TissueKind | None = None
    """By default brain for a force of up to 2 N, and breathing abdomen above that."""
    surface_error_mm: float = 1.0
    """How much too high the recovered surface is, besides its warp."""
    stereo: bool = False
    """Recover the surface from a rendered stereo pair instead."""
    bones_mm: Sequence[tuple[float, float, float, float]] = ()
    """Balls in the mesh's frame."""
    arm: Arm | None = None
    """By default the robot's, or the built-in one."""
    probe: Probe = field(default_factory=Probe)
    place_mm: tuple[float, float, float] | None = None
    """Of the centre, in the base's frame, in place of one that suits the arm."""
    leaves_mm: tuple[float, float] = LEAVES_MM
    images: bool = False
    robot: str | DriverKind | None = None
    """A make of arm, or a driver for any arm. It takes joint positions."""

    @property
    def described_arm(self) -> Arm:
        return self.arm or (makers_arm(self.robot) if isinstance(self.robot, str) else built_in_arm())


class Bench(NamedTuple):
    phantom: ScanPhantom
    calibration: Calibration
    settings: Settings
    patch: Patch
    plan: Plan
    tissue: TissueKind
    radius_mm: float


def set_up(setup: Setup, seed: int = 0) -> Bench:
    rng = np.random.default_rng(seed)
    driver = driver_kind(setup.robot or PLAIN)
    wiring = {"output": "servo", "wrench_has_weight": driver.wrench_has_weight} if setup.robot else {}
    settings = validated(Settings, {**wiring, **setup.settings})
    if setup.robot and settings.output != "servo":
        raise InputError("this robot's driver takes joint positions", "Leave out --control")
    kind = _kind(setup.tissue, settings.force_n)
    centre_mm = checked_centre(setup.mesh, setup.centre_mm, setup.radius_mm)
    samples = sample_around(
        setup.mesh, centre_mm, setup.radius_mm + _APRON_MM, max(1.0, setup.radius_mm / 120)
    )
    tissue_to_mesh = _centre_frame(samples, centre_mm)
    if setup.stereo:
        recovered = anatomy.photographed(setup.mesh, tissue_to_mesh, rng)
    else:
        recovered = anatomy.misrecovered(setup.mesh, tissue_to_mesh, setup.surface_error_mm, rng)
        centre_mm = centre_mm + setup.surface_error_mm * tissue_to_mesh[:3, 2]

    sonograph = Sonograph(setup.probe.width_mm, rng) if setup.images else None
    softest_n_mm = max(kind.stiffness_n_mm * (1 - VARIATION), 1e-3)
    suited: dict[str, Any] = {
        "breathing": kind.breathing_mm > 0,
        "max_depth_mm": min(math.ceil(settings.force_n / softest_n_mm + kind.breathing_mm * 0.6 + 6), 60),
        "image_to_probe": sonograph and sonograph.image_to_probe.tolist(),
    }
    if settings.output == "torque":
        suited |= {"gravity": "trocar", "command_timeout_s": LONGEST_TIMEOUT_S}
    settings = validated(Settings, {**wiring, **suited, **setup.settings})
    for steepest_deg in _STEEPEST_DEG:  # Give up the steepest rim, if the arm cannot follow it.
        patch = cut_patch(
            recovered,
            centre_mm,
            setup.radius_mm,
            footprint_mm=setup.probe.footprint_mm,
            leaves_mm=(setup.leaves_mm[0], max(setup.leaves_mm[1], settings.hover_mm + 2)),
            steepest_deg=steepest_deg,
        )
        calibration, plan, reach = _placed(setup, patch, settings)
        if reach.room > ENOUGH_ROOM or setup.place_mm:
            break
    site = calibration.parameters_as(Site)

    to_tissue = np.linalg.inv(tissue_to_mesh).astype(float)
    local = Samples(
        frames.apply(to_tissue, samples.points_mm), samples.normals @ to_tissue[:3, :3].T, samples.areas_mm2
    )
    tissue = Tissue(local, kind, setup.probe, rng)
    for *ball_mm, radius_mm in setup.bones_mm:
        tissue.harden(frames.apply(to_tissue, np.array(ball_mm)), 0.0, radius_mm)
    by_joints = settings.output == "servo"
    robot = JointedArm(
        site.loaded_arm(), reach.start_rad, rng, *(_joints(driver, site.arm, rng) if by_joints else ())
    )
    phantom = ScanPhantom(site, robot, tissue, np.array(site.mesh_to_base) @ tissue_to_mesh, sonograph, rng)
    phantom.takes_poses, phantom.adds_gravity = settings.output == "pose", settings.gravity == "driver"
    phantom.driver = Driver(driver, reach.start_rad, rng) if by_joints else None
    return Bench(phantom, calibration, settings, patch, plan, kind, setup.radius_mm)


def _joints(driver: DriverKind, arm: Arm, rng: np.random.Generator) -> tuple[Floats, float]:
    """The rotors' inertias and the share of friction."""
    count = len(arm.hinges)
    rotors_kg_m2 = np.resize(driver.rotors_kg_m2 or 0.0, count) * rng.uniform(0.75, 1.25, count)
    return rotors_kg_m2, rng.uniform(*driver.friction_share)


def _kind(tissue: str | TissueKind | None, force_n: float) -> TissueKind:
    if isinstance(tissue, TissueKind):
        return tissue
    name = tissue or ("brain" if force_n <= BRAIN_UP_TO_N else "abdomen")
    if name not in KINDS:
        raise unknown_name("tissue", name, KINDS)
    return KINDS[name]


def _centre_frame(samples: Samples, centre_mm: Floats) -> Floats:
    away_mm = np.linalg.norm(samples.points_mm - centre_mm, axis=1)
    weights = samples.areas_mm2 * np.exp(-((away_mm / 12) ** 2))
    # The far side of a thin wall must not cancel the near one.
    weights *= samples.normals @ samples.normals[away_mm.argmin()] > -0.5
    frame = frame_along(unit(weights @ samples.normals))
    frame[:3, 3] = centre_mm
    return frame


def _placed(setup: Setup, patch: Patch, settings: Settings) -> tuple[Calibration, Plan, Reach]:
    """Lay the patch level in front of the arm, wherever the arm has most room."""
    surface, heading_rad = patch.surface, math.radians(settings.heading_deg)
    arm = setup.described_arm
    site = calibrate(patch, np.eye(4), arm, setup.probe).parameters_as(Site)
    surface.require_leaf(settings.hover_mm, "hover_mm")
    plan, dynamics = plan_sweep(site, surface, settings), Dynamics(site.loaded_arm())
    level_to_mesh = surface.pose(0, 0, 0, heading_rad)
    tipping = Rotation.align_vectors(
        surface.cells.normals[surface.region].mean(axis=0), level_to_mesh[:3, 2]
    )[0]
    level_to_mesh[:3, :3] = tipping.as_matrix() @ level_to_mesh[:3, :3]
    mesh_to_level = np.linalg.inv(level_to_mesh)
    length_mm = sum(math.hypot(*link.xyz_mm) for link in arm.links)
    places = [setup.place_mm] if setup.place_mm else [(x * length_mm, 0, z * length_mm) for x, z in _PLACES]
    found = []
    for place_mm, yaw_deg in itertools.product(places, (180, 90, 270)):
        level_to_base = np.eye(4)
        level_to_base[:3] = np.column_stack(
            [Rotation.from_euler("z", yaw_deg, degrees=True).as_matrix(), place_mm]
        )
        mesh_to_base = level_to_base @ mesh_to_level
        if reach := best_reach(dynamics, surface.moved(mesh_to_base), plan, settings.hover_mm):
            found.append((reach, mesh_to_base))
            if reach.room > ENOUGH_ROOM or setup.place_mm:
                break
    if not found:
        raise InputError(
            "the arm cannot bring the probe to the surface", "Check its file, flange and joint limits"
        )
    reach, mesh_to_base = max(found, key=lambda each: each[0].room)
    return calibrate(patch, mesh_to_base, arm, setup.probe), plan, reach
