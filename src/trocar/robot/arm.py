"""Torque-driven arms: links with their inertias, read from URDF or MJCF into one form that can be stored."""

import math
import re
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from trocar.core import limits
from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on, unknown_name
from trocar.core.files import PathLike
from trocar.core.validation import Schema
from trocar.formats.text import read_text
from trocar.robot.chain import MM_PER_M, Vector, Y, Z

Quaternion = tuple[float, float, float, float]
"""w, x, y, z"""
BUILT_IN = "trocar-7"
_FLANGE_SITE = "attachment_site"
_LEAST_JOINTS = 6


class Hinge(Schema):
    name: str
    axis: Vector
    anchor_mm: Vector = (0.0, 0.0, 0.0)
    rest_rad: float = 0.0
    """The joint's position when its link is as described."""
    range_rad: tuple[float, float] | None = None
    max_torque_nm: float | None = None
    rotor_kg_m2: float = 0.0


class Link(Schema):
    name: str
    parent: int
    """An earlier link, or -1 for the base, whose z points up."""
    xyz_mm: Vector
    quaternion: Quaternion = (1.0, 0.0, 0.0, 0.0)
    hinge: Hinge | None = None
    mass_kg: float = 0.0
    centre_mm: Vector = (0.0, 0.0, 0.0)
    inertia_kg_m2: Vector = (0.0, 0.0, 0.0)
    """About the principal axes, which `inertia_quaternion` turns."""
    inertia_quaternion: Quaternion = (1.0, 0.0, 0.0, 0.0)


class Arm(Schema):
    """All hinges lie between the base and the link `tip`. Side branches, such as fingers, only weigh."""

    name: str
    links: list[Link]
    tip: int

    @property
    def hinges(self) -> list[Hinge]:
        return [link.hinge for link in self.links if link.hinge]

    def holding(self, tool_to_tip: Floats, mass_kg: float) -> "Arm":
        """This arm with a rod-shaped tool, whose own frame becomes the tip."""
        quaternion, reach_mm = np.empty(4), tool_to_tip[:3, 3]
        mujoco.mju_mat2Quat(quaternion, tool_to_tip[:3, :3].ravel())
        across = mass_kg * max(float(reach_mm @ reach_mm) / MM_PER_M**2 / 12, 2e-4)
        tool = Link(
            name="tool",
            parent=self.tip,
            xyz_mm=reach_mm.tolist(),
            quaternion=quaternion.tolist(),
            mass_kg=mass_kg,
            centre_mm=(-reach_mm @ tool_to_tip[:3, :3] / 2).tolist(),
            inertia_kg_m2=(across, across, mass_kg * 2e-4),
        )
        return Arm(name=self.name, links=[*self.links, tool], tip=len(self.links))


def built_in_arm() -> Arm:
    """Seven joints, 17 kg and 0.9 m from shoulder to flange. The description is ours."""
    links: list[Link] = []
    steps_mm, lengths_mm = (140, 180, 200, 200, 200, 200, 70), (180, 200, 200, 200, 200, 70, 30)
    axes, ranges_deg = (Z, Y, Z, Y, Z, Y, Z), (170, 125, 170, 145, 175, 145, 175)
    torques_nm, rotors_kg_m2 = (120, 120, 80, 80, 30, 30, 15), (0.4, 0.4, 0.25, 0.25, 0.08, 0.08, 0.04)
    masses_kg = (3.6, 3.6, 3.0, 2.6, 2.2, 1.4, 0.6)
    for step_mm, axis, range_deg, torque_nm, rotor, mass_kg, length_mm in zip(
        steps_mm, axes, ranges_deg, torques_nm, rotors_kg_m2, masses_kg, lengths_mm, strict=True
    ):
        number, limit = len(links) + 1, math.radians(range_deg)
        across, along = mass_kg * ((length_mm / MM_PER_M) ** 2 / 12 + 6e-4), mass_kg * 1.2e-3
        hinge = Hinge(
            name=f"joint{number}",
            axis=axis,
            range_rad=(-limit, limit),
            max_torque_nm=torque_nm,
            rotor_kg_m2=rotor,
        )
        links.append(
            Link(
                name=f"link{number}",
                parent=number - 2,
                xyz_mm=(0, 0, step_mm),
                hinge=hinge,
                mass_kg=mass_kg,
                centre_mm=(0, 0, length_mm / 2),
                inertia_kg_m2=(across, across, along),
            )
        )
    return Arm(name=BUILT_IN, links=[*links, Link(name="flange", parent=6, xyz_mm=(0, 0, 30))], tip=7)


def load_arm(source: PathLike | None = None, flange: str | None = None) -> Arm:
    """The arm of a URDF or MJCF file, up to the link or site `flange`; or the built-in arm.

    By default that is the site `attachment_site`, or else the last link before the arm branches or ends.
    """
    if source is None or str(source) == BUILT_IN:
        return built_in_arm()
    with blamed_on(source):
        return _arm_of(_compiled(Path(source)), Path(source).stem, flange)


