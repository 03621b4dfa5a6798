"""Transforms between named frames, spelt as in PLUS: `ProbeToTracker` maps probe to tracker coordinates."""

import re
from collections import deque
from collections.abc import Mapping
from typing import Literal

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.samples import Kind, Value

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Its own inverse."""
PLACED_KINDS = (Kind.POINT, Kind.POSE)

Axes = Literal["LPS", "RAS"] | None
"""The patient's axes that a file says its numbers are in. Readers give LPS; None is left as it stands."""

# Trackers and float32 links round a rotation's entries to about four digits.
_RIGID_TOLERANCE = 5e-3


def to_lps(axes: Axes) -> Floats:
    """The 4x4 matrix from a file's numbers to those that trocar works in, and back."""
    return RAS_TO_LPS if axes == "RAS" else np.eye(4)


def frames_of(name: str) -> tuple[str, str]:
    """`ProbeToTracker` gives ("Probe", "Tracker")."""
    parts = re.split(r"(?<=.)To(?=[A-Z])", name)
    if len(parts) != 2:
        raise InputError(f"{name!r} does not name two frames", "Spell it like ProbeToTracker")
    return parts[0], parts[1]


def names_two_frames(name: str) -> bool:
    return len(re.findall(r"(?<=.)To(?=[A-Z])", name)) == 1


def is_rigid(matrix: Floats) -> bool:
    """Whether a 4x4 matrix is a rotation and a shift, with no scale, shear or mirror."""
    if matrix.shape != (4, 4):
        return False
    # Plain floats: this runs on every pose of a 1 kHz loop, where NumPy's overhead would dominate.
    (a, b, c, _), (d, e, f, _), (g, h, i, _), (p, q, r, s) = matrix.tolist()
    length_error = (
        abs(a * a + b * b + c * c - 1) + abs(d * d + e * e + f * f - 1) + abs(a * d + b * e + c * f)
    )
    handedness_error = abs(b * f - c * e - g) + abs(c * d - a * f - h) + abs(a * e - b * d - i)
    return bool(length_error + handedness_error + abs(p) + abs(q) + abs(r) + abs(s - 1) < _RIGID_TOLERANCE)


def apply(matrix: Floats, points: Floats) -> Floats:
    """Map points, one per row, through a 4x4 matrix."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def chain(transforms: Mapping[str, Floats], wanted: str) -> Floats:
    """Compose and invert named transforms into `wanted`. Stacks of matrices broadcast."""
    source, target = frames_of(wanted)
    reached: dict[str, list[tuple[str, bool]]] = {source: []}
    pending = deque([source])
    while pending and target not in reached:
        frame = pending.popleft()
        for name in transforms:
            start, end = frames_of(name)
            for near, far, forward in ((start, end, True), (end, start, False)):
                if near == frame and far not in reached:
                    reached[far] = [*reached[frame], (name, forward)]
                    pending.append(far)
    if target not in reached:
        raise InputError(
            f"no chain of transforms gives {wanted}", f"Known transforms: {', '.join(transforms) or 'none'}"
        )
    result = np.eye(4)
    for name, forward in reached[target]:
        result = (transforms[name] if forward else np.linalg.inv(transforms[name])) @ result
    return result


def joining(source: str, target: str, transforms: Mapping[str, Floats]) -> Floats | None:
    """The transform that a rig needs between two frames, or None where they are the same."""
    if source == target:
        return None
    try:
        return chain(transforms, wanted := f"{source}To{target}")
    except InputError:
        cause = f"this joins the frames {source} and {target}, and no transform leads from one to the other"
        remedy = f'Give {wanted} under [transforms]: a calibration, a 4x4 matrix, or "identity"'
        raise InputError(cause, remedy) from None


def moved(matrix: Floats, place: Value) -> Floats:
    """A point or a pose, in the frame that `matrix` leads to."""
    array = np.asarray(place)
    return matrix @ array if array.ndim == 2 else apply(matrix, array)
