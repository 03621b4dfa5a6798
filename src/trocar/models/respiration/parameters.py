"""What a breathing calibration stores."""

from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from trocar.core.arrays import Floats
from trocar.core.validation import Schema
from trocar.estimation.forecasting import MAX_HORIZON_S
from trocar.models.respiration import features as f
from trocar.models.respiration.adaptive import Adaptive
from trocar.models.respiration.model import Pairs, Shapes
from trocar.models.respiration.rakeld import Rakeld
from trocar.models.respiration.static import Linear
from trocar.models.respiration.surrogates import SurrogateKind

MODELS: dict[str, type[Adaptive | Linear | Rakeld]] = {
    "adaptive": Adaptive,
    "linear": Linear,
    "rakeld": Rakeld,
}
DEFAULT_MODEL = "adaptive"

FROZEN_S = 3.0
"""A sensor that repeats one reading for this long has stopped."""


class Sensor(Schema):
    kind: SurrogateKind
    columns: list[str]
    interval_s: Annotated[float, Field(gt=0)]
    latency_s: Annotated[float, Field(ge=0, le=MAX_HORIZON_S)] = 0.0
    """How far ahead of each sample the target is estimated."""


class Pattern(Schema):
    """The breathing that the calibration saw, in the units of the main and minor components."""

    low: list[float]
    high: list[float]
    rest: float
    """The main component's usual level after breathing out."""
    peak: float
    fastest: list[float]
    """The greatest speed of each, bar the odd sample."""
    period_s: Annotated[float, Field(gt=0)]
    mm_per_unit: float
    centre_mm: list[float]
    axis: list[float]
    """The target's main direction of motion, pointing the way of inhalation."""

    @property
    def breath_mm(self) -> float:
        return (self.peak - self.rest) * self.mm_per_unit

    @classmethod
    def fit(cls, features: Floats, pairs: Pairs, interval_s: float) -> "Pattern":
        levels = f.levels(features)
        rest, peak = np.quantile(levels[:, 0], [0.05, 0.95])
        # A breath is a climb from the lower third to the upper third.
        thirds = np.digitize(levels[:, 0], [(2 * rest + peak) / 3, (rest + 2 * peak) / 3])
        breaths = np.sum(np.diff(thirds[thirds != 1]) > 0)
        centre_mm = pairs.target_mm.mean(axis=0)
        slope_mm = np.polyfit(f.levels(pairs.features)[:, 0], pairs.target_mm - centre_mm, 1)[0]
        mm_per_unit = float(np.linalg.norm(slope_mm))
        return cls(
            low=np.quantile(levels, 0.002, axis=0).tolist(),
            high=np.quantile(levels, 0.998, axis=0).tolist(),
            rest=rest,
            peak=peak,
            fastest=np.quantile(f.speeds(features), 0.99, axis=0).tolist(),
            period_s=len(levels) * interval_s / max(int(breaths), 1),
            mm_per_unit=mm_per_unit,
            centre_mm=centre_mm.tolist(),
            axis=(slope_mm / max(mm_per_unit, 1e-300)).tolist(),
        )


class Parameters(Schema):
    sensor: Sensor
    target_columns: list[str]
    projection: f.Projection
    pattern: Pattern
    correspondence: Annotated[Adaptive, AfterValidator(Adaptive.migrated)] | Linear | Rakeld

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        """Compiled code trusts these sizes, so a damaged file must stop here."""
        channels = {SurrogateKind.QUATERNION: 4, SurrogateKind.IMU: 3}.get(
            self.sensor.kind, len(self.sensor.columns)
        )
        levels, axes = len(self.projection.axes), len(self.target_columns)
        shapes: Shapes = [
            (self.projection.centre, (channels,)),
            (self.projection.axes, (levels, channels)),
            ([self.pattern.low, self.pattern.high, self.pattern.fastest], (3, levels)),
            ([self.pattern.centre_mm, self.pattern.axis], (2, axes)),
            *self.correspondence.shapes(levels, axes),
        ]
        if any(np.shape(values) != shape for values, shape in shapes):
            raise ValueError("the sizes of its arrays do not agree, so the file is damaged")
        return self
