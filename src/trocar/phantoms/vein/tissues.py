"""Sixteen tissue models from easy to hard, and a rat's tail. Sources: docs/procedures/cannulation.md."""

from csv import DictReader
from pathlib import Path
from typing import NamedTuple


class Tissue(NamedTuple):
    diameter_mm: float
    depth_mm: float
    """From the skin to the vein's upper wall."""
    stiffness_kpa: float
    """Of the tissue under the probe. Stiff tissue is also more fibrous, and grips the needle more."""
    mobility_mm: float
    """How far the vein rolls under a glancing push of the force that would puncture it."""
    melanin: float
    """From 0 for the lightest skin to 1 for the darkest."""
    skin_n: float
    wall_n: float
    """The forces with which a 25-gauge needle punctures them."""
    tenting_mm: float
    """How far the wall is pushed down by then."""
    closing_kpa: float
    """The probe's pressure that halves the vein's height. It stands for the blood's pressure too."""
    flow_mm_s: float
    blood_echo: float
    wall_echo: float
    """Against soft tissue's 1."""
    winding_mm: float
    """How far the vein's course swings from side to side."""
    hair: float
    restless_mm_s: float
    """The arm's RMS speed."""


def _listed() -> tuple[Tissue, ...]:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as file:
        return tuple(Tissue(**{key: float(row[key]) for key in Tissue._fields}) for row in DictReader(file))


_TISSUES = _listed()
MODELS, RAT_TAIL = _TISSUES[:-1], _TISSUES[-1]
"""The models are in order of difficulty, so the last four are the hardest quarter."""
