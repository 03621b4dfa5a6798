"""What the commands do, from Python.

`data` is a path, a data frame or a dictionary of columns, and `options` are the commands', as in `Options`.
Or it is the surrogate as `(time_s, values)`, and `target` the true positions in that form, on the same clock.
"""

from typing import TYPE_CHECKING, Any, cast

import polars as pl

from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.estimation.forecasting import Forecaster
from trocar.estimation.signals import Signal
from trocar.models.respiration.fitting import calibrate, track_through
from trocar.models.respiration.parameters import DEFAULT_MODEL, Parameters
from trocar.models.respiration.reports import model_report, track_report
from trocar.models.respiration.surrogates import SurrogateKind
from trocar.models.respiration.tables import Data, Target, as_recording
from trocar.models.respiration.tracker import Track, Tracker

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = [
    "BreathingCalibration",
    "Forecaster",
    "Signal",
    "SurrogateKind",
    "Track",
    "Tracker",
    "fit",
    "load",
    "track",
]


class BreathingCalibration(Calibration):
    """What `fit` and `load` return: a `Calibration` that can also predict and plot."""

    def predict(self, data: Data, target: Target = None, **options: Any) -> pl.DataFrame:
        """`time_s`, the target and `radius95_mm`. Any true positions serve as fixes for later rows."""
        recording = as_recording(data, target, self, **options)
        return pl.DataFrame(recording.columns(track_through(recording, self)), nan_to_null=True)

    def plot(self, data: Data | None = None, target: Target = None, **options: Any) -> "Figure":
        """The target's motion over one breath or, given data, the estimate beside its true positions."""
        if data is None:
            return model_report(self).figure()
        recording = as_recording(data, target, self, **options)
        report = track_report(
            recording, track_through(recording, self), self.parameters_as(Parameters).sensor.latency_s
        )
        if not report.plots:
            raise InputError("no row has an estimate", "Give a longer recording")
        return report.figure()


def fit(
    data: Data, target: Target = None, *, model: str = DEFAULT_MODEL, latency_s: float = 0.0, **options: Any
) -> BreathingCalibration:
    """Learn the target's position from the surrogate, as `trocar breathing fit` does.

    `data` is a path, a data frame, a dictionary of columns or `(time_s, values)`, and `options` are the
    command's. The held-out error is that of a model of the first two thirds of the true positions, on the
    rest.
    """
    return BreathingCalibration(**dict(calibrate(as_recording(data, target, **options), model, latency_s)))


def load(path: PathLike) -> BreathingCalibration:
    """Read a calibration that `fit` made."""
    return cast(BreathingCalibration, BreathingCalibration.load(path, "breathing"))


def track(
    data: Data,
    target: Target = None,
    *,
    calibration: Calibration | None = None,
    model: str = DEFAULT_MODEL,
    latency_s: float = 0.0,
    **options: Any,
) -> Track:
    """As `predict`, in arrays. With no calibration it calibrates itself as the true positions come."""
    return track_through(as_recording(data, target, calibration, **options), calibration, model, latency_s)
