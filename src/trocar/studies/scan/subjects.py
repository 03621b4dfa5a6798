"""The surfaces that the study scans: real ones if they are at hand, and otherwise ours."""

import os
from pathlib import Path
from typing import NamedTuple

from trocar.formats.meshes import Mesh, read_mesh
from trocar.phantoms.scan import anatomy

_REAL = {
    "brain": ("brain-spl/craniotomy_left_envelope_patch.ply", (46.0, -7.0, 43.0)),
    "abdomen": ("anatomy-hra/abdomen_male_patch.ply", (3.0, 271.0, 150.0)),
}
_OURS = {"brain": anatomy.cortex, "abdomen": anatomy.belly}
_RADII_MM = {"brain": 28.0, "abdomen": 50.0}


class Subject(NamedTuple):
    mesh: Mesh
    centre_mm: tuple[float, float, float]
    radius_mm: float


def anatomy_folder() -> Path | None:
    """Where the tests look too: under TROCAR_DATA, or else `shared/data` beside a checkout."""
    beside_checkout = Path(__file__).resolve().parents[4].parent / "shared" / "data"
    folder = Path(os.environ.get("TROCAR_DATA", beside_checkout)) / "anatomy"
    return folder if all((folder / file).is_file() for file, _ in _REAL.values()) else None


def subject(name: str) -> Subject:
    if folder := anatomy_folder():
        file, centre_mm = _REAL[name]
        return Subject(read_mesh(folder / file), centre_mm, _RADII_MM[name])
    return Subject(_OURS[name](), (0.0, 0.0, 0.0), _RADII_MM[name])


def provenance() -> str:
    if anatomy_folder():
        return "The surfaces are real: from the SPL-PNL Brain Atlas and the Human Reference Atlas."
    files = " and ".join(f"anatomy/{file}" for file, _ in _REAL.values())
    return (
        f"The surfaces are synthetic, and smoother than real ones. For those, TROCAR_DATA must hold {files}."
    )
