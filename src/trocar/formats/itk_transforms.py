"""ITK's linear transforms, as 3D Slicer saves them: `.tfm`, `.txt` and `.h5`.

A file holds the way back, from the fixed frame to the moving one, in LPS. These functions take and give
the way there, which is what Slicer shows, but in LPS.
"""

import re
from pathlib import Path

import numpy as np

from trocar.core import limits
from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on
from trocar.core.files import PathLike, atomic_path
from trocar.core.frames import RAS_TO_LPS, Axes
from trocar.formats.text import read_text
from trocar.formats.volumes import spelt

_TEXT_SUFFIXES = (".tfm", ".txt")
ITK_SUFFIXES = (*_TEXT_SUFFIXES, ".h5", ".hdf5")

_SIGNATURE = "#Insight Transform File V1.0"
_BETWEEN_DEVICES = "# Between devices: their coordinates are the RAS that 3D Slicer shows."
_FROM_LANDMARKS = "# From landmarks whose files stated {} and {}."
_AXES: tuple[Axes, ...] = ("LPS", "RAS", None)
_MATRICES = ("Affine", "MatrixOffset", "Rigid3D", "FixedCenterOfRotationAffine")

_Entry = tuple[str, Floats, Floats]
"""A transform's class, its parameters and its fixed parameters."""


def read_itk(path: PathLike) -> tuple[Floats, tuple[Axes, Axes] | None]:
    """The 4x4 matrix, and the axes of its two sides if `write_itk` noted them."""
    is_text = Path(path).suffix.lower() in _TEXT_SUFFIXES
    text = read_text(path, limits.CALIBRATION_BYTES) if is_text else ""
    try:
        with blamed_on(path):
            entries = _text_entries(text) if is_text else _hdf5_entries(path)
            is_composite = entries[0][0].startswith("Composite")
            if len(entries) > 1 and not is_composite:
                raise InputError(f"it holds {len(entries)} separate transforms", "Save the one alone")
            back = np.eye(4)
            for entry in entries[is_composite:]:  # The last is applied first.
                back = back @ _matrix(*entry)
            matrix = np.linalg.inv(back).astype(float)
    except InputError:
        raise
    except (LookupError, OSError, TypeError, ValueError):
        remedy = "Save it from 3D Slicer as .tfm, or make it with 'trocar calibrate'"
        raise InputError("it holds no whole ITK transform", remedy, file=path) from None
    if _BETWEEN_DEVICES in text:
        return RAS_TO_LPS @ matrix @ RAS_TO_LPS, (None, None)
    noted = ((start, end) for start in _AXES for end in _AXES if _FROM_LANDMARKS.format(start, end) in text)
    return matrix, next(noted, None)


def write_itk(path: PathLike, matrix: Floats, axes: tuple[Axes, Axes] | None) -> None:
    """`axes` are those that its landmarks stated, or None for a transform between devices.

    Slicer shows that as it stands, since OpenIGTLink brings it the devices' poses unturned.
    """
    back = np.linalg.inv(matrix if axes else RAS_TO_LPS @ matrix @ RAS_TO_LPS)
    lines = [
        _SIGNATURE,
        _FROM_LANDMARKS.format(*axes) if axes else _BETWEEN_DEVICES,
        "#Transform 0",
        "Transform: AffineTransform_double_3_3",
        f"Parameters: {spelt(back[:3, :3] + 0.0)} {spelt(back[:3, 3] + 0.0)}",
        "FixedParameters: 0 0 0",
    ]
    with atomic_path(path) as scratch:
        scratch.write_text("\n".join(lines) + "\n", encoding="ascii")


def _text_entries(text: str) -> list[_Entry]:
    def numbers(key: str, block: str) -> Floats:
        return np.array(" ".join(re.findall(rf"(?m)^\s*{key}:(.*)", block)).split(), float)

    blocks = re.split(r"(?m)^\s*Transform:", text)[1:]
    return [(b.split()[0], numbers("Parameters", b), numbers("FixedParameters", b)) for b in blocks]


def _hdf5_entries(path: PathLike) -> list[_Entry]:
    import h5py

    limits.CALIBRATION_BYTES.check_file(path)
    with h5py.File(path, "r") as file:
        entries = []
        for number in range(len(file["TransformGroup"])):
            # Old releases of ITK spelt it Tranform.
            parts = {re.sub("^Trans?form", "", key): v for key, v in file[f"TransformGroup/{number}"].items()}
            numbers = [np.array(parts.get(key, [])[:64], float) for key in ("Parameters", "FixedParameters")]
            entries.append((parts["Type"].asstr()[0], numbers[0], numbers[1]))
    return entries


def _matrix(kind: str, parameters: Floats, fixed: Floats) -> Floats:
    from scipy.spatial.transform import Rotation

    name = kind.partition("Transform")[0]
    if not kind.endswith("_3_3"):
        raise InputError(f"it holds a {kind}, which is not in 3D", "Give a rigid transform in 3D")
    if name in _MATRICES:
        turn, shift = parameters[:9].reshape(3, 3), parameters[9:]
    elif name == "Euler3D":
        x, y, z = (Rotation.from_rotvec(turn).as_matrix() for turn in np.diag(parameters[:3]))
        turn, shift = (z @ y @ x if fixed[3:].any() else z @ x @ y), parameters[3:]
    elif name in ("VersorRigid3D", "Similarity3D"):
        versor = np.r_[parameters[:3], np.sqrt(np.maximum(0, 1 - parameters[:3] @ parameters[:3]))]
        turn, shift = Rotation.from_quat(versor).as_matrix() * parameters[6:].prod(), parameters[3:6]
    elif name in ("Translation", "Identity"):
        turn, shift = np.eye(3), parameters if len(parameters) else np.zeros(3)
    else:
        remedy = "Give a rigid one, saved from 3D Slicer as a linear transform"
        raise InputError(f"it holds a {kind}, which is not read", remedy)
    centre = fixed[:3] if len(fixed) else np.zeros(3)
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = turn, shift.reshape(3) + centre - turn @ centre
    return matrix
