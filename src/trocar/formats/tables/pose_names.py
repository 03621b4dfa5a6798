"""Which columns of a table belong to one pose, as far as their names tell."""

import re
from collections import defaultdict
from typing import Literal, NamedTuple

from trocar.core.units import UNITS
from trocar.formats.tables.names import Group, plain
from trocar.formats.tables.table import Table

_PLACE = "t|p|pos|position|trans|translation|tvec|origin|location"
_VECTOR = "rvec|rotvec|rotation_vector|axis_angle|helical"
_ANGLES = f"{_VECTOR}|r|rot|rotation|euler|angles?|orientation"
_QUATERNION = "q|quat|quaternion|o|ori|orient"
_NO_PLACE = re.compile(
    r"acc|gyr|(?<![a-z])(?:mag|vel|twist|linear|angular|force|torque|wrench|cov|err|std|sd|normal|n$)"
)
_ELEMENT = re.compile(r"(.*?)_?(\d_?\d?)")
_ROLL = re.compile(r"(.*)(roll|pitch|yaw)(.*)")

Form = Literal["quaternion", "matrix", "vector", "roll", "angles", "open"]
"""`angles` are about x, y and z in an order that is not stated, and `open` says even less, as q1 to q4."""


class PoseColumns(NamedTuple):
    name: str
    position: list[str]
    rotation: list[str]
    """As w, x, y, z, or x, y, z, or row by row, whichever order the file has."""
    form: Form


def position_groups(table: Table) -> list[Group]:
    """The vectors that may be places. An accelerometer's columns have the same pattern of names."""
    found = [
        group
        for group in table.groups
        if "w" not in group.columns
        and not _NO_PLACE.search(group.quantity)
        and _quantity(table, group.columns["x"]) in (None, "length")
    ]
    return [group for group in found if not _has(_ANGLES, group.quantity)] or found


def pose_columns(table: Table) -> list[PoseColumns]:
    """Each rotation with the position of the same tool, or else the one beside it, or else the only one."""
    free, found = position_groups(table), []
    column = {name: index for index, name in enumerate(table.names)}
    rotations = _rotations(table)
    for by_name in (True, False):
        for rotation in rotations.copy():
            quantity, names, form = rotation
            others = [group for group in free if {*names}.isdisjoint(group.columns.values())]
            at = [column[name] for name in names]
            if by_name:
                fitting = [group for group in others if _tool(group.quantity) == _tool(quantity)]
            elif form != "quaternion" and _tool(quantity):
                continue  # Such as a robot's joints `cmd_roll`, `cmd_pitch` and `cmd_yaw`.
            else:
                beside = {min(at) - 1, max(at) + 1}
                fitting = [g for g in others if not beside.isdisjoint(map(column.get, g.columns.values()))]
                fitting = fitting or (others if len(others) == len(rotations) == 1 else [])
            if fitting:
                name = _without(_PLACE, fitting[0].quantity) or "pose"
                found.append(PoseColumns(name, fitting[0].ordered(), names, form))
                free.remove(fitting[0])
                rotations.remove(rotation)
    return sorted(found, key=lambda pose: column[pose.position[0]])


def numbered_columns(table: Table) -> list[tuple[str, list[str]]]:
    """Sets such as `m00` to `m33` or `T[0]` to `T[15]`, each with its name, in the order of their numbers."""
    sets: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for name in table.names:
        label, _, repeat = table.heading(name).label.partition("#")
        if found := _ELEMENT.fullmatch(plain(label)):
            sets[found[1], repeat][int(found[2].replace("_", ""))] = name
    return [(plain(" ".join(key)), [named[n] for n in sorted(named)]) for key, named in sets.items()]


def _rotations(table: Table) -> list[tuple[str, list[str], Form]]:
    """Those that leave no doubt come first."""
    found: list[tuple[str, list[str], Form]] = []
    angles: list[tuple[str, list[str], Form]] = []
    for group in table.groups:
        scalar = group.quantity and table.find(*(group.quantity + letter for letter in "0so"))
        if "w" in group.columns or scalar:
            names = [group.columns.get("w") or str(scalar), *group.ordered()[-3:]]
            found.append((group.quantity, names, "quaternion"))
        elif not _NO_PLACE.search(group.quantity):
            measure = _quantity(table, group.columns["x"])
            if measure == "angle" or (measure is None and _has(_ANGLES, group.quantity)):
                form: Form = "vector" if _has(_VECTOR, group.quantity) else "angles"
                angles.append((group.quantity, group.ordered(), form))
    grouped = {name for _, names, _ in found for name in names}
    for quantity, names in numbered_columns(table):
        if len(names) == 9 and re.search(r"(?<![a-z])(r|m|a|t)(?![a-z])|rot|mat|dcm|orient", quantity):
            found.append((_without("m|a|mat|matrix|dcm", quantity), names, "matrix"))
        elif len(names) == 4 and grouped.isdisjoint(names) and _has(f"{_QUATERNION}|{_ANGLES}|e", quantity):
            from_zero = re.search(r"0\W*(#\d+)?$", names[0])
            (found if from_zero else angles).append((quantity, names, "quaternion" if from_zero else "open"))
    flown: dict[str, dict[str, str]] = defaultdict(dict)
    for name in table.names:
        is_angle = not table.heading(name).stated or _quantity(table, name) == "angle"
        if is_angle and (parts := _ROLL.fullmatch(table.stem(name))):
            flown[plain(f"{parts[1]} {parts[3]}")][parts[2]] = name
    for quantity, named in flown.items():
        if len(named) == 3 and not _NO_PLACE.search(quantity):
            found.append((quantity, [named["roll"], named["pitch"], named["yaw"]], "roll"))
    return found + angles


def _quantity(table: Table, name: str) -> str | None:
    unit = table.unit(name)
    return UNITS[unit].quantity if unit else None


def _has(words: str, quantity: str) -> bool:
    return _without(words, quantity) != quantity


def _without(words: str, quantity: str) -> str:
    return plain(re.sub(rf"(?<![^_])(?:{words})(?![^_])", "", quantity))


def _tool(quantity: str) -> str:
    return _without(f"{_PLACE}|{_ANGLES}|{_QUATERNION}", quantity)
