"""A tendon calibration as it is stored. docs/reference/formats.md describes the fields."""

from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from trocar.core.validation import Schema
from trocar.models.tendon.transmission import Transmission
from trocar.robot.chain import Description

Matrix = list[list[float]]
_DAMAGED = "The model's parts do not fit together; the file was damaged or edited"


class Motor(Schema):
    column: str
    """Its name in the log that the model was fitted from."""
    unit: str | None
    """mm or rad, in which every other number about it is given; None if the log stated no unit."""
    lower: float
    upper: float
    """The range that was calibrated, which control never leaves."""
    lowest: float
    highest: float
    """The range beyond which no prediction is given."""
    drive: int | None = None
    """The drive of the chain that it chiefly moves."""


class Term(NamedTuple):
    """A correction that adaptation may learn: it adds weight * (source - centre) to a drive."""

    drive: int
    source: int
    """A feature, or -1 for the drive's own uncorrected position."""
    centre: float
    variance: float
    """Of the weight, before any measurement."""
    memory: float
    """The motors' travel, in half ranges, over which the weight is forgotten."""
    fault_variance: float
    """Added when the tool changes suddenly."""


class Visited(Schema):
    """Where the calibration went, in positions scaled as the transmission scales them."""

    landmarks: Matrix = Field(min_length=1)
    spacing: float = Field(ge=0)
    """No row of the calibration was further than this from a landmark."""
    stray_mm: float = Field(ge=0)
    """Added in quadrature to the radius, for each unit further."""


class Doubt(Schema):
    """What the calibration leaves open: draws from the posterior of the weights, less the weights."""

    weights: list[tuple[int, int]]
    """Which ones, each as its drive and its feature."""
    draws: Matrix
    """A row for each. They are scaled so that their squared effects on the tip sum to its variance."""
    held_out_mm: float = Field(gt=0)
    """The RMS error on the calibration's own run, to which `radius95_mm` belongs."""
    shift_mm: float = Field(ge=0)
    """The RMS change of the tip from one run to the next, as the cables settle differently."""


class Parameters(Schema):
    motors: list[Motor] = Field(min_length=1)
    tip_columns: tuple[str, str, str]
    step_s: float | None = Field(gt=0)
    """The log's usual time from row to row. None if it had no time, and a row counts as a second."""
    tool: Description | None
    """The nominal tool, if one was given."""
    chain: Description
    transmission: Transmission
    weights: Matrix
    """Drives x features."""
    layers: list[Matrix] = Field(min_length=1)
    """The network from the features to further changes of the drives."""
    terms: list[Term]
    doubt: Doubt
    visited: Visited | None = None
    sigma_mm: float = Field(gt=0)
    """The held-out error along one axis."""
    noise_mm: float = Field(gt=0)
    """The part of it that is new in each row."""
    radius95_mm: float = Field(gt=0)
    orientation95_rad: float | None = Field(default=None, gt=0)
    """The angle that holds 95% of the held-out errors in orientation. None if only points were fitted."""
    size_mm: float = Field(gt=0)
    """How far the tip typically is from the middle of its workspace."""
    max_change_mm: float = Field(gt=0)
    """No measurement further than this from the calibrated model is learned."""

    @model_validator(mode="before")
    @classmethod
    def _from_familiarity(cls, stored: Any) -> Any:
        """Calibrations without `doubt` have a matrix that gives each row's leverage, which is 1 as a rule.

        That becomes doubt about the first drive, a slide of the base. The tips are as they were.
        """
        if not isinstance(stored, dict) or "familiarity" not in stored:
            return stored
        try:
            variances, axes = np.linalg.eigh(np.array(stored["familiarity"], dtype=float))
            held_out_mm = stored["radius95_mm"] / 2
            doubt = {
                "weights": [(0, feature) for feature in range(len(axes))],
                "draws": (held_out_mm * axes * np.sqrt(variances.clip(0))).tolist(),
                "held_out_mm": held_out_mm,
                "shift_mm": stored.get("run", {}).get("shift_mm", 0.0) / 2,
            }
        except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError):
            raise ValueError(_DAMAGED) from None
        gone = ("familiarity", "run", "widest_mm", "least_proof")
        return {"doubt": doubt} | {name: value for name, value in stored.items() if name not in gone}

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        """The kernels check no bounds, so a damaged file must be caught here."""
        features, drives = len(self.transmission.table()), len(self.chain.drives)
        widths = [features, *(len(layer[0]) if layer else 0 for layer in self.layers)]
        shapes = [(self.weights, drives, features)]
        shapes += [(layer, widths[i] + 1, widths[i + 1]) for i, layer in enumerate(self.layers)]
        if self.visited:
            shapes.append((self.visited.landmarks, len(self.visited.landmarks), len(self.motors)))
        if not (
            len(self.motors) == len(self.transmission.span)
            and (self.tool is None or len(self.tool.drives) == len(self.motors))
            and widths[-1] == drives
            and all(len(rows) == count and {*map(len, rows)} == {width} for rows, count, width in shapes)
            and all(0 <= t.drive < drives and -1 <= t.source < features and t.memory > 0 for t in self.terms)
            and len(self.doubt.draws) == len(self.doubt.weights)
            and len({*map(len, self.doubt.draws)}) <= 1
            and all(0 <= drive < drives and 0 <= source < features for drive, source in self.doubt.weights)
            and all(0 <= (motor.drive or 0) < drives for motor in self.motors)
        ):
            raise ValueError(_DAMAGED)
        return self