def _compiled(path: Path) -> Any:
    text = read_text(path, limits.ROBOT_BYTES)
    try:
        # MuJoCo finds included files only beside a file, which must then be UTF-8 with a lower-case suffix.
        includes = re.search(r"<(?:include|model)\s", text)
        spec = mujoco.MjSpec.from_file(str(path)) if includes else mujoco.MjSpec.from_string(text)
        spec.compiler.fusestatic = False
        spec.compiler.balanceinertia = True  # The Panda's published inertia is not quite a body's.
        # Only inertias matter here, and the files of meshes and textures are seldom at hand.
        shapes = [geom for geom in spec.geoms if geom.meshname]
        for geom in spec.geoms:
            geom.material = ""
        for element in (*shapes, *spec.meshes, *spec.materials, *spec.textures):
            spec.delete(element)
        return spec.compile()
    except ValueError as error:
        cause = f"MuJoCo cannot load it ({' '.join(str(error).split())})"
        raise InputError(cause, "Give a URDF or MJCF file with the inertia of every moving link") from None


def _arm_of(model: Any, name: str, flange: str | None) -> Arm:
    bodies = [model.body(index).name for index in range(model.nbody)]
    sites = [model.site(index).name for index in range(model.nsite)]
    flange = flange or (_FLANGE_SITE if _FLANGE_SITE in sites else None)
    if flange is not None and flange not in (*bodies, *sites):
        raise unknown_name("link or site", flange, filter(None, (*bodies[1:], *sites)))
    site = model.site(flange) if flange in sites else None
    end = int(site.bodyid[0]) if site else bodies.index(flange) if flange else _last_link(model)
    chain = _ancestry(model, end)
    links = [_link(model, body, body in chain) for body in range(1, model.nbody)]
    if site:
        xyz_mm, quaternion = (site.pos * MM_PER_M).tolist(), site.quat.tolist()
        links.append(Link(name=site.name, parent=end - 1, xyz_mm=xyz_mm, quaternion=quaternion))
    arm = Arm(name=name, links=links, tip=len(links) - 1 if site else end - 1)
    if len(arm.hinges) < _LEAST_JOINTS:
        cause = f"{len(arm.hinges)} joints lead to the flange, and placing a tool takes {_LEAST_JOINTS}"
        raise InputError(cause, "Name the flange, or give another arm")
    return arm


def _ancestry(model: Any, body: int) -> list[int]:
    return [body, *_ancestry(model, int(model.body_parentid[body]))] if body else []


def _last_link(model: Any) -> int:
    hinged = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE].tolist()
    body = max(hinged, key=lambda index: len(_ancestry(model, index)), default=0)
    while body and len(children := np.flatnonzero(model.body_parentid == body)) == 1:
        if model.body_jntnum[children[0]]:
            break
        body = int(children[0])
    return int(body)


def _link(model: Any, index: int, driven: bool) -> Link:
    body, hinge = model.body(index), None
    if driven and body.jntnum[0]:
        joint = model.joint(int(body.jntadr[0]))
        if body.jntnum[0] > 1 or joint.type[0] != mujoco.mjtJoint.mjJNT_HINGE:
            raise InputError(
                "only one turning joint per link is supported", "Fix the others", place=body.name
            )
        hinge = Hinge(
            name=joint.name,
            axis=joint.axis.tolist(),
            anchor_mm=(joint.pos * MM_PER_M).tolist(),
            rest_rad=float(joint.qpos0[0]),
            range_rad=joint.range.tolist() if joint.limited[0] else None,
            max_torque_nm=_max_torque_nm(model, joint.id),
            rotor_kg_m2=float(joint.armature[0]),
        )
    return Link(
        name=body.name,
        parent=int(body.parentid[0]) - 1,
        xyz_mm=(body.pos * MM_PER_M).tolist(),
        quaternion=body.quat.tolist(),
        hinge=hinge,
        mass_kg=float(body.mass[0]),
        centre_mm=(body.ipos * MM_PER_M).tolist(),
        inertia_kg_m2=body.inertia.tolist(),
        inertia_quaternion=body.iquat.tolist(),
    )


def _max_torque_nm(model: Any, joint: int) -> float | None:
    limits = [model.jnt_actfrcrange[joint, 1]]
    on_joint = (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT) & (model.actuator_trnid[:, 0] == joint)
    for motor in np.flatnonzero(on_joint):
        gear = abs(model.actuator_gear[motor, 0])
        limits.append(gear * model.actuator_forcerange[motor, 1])
        if model.actuator_biastype[motor] == mujoco.mjtBias.mjBIAS_NONE:  # Its control is a torque.
            limits.append(gear * model.actuator_gainprm[motor, 0] * model.actuator_ctrlrange[motor, 1])
    return min((float(limit) for limit in limits if limit > 0), default=None)
