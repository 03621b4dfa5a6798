"""PLUS's XML configuration: fixed transforms, landmarks and reconstruction settings."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from trocar.core import limits
from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.files import PathLike, atomic_path
from trocar.core.frames import frames_of
from trocar.formats.text import parse_xml, read_text
from trocar.formats.volumes import spelt

ConfigPaths = PathLike | Sequence[PathLike]
"""One file, or several of which each adds to those before it."""


@dataclass(frozen=True)
class PlusConfig:
    path: Path
    root: ElementTree.Element
    earlier: "PlusConfig | None" = None
    """What this file adds to. Where both give one transform or section, this file's counts."""

    @classmethod
    def load(cls, paths: ConfigPaths) -> "PlusConfig":
        *earlier, path = [paths] if isinstance(paths, str | os.PathLike) else paths
        root = parse_xml(read_text(path, limits.PLUS_CONFIG_BYTES), path)
        return cls(Path(path), root, cls.load(earlier) if earlier else None)

    def holding(self, section: str) -> "PlusConfig":
        """The last of the files that has this section, or else the first."""
        is_here = self.root.find(f".//{section}") is not None or self.root.tag == section
        return self if is_here or self.earlier is None else self.earlier.holding(section)

    @property
    def transforms(self) -> dict[str, Floats]:
        """By names such as `ImageToProbe`, which holds the size of a pixel and so is not rigid."""
        found: dict[str, Floats] = {}
        inherited = self.earlier.transforms if self.earlier else {}
        for section in ("CoordinateDefinitions", "CalibrationResults"):
            for element in self.root.iterfind(f".//{section}/Transform"):
                name = f"{element.get('From', '')}To{element.get('To', '')}"
                matrix = self._numbers(element, "Matrix", 16, name).reshape(4, 4)
                if not element.get("From") or not element.get("To"):
                    raise InputError("a transform lacks From or To", "Add it", file=self.path, place=name)
                if not np.allclose(matrix[3], [0, 0, 0, 1], atol=1e-6):
                    cause = "the last row of the matrix is not 0 0 0 1"
                    raise InputError(cause, "Write it row by row", file=self.path, place=name)
                if name in found and not np.array_equal(found[name], matrix):
                    raise InputError("it is defined twice", "Keep one", file=self.path, place=name)
                found[name] = matrix
                inherited.pop(f"{element.get('To')}To{element.get('From')}", None)
        return inherited | found

    @property
    def landmarks_mm(self) -> Floats:
        """The phantom's landmarks, in the order that they are to be touched."""
        section = "PhantomDefinition/Geometry/Landmarks/Landmark"
        config = self.holding(section)
        elements = config.root.findall(f".//{section}")
        if not elements:
            raise InputError("there are no landmarks", "Add a PhantomDefinition with them", file=self.path)
        return np.array([config._numbers(mark, "Position", 3, mark.get("Name", "")) for mark in elements])

    def _numbers(self, element: ElementTree.Element, attribute: str, size: int, place: str) -> Floats:
        try:
            return np.asarray_chkfinite(element.get(attribute, "").split(), dtype=float).reshape(size)
        except ValueError:
            cause = f"{attribute} should be {size} numbers with decimal points"
            raise InputError(cause, "Correct it", file=self.path, place=place) from None


def write_transform(path: PathLike, name: str, matrix: Floats, error_mm: float) -> None:
    """A configuration with this one transform, which PLUS and `PlusConfig` read."""
    if Path(path).is_file() and Path(path).stat().st_size:
        tags = [element.tag for element in PlusConfig.load(path).root.iter()]
        if tags != ["PlusConfiguration", "CoordinateDefinitions", "Transform"]:
            remedy = "Name a new file, and copy its Transform into this one"
            raise InputError(
                "this configuration holds other settings, which would be lost", remedy, file=path
            )
    root = ElementTree.Element("PlusConfiguration", version="2.1")
    source, target = frames_of(name)
    ElementTree.SubElement(
        ElementTree.SubElement(root, "CoordinateDefinitions"),
        "Transform",
        {"From": source, "To": target, "Matrix": "  ".join(map(spelt, matrix)), "Error": f"{error_mm:.4g}"},
    )
    ElementTree.indent(root)
    with atomic_path(path) as scratch:
        scratch.write_bytes(ElementTree.tostring(root) + b"\n")
