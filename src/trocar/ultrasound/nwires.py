"""A phantom of N-shaped wires: two parallel wires, and a diagonal whose place between them tells the cut."""

from dataclasses import dataclass
from functools import cached_property
from xml.etree import ElementTree

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.formats.plus.config import PlusConfig

_PARALLEL_RAD = np.radians(2)
_COPLANAR_MM = 1.0


@dataclass(frozen=True, eq=False)
class NWires:
    ends_mm: Floats
    """By N, wire (side, diagonal, side), end and axis."""
    names: list[list[str]]

    @classmethod
    def from_config(cls, config: PlusConfig) -> "NWires":
        config = config.holding("PhantomDefinition/Geometry//Wire")
        patterns = [
            element
            for element in config.root.iterfind(".//Geometry/*")
            if element.get("Type", element.tag).casefold() == "nwire"
        ]
        if not patterns:
            remedy = 'Add a PhantomDefinition whose Geometry has a <Pattern Type="NWire"> of three wires'
            raise InputError("there are no N-wires", remedy, file=config.path)
        ends, names = zip(*(_read(config, *each) for each in enumerate(patterns, 1)), strict=True)
        return cls(np.array(ends), list(names))

    def __len__(self) -> int:
        return len(self.ends_mm)

    @cached_property
    def directions(self) -> Floats:
        return _unit(self.ends_mm[:, :, 1] - self.ends_mm[:, :, 0])

    @cached_property
    def across(self) -> Floats:
        """For each wire, the 3x3 projection that removes what lies along it."""
        return np.eye(3) - self.directions[..., :, None] * self.directions[..., None, :]

    @cached_property
    def normals(self) -> Floats:
        return _unit(np.cross(self.directions[:, 0], self.directions[:, 1]))

    @cached_property
    def widths_mm(self) -> Floats:
        apart_mm = np.einsum("nij,nj->ni", self.across[:, 0], self.ends_mm[:, 2, 0] - self.ends_mm[:, 0, 0])
        return np.asarray(np.linalg.norm(apart_mm, axis=1))

    @cached_property
    def _corners_mm(self) -> Floats:
        """Where each diagonal, if extended, meets its first and its last side wire."""
        start_mm, along, across = self.ends_mm[:, 1:2, 0], self.directions[:, 1:2], self.across[:, ::2]
        inward = (across @ along[..., None])[..., 0]
        reach_mm = np.vecdot(inward, self.ends_mm[:, ::2, 0] - start_mm) / np.vecdot(inward, inward)
        return np.asarray(start_mm + reach_mm[..., None] * along)

    def diagonal_points_mm(self, echoes_px: Floats) -> Floats:
        """Where the picture cuts each diagonal, by similar triangles. Echoes end in (N, wire, 2)."""
        first, middle, last = np.moveaxis(echoes_px, -2, 0)
        share = np.linalg.norm(middle - first, axis=-1) / np.linalg.norm(last - first, axis=-1)
        start_mm, end_mm = self._corners_mm[:, 0], self._corners_mm[:, 1]
        return np.asarray(start_mm + share[..., None] * (end_mm - start_mm))

    def seen_from(self, poses: Floats) -> Floats:
        """The middle of each wire in the probe's frame, for each ProbeToPhantom."""
        return np.asarray(
            (self.ends_mm.mean(axis=2).reshape(-1, 3) - poses[:, None, :3, 3]) @ poses[:, :3, :3]
        )

    def crossings_px(self, planes: Floats) -> Floats:
        """Where each wire meets pictures, as (..., N, wire, 2). A plane takes (column, row, 1) to mm."""
        across, down, origin_mm = np.moveaxis(planes, -1, 0)[..., None, None, :]
        offset_mm = self.ends_mm[:, :, 0] - origin_mm
        duals = np.cross(down, self.directions), np.cross(self.directions, across)
        with np.errstate(divide="ignore", invalid="ignore"):
            found = [np.vecdot(dual, offset_mm) / np.vecdot(duals[0], across) for dual in duals]
        return np.stack(found, axis=-1)


def _read(config: PlusConfig, number: int, pattern: ElementTree.Element) -> tuple[Floats, list[str]]:
    def refusal(cause: str) -> InputError:
        remedy = "Give two parallel wires and the diagonal between them"
        return InputError(cause, remedy, file=config.path, place=f"N-wire {number}")

    wires = pattern.findall("Wire")
    if len(wires) != 3:
        raise refusal(f"it has {len(wires)} wires")
    names = [wire.get("Name", f"N-wire {number}, wire {index}") for index, wire in enumerate(wires, 1)]
    ends_mm = np.array(
        [
            [config._numbers(wire, end, 3, name) for end in ("EndPointFront", "EndPointBack")]
            for wire, name in zip(wires, names, strict=True)
        ]
    )
    if (ends_mm[:, 0] == ends_mm[:, 1]).all(axis=1).any():
        raise refusal("a wire has no length")
    along = _unit(ends_mm[:, 1] - ends_mm[:, 0])
    others_parallel = np.abs(np.vecdot(along[[1, 0, 0]], along[[2, 2, 1]])) > np.cos(_PARALLEL_RAD)
    if others_parallel.sum() != 1:
        raise refusal("all its wires are parallel" if others_parallel.any() else "no two wires are parallel")
    first, last = np.flatnonzero(~others_parallel)
    order = [first, others_parallel.argmax(), last]
    normal = _unit(np.cross(along[first], along[order[1]]))
    if np.ptp(ends_mm @ normal) > _COPLANAR_MM:
        raise refusal("its wires are not in one plane")
    if np.linalg.norm(np.cross(along[first], ends_mm[last, 0] - ends_mm[first, 0])) < _COPLANAR_MM:
        raise refusal("its side wires are under 1 mm apart, so its lengths may not be in mm")
    return ends_mm[order], [names[index] for index in order]


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
