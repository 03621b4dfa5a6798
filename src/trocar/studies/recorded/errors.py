"""A reading against the truth: how far off it was, and how often its bound held."""

from typing import Any, NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.estimation.scores import percentile, rms
from trocar.formats.recording.quantities import Bounded, Quantity


class Comparison(NamedTuple):
    """At each new value of the truth, so that a long wait at rest does not flatter the reading."""

    time_s: Floats
    reading: Bounded
    truth: Floats

    @classmethod
    def of(cls, reading: Quantity, truth: Quantity, just_before: bool = False) -> "Comparison":
        time_s = truth.changes_s
        time_s = time_s[truth.at(time_s).shown]
        return cls(time_s, reading.at(time_s, just_before=just_before), truth.at(time_s).value)

    @property
    def errors(self) -> Floats:
        """NaN where the reading was withheld."""
        return np.asarray(np.linalg.norm(self.reading.value - self.truth, axis=1))

    def scores(self) -> dict[str, Any]:
        _, low, high, radius = self.reading
        errors, shown, truth = self.errors, self.reading.shown, self.truth[:, 0]
        inside = (errors <= radius) | ((low <= truth) & (truth <= high))
        bounded = shown & (np.isfinite(radius) | np.isfinite(high))
        return {
            "samples": np.count_nonzero(shown),
            "withheld": np.count_nonzero(~shown),
            "rmse": rms(errors[shown]),
            "p95": percentile(errors, 95),
            "worst": percentile(errors, 100),
            "inside_bound_percent": 100 * inside[bounded].mean() if bounded.any() else None,
        }
