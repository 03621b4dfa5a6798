"""Serial chains from URDF, whose metres become millimetres here."""

import math
from xml.etree import ElementTree

from trocar.core import limits
from trocar.core.errors import InputError, blamed_on, unknown_name
from trocar.core.files import PathLike
from trocar.formats.text import parse_xml, read_text
from trocar.robot.chain import MM_PER_M, Description, Drive, Joint, Vector


def read_urdf(path: PathLike, tip_link: str | None = None) -> Description:
    """The chain from the root to `tip_link`, which may be left out if one leaf is further than all others.

    Drives are in order from the root. A mimic joint shares the drive of the joint that it follows.
    """
    with blamed_on(path):
        return _describe(parse_xml(read_text(path, limits.ROBOT_BYTES), path), tip_link)


def _describe(robot: ElementTree.Element, tip_link: str | None) -> Description:
    elements = robot.findall("joint")
    if robot.tag != "robot" or not elements:
        raise InputError("a <robot> with joints is needed", "If this is a xacro file, expand it first")
    limits.ROBOT_JOINTS.check(len(elements))
    by_name = {element.get("name", ""): element for element in elements}
    drives: dict[str, Drive] = {}
    joints = []
    for element in _path_to_tip(elements, tip_link):
        origin = element.find("origin")
        x, y, z = _vector(origin, "xyz", "0 0 0", element)
        leader, ratio, offset = _leader(element, by_name)
        drive = None if "fixed" in (element.get("type"), leader.get("type")) else _drive(leader)
        if drive is not None:
            if drive.slides != (element.get("type") == "prismatic"):
                raise _joint_error(element, "a joint mimics one of another kind", "Make both slide or turn")
            drives.setdefault(drive.name, drive)
        joints.append(
            Joint(
                link=_link(element, "child"),
                xyz_mm=(x * MM_PER_M, y * MM_PER_M, z * MM_PER_M),
                rpy_rad=_vector(origin, "rpy", "0 0 0", element),
                axis=_vector(element.find("axis"), "xyz", "1 0 0", element),
                drive=drive.name if drive else None,
                ratio=ratio,
                offset=offset * (MM_PER_M if drive and drive.slides else 1.0),
            )
        )
    if not drives:
        raise InputError("no joint between the root and the tip moves", "Name another tip link")
    return Description(name=robot.get("name", "robot"), drives=list(drives.values()), joints=joints)


def _path_to_tip(elements: list[ElementTree.Element], tip_link: str | None) -> list[ElementTree.Element]:
    leading_to = {_link(element, "child"): element for element in elements}

    def path(link: str) -> list[ElementTree.Element]:
        found: list[ElementTree.Element] = []
        while link in leading_to:
            found.append(leading_to[link])
            link = _link(leading_to[link], "parent")
            if len(found) > len(elements):
                raise InputError(f"the joints form a loop through {link!r}", "A URDF must be a tree")
        return found[::-1]

    if tip_link is None:
        depths = {link: len(path(link)) for link in leading_to}
        deepest = max(depths.values())
        tip_link, *others = (link for link, depth in depths.items() if depth == deepest)
        if others:
            raise InputError(f"the tip could be any of {[tip_link, *others]}", "Name the tip link")
    if tip_link not in leading_to:
        raise unknown_name("link", tip_link, leading_to)
    return path(tip_link)


def _leader(
    element: ElementTree.Element, by_name: dict[str, ElementTree.Element]
) -> tuple[ElementTree.Element, float, float]:
    """The joint that this one follows in the end, with the ratio and offset between them."""
    ratio, offset = 1.0, 0.0
    for _ in by_name:
        mimic = element.find("mimic")
        if mimic is None:
            return element, ratio, offset
        if (name := mimic.get("joint", "")) not in by_name:
            raise unknown_name("joint to mimic", name, by_name)
        offset += ratio * _numbers(mimic.get("offset", "0"), 1, element)[0]
        ratio *= _numbers(mimic.get("multiplier", "1"), 1, element)[0]
        element = by_name[name]
    raise _joint_error(element, "joints mimic one another in a ring", "Let one of them lead")


def _drive(element: ElementTree.Element) -> Drive:
    kind = element.get("type")
    if kind not in ("revolute", "continuous", "prismatic"):
        raise _joint_error(element, f"the type {kind!r} is not read", "Use revolute, continuous or prismatic")
    limit = element.find("limit")
    scale = MM_PER_M if kind == "prismatic" else 1.0
    lower, upper, speed = (
        scale * _numbers("0" if limit is None else limit.get(name, "0"), 1, element)[0]
        for name in ("lower", "upper", "velocity")
    )
    # Exporters write zeros for limits that nobody filled in.
    bounded = kind != "continuous" and lower < upper
    return Drive(
        name=element.get("name", ""),
        slides=kind == "prismatic",
        lower=lower if bounded else None,
        upper=upper if bounded else None,
        max_speed=speed if speed > 0 else None,
    )


def _link(element: ElementTree.Element, role: str) -> str:
    found = element.find(role)
    if found is None or not found.get("link"):
        raise _joint_error(element, f"the joint has no {role}", f'Add <{role} link="..."/>')
    return found.attrib["link"]


def _vector(tag: ElementTree.Element | None, name: str, default: str, joint: ElementTree.Element) -> Vector:
    x, y, z = _numbers(default if tag is None else tag.get(name, default), 3, joint)
    return x, y, z


def _numbers(text: str, count: int, joint: ElementTree.Element) -> list[float]:
    try:
        numbers = [float(word) for word in text.split()]
    except ValueError:
        numbers = []
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        raise _joint_error(
            joint, f"{text!r} is not {count} number(s)", "Correct it, or expand the xacro first"
        )
    return numbers


def _joint_error(element: ElementTree.Element, cause: str, remedy: str) -> InputError:
    return InputError(cause, remedy, place=f"joint {element.get('name', '')!r}")
